//! Stopping this JVM at a safepoint.
//!
//! A JVMTI walk would hash every object that it visits. So JVMTI only brings the safepoint, and inside its first
//! callback the agent waits for the command line, forks, or reads the heap.

mod fork;
mod memory;

use std::time::{Duration, Instant};

use self::fork::Child;
use self::memory::PausedMemory;
use super::error::{Error, Result};
use super::memory::OwnMemory;
use super::objects::ObjectReader;
use crate::jvmti::{Capability, Global, GlobalClass, Jni, Jvmti};
use idhash_header::mark::Hash;
use idhash_hotspot::heap::{self, Heap, HeapAccess};
use idhash_hotspot::runtime::{Collector, Jvm};

const RELOCATION_PATIENCE: Duration = Duration::from_millis(500);

/// The means of stopping this JVM.
pub struct Pauser {
    jvm: &'static Jvm<'static>,
    jvmti: Jvmti,
    /// An object of our own for JVMTI to find, so that it touches none of the application's; its class; and an array
    /// that holds it.
    anchor: Global,
    anchor_class: GlobalClass,
    holder: Global,
    /// JVMTI hashes whatever it reports. Where it does not, a walk from one object ends in a sweep of the whole heap.
    reports_hash: bool,
}

impl Pauser {
    pub fn new(objects: &ObjectReader, jni: Jni, jvmti: Jvmti) -> Result<Pauser> {
        jvmti.add(&[Capability::TagObjects])?;
        let class = jni.anchor_class()?;
        let anchor = jni.allocate(class)?;
        let holder = jni.new_array_of(anchor)?.object();
        // Whatever the first pause would hash is hashed now, so that every census sees the same.
        jvmti
            .set_tag(anchor, 0)
            .and_then(|()| jvmti.set_tag(holder, 0))?;
        Ok(Pauser {
            jvm: objects.jvm,
            jvmti,
            reports_hash: objects.read_header(jni, anchor)?.mark.hash != Hash::Absent,
            anchor: jni.keep(anchor)?,
            anchor_class: jni.keep(class)?,
            holder: jni.keep(holder)?,
        })
    }

    /// Runs `work` on the heap while every Java thread is stopped, and tells for how long they were.
    pub fn read<T: Send>(
        &self,
        jni: Jni,
        work: impl FnOnce(&Heap) -> heap::Result<T> + Send,
    ) -> Result<(T, Duration)> {
        self.await_end_of_relocation();
        self.pause(jni, || {
            // SAFETY: this is a safepoint, until `work` has returned and this is dropped.
            let memory = unsafe { PausedMemory::new(self.jvm) };
            Ok(work(&Heap::open(self.jvm, HeapAccess::of(&memory))?)?)
        })
    }

    /// ZGC and Shenandoah go on moving objects at a safepoint. One that the VM has stopped halfway never ends.
    fn await_end_of_relocation(&self) {
        if let Ok(heap) = Heap::open(
            self.jvm,
            HeapAccess {
                patience: Some(RELOCATION_PATIENCE),
                ..HeapAccess::of(&OwnMemory)
            },
        ) {
            let _ = heap.collections.await_end_of_one();
        }
    }

    /// Pauses only to fork.
    pub fn fork(&self, jni: Jni) -> Result<(Child, Duration)> {
        let tables = self.jvm.tables;
        let reason = if self.jvm.settings.collector == Some(Collector::Z) {
            "the heap of ZGC is shared with a forked child, not copied"
        } else if tables.bool_flag("UseLargePages") == Some(true) {
            "copying a reserved large page can fail in a forked JVM"
        } else if tables
            .flag_address("AllocateHeapAt")
            .and_then(|flag| tables.memory.pointer(flag))
            .is_some()
        {
            "a heap in a file is shared with a forked child, not copied"
        } else {
            return self.pause(jni, fork::spawn);
        };
        Err(Error::NoSnapshot(reason.to_owned()))
    }

    /// Runs `work` in the VM's own thread while every Java thread is stopped, and tells for how long they were.
    pub fn pause<T: Send>(
        &self,
        jni: Jni,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<(T, Duration)> {
        let (mut work, mut result) = (Some(work), None);
        let mut once = || result = work.take().map(|work| work());
        // The threads are the first roots, so a tag on one of them ends the walk before any stack is looked at.
        let first_thread = (!self.reports_hash)
            .then(|| self.jvmti.find_thread(jni, |_, _| true))
            .flatten();
        let began = Instant::now();
        if self.reports_hash {
            self.jvmti.pause_from(
                jni.local(self.holder),
                jni.local(self.anchor_class),
                &mut once,
            )?;
        } else {
            self.jvmti.pause_at_first_of(
                &Vec::from_iter(first_thread.into_iter().chain([jni.local(self.anchor)])),
                &mut once,
            )?;
        }
        Ok((result.ok_or(Error::PauseFailed)??, began.elapsed()))
    }
}
