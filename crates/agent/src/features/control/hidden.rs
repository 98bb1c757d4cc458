//! The hashes of the `Class` objects of lambdas and other hidden classes.

use std::sync::atomic::Ordering;

use super::rules::{CHOSEN, RULES};
use crate::features::{Agent, lock};
use crate::jvmti::{Jni, Object, decode_text};
use idhash_header::hash::group::Group;
use idhash_header::hash::seed::Key;
use idhash_header::vm::{class_file, class_name};

pub struct Chosen {
    pub hash: u32,
    class: String,
}

/// The hash for the hidden class that these bytes are about to define.
pub fn choose(agent: &Agent, jni: Jni, bytes: &[u8]) -> Option<Chosen> {
    let class = class_name::stable(&class_name::from_internal(&decode_text(class_file::name(
        bytes,
    )?)));
    // No program gets to see the classes of method handles.
    let rules = RULES
        .get()
        .filter(|_| !class.starts_with("java.lang.invoke.LambdaForm$"))?;
    let group = Group::ClassObject(&class).to_string();
    let draw = rules.draw(&group)?;
    let key = jni.frame(8, |jni| {
        rules
            .count_in_passing(agent, jni, Key::of(&group), class_name::is_of_jdk(&class))
            .key()
    });
    Some(Chosen {
        hash: rules.hash(agent, draw, key.ok()?),
        class,
    })
}

impl Chosen {
    /// The VM can have drawn the value for some other object.
    pub fn check(self, agent: &Agent, jni: Jni, class: Object) {
        if agent
            .objects
            .read_header(jni, class)
            .is_ok_and(|header| header.mark.hash.value() == Some(self.hash))
        {
            CHOSEN.fetch_add(1, Ordering::Relaxed);
        } else if let Some(rules) = RULES.get() {
            lock(&rules.uncontrolled).insert(self.class);
        }
    }
}
