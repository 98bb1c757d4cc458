//! A JVM's heap, whether it stands still or not: its objects, their fields, and what holds them.

pub mod classes;
pub mod collections;
pub mod collectors;
mod epoch;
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
mod traced;
mod walk;

pub use error::{Error, Result};
pub use piece::{Object, Visitor, Walked};
pub use traced::walk_from_roots;

use std::time::Duration;

use idhash_graph::Strength;

use self::classes::HeapClasses;
use self::collections::Collections;
use self::objects::Objects;
use self::references::References;
use crate::memory::Memory;
use crate::runtime::Jvm;

/// Threads that share the work of a walk.
pub trait Workers: Sync {
    fn count(&self) -> usize;

    /// Runs `job` on up to that many threads at once, and tells whether none of them panicked.
    fn run(&self, job: &(dyn Fn() + Sync)) -> bool;

    /// Is called where waiting loses no work, and may wait to leave a busy JVM its processors.
    fn rest(&self) {}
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

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Walking { done_bytes: u64, all_bytes: u64 },
    Searching { objects: u64 },
    Sampling { left: Duration },
}

/// What a source offers for reading its heap.
#[derive(Clone, Copy)]
pub struct HeapAccess<'h> {
    pub memory: &'h dyn Memory,
    pub workers: &'h dyn Workers,
    /// How long to keep trying while collections get in the way. The default grows with the heap.
    pub patience: Option<Duration>,
    /// The memory that a search may take, in bytes.
    pub budget: u64,
    pub progress: &'h (dyn Fn(Progress) + Sync),
}

impl<'h> HeapAccess<'h> {
    pub fn of(memory: &'h dyn Memory) -> HeapAccess<'h> {
        HeapAccess {
            memory,
            workers: &OneWorker,
            patience: None,
            budget: u64::MAX,
            progress: &|_| {},
        }
    }
}

pub struct Heap<'h> {
    pub jvm: &'h Jvm<'h>,
    pub access: HeapAccess<'h>,
    pub references: References,
    pub collections: Collections<'h>,
    pub classes: HeapClasses<'h>,
}

impl<'h> Heap<'h> {
    pub fn open(jvm: &'h Jvm<'h>, access: HeapAccess<'h>) -> Result<Heap<'h>> {
        let collections = Collections::read(jvm, access)?;
        let is_collecting = collections.is_frozen() && collections.now()?.is_collecting;
        let references = References::read(jvm, collections.concurrent.as_ref(), is_collecting)?;
        Ok(Heap {
            classes: HeapClasses::new(jvm, collections.concurrent.is_some()),
            jvm,
            access,
            references,
            collections,
        })
    }

    pub fn can_be_walked(&self) -> bool {
        collectors::is_walkable(self.jvm)
    }

    pub fn objects(&self) -> Objects<'_> {
        Objects {
            heap: self,
            memory: self.access.memory,
        }
    }
}

/// Visits each object once. Where they do not lie one behind the other, those are the ones that the roots reach.
pub fn walk<V: Visitor>(heap: &Heap, new_visitor: impl Fn() -> V + Sync) -> Result<Walked<V>> {
    if heap.can_be_walked() {
        walk::in_address_order(heap, new_visitor)
    } else {
        walk_from_roots(heap, Strength::Weak, new_visitor)
    }
}
