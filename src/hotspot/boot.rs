//! What a seed needs from the JVM's first moments, before `Class` objects are hashed behind the hook's back.

use std::ffi::{CString, c_char};
use std::iter::successors;

use super::HotSpot;
use super::klass::Klass;
use super::library::Library;
use super::memory::read_pointer;
use super::tables::Tables;
use crate::jvmti::{Jni, Object};

/// More than are loaded before any Java code runs.
const MAX_CLASSES: usize = 10_000;

/// As `-Xshare:off`: archived objects come with the hashes that they had when the archive was made. Only while loading.
pub fn disable_class_data_sharing(library: &Library, tables: &Tables) {
    if let Some(switch) = tables.flag_address("UseSharedSpaces").or_else(|| library.exported("UseSharedSpaces")) {
        // SAFETY: a writable boolean of libjvm. The JVM clears it itself, later, when it cannot map the archive.
        unsafe { (switch as *mut u8).write_volatile(0) };
    }
}

impl HotSpot {
    /// Calls `visit` with each class that was loaded before JVMTI could announce it, and initializes none.
    pub fn each_primordial_class(&self, jni: Jni, mut visit: impl FnMut(Jni, Object)) {
        type Find = for<'a> unsafe extern "system" fn(Jni<'a>, *const c_char) -> Option<Object<'a>>;
        let Some(find) = self.library.exported("JVM_FindClassFromBootLoader") else { return };
        let follow = |holder: u64, member| read_pointer(holder + self.tables.offset(member)?);
        let loader = self.tables.address("ClassLoaderDataGraph::_head").and_then(read_pointer);
        let first = loader.and_then(|loader| follow(loader, "ClassLoaderData::_klasses"));
        let names = successors(first, |&klass| follow(klass, "Klass::_next_link"))
            .take(MAX_CLASSES)
            .filter_map(|klass| CString::new(self.classes.internal_name(Klass(klass))?).ok());
        for name in names.collect::<Vec<_>>() {
            let _ = jni.frame(8, |jni| {
                // SAFETY: jvm.h declares it as jclass (JNIEnv*, const char*), and the name is terminated.
                let class = unsafe { std::mem::transmute::<usize, Find>(find as usize)(jni, name.as_ptr()) };
                if let (false, Some(class)) = (jni.threw(), class) {
                    visit(jni, class);
                }
            });
        }
    }
}
