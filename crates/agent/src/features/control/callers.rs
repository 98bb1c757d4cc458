//! The current stack, with what the names of its methods tell.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};

use once_cell::sync::Lazy;

use crate::features::{Agent, lock};
use crate::jvmti::{Jni, Method, RawFrame};
use idhash_header::hash::group;
use idhash_header::hash::seed::{Asker, Key};
use idhash_header::vm::{class_name, roles};

/// How far out the application's frame is looked for.
pub const ASKER_DEPTH: usize = 48;

pub struct Caller {
    pub class: String,
    pub method: String,
    pub asker: Asker,
    /// As `asker`, for a walk over a hash table.
    pub walker: Asker,
    /// The same in every run.
    pub key: Key,
    pub is_runner: bool,
    /// Neither the JDK's code, nor a test framework's or a build tool's.
    pub is_application: bool,
}

impl Caller {
    pub fn of(agent: &Agent, jni: Jni, method: Method) -> Arc<Caller> {
        static KNOWN: Lazy<Mutex<HashMap<Method, Arc<Caller>>>> = Lazy::new(Mutex::default);
        if let Some(known) = lock(&KNOWN).get(&method) {
            return known.clone();
        }
        let frame = agent.stacks.name_method(jni, method);
        let asker = frame
            .as_ref()
            .map_or(Asker::Jdk, |frame| Asker::of(&frame.class, &frame.method));
        let (class, name) = frame
            .map(|frame| (frame.class, frame.method))
            .unwrap_or_default();
        let caller = Caller {
            key: Key::of(&class_name::stable(&class)).text(&name),
            is_runner: roles::is_test_runner(&class),
            is_application: asker == Asker::Application && !roles::is_tooling(&class),
            asker,
            walker: if class.is_empty() {
                Asker::Jdk
            } else {
                group::walker(&class, &name)
            },
            class,
            method: name,
        };
        lock(&KNOWN)
            .entry(method)
            .or_insert(Arc::new(caller))
            .clone()
    }
}

/// The innermost frames of the current thread.
pub fn frames(agent: &Agent, depth: usize) -> Vec<RawFrame> {
    agent
        .jvmti
        .frames(&mut vec![MaybeUninit::uninit(); depth])
        .to_vec()
}

/// The innermost of these frames that does more than pass a value on.
pub fn asker(agent: &Agent, jni: Jni, frames: &[RawFrame]) -> Option<Arc<Caller>> {
    frames
        .iter()
        .map(|frame| Caller::of(agent, jni, frame.method))
        .find(|caller| caller.asker != Asker::Caller)
}

/// The place among these frames of the table that is asking for a hash, and whether it only looks the key up.
pub fn table(agent: &Agent, jni: Jni, frames: &[RawFrame]) -> Option<(usize, bool)> {
    let passes_on = |caller: &Arc<Caller>| {
        let is_helper = caller.method == "hashCode" || caller.class.contains("$$Lambda");
        caller.asker == Asker::Caller || is_helper || roles::is_table(&caller.class)
    };
    let callers = frames
        .iter()
        .map(|frame| Caller::of(agent, jni, frame.method))
        .take_while(passes_on);
    // A table's hash() can be static, and its hashCode() places nothing.
    let is_at_work = |it: &Caller| {
        roles::is_table(&it.class) && !["hash", "hashCode"].contains(&it.method.as_str())
    };
    let mut inside = callers.enumerate().filter(|(_, caller)| is_at_work(caller));
    let (depth, first) = inside.next()?;
    Some((
        depth,
        roles::is_lookup(&first.method)
            || inside.any(|(_, caller)| roles::is_lookup(&caller.method)),
    ))
}
