//! Seeing each owner together with its locks.
//!
//! A lock is read at another moment than its owner, who may by then be idle, or waiting for that very lock. So each
//! owner is read once more, and its locks in the midst of that. A lock that has gone to another is followed there.

use std::collections::BTreeMap;

use idhash_report::ThreadState;

use super::batches::Batches;
use super::capture::Camera;
use super::owners::Owners;
use super::seen::{Place, SeenThread, StackState, Wait, id_of};
use super::snapshot::Snapshot;
use super::synchronizers::{self, OWNER};
use super::threads::{ThreadReader, Unmounted};
use super::{monitors, readers};
use crate::heap::Result;
use crate::heap::objects::Objects;
use crate::memory::Usage;

/// How often a lock is followed to its next owner.
const ROUNDS: usize = 8;

/// With the index of the monitor or the synchronizer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    Monitor(usize),
    Exclusive(usize),
    Read(usize),
}

/// By the id of a thread in Linux.
type Usages = BTreeMap<u32, Usage>;

/// To be taken before any lock is read. A thread that has not run since then still has what it was seen to own.
pub fn usages(camera: Camera, threads: &[u64]) -> Usages {
    let usage = |&address: &u64| {
        let tid = camera.threads.tid(&camera.threads.at(address)?)?;
        Some((tid, camera.native.usage(tid)?))
    };
    threads.iter().filter_map(usage).collect()
}

pub fn owners(
    batches: Batches,
    camera: Camera,
    reader: &ThreadReader,
    usages: &Usages,
    snapshot: &mut Snapshot,
) -> Result<()> {
    let can_change = batches.heap.collections.can_change();
    let mut unsettled = holds(batches, snapshot);
    // Only the frames of a stopped thread gain from knowing what it holds.
    unsettled
        .retain(|&thread, _| can_change || snapshot.threads[thread].stack == StackState::Stopped);
    for round in 1..=ROUNDS {
        let pairs = Vec::from_iter(unsettled);
        let read = batches.map(&pairs, |objects, (thread, holds)| {
            Settler {
                objects,
                camera,
                reader,
                usages,
                snapshot,
            }
            .read_again(&snapshot.threads[*thread], holds)
        })?;
        let mut followed = Vec::new();
        for ((index, _), (thread, lost)) in pairs.into_iter().zip(read) {
            if let Some(thread) = thread {
                snapshot.threads[index] = thread;
            }
            for hold in lost {
                if follow(batches, snapshot, hold, index, round == ROUNDS)? {
                    followed.push(hold);
                }
            }
        }
        if followed.is_empty() {
            break;
        }
        unsettled = holds(batches, snapshot);
        unsettled.retain(|_, holds| holds.iter().any(|hold| followed.contains(hold)));
    }
    end_waits_for_own_monitors(batches, snapshot);
    Ok(())
}

/// By the index of their thread.
fn holds(batches: Batches, snapshot: &Snapshot) -> BTreeMap<usize, Vec<Hold>> {
    let (owners, mut holds) = (
        Owners::of(batches.heap.jvm, snapshot),
        BTreeMap::<usize, Vec<Hold>>::new(),
    );
    for (monitor, held) in owners.of_monitors.iter().enumerate() {
        if let Some((owner, _)) = held {
            holds
                .entry(*owner)
                .or_default()
                .push(Hold::Monitor(monitor));
        }
    }
    for (index, lock) in snapshot.synchronizers.iter().enumerate() {
        let owner = lock
            .owner
            .iter()
            .map(|owner| (owner, Hold::Exclusive(index)));
        for (holder, hold) in owner.chain(
            lock.readers
                .iter()
                .map(|reader| (reader, Hold::Read(index))),
        ) {
            if let Some(&thread) = holder.thread.id.and_then(|id| owners.by_id.get(&id)) {
                holds.entry(thread).or_default().push(hold);
            }
        }
    }
    holds
}

/// Takes a lock from the thread that has lost it. Tells whether it may have a new owner.
fn follow(
    batches: Batches,
    snapshot: &mut Snapshot,
    hold: Hold,
    loser: usize,
    gives_up: bool,
) -> Result<bool> {
    match hold {
        Hold::Monitor(index) => {
            let known = &mut snapshot.monitors[index];
            match batches.once(|objects| monitors::read_one(objects, &known.monitor.address))? {
                Some(now) if !gives_up && now.class.klass == known.class.klass => *known = now,
                _ => known.is_unsettled = true,
            }
            Ok(!known.is_unsettled)
        }
        Hold::Exclusive(index) => {
            let known = &mut snapshot.synchronizers[index];
            match batches.once(|objects| synchronizers::read_at(objects, &known.place.address))? {
                Some(now) if !gives_up && now.place == known.place => known.owner = now.owner,
                _ => (known.owner, known.is_unsettled) = (None, true),
            }
            Ok(!known.is_unsettled)
        }
        Hold::Read(index) => {
            let id = snapshot.threads[loser].name.id;
            snapshot.synchronizers[index]
                .readers
                .retain(|reader| reader.thread.id != id);
            Ok(false)
        }
    }
}

/// A thread that has just got a monitor still names it, until it is back in Java code.
fn end_waits_for_own_monitors(batches: Batches, snapshot: &mut Snapshot) {
    let owners = Owners::of(batches.heap.jvm, snapshot);
    let held = snapshot.monitors.iter().zip(&owners.of_monitors);
    let held: Vec<(u64, usize)> = held
        .filter_map(|(it, held)| Some((it.monitor.address, held.as_ref()?.0)))
        .collect();
    for (monitor, owner) in held {
        let thread = &mut snapshot.threads[owner];
        if thread.wait == Wait::Entry(monitor) || thread.wait == Wait::Notification(monitor) {
            (thread.state, thread.wait) = (ThreadState::Runnable, Wait::Nothing);
        }
    }
}

struct Settler<'s> {
    objects: Objects<'s>,
    camera: Camera<'s>,
    reader: &'s ThreadReader<'s>,
    usages: &'s Usages,
    snapshot: &'s Snapshot,
}

impl Settler<'_> {
    /// The thread as it is now, if it is to replace what is known, and the locks that it no longer has.
    fn read_again(&self, known: &SeenThread, holds: &[Hold]) -> (Option<SeenThread>, Vec<Hold>) {
        // A thread takes or releases a lock only while it runs. So one that ran has also run with the lock.
        if known.stack == StackState::Running {
            return (None, Vec::new());
        }
        let mut answers = Vec::new();
        let mut ask = || {
            answers = holds
                .iter()
                .map(|&hold| self.still_has(known, hold))
                .collect()
        };
        let (now, has_run) = match &known.native {
            Some(native) => {
                let usage = || self.camera.native.usage(known.tid?);
                let before = usage();
                let capture = self
                    .camera
                    .capture(self.objects, native.address, None, &mut ask);
                let has_run = usage() != before;
                let holds_monitor = holds.iter().any(|hold| matches!(hold, Hold::Monitor(_)));
                (
                    capture
                        .map(|capture| self.reader.platform(self.objects, capture, holds_monitor)),
                    has_run,
                )
            }
            None => {
                // Without a cache, which could hold the thread as it was earlier.
                let read = || match self.reader.unmounted(
                    self.objects.heap.objects(),
                    known.address,
                    known.name.id?,
                ) {
                    Unmounted::Seen(thread) => Some(*thread),
                    Unmounted::Moved | Unmounted::NotAlive => None,
                };
                let Some(before) = read() else {
                    return (None, Vec::new());
                };
                ask();
                let now = read();
                let has_run = now
                    .as_ref()
                    .is_none_or(|now| now.frames != before.frames || now.state != before.state);
                (now, has_run)
            }
        };
        let Some(now) = now.filter(|now| now.name.id == known.name.id) else {
            return (None, holds.to_vec());
        };
        if now.stack == StackState::Running {
            return (Some(now), Vec::new());
        }
        // A worker that has done a whole task is back at the same frames. Of an unmounted thread, Linux knows nothing.
        let has_ever_run = |tid| self.camera.native.usage(tid).as_ref() != self.usages.get(&tid);
        let has_moved = now.state != known.state
            || now.frames != known.frames
            || known.tid.is_none_or(has_ever_run);
        let is_doubtful = has_run && !now.is_running();
        let is_lost = |answer: &Option<bool>| is_doubtful || !answer.unwrap_or(!has_moved);
        let lost = holds
            .iter()
            .zip(&answers)
            .filter(|(_, answer)| is_lost(answer))
            .map(|(&hold, _)| hold)
            .collect();
        (Some(now), lost)
    }

    /// `None` if a collection has moved the lock.
    fn still_has(&self, thread: &SeenThread, hold: Hold) -> Option<bool> {
        let objects = self.objects.heap.objects();
        let known = match hold {
            Hold::Monitor(index) => {
                let known = &self.snapshot.monitors[index].monitor;
                return Some(
                    objects
                        .heap
                        .jvm
                        .monitors
                        .at(known.address)
                        .is_some_and(|now| now.claim == known.claim),
                );
            }
            Hold::Exclusive(index) | Hold::Read(index) => &self.snapshot.synchronizers[index],
        };
        let is_reader = matches!(hold, Hold::Read(_));
        if let Some(key) = known.read_holds.filter(|_| is_reader)
            && thread
                .object(objects)
                .is_some_and(|object| readers::counts_holds(objects, &object, key))
        {
            return Some(true);
        }
        let lock = objects
            .at(known.place.address)
            .filter(|lock| lock.class.name == known.class)?;
        let holder = if is_reader {
            synchronizers::first_reader(objects, &lock)
        } else {
            objects.follow(&lock, OWNER)
        };
        let has_it = holder.is_some_and(|holder| id_of(objects, &holder) == thread.name.id);
        (has_it || Place::of(objects, &lock) == known.place).then_some(has_it)
    }
}
