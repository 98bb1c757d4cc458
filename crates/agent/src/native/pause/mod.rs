//! Stopping this JVM, so that its heap can be read.
//!
//! A JVMTI walk would hash every object that it visits. So JVMTI only brings the safepoint, and inside its first
//! callback the heap is read directly, or by the collector's own iterator.

mod arena;
mod fork;
mod helpers;
mod iterator;
mod memory;

use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::helpers::Helpers;
use self::iterator::HeapFunctions;
use self::memory::PausedMemory;
use super::error::{Error, Result};
use super::library::Library;
use super::objects::Objects;
use crate::jvmti::{Capability, Global, GlobalClass, Jni, Jvmti};
use idhash_header::mark::Hash;
use idhash_hotspot::heap::{self, Heap, Means, ObjectIterator, OneWorker, Workers, collectors};
use idhash_hotspot::model::Jvm;

const MAX_WORKERS: usize = 16;

/// The means of stopping this JVM.
pub struct Pauser {
    jvm: &'static Jvm<'static>,
    jvmti: Jvmti,
    functions: HeapFunctions,
    /// An object of our own for JVMTI to find, so that it touches none of the application's; its class; and an array
    /// that holds it.
    anchor: Global,
    anchor_class: GlobalClass,
    holder: Global,
    /// JVMTI hashes whatever it reports. Where it does not, a walk from one object ends in a sweep of the whole heap.
    reports_hash: bool,
}

impl Pauser {
    /// An error says why this heap cannot be read without changing it.
    pub fn new(objects: &Objects, library: &Library, jni: Jni, jvmti: Jvmti) -> Result<Pauser> {
        // A debug build passes objects to its closures in another way.
        let is_debug = jvmti.property(c"java.vm.version").is_some_and(|version| version.contains("debug"));
        let functions = HeapFunctions::find(objects.jvm, (!is_debug).then_some(library))?;
        jvmti.add(&[Capability::TagObjects])?;
        let class = jni.anchor_class()?;
        let anchor = jni.allocate(class)?;
        let holder = jni.new_array_of(anchor)?.object();
        // Whatever the first pause would hash is hashed now, so that every census sees the same.
        jvmti.set_tag(anchor, 0).and_then(|()| jvmti.set_tag(holder, 0))?;
        Ok(Pauser {
            jvm: objects.jvm,
            jvmti,
            functions,
            reports_hash: objects.read_header(jni, anchor)?.mark.hash != Hash::Absent,
            anchor: jni.keep(anchor)?,
            anchor_class: jni.keep(class)?,
            holder: jni.keep(holder)?,
        })
    }

    /// Runs `work` while every Java thread is stopped, and gives the milliseconds for which they were.
    pub fn read<T: Send>(&self, jni: Jni, work: impl FnOnce(&Heap) -> heap::Result<T> + Send) -> Result<(T, f64)> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let granted = self.jvm.tables.int_flag("ActiveProcessorCount").and_then(|count| usize::try_from(count).ok());
        let workers = if collectors::is_walkable(self.jvm) { granted.unwrap_or(cores).min(cores) } else { 1 };
        Helpers::with(workers.clamp(1, MAX_WORKERS) - 1, |helpers| self.pause(jni, || self.open(helpers, work)))
    }

    /// Pauses only to fork, and runs `work` in the child.
    pub fn read_snapshot<T>(&self, jni: Jni, work: impl FnOnce(&Heap) -> heap::Result<T> + Send) -> Result<(T, f64)>
    where
        T: Serialize + DeserializeOwned,
    {
        self.check_snapshot()?;
        let (child, pause_ms) =
            self.pause(jni, || fork::spawn(|| self.open(&OneWorker, work).map_err(String::from)))?;
        Ok((child.result::<std::result::Result<T, String>>()?.map_err(Error::InSnapshot)?, pause_ms))
    }

    /// Why a forked child could not read this heap, if it could not.
    pub fn check_snapshot(&self) -> Result<()> {
        let tables = self.jvm.tables;
        let reason = if !collectors::is_walkable(self.jvm) {
            "this collector's heap cannot be read in a forked child"
        } else if tables.bool_flag("UseLargePages") == Some(true) {
            "copying a reserved large page can fail in a forked JVM"
        } else if tables.flag_address("AllocateHeapAt").and_then(|flag| tables.memory.pointer(flag)).is_some() {
            "a heap in a file is shared with a forked child, not copied"
        } else {
            return Ok(());
        };
        Err(Error::NoSnapshot(reason.to_owned()))
    }

    /// Only in a pause, or in a child that was forked in one.
    fn open<T>(&self, workers: &dyn Workers, work: impl FnOnce(&Heap) -> heap::Result<T>) -> Result<T> {
        // SAFETY: both callers are in the pause, or in its child, until `work` has returned and these are dropped. An
        // iterator is asked for only in the VM's own thread, since a heap that needs one gets no helpers and no child.
        let (memory, iterator) = unsafe { (PausedMemory::new(self.jvm), self.functions.iterator()) };
        let iterator = iterator.as_ref().map(|iterator| iterator as &dyn ObjectIterator);
        Ok(work(&Heap::open(self.jvm, Means { workers, iterator, ..Means::of(&memory) })?)?)
    }

    fn pause<T: Send>(&self, jni: Jni, work: impl FnOnce() -> Result<T> + Send) -> Result<(T, f64)> {
        let (mut work, mut result) = (Some(work), None);
        let mut once = || {
            // SAFETY: JVMTI calls this in the VM's own thread, at a safepoint.
            unsafe { self.functions.make_parsable() };
            result = work.take().map(|work| work());
        };
        // The threads are the first roots, so a tag on one of them ends the walk before any stack is looked at.
        let first_thread = (!self.reports_hash).then(|| self.jvmti.find_thread(jni, |_, _| true)).flatten();
        let began = Instant::now();
        if self.reports_hash {
            self.jvmti.pause_from(jni.local(self.holder), jni.local(self.anchor_class), &mut once)?;
        } else {
            self.jvmti.pause_at_first_of(
                &Vec::from_iter(first_thread.into_iter().chain([jni.local(self.anchor)])),
                &mut once,
            )?;
        }
        let milliseconds = began.elapsed().as_secs_f64() * 1e3;
        Ok((result.ok_or(Error::PauseFailed)??, milliseconds))
    }
}
