//! What a seed needs from the JVM's first moments, before `Class` objects are hashed behind the hook's back.

use std::ffi::{CStr, CString, c_char};
use std::iter::successors;

use super::library::Library;
use super::moves::address_of;
use super::objects::ObjectReader;
use crate::jvmti::{Jni, Object};
use idhash_header::State;
use idhash_hotspot::memory::Symbols;
use idhash_hotspot::runtime::tables::Tables;
use idhash_hotspot::runtime::{Jvm, Klass};

/// More than are loaded before any Java code runs.
const MAX_CLASSES: usize = 10_000;

/// As `-Xshare:off`: archived objects come with the hashes that they had when the archive was made. Only while loading.
pub fn disable_class_data_sharing(library: &Library, tables: &Tables) {
    if let Some(switch) = sharing_switch(library, tables) {
        // SAFETY: a writable boolean of libjvm. The JVM clears it itself, later, when it cannot map the archive.
        unsafe { (switch as *mut u8).write_volatile(0) };
    }
}

/// Keeps compiled code from reading an existing hash without passing the hook. Flags on the command line would do the
/// same, but a program can see those. Only while loading.
pub fn show_every_read(tables: &Tables) {
    let commands =
        "quiet\nexclude,java/lang/Object.hashCode\nexclude,java/lang/System.identityHashCode";
    for (flag, lines) in [
        ("DisableIntrinsic", "_hashCode\n_identityHashCode"),
        ("CompileCommand", commands),
    ] {
        let Some(flag) = tables.flag_address(flag) else {
            continue;
        };
        // SAFETY: the flag is a writable pointer to terminated text, or null. The compilers read it later, and the VM
        // frees its value only when the command line, which has been read by now, sets it again.
        unsafe {
            let given = tables
                .memory
                .pointer(flag)
                .map(|text| CStr::from_ptr(text as *const c_char).to_bytes());
            let given = given
                .filter(|text| !text.is_empty())
                .map(|text| [text, b"\n"].concat())
                .unwrap_or_default();
            if let Ok(all) = CString::new([&given, lines.as_bytes()].concat()) {
                (flag as *mut *mut c_char).write_volatile(all.into_raw());
            }
        }
    }
}

/// As `-XX:-InlineObjectHash`, at any time: code that is compiled from now on asks the native for every hash.
pub fn stop_inlining_hashes(tables: &Tables) {
    if let Some(flag) = tables
        .flag_address("InlineObjectHash")
        .filter(|_| tables.bool_flag("InlineObjectHash") == Some(true))
    {
        // SAFETY: a writable boolean of libjvm, which each compilation reads afresh.
        unsafe { (flag as *mut u8).write_volatile(0) };
    }
}

fn sharing_switch(library: &Library, tables: &Tables) -> Option<u64> {
    tables
        .flag_address("UseSharedSpaces")
        .or_else(|| library.exported("UseSharedSpaces"))
}

/// Clears the hash that linking gave one of the JVM's first dozen classes, `Object` among them, so that the VM can draw
/// another. With an archive mapped, tables may already depend on it, and it stays.
///
/// # Safety
/// No Java code has run yet, so nothing has seen the hash, no other thread can touch the header, and the collector is
/// not yet allowed to run.
pub unsafe fn forget_hash(objects: &ObjectReader, library: &Library, jni: Jni, class: Object) {
    let (jvm, hash) = (objects.jvm, objects.jvm.settings.mark.hash);
    let is_unshared = sharing_switch(library, jvm.tables)
        .and_then(|switch| jvm.memory.get::<u8>(switch))
        == Some(0);
    let mark = objects
        .read_header(jni, class)
        .map(|header| header.mark)
        .ok();
    if let Some(mark) = mark.filter(|mark| is_unshared && mark.state == State::Unlocked) {
        // SAFETY: by the contract above; the probe has proved where the hash is.
        unsafe {
            (address_of(class) as *mut u64).write_volatile(mark.word & !(hash.mask() << hash.shift))
        };
    }
}

/// Calls `visit` with each class that was loaded before JVMTI could announce it, and initializes none.
pub fn each_primordial_class(
    jvm: &Jvm,
    library: &Library,
    jni: Jni,
    mut visit: impl FnMut(Jni, Object) + Send,
) {
    type Find = for<'a> unsafe extern "system" fn(Jni<'a>, *const c_char) -> Option<Object<'a>>;
    let Some(find) = library.exported("JVM_FindClassFromBootLoader") else {
        return;
    };
    let loader = jvm.tables.pointer("ClassLoaderDataGraph::_head").ok();
    let first = loader.and_then(|loader| jvm.classes.link(loader, "ClassLoaderData::_klasses"));
    let names = successors(first, |&klass| jvm.classes.link(klass, "Klass::_next_link"))
        .take(MAX_CLASSES)
        .filter_map(|klass| CString::new(jvm.classes.internal_name(Klass(klass))?).ok());
    for name in names.collect::<Vec<_>>() {
        let _ = jni.frame(8, |jni| {
            // SAFETY: jvm.h declares it as jclass (JNIEnv*, const char*), and the name is terminated.
            let class =
                unsafe { std::mem::transmute::<usize, Find>(find as usize)(jni, name.as_ptr()) };
            if let (false, Some(class)) = (jni.threw(), class) {
                visit(jni, class);
            }
        });
    }
}
