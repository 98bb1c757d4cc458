//! What the agent does, one file per job. No lock that the hook takes is held across a call into the JVM, where a
//! debugger could suspend its holder.

pub mod api;
pub mod census;
mod classes;
pub mod control;
pub mod find;
pub mod hashing;
pub mod layout;
pub mod locks;
mod modes;
mod pauses;
pub mod run;
mod stacks;
mod walks;

use std::sync::{Mutex, MutexGuard, PoisonError};

use once_cell::sync::OnceCell;

use crate::inspect;
use crate::jvmti::{JavaVm, Jni, Jvmti, Result};
use crate::native::HotSpot;
use crate::native::pause::Pauser;
use crate::report::Vm;

/// The agent in a JVM that it has understood.
pub struct Agent {
    pub vm: JavaVm,
    pub jvmti: Jvmti,
    pub hotspot: HotSpot,
    /// The property `java.version`.
    pub version: OnceCell<String>,
    /// Made by the first command that needs it, and held by one command at a time.
    pauser: Mutex<Option<Pauser>>,
}

/// Tells the client a message, as a notice or not. It fails once the client is gone, so that no pause is wasted.
pub type Progress<'p> = &'p dyn Fn(&str, bool) -> Result<()>;

impl Agent {
    pub fn new(vm: JavaVm, jvmti: Jvmti, hotspot: HotSpot) -> Agent {
        Agent { vm, jvmti, hotspot, version: OnceCell::new(), pauser: Mutex::default() }
    }

    /// Asks Java for what [`Agent::describe`] needs. At exit that could wait for ever: for a lock, or for heap.
    pub fn learn_version(&self, jni: Jni) {
        let _ = jni.system_property("java.version").map(|version| self.version.set(version));
    }

    /// Runs no Java code, and takes no heap.
    pub fn describe(&self) -> Vm {
        let (vm, generators) = (inspect::describe(&self.hotspot.jvm), &self.hotspot.generators);
        Vm {
            name: self.jvmti.property(c"java.vm.name").unwrap_or(vm.name),
            version: self.version.get().cloned().unwrap_or(vm.version),
            pid: Some(std::process::id()),
            strategy: Some(generators.flag()),
            stripped: Some(generators.stripped),
            ..vm
        }
    }
}

/// A panic leaves our tables incomplete at worst, so a poisoned lock is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
