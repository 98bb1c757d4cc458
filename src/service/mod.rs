//! What the agent does, one file per job. No lock that the hook takes is held across a call into the JVM, where a
//! debugger could suspend its holder.

pub mod api;
pub mod census;
mod classes;
pub mod control;
pub mod find;
pub mod hashing;
mod headroom;
pub mod layout;
pub mod locks;
mod modes;
pub mod run;
mod stacks;
mod walks;

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;

use crate::hotspot::HotSpot;
use crate::hotspot::heap::Heap;
use crate::jvmti::{JavaVm, Jni, Jvmti, Result};
use crate::report::{BitField, Vm};

/// The agent in a JVM that it has understood.
pub struct Agent {
    pub vm: JavaVm,
    pub jvmti: Jvmti,
    pub hotspot: HotSpot,
    /// The property `java.version`.
    pub version: OnceCell<String>,
}

/// Tells the client a message, as a notice or not. It fails once the client is gone, so that no pause is wasted.
pub type Progress<'p> = &'p dyn Fn(&str, bool) -> Result<()>;

/// For one command on the heap at a time.
static TURN: Mutex<()> = Mutex::new(());

impl Agent {
    fn heap(&self, jni: Jni) -> Result<(Heap<'_>, MutexGuard<'static, ()>)> {
        let turn = lock(&TURN);
        Ok((Heap::open(&self.hotspot, jni, self.jvmti)?, turn))
    }

    /// A command that waits for a collector which has stopped never ends its turn.
    fn heap_at_exit(&self, jni: Jni) -> Result<(Heap<'_>, MutexGuard<'static, ()>)> {
        let began = Instant::now();
        let turn = loop {
            match TURN.try_lock() {
                Ok(turn) => break turn,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(_) if began.elapsed() > Duration::from_secs(2) => {
                    return Err("another command had the heap".to_owned());
                }
                Err(_) => std::thread::sleep(Duration::from_millis(5)),
            }
        };
        Ok((Heap::open(&self.hotspot, jni, self.jvmti)?, turn))
    }

    /// Asks Java for what [`Agent::describe`] needs. At exit that could wait for ever: for a lock, or for heap.
    pub fn learn_version(&self, jni: Jni) {
        let _ = jni.system_property("java.version").map(|version| self.version.set(version));
    }

    /// Runs no Java code, and takes no heap.
    pub fn describe(&self) -> Vm {
        let (settings, generators) = (&self.hotspot.settings, &self.hotspot.generators);
        let command = self.jvmti.property(c"sun.java.command");
        Vm {
            name: self.jvmti.property(c"java.vm.name").unwrap_or_default(),
            // Without heap to spare there is only the VM's own version.
            version: (self.version.get().cloned())
                .or_else(|| self.jvmti.property(c"java.vm.version"))
                .unwrap_or_default(),
            pid: Some(std::process::id()),
            uptime_ms: None,
            main: command.and_then(|command| command.split_whitespace().next().map(str::to_owned)),
            collector: settings.collector.map(str::to_owned),
            strategy: Some(generators.flag()),
            compact_headers: settings.mark.class.is_some(),
            locking: Some(settings.mark.locking),
            biased_locking: Some(settings.biased_locking),
            monitor_table: Some(settings.mark.monitor_table),
            compressed_oops: settings.compressed_oops,
            compressed_class_pointers: settings.compressed_class_pointers,
            alignment: settings.alignment,
            header_bytes: settings.header_bytes,
            stripped: Some(generators.stripped),
            mark_word: BitField::of_format(&settings.mark),
        }
    }
}

/// A panic leaves our tables incomplete at worst, so a poisoned lock is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
