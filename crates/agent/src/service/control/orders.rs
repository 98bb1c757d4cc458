//! The orders, other than by identity hash, that differ from one JVM to the next.

use std::sync::atomic::{AtomicBool, Ordering};

use super::keys::{method_fields, methods_of};
use super::rules::RULES;
use super::trace;
use crate::jvmti::{Jni, Object};
use crate::service::{Agent, lock};
use idhash_header::hash::group::Group;
use idhash_header::hash::seed::Key;

/// What the JDK should make the salt of `Set.of` and `Map.of` from. It is given once, when the class that needs it
/// has been loaded, since the caller can be the clock.
pub fn salt() -> Option<i64> {
    static GIVEN: AtomicBool = AtomicBool::new(false);
    let rules = RULES.get().filter(|_| !GIVEN.load(Ordering::Relaxed))?;
    let is_loaded = lock(&rules.seeded_groups).contains(&Group::ClassObject(Group::Salt.class()).to_string());
    if !is_loaded || GIVEN.swap(true, Ordering::Relaxed) {
        return None;
    }
    let group = Group::Salt.to_string();
    Some(Key::of(&group).long(rules.seed_of(&group)?))
}

/// HotSpot orders methods by the addresses of their names. So here too overloads stay together, and two names come in
/// the same order in every class.
pub fn shuffle_methods(agent: &Agent, jni: Jni, class: Object, methods: Object) -> Option<()> {
    let group = methods_of(agent, jni, class)?;
    let seed = RULES.get()?.seed_of(&group)?;
    // The fields, since FromReflectedMethod would initialize the class.
    let [name, result, parameters] = method_fields(jni)?;
    jni.sort_array(methods, |jni, method| {
        let by_name = Key::of("method").text(&jni.text_field(method, name)?);
        let mut signature = by_name.text(&agent.jvmti.class_signature(jni.object_field(method, result)?)?);
        jni.find_in(jni.object_field(method, parameters)?, |_, parameter| {
            signature = signature.text(&agent.jvmti.class_signature(parameter).unwrap_or_default());
            false
        });
        Some((by_name.long(seed), signature.long(seed)))
    })?;
    trace::note_listing(agent, jni, &group);
    Some(())
}
