//! The natives that the edited hash tables call, and the event in which they are edited.

use std::ffi::{CStr, c_char};

use once_cell::sync::OnceCell;

use super::guard::guarded;
use super::state;
use crate::features::{Agent, Result};
use crate::jvmti::{Capability, Event, Exception, Jni, Jvmti, Object, ObjectArray};
use crate::maps::{
    self, HASH_MAP_BUCKETS, HASHTABLE_BUCKETS, TAKES_WALKER, WEAK_BUCKETS, Walks, terminated,
};

static WALKS: OnceCell<Walks> = OnceCell::new();

/// The name, the descriptor and the function of each.
const NATIVES: [(&str, &str, *const ()); 7] = [
    ("buckets", HASH_MAP_BUCKETS, buckets as *const ()),
    ("buckets", HASHTABLE_BUCKETS, buckets as *const ()),
    ("buckets", WEAK_BUCKETS, buckets as *const ()),
    ("startDownwards", TAKES_WALKER, start_downwards as *const ()),
    ("startIterator", TAKES_WALKER, start_iterator as *const ()),
    ("stepIterator", TAKES_WALKER, step_iterator as *const ()),
    ("startTraverser", TAKES_WALKER, start_traverser as *const ()),
];

/// While the agent loads.
pub fn prepare(jvmti: Jvmti) -> Result<()> {
    jvmti.add(&[
        Capability::AllClassHookEvents,
        Capability::RetransformClasses,
    ])?;
    // JDK 8 has no such capability, and shows its first classes without it.
    let _ = jvmti.add(&[Capability::EarlyClassHookEvents]);
    Ok(jvmti.set_enabled(Event::ClassFileLoadHook, true)?)
}

/// Once the JVM has started.
pub fn install(agent: &Agent, jni: Jni) -> Result<()> {
    let _ = WALKS.set(jni.frame(128, Walks::find)??);
    let class = maps::define_natives(
        jni,
        &NATIVES.map(|(name, descriptor, _)| (name, descriptor)),
    )?;
    let class = jni.keep(class)?;
    jni.as_boot_code(|jni| {
        for (name, descriptor, function) in NATIVES {
            // SAFETY: each function takes an object, and returns an array of that map's entries or nothing.
            unsafe {
                jni.register(
                    jni.local(class),
                    &terminated(name),
                    &terminated(descriptor),
                    function,
                )
            }?;
        }
        Ok(())
    })?;
    jni.frame(32, |jni| maps::change_walks(agent.jvmti, jni))?
}

pub extern "system" fn on_class_file(
    jvmti: Jvmti,
    _: Option<Jni>,
    _redefined: Option<Object>,
    loader: Option<Object>,
    name: *const c_char,
    _domain: Option<Object>,
    length: i32,
    bytes: *const u8,
    new_length: &mut i32,
    new_bytes: &mut *mut u8,
) {
    if loader.is_some() || name.is_null() {
        return;
    }
    // SAFETY: the JVM passes a terminated name, and a class file of that length.
    let (name, bytes) = unsafe {
        (
            CStr::from_ptr(name),
            std::slice::from_raw_parts(bytes, length as usize),
        )
    };
    if let Some(Some(edited)) = guarded(|| maps::edited(name.to_bytes(), bytes))
        && let Ok(copy) = jvmti.hand_over(&edited)
    {
        (*new_length, *new_bytes) = (edited.len() as i32, copy);
    }
}

/// A walk that follows no chains would lose entries without our buckets, so it must not go on.
fn or_throw<T>(jni: Jni, result: Option<Option<T>>) -> Option<T> {
    let result = result.flatten();
    if result.is_none() {
        jni.throw(
            Exception::IllegalState,
            "idhash found no room to shuffle a hash table",
        );
    }
    result
}

extern "system" fn buckets<'a>(jni: Jni<'a>, _: Object, map: Object) -> Option<ObjectArray<'a>> {
    or_throw(
        jni,
        guarded(|| WALKS.get()?.buckets(state::agent()?, jni, map, false)),
    )
}

extern "system" fn start_downwards(jni: Jni, _: Object, iterator: Object) {
    or_throw(
        jni,
        guarded(|| WALKS.get()?.start_downwards(state::agent()?, jni, iterator)),
    );
}

extern "system" fn start_iterator(jni: Jni, _: Object, iterator: Object) {
    guarded(|| WALKS.get()?.start_iterator(state::agent()?, jni, iterator));
}

extern "system" fn step_iterator(jni: Jni, _: Object, iterator: Object) {
    guarded(|| WALKS.get()?.step_iterator(jni, iterator));
}

extern "system" fn start_traverser(jni: Jni, _: Object, traverser: Object) {
    guarded(|| {
        WALKS
            .get()?
            .start_traverser(state::agent()?, jni, traverser)
    });
}
