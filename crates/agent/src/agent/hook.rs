//! The function that takes the place of the natives of `Object.hashCode` and `System.identityHashCode`. Compiled code
//! reads an existing hash from the header by itself, and calls the native for the rest.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;

use super::guard::guarded;
use super::state::{self, LOADED};
use crate::features::{Result, hashing};
use crate::in_vm::boot;
use crate::in_vm::library::Library;
use crate::jvmti::{Capability, Jni, Jvmti, Object};
use idhash_hotspot::memory::Symbols;

static BOUND: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

#[inline(never)]
extern "system" fn hash_code(jni: Jni, object: Object) -> u32 {
    let hash = guarded(|| match state::agent() {
        Some(agent) => hashing::on_hash(agent, jni, object),
        None => before_start(jni, object),
    });
    // Asking again gives the same hash, so this is right wherever a panic struck.
    hash.unwrap_or_else(|| unchecked(jni, object))
}

extern "system" fn identity_hash_code(jni: Jni, _system: Object, object: Option<Object>) -> u32 {
    object.map_or(0, |object| hash_code(jni, object))
}

/// The JDK hashes objects before any JVMTI event, so the first such call is where the agent learns the VM.
#[cold]
#[inline(never)]
fn before_start(jni: Jni, object: Object) -> u32 {
    state::begin(jni).map_or_else(
        || unchecked(jni, object),
        |agent| hashing::on_hash(agent, jni, object),
    )
}

#[cold]
#[inline(never)]
fn unchecked(jni: Jni, object: Object) -> u32 {
    LOADED
        .get()
        .map_or(0, |loaded| (loaded.hash)(jni, Some(object)))
}

/// The function to bind in place of the one at `address`. Natives are known by address, as they have no names yet.
pub fn replacement(address: u64) -> Option<*const ()> {
    static IDENTITY_HASH_CODE: OnceCell<u64> = OnceCell::new();
    let in_libjava =
        || Library::loaded(c"libjava.so")?.exported("Java_java_lang_System_identityHashCode");
    let (index, function) = if address == LOADED.get()?.hash as usize as u64 {
        (0, hash_code as *const ())
    } else if IDENTITY_HASH_CODE.get_or_try_init(|| in_libjava().ok_or(())) == Ok(&address) {
        (1, identity_hash_code as *const ())
    } else {
        return None;
    };
    BOUND[index].store(true, Ordering::Release);
    Some(function)
}

/// Makes the JVM bind `System.identityHashCode` now, if it has not yet, while bindings are still being watched.
pub fn bind_now(jni: Jni) -> Result<()> {
    if !BOUND[1].load(Ordering::Acquire) {
        jni.call_static_int(
            jni.find_class(c"java/lang/System")?,
            c"identityHashCode",
            None,
        );
    }
    Ok(())
}

/// Binds whichever native was not caught as the JVM started: both, in a JVM that was attached to.
pub fn install(jni: Jni) -> Result<()> {
    let natives = [
        (
            c"java/lang/Object",
            c"hashCode",
            c"()I",
            hash_code as *const (),
        ),
        (
            c"java/lang/System",
            c"identityHashCode",
            c"(Ljava/lang/Object;)I",
            identity_hash_code as *const (),
        ),
    ];
    for (bound, (class, name, descriptor, function)) in BOUND.iter().zip(natives) {
        if !bound.load(Ordering::Acquire) {
            // SAFETY: each function takes what its descriptor says.
            unsafe { rebind(jni, class, name, descriptor, function) }?;
            bound.store(true, Ordering::Release);
        }
    }
    Ok(())
}

/// Has the hook see the reads of existing hashes too, as far as that can be done in a running JVM. The VM's compiled
/// stub for `Object.hashCode` answers those itself, and is thrown away only when another function is bound.
pub fn see_rereads(jni: Jni) -> Result<()> {
    extern "system" fn hash_code_again(jni: Jni, object: Object) -> u32 {
        std::hint::black_box(hash_code(jni, object))
    }
    static DONE: AtomicBool = AtomicBool::new(false);
    install(jni)?;
    let Some(agent) = state::agent().filter(|_| !DONE.swap(true, Ordering::AcqRel)) else {
        return Ok(());
    };
    boot::stop_inlining_hashes(agent.jvm.tables);
    // SAFETY: the function takes what the descriptor says.
    unsafe {
        rebind(
            jni,
            c"java/lang/Object",
            c"hashCode",
            c"()I",
            hash_code_again as *const (),
        )
    }?;
    // By now the optimising compiler has built the read into HashMap's own code.
    let _ = Jvmti::new(agent.vm).and_then(|jvmti| {
        jvmti.add(&[Capability::RetransformClasses])?;
        jvmti.retransform(jni.find_class(c"java/util/HashMap")?)
    });
    Ok(())
}

/// # Safety
/// `function` is `extern "system"` and fits `descriptor`.
unsafe fn rebind(
    jni: Jni,
    class: &CStr,
    name: &CStr,
    descriptor: &CStr,
    function: *const (),
) -> Result<()> {
    let address = function as usize;
    // SAFETY: by the contract above.
    Ok(jni.as_boot_code(|jni| unsafe {
        jni.register(
            jni.find_class(class)?,
            name,
            descriptor,
            address as *const (),
        )
    })?)
}
