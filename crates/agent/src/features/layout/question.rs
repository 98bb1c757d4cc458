//! The agent's side of `idhash layout`.

use std::fs::{self, File};
use std::path::Path;

use super::{Subject, describe};
use crate::features::{Agent, Result};
use crate::jvmti::{Class, Jni};
use idhash_header::layout::request::Request;
use idhash_protocol::layout::{Answer, Question};
use idhash_protocol::wire;
use idhash_report::{ClassLayout, Layout};

/// Replaces the question in `file` with its reply.
pub fn answer(agent: &Agent, jni: Jni, file: &Path) -> Result<()> {
    let unusable = |error: &dyn std::error::Error| format!("layout={}: {error}", file.display());
    let question = fs::read(file).map_err(|error| unusable(&error))?;
    let question: Question = serde_json::from_slice(&question).map_err(|error| unusable(&error))?;
    let classes = question
        .classes
        .iter()
        .map(|text| jni.frame(64, |jni| one(agent, jni, text, question.estimates))?);
    let layout = |classes| Layout {
        vm: agent.describe(),
        origin: Default::default(),
        classes,
        notes: Vec::new(),
    };
    let reply: Answer = classes.collect::<Result<_>>().map(layout).map(Box::new);
    File::create(file)
        .and_then(|out| wire::send(out, &reply))
        .map_err(|error| unusable(&error))
}

fn one(agent: &Agent, jni: Jni, text: &str, estimates: bool) -> Result<ClassLayout> {
    let request = Request::parse(text)?;
    let class = load(jni, text.trim(), &request.names)?;
    describe(agent, jni, Subject::Class(class, request.length), estimates)
}

fn load<'a>(jni: Jni<'a>, text: &str, names: &[String]) -> Result<Class<'a>> {
    for name in names {
        let mut problem = String::new();
        let loaded = jni.frame_keeping(16, |jni| {
            jni.load_class(name)
                .map_err(|thrown| problem = thrown.to_string())
                .ok()
        })?;
        match loaded {
            Some(class) => return Ok(class),
            None if problem.starts_with("java.lang.ClassNotFoundException") => {}
            None if problem.starts_with("java.lang.UnsupportedClassVersionError") => {
                return Err(format!(
                    "{text} needs a newer JVM; name one with --java\n  {problem}"
                ));
            }
            None => {
                return Err(format!(
                    "{text} was found, but could not be loaded\n  {problem}\n{}",
                    places(jni)
                ));
            }
        }
    }
    Err(format!("there is no class {text}\n{}", places(jni)))
}

fn places(jni: Jni) -> String {
    let property = |name| jni.system_property(name).filter(|value| !value.is_empty());
    let modules =
        property("jdk.module.path").map(|path| format!("\n  and on the module path {path}"));
    format!(
        "  looked in the JDK at {}\n  and on the class path {}, from {}{}\n\
         Name the class in full, and give --cp every jar or folder that it and its supertypes are in.",
        property("java.home").unwrap_or_default(),
        property("java.class.path").unwrap_or(".".to_owned()),
        property("user.dir").unwrap_or_default(),
        modules.unwrap_or_default(),
    )
}
