//! What holds an object: a search from the roots by the collector's rules, in a fraction of the heap's own memory.
//!
//! The search goes breadth first and keeps three bits for each word of the heap, and a few bytes for each object that
//! led to a new one. It records no parents. Those are found afterwards, by reading the recorded objects again.

mod edges;
pub mod holders;
mod marks;
mod pages;
pub mod paths;
mod roots;
mod search;
mod steps;
mod trace;
mod visits;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use self::edges::Graph;
use self::search::{Search, Wanted};
use super::classes::HeapClass;
use super::{Heap, Result};
use crate::memory::Cached;
use crate::model::frames::Frames;
use crate::model::threads::Threads;
use idhash_header::vm::class_name;

/// How often a running JVM is searched before what is left counts as unknown.
const ATTEMPTS: usize = 4;

/// Why a search may have missed a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    OutOfMemory,
    Collected,
    Changed,
    RunningThreads,
    UnreadableHandles,
    UnreadableObjects,
    LostStack,
    /// Only the JDK's own objects can be held this way.
    UnexportedVmRoots,
    LazyCollector,
    /// The only path leads through a word that may be no reference.
    UnsureWord,
}

/// What a search has found, and why more could be reachable than it says.
pub struct Searched<T> {
    pub found: T,
    pub gap: Option<Gap>,
}

/// Whether the VM can keep such an object for itself. The only loaders that it keeps are the built-in ones.
fn may_be_the_vms_own(heap: &Heap, class: &HeapClass) -> bool {
    class_name::is_of_jdk(&class.name) && !class.is_a(heap.jvm, "java.lang.ClassLoader")
}

/// Searches until all `wanted.count` objects are strongly reachable, or two searches that nothing disturbed agree.
/// `judge` gives its result, how many objects that has as strongly reachable, and whether it lost any.
fn settle<T>(
    heap: &Heap,
    wanted: &Wanted,
    budget: u64,
    judge: impl Fn(&mut Graph, &Search) -> (T, u64, bool),
) -> Result<Searched<T>> {
    let (collections, deadline) = (&heap.collections, heap.collections.deadline(budget));
    let threads = Threads::read(heap.jvm.tables)?;
    let (mut best, mut undisturbed): (Option<(Searched<T>, u64)>, _) = (None, None);
    for attempt in 1.. {
        let metadata = Cached::new(heap.jvm.memory);
        let frames = Frames::read(heap.jvm.classes.through(&metadata), &threads).ok();
        let epoch = collections.await_epoch(collections.deadline(0))?;
        let mut graph = Graph::new(heap, frames.as_ref())?;
        let search = Search::run(&mut graph, &threads, wanted, budget)?;
        let has_moved = epoch.is_collecting || collections.now()? != epoch;
        let (found, strong, has_lost) = judge(&mut graph, &search);
        graph
            .gaps
            .extend([has_moved.then_some(Gap::Collected), has_lost.then_some(Gap::Changed)].into_iter().flatten());
        let gap = graph.gaps.into_iter().find(|&gap| gap != Gap::UnexportedVmRoots || wanted.is_of_jdk);

        if strong >= wanted.count || !collections.can_change() || gap.is_none() && undisturbed == Some(strong) {
            return Ok(Searched { found, gap });
        }
        undisturbed = gap.is_none().then_some(strong);
        if best.as_ref().is_none_or(|(_, most)| strong >= *most) {
            best = Some((Searched { found, gap: gap.or(Some(Gap::Changed)) }, strong));
        }
        let is_hopeless = gap.is_some_and(|gap| gap == Gap::OutOfMemory || gap >= Gap::UnexportedVmRoots);
        if is_hopeless || gap.is_some() && deadline.check().is_err() || attempt == ATTEMPTS {
            break;
        }
    }
    Ok(best.expect("the first attempt is kept").0)
}

/// Addresses need no protection from an adversary that a multiplication does not give.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0 ^ u64::from(byte)));
    }

    #[inline(always)]
    fn write_u64(&mut self, value: u64) {
        let product = value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = product ^ product >> 32;
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}

type ByAddress<T> = HashMap<u64, T, BuildHasherDefault<AddressHasher>>;
