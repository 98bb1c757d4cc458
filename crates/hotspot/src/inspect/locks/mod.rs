//! The report on locks: deadlocks first, then who waits for what, and the locks themselves.

mod contention;
mod lock_list;
mod thread_list;

pub use contention::contention;

use std::collections::HashSet;

use idhash_report::render::caveats::{Caveat, Doubt, Unsearched};
use idhash_report::{Header, LockedObject, Locks, Origin, Vm, Word};

use self::lock_list::LockList;
use self::thread_list::ThreadList;
use crate::heap::{Heap, Result};
use crate::locks::{LockSurvey, Owners, Proof, StackState, Unwalked, Waits};

/// `lists_all` names every thread of a group, and not only the first few.
pub fn locks(heap: &Heap, lists_all: bool, vm: Vm, origin: Origin) -> Result<Locks> {
    let proof = Proof::of_everything(LockSurvey::new(heap))?;
    let (jvm, snapshot) = (heap.jvm, &proof.snapshot);
    let owners = Owners::of(jvm, snapshot);
    let waits = Waits::of(snapshot, &owners);
    let threads = ThreadList::new(
        snapshot,
        &owners,
        &waits,
        heap.access.memory.native_threads(),
        lists_all,
    );
    let locks = LockList {
        jvm,
        snapshot,
        owners: &owners,
    };

    let stuck: HashSet<&usize> = proof
        .deadlocks
        .iter()
        .flat_map(|it| it.members.iter().chain(&it.queued))
        .collect();
    let (doubt, (objects, found)) = (doubt(&proof), locks.objects());
    let has_unread_stack = snapshot
        .threads
        .iter()
        .any(|thread| thread.stack != StackState::Whole);
    let in_timed_cycles = waits.in_timed_cycles(snapshot) as u64;
    let caveats = [
        (in_timed_cycles > 0, Caveat::TimedCycle(in_timed_cycles)),
        (
            proof.in_rescuable_cycles > 0,
            Caveat::RescuableCycle(proof.in_rescuable_cycles),
        ),
        (!snapshot.is_frozen, Caveat::NotAtomic),
        (snapshot.is_collecting, Caveat::MidCollection),
        (
            objects
                .iter()
                .any(|it| it.header.owner.is_some() && it.recursions.is_none()),
            Caveat::UnknownRecursions,
        ),
        (
            jvm.settings.biased_locking && has_unread_stack,
            Caveat::MissedBias,
        ),
        (found > objects.len() as u64, Caveat::UnlistedMonitors),
    ];
    let caveats = caveats
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, caveat)| caveat);
    let missing = snapshot
        .unwalked
        .as_ref()
        .map(|reason| Caveat::MissingLocks(unsearched(reason)));
    let deadlocks: Vec<_> = proof
        .deadlocks
        .iter()
        .map(|knot| threads.deadlock(knot))
        .collect();
    Ok(Locks {
        vm,
        origin,
        pause_ms: 0.0,
        deadlocks: (!deadlocks.is_empty() || doubt.is_none()).then_some(deadlocks),
        deadlocks_unknown: doubt.map(|doubt| doubt.to_string()),
        thread_count: Some(snapshot.threads.len() as u64),
        threads: threads
            .groups((0..snapshot.threads.len()).filter(|thread| !stuck.contains(thread))),
        lists_all,
        synchronizers: locks.synchronizers(),
        found,
        objects,
        monitors: locks.monitors(),
        notes: caveats
            .chain(missing)
            .map(|caveat| caveat.to_string())
            .collect(),
    })
}

/// Why there may be a deadlock that was not found.
fn doubt(proof: &Proof) -> Option<Doubt> {
    match &proof.snapshot.unwalked {
        _ if proof.snapshot.is_collecting => Some(Doubt::MidCollection),
        Some(reason @ (Unwalked::SkippedBytes(_) | Unwalked::Thrashing)) => {
            Some(Doubt::Unsearched(unsearched(reason)))
        }
        Some(reason) if proof.may_have_virtual_threads => {
            Some(Doubt::MissingVirtualThreads(unsearched(reason)))
        }
        _ if proof.snapshot.lacks_pools => Some(Doubt::UnreadPools),
        _ if proof.has_unconfirmed_cycle => Some(Doubt::UnconfirmedCycle),
        _ if proof.unresolved > 0 => Some(Doubt::UnknownOwners(proof.unresolved)),
        _ => None,
    }
}

fn unsearched(reason: &Unwalked) -> Unsearched {
    match reason {
        Unwalked::Failed(error) => Unsearched::Failed(error.to_string()),
        Unwalked::SkippedBytes(bytes) => Unsearched::SkippedBytes(*bytes),
        Unwalked::KeptMoving => Unsearched::KeptMoving,
        Unwalked::Thrashing => Unsearched::Thrashing,
        Unwalked::NotAsked => Unsearched::NotAsked,
    }
}

/// Names the owner in each header that is locked or biased.
pub fn add_owners<'h>(heap: &Heap, headers: impl Iterator<Item = &'h mut Header>) -> Result<()> {
    let snapshot = LockSurvey::new(heap).everything()?;
    let owners = Owners::of(heap.jvm, &snapshot);
    let (objects, _) = LockList {
        jvm: heap.jvm,
        snapshot: &snapshot,
        owners: &owners,
    }
    .objects();
    let biased_to = |thread: Word| {
        snapshot
            .threads
            .iter()
            .find(|it| it.native.as_ref().is_some_and(|it| it.address == thread.0))
    };
    for header in headers {
        let is_same = |it: &&LockedObject| {
            (it.header.hash, it.header.class_word, it.header.pointer)
                == (header.hash, header.class_word, header.pointer)
        };
        let mut same = objects.iter().filter(is_same);
        let bias = || {
            header
                .epoch
                .and(header.pointer)
                .and_then(biased_to)
                .map(|thread| thread.name.clone())
        };
        header.owner = same
            .next()
            .filter(|_| same.next().is_none())
            .and_then(|it| it.header.owner.clone())
            .or_else(bias);
    }
    Ok(())
}
