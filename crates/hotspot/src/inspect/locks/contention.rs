//! The report on sampled locks, and on the threads that never moved or never rested.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use idhash_report::render::caveats::{Caveat, Unknown};
use idhash_report::render::name_patterns;
use idhash_report::{
    BusyGroup, Contention, Deadlock, HotLock, ListedThread, LockUse, Origin, ThreadActivity,
    ThreadGroup, Vm,
};

use super::thread_list::{NAMED, ThreadList, milliseconds, missing_frames};
use crate::heap::Heap;
use crate::locks::sampler::{ContendedLock, History, Samples, Share, Whereabouts};
use crate::locks::{LockSurvey, Owners, Proof, Waits};

/// Threads are busy if together they use this share of one processor.
const BUSY_SHARE: f64 = 0.1;

pub fn contention(heap: &Heap, samples: &Samples, vm: Vm, origin: Origin) -> Contention {
    let mut caveats = Vec::new();
    if samples.has_virtual_threads {
        caveats.push(Caveat::SampledVirtualThreads);
    }
    if samples
        .threads
        .iter()
        .all(|thread| thread.processor_time.is_none())
    {
        caveats.push(Caveat::NoProcessorTimes);
    }
    // Only a walk of the heap finds all virtual threads.
    let proof = if samples.has_virtual_threads {
        Proof::of_everything(LockSurvey::new(heap))
    } else {
        Proof::of_platform_threads(LockSurvey::new(heap))
    };
    let (deadlocks, stuck) = match proof {
        Ok(proof) if !samples.has_jvm_ended => motionless(heap, &proof, samples),
        _ => {
            caveats.push(Caveat::NoLastLook);
            (Vec::new(), Vec::new())
        }
    };
    Contention {
        vm,
        origin,
        pause_ms: 0.0,
        duration_ms: milliseconds(samples.duration),
        samples: samples.count,
        thread_count: samples.threads.len() as u64,
        deadlocks,
        locks: samples.locks.iter().map(hot_lock).collect(),
        stuck,
        busy: busy(samples),
        notes: caveats.iter().map(Caveat::to_string).collect(),
    }
}

/// The deadlocks, and all threads that never moved although they have work to do.
fn motionless(heap: &Heap, proof: &Proof, samples: &Samples) -> (Vec<Deadlock>, Vec<ThreadGroup>) {
    let (snapshot, owners) = (&proof.snapshot, Owners::of(heap.jvm, &proof.snapshot));
    let waits = Waits::of(snapshot, &owners);
    let list = ThreadList::new(
        snapshot,
        &owners,
        &waits,
        heap.access.memory.native_threads(),
        false,
    );
    let still: HashSet<_> = samples
        .threads
        .iter()
        .filter(|it| !it.has_moved)
        .map(|it| it.name.id)
        .collect();
    let mut groups = list.groups(
        (0..snapshot.threads.len()).filter(|&it| still.contains(&snapshot.threads[it].name.id)),
    );
    groups.retain(|group| !group.activity.is_idle());
    (
        proof
            .deadlocks
            .iter()
            .map(|knot| list.deadlock(knot))
            .collect(),
        groups,
    )
}

fn hot_lock(lock: &ContendedLock) -> HotLock {
    HotLock {
        class: lock.class.clone(),
        instances: lock.instances,
        waited_ms: milliseconds(lock.waited()),
        holders: uses(
            lock.holders
                .iter()
                .map(|(stack, share)| (stack.as_ref().map_err(|&it| it), share)),
        ),
        waiters: uses(lock.waiters.iter().map(|(stack, share)| (Ok(stack), share))),
    }
}

fn uses<'s>(
    shares: impl Iterator<Item = (Result<&'s Whereabouts, Unknown>, &'s Share)>,
) -> Vec<LockUse> {
    let mut uses = Vec::from_iter(shares.map(|(stack, share)| {
        LockUse {
            waited_ms: milliseconds(share.waited),
            names: name_patterns(share.threads.values().map(|thread| &**thread)),
            frames: stack.map(|stack| stack.frames.to_vec()).unwrap_or_default(),
            no_frames: stack
                .map_or_else(Some, |stack| missing_frames(stack.stack))
                .map(|reason| reason.to_string()),
        }
    }));
    uses.sort_by(|one, other| {
        other
            .waited_ms
            .total_cmp(&one.waited_ms)
            .then_with(|| one.frames.cmp(&other.frames))
    });
    uses
}

/// The threads of one pool that run in the same method are a group.
fn busy(samples: &Samples) -> Vec<BusyGroup> {
    let mut groups = HashMap::<_, Vec<(&History, &Whereabouts, Duration)>>::new();
    for thread in &samples.threads {
        if let Some((place, time)) = thread.ran_at.as_ref().zip(thread.processor_time) {
            let pool = thread
                .name
                .name
                .as_deref()
                .unwrap_or_default()
                .replace(|it: char| it.is_ascii_digit(), "");
            let method = place
                .frames
                .iter()
                .find(|frame| !frame.is_of_jdk())
                .map(|frame| (&frame.class, &frame.method));
            groups
                .entry((pool, method))
                .or_default()
                .push((thread, place, time));
        }
    }
    let mut busy = Vec::new();
    for mut members in groups.into_values() {
        members.sort_by_key(|&(_, _, time)| Reverse(time));
        let (time, place): (Duration, _) =
            (members.iter().map(|(_, _, time)| time).sum(), members[0].1);
        if time < samples.duration.mul_f64(BUSY_SHARE) {
            continue;
        }
        let listed = |&(thread, _, time): &(&History, _, Duration)| ListedThread {
            thread: thread.name.clone(),
            tid: thread.tid,
            cpu_ms: Some(milliseconds(time)),
        };
        let missing = missing_frames(place.stack);
        let group = ThreadGroup {
            count: members.len() as u64,
            names: name_patterns(members.iter().map(|(thread, ..)| &thread.name)),
            threads: members.iter().take(NAMED).map(listed).collect(),
            activity: ThreadActivity::running(
                place.frames.to_vec(),
                missing.map(|reason| reason.to_string()),
            ),
        };
        busy.push(BusyGroup {
            cpu_ms: milliseconds(time),
            group,
        });
    }
    busy.sort_by(|one, other| other.cpu_ms.total_cmp(&one.cpu_ms));
    busy
}
