//! The native methods of `idhash.Native`. Only `bind` is exported; it registers the others on the class that calls it,
//! so that the jar can be in any number of class loaders.

use super::guard::guarded;
use super::{copies, hook, loading, state};
use crate::features::layout::Subject;
use crate::features::{Agent, Result, api, control};
use crate::in_vm::sizes;
use crate::jvmti::Exception::{self, IllegalArgument, IllegalState, UnsupportedOperation};
use crate::jvmti::{self, Class, Jni, LongArray, Object, ObjectArray};

/// Rises whenever a method below changes, together with `Native.VERSION`.
const VERSION: i32 = 2;

/// Keeps its name and its parameters in every release, since the jar and the agent can be of different ones.
#[unsafe(no_mangle)]
extern "system" fn Java_idhash_Native_bind(jni: Jni, class: Class, version: i32) {
    if let Some(Some(entry)) = guarded(|| copies::in_first_copy("Java_idhash_Native_bind")) {
        // SAFETY: this same function, in another copy of the library.
        let first = unsafe {
            std::mem::transmute::<usize, extern "system" fn(Jni, Class, i32)>(entry as usize)
        };
        return first(jni, class, version);
    }
    throwing(jni, UnsupportedOperation, || {
        if version != VERSION {
            let own = env!("CARGO_PKG_VERSION");
            return Err(format!(
                "this JVM has loaded the agent of idhash {own}; use the jar of the same release"
            ));
        }
        loading::running(jni.java_vm().ok_or("there is no JVM")?, jni)?;
        Ok(register(jni, class)?)
    });
}

fn register(jni: Jni, class: Class) -> jvmti::Result<()> {
    let methods = [
        (
            c"header",
            c"(Ljava/lang/Object;[J)Ljava/lang/Object;",
            header as *const (),
        ),
        (
            c"layout",
            c"(Ljava/lang/Object;Z)[Ljava/lang/String;",
            layout as *const (),
        ),
        (c"sizeOf", c"(Ljava/lang/Object;Z)J", size_of as *const ()),
        (c"predict", c"()I", predict as *const ()),
        (c"assign", c"(Ljava/lang/Object;I)V", assign as *const ()),
        (c"seed", c"(J)J", seed as *const ()),
        (c"collide", c"(Ljava/lang/Class;)J", collide as *const ()),
        (c"close", c"(J)V", close as *const ()),
        (c"sizeRule", c"(Ljava/lang/Class;)J", size_rule as *const ()),
        (
            c"footprintOfAll",
            c"([Ljava/lang/Object;I)[Ljava/lang/String;",
            footprint_of_all as *const (),
        ),
        (c"seen", c"(J)[Ljava/lang/String;", seen as *const ()),
    ];
    // SAFETY: each function takes what its descriptor says, and `IdHash` lets no null through.
    methods
        .into_iter()
        .try_for_each(|(name, descriptor, function)| unsafe {
            jni.register(class, name, descriptor, function)
        })
}

/// Turns an error or a panic into an exception of this class.
#[inline(always)]
fn throwing<T: Default>(jni: Jni, exception: Exception, work: impl FnOnce() -> Result<T>) -> T {
    let result = guarded(work)
        .unwrap_or_else(|| Err("idhash has failed; see the standard error".to_owned()));
    result.unwrap_or_else(|message| {
        jni.throw(exception, &message);
        T::default()
    })
}

fn texts<'a>(
    jni: Jni<'a>,
    exception: Exception,
    work: impl FnOnce() -> Result<Vec<String>>,
) -> Option<ObjectArray<'a>> {
    throwing(jni, exception, || Ok(Some(jni.new_strings(&work()?)?)))
}

#[inline(always)]
fn agent() -> Result<&'static Agent> {
    state::agent().ok_or_else(|| "the agent has not started".to_owned())
}

extern "system" fn header<'a>(
    jni: Jni<'a>,
    _: Class,
    object: Object,
    numbers: LongArray,
) -> Option<Object<'a>> {
    throwing(jni, IllegalState, || {
        api::header(agent()?, jni, object, numbers)
    })
}

extern "system" fn layout<'a>(
    jni: Jni<'a>,
    _: Class,
    object: Object,
    is_class: bool,
) -> Option<ObjectArray<'a>> {
    let subject = is_class
        .then(|| jni.cast(object))
        .flatten()
        .map_or(Subject::Instance(object), |it| Subject::Class(it, 0));
    texts(jni, IllegalArgument, || api::layout(agent()?, jni, subject))
}

extern "system" fn size_of(jni: Jni, _: Class, object: Object, is_class: bool) -> u64 {
    throwing(jni, IllegalState, || {
        Ok(sizes::shallow_size(
            agent()?.objects,
            jni,
            agent()?.jvmti,
            object,
            is_class,
        )?)
    })
}

extern "system" fn size_rule(jni: Jni, _: Class, class: Class) -> i64 {
    throwing(jni, IllegalState, || {
        Ok(api::size_rule(agent()?, jni, class))
    })
}

extern "system" fn footprint_of_all<'a>(
    jni: Jni<'a>,
    _: Class,
    roots: ObjectArray,
    weakest: i32,
) -> Option<ObjectArray<'a>> {
    texts(jni, IllegalState, || {
        api::footprint(agent()?, jni, roots, weakest)
    })
}

/// 0 if the next hash is not known.
extern "system" fn predict(jni: Jni, _: Class) -> u32 {
    throwing(jni, IllegalState, || {
        Ok(control::predict(agent()?, jni).unwrap_or(0))
    })
}

extern "system" fn assign(jni: Jni, _: Class, object: Object, hash: i32) {
    throwing(jni, IllegalState, || {
        control::assign_hash(agent()?, jni, object, hash)
    })
}

extern "system" fn seed(jni: Jni, _: Class, seed: i64) -> i64 {
    throwing(jni, IllegalState, || {
        hook::see_rereads(jni).and_then(|()| control::open_seed_scope(agent()?, jni, seed))
    })
}

extern "system" fn collide(jni: Jni, _: Class, class: Class) -> i64 {
    throwing(jni, IllegalState, || {
        hook::install(jni).and_then(|()| control::open_collide_scope(agent()?, jni, class))
    })
}

extern "system" fn seen<'a>(jni: Jni<'a>, _: Class, scope: i64) -> Option<ObjectArray<'a>> {
    texts(jni, IllegalState, || Ok(control::seen_in_scope(scope)))
}

extern "system" fn close(_: Jni, _: Class, scope: i64) {
    guarded(|| state::agent().map(|agent| control::close_scope(agent, scope)));
}
