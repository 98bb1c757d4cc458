//! The native methods of `idhash.Native`. Only `bind` is exported; it registers the others on the class that calls it,
//! so that the jar can be in any number of class loaders.

use std::ffi::CStr;

use super::startup::{self, AGENT};
use super::{copies, guarded, hook};
use crate::jvmti::{Jni, Object, Result};
use crate::service::layout::Subject;
use crate::service::{Agent, api, control};

/// Rises whenever a method below changes, together with `Native.VERSION`.
const VERSION: i32 = 1;

const BAD_ARGUMENT: &CStr = c"java/lang/IllegalArgumentException";
const BAD_STATE: &CStr = c"java/lang/IllegalStateException";

/// Keeps its name and its parameters in every release, since the jar and the agent can be of different ones.
#[unsafe(no_mangle)]
extern "system" fn Java_idhash_Native_bind(jni: Jni, class: Object, version: i32) {
    if let Some(Some(entry)) = guarded(|| copies::in_first_copy("Java_idhash_Native_bind")) {
        // SAFETY: this same function, in another copy of the library.
        let first = unsafe { std::mem::transmute::<usize, extern "system" fn(Jni, Object, i32)>(entry as usize) };
        return first(jni, class, version);
    }
    throwing(jni, c"java/lang/UnsupportedOperationException", || {
        if version != VERSION {
            let own = env!("CARGO_PKG_VERSION");
            return Err(format!("this JVM has loaded the agent of idhash {own}; use the jar of the same release"));
        }
        startup::running(jni.java_vm().ok_or("there is no JVM")?, jni)?;
        register(jni, class)
    });
}

fn register(jni: Jni, class: Object) -> Result<()> {
    let methods = [
        (c"header", c"(Ljava/lang/Object;[J)Ljava/lang/Object;", header as *const ()),
        (c"layout", c"(Ljava/lang/Object;Z)[Ljava/lang/String;", layout as *const ()),
        (c"sizeOf", c"(Ljava/lang/Object;Z)J", size_of as *const ()),
        (c"footprint", c"(Ljava/lang/Object;)[Ljava/lang/String;", footprint as *const ()),
        (c"predict", c"()I", predict as *const ()),
        (c"assign", c"(Ljava/lang/Object;I)V", assign as *const ()),
        (c"seed", c"(J)J", seed as *const ()),
        (c"collide", c"(Ljava/lang/Class;)J", collide as *const ()),
        (c"close", c"(J)V", close as *const ()),
    ];
    // SAFETY: the function takes what the descriptor says. The jar of the first release lacks the method.
    let _ = unsafe { jni.register(class, c"seen", c"(J)[Ljava/lang/String;", seen as *const ()) };
    // SAFETY: each function takes what its descriptor says, and `IdHash` lets no null through.
    methods
        .into_iter()
        .try_for_each(|(name, descriptor, function)| unsafe { jni.register(class, name, descriptor, function) })
}

/// Turns an error or a panic into an exception of this class.
#[inline(always)]
fn throwing<T: Default>(jni: Jni, exception: &CStr, work: impl FnOnce() -> Result<T>) -> T {
    let result = guarded(work).unwrap_or_else(|| Err("idhash has failed; see the standard error".to_owned()));
    result.unwrap_or_else(|message| {
        jni.throw(exception, &message);
        T::default()
    })
}

#[inline(always)]
fn agent() -> Result<&'static Agent> {
    AGENT.get().ok_or_else(|| "the agent has not started".to_owned())
}

extern "system" fn header<'a>(jni: Jni<'a>, _: Object, object: Object, numbers: Object) -> Option<Object<'a>> {
    throwing(jni, BAD_STATE, || api::header(agent()?, jni, object, numbers))
}

extern "system" fn layout<'a>(jni: Jni<'a>, _: Object, object: Object, is_class: bool) -> Option<Object<'a>> {
    let subject = if is_class { Subject::Class(object, 0) } else { Subject::Instance(object) };
    throwing(jni, BAD_ARGUMENT, || jni.new_strings(&api::layout(agent()?, jni, subject)?).map(Some))
}

extern "system" fn size_of(jni: Jni, _: Object, object: Object, is_class: bool) -> u64 {
    throwing(jni, BAD_STATE, || {
        agent().and_then(|agent| agent.hotspot.shallow_size(jni, agent.jvmti, object, is_class))
    })
}

extern "system" fn footprint<'a>(jni: Jni<'a>, _: Object, root: Object) -> Option<Object<'a>> {
    throwing(jni, BAD_STATE, || jni.new_strings(&api::footprint(agent()?, jni, root)?).map(Some))
}

/// 0 if the next hash is not known.
extern "system" fn predict(jni: Jni, _: Object) -> u32 {
    throwing(jni, BAD_STATE, || Ok(control::predict(agent()?, jni).unwrap_or(0)))
}

extern "system" fn assign(jni: Jni, _: Object, object: Object, hash: i32) {
    throwing(jni, BAD_STATE, || control::assign_hash(agent()?, jni, object, hash))
}

extern "system" fn seed(jni: Jni, _: Object, seed: i64) -> i64 {
    throwing(jni, BAD_STATE, || hook::see_rereads(jni).and_then(|()| control::open_seed_scope(agent()?, jni, seed)))
}

extern "system" fn collide(jni: Jni, _: Object, class: Object) -> i64 {
    throwing(jni, BAD_STATE, || control::open_collide_scope(agent()?, jni, class))
}

extern "system" fn seen<'a>(jni: Jni<'a>, _: Object, scope: i64) -> Option<Object<'a>> {
    throwing(jni, BAD_STATE, || jni.new_strings(&control::seen_in_scope(scope)).map(Some))
}

extern "system" fn close(_: Jni, _: Object, scope: i64) {
    guarded(|| control::close_scope(scope));
}
