//! `shuffle=maps`: the seed decides the order of every walk over the JDK's hash tables, whatever their keys.
//!
//! The tables themselves stay as they are. Their classes are edited so that a walk calls a native of ours as it starts.

mod class_file;
mod edits;
mod walks;

use std::sync::Mutex;

use self::class_file::ClassFile;
pub use self::edits::{HASH_MAP_BUCKETS, HASHTABLE_BUCKETS, TAKES_WALKER, WEAK_BUCKETS};
pub use self::walks::{Walks, terminated};
use crate::features::{Result, lock};
use crate::jvmti::{Class, Jni, Jvmti};

/// The classes whose walks have been changed; `None` until the natives are there to be called.
static CHANGED: Mutex<Option<Vec<&'static str>>> = Mutex::new(None);

/// What to load in place of this class of the boot loader.
pub fn edited(class: &[u8], bytes: &[u8]) -> Option<Vec<u8>> {
    let class = edits::classes().find(|name| name.as_bytes() == class)?;
    let mut file = ClassFile::parse(bytes)?;
    edits::add_fields(class, &mut file);
    if let Some(changed) = &mut *lock(&CHANGED) {
        edits::change_walks(class, &mut file)?;
        changed.push(class);
    }
    Some(file.bytes())
}

/// Defines the class that the edited tables call, with natives of these names and descriptors.
pub fn define_natives<'a>(jni: Jni<'a>, natives: &[(&str, &str)]) -> Result<Class<'a>> {
    let mut file = ClassFile::empty(edits::NATIVES);
    for (name, descriptor) in natives {
        file.add_native(name, descriptor);
    }
    Ok(jni.define_boot_class(&terminated(edits::NATIVES), &file.bytes())?)
}

/// Once the natives are bound.
pub fn change_walks(jvmti: Jvmti, jni: Jni) -> Result<()> {
    let classes = edits::classes().map(|name| jni.find_class(&terminated(name)));
    let classes = classes.collect::<std::result::Result<Vec<_>, _>>()?;
    *lock(&CHANGED) = Some(Vec::new());
    // Together, since each redefinition has the VM look through all classes.
    jvmti.retransform_all(&classes)?;
    let changed = lock(&CHANGED).clone().unwrap_or_default();
    match edits::classes().find(|class| !changed.contains(class)) {
        Some(class) => Err(format!(
            "its {class} is walked in a way that shuffle=maps does not know"
        )),
        None => Ok(()),
    }
}
