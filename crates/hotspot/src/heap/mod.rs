//! A JVM's heap, whether it stands still or not: its objects, their fields, and what holds them.

pub mod classes;
pub mod collections;
pub mod collectors;
mod error;
#[cfg(test)]
mod fake;
pub mod graph;
pub mod loaders;
pub mod objects;
mod piece;
pub mod references;
pub mod stacks;
mod survey;
#[cfg(test)]
mod tests;
pub mod values;
mod walk;

pub use error::{Error, Result};
pub use piece::{Object, Visitor};
pub use walk::{Walked, walk};

use std::time::Duration;

use self::classes::HeapClasses;
use self::collections::Collections;
use self::objects::Objects;
use self::references::References;
use crate::memory::Memory;
use crate::model::Jvm;

/// Threads that share the work of a walk.
pub trait Workers: Sync {
    fn count(&self) -> usize;

    /// Runs `job` on up to that many threads at once, and tells whether none of them panicked.
    fn run(&self, job: &(dyn Fn() + Sync)) -> bool;
}

/// The caller's own thread, and no other.
pub struct OneWorker;

impl Workers for OneWorker {
    fn count(&self) -> usize {
        1
    }

    fn run(&self, job: &(dyn Fn() + Sync)) -> bool {
        job();
        true
    }
}

/// The JVM's own way through a heap that cannot be walked in address order.
pub trait ObjectIterator: Sync {
    /// Gives `visit` the address and the first bytes of each object, and tells whether it never panicked.
    fn each(&self, visit: &mut dyn FnMut(u64, &[u8])) -> bool;
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Walking { done_bytes: u64, all_bytes: u64 },
    Searching { objects: u64 },
}

/// The means that a source has of reading its heap.
#[derive(Clone, Copy)]
pub struct Means<'h> {
    pub memory: &'h dyn Memory,
    pub workers: &'h dyn Workers,
    pub iterator: Option<&'h dyn ObjectIterator>,
    /// How long to keep trying while collections get in the way. The default grows with the heap.
    pub patience: Option<Duration>,
    pub progress: &'h (dyn Fn(Progress) + Sync),
}

impl<'h> Means<'h> {
    pub fn of(memory: &'h dyn Memory) -> Means<'h> {
        Means { memory, workers: &OneWorker, iterator: None, patience: None, progress: &|_| {} }
    }
}

pub struct Heap<'h> {
    pub jvm: &'h Jvm<'h>,
    pub means: Means<'h>,
    pub references: References,
    pub collections: Collections<'h>,
    pub classes: HeapClasses<'h>,
}

impl<'h> Heap<'h> {
    pub fn open(jvm: &'h Jvm<'h>, means: Means<'h>) -> Result<Heap<'h>> {
        if means.iterator.is_none() && !collectors::is_walkable(jvm) {
            return Err(Error::NeedsIterator(jvm.settings.collector));
        }
        let references = References::read(jvm)?;
        let collections = Collections::read(jvm, means)?;
        Ok(Heap { classes: HeapClasses::new(jvm, references.are_lazy()), jvm, means, references, collections })
    }

    pub fn objects(&self) -> Objects<'_> {
        Objects { heap: self, memory: self.means.memory }
    }
}
