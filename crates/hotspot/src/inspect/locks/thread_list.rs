//! The threads of a snapshot, as a report lists them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use idhash_report::render::caveats::Unknown;
use idhash_report::render::name_patterns;
use idhash_report::{
    Deadlock, DeadlockKind, DeadlockedThread, Doing, ListedThread, ThreadActivity, ThreadGroup,
    ThreadState,
};

use crate::locks::{Knot, Owners, Snapshot, StackState, Waits};
use crate::memory::NativeThreads;

/// Of the threads in a group, and of those that a thread waits for.
pub const NAMED: usize = 20;

/// A cycle that mixes kinds is named after the first of these that it has.
const KINDS: [(Doing, DeadlockKind); 7] = [
    (Doing::EndedOwner, DeadlockKind::EndedOwner),
    (Doing::Carrier, DeadlockKind::Carriers),
    (Doing::QueuedTask, DeadlockKind::Pool),
    (Doing::ClassInit, DeadlockKind::ClassInit),
    (Doing::Readers, DeadlockKind::ReadLock),
    (Doing::Task, DeadlockKind::Future),
    (Doing::Join, DeadlockKind::Join),
];

pub struct ThreadList<'l> {
    snapshot: &'l Snapshot,
    waits: &'l Waits,
    native: &'l dyn NativeThreads,
    lists_all: bool,
    /// For each thread, the classes of the locks that it holds.
    holds: Vec<Vec<&'l str>>,
}

impl<'l> ThreadList<'l> {
    pub fn new(
        snapshot: &'l Snapshot,
        owners: &'l Owners<'l>,
        waits: &'l Waits,
        native: &'l dyn NativeThreads,
        lists_all: bool,
    ) -> ThreadList<'l> {
        let mut holds = vec![Vec::<&str>::new(); snapshot.threads.len()];
        for (entered, (owner, _)) in &owners.thin {
            holds[*owner].push(&entered.class.name);
        }
        for (inflated, held) in snapshot.monitors.iter().zip(&owners.of_monitors) {
            if let Some((owner, _)) = held {
                holds[*owner].push(&inflated.class.name);
            }
        }
        for lock in &snapshot.synchronizers {
            let holders = lock
                .owner
                .as_ref()
                .map_or(&lock.readers[..], std::slice::from_ref);
            for &holder in holders
                .iter()
                .filter_map(|holder| owners.by_id.get(&holder.thread.id?))
            {
                holds[holder].push(&lock.class);
            }
        }
        for classes in &mut holds {
            classes.sort_unstable();
        }
        ThreadList {
            snapshot,
            waits,
            native,
            lists_all,
            holds,
        }
    }

    fn listed(&self, index: usize) -> ListedThread {
        let thread = &self.snapshot.threads[index];
        // A carrier's time is not that of the virtual thread on it.
        let usage = thread
            .tid
            .filter(|_| !thread.is_virtual)
            .and_then(|tid| self.native.usage(tid));
        let cpu_ms = usage.map(|usage| milliseconds(usage.processor_time));
        ListedThread {
            thread: thread.name.clone(),
            tid: thread.tid,
            cpu_ms,
        }
    }

    /// Without its frames, which are costly to compare.
    fn activity(&self, index: usize) -> ThreadActivity {
        let (thread, cause) = (&self.snapshot.threads[index], &self.waits.causes[index]);
        let queue = cause
            .queue
            .map(|queue| &self.snapshot.synchronizers[queue].queue);
        ThreadActivity {
            is_virtual: thread.is_virtual,
            state: thread.state,
            doing: Some(cause.doing),
            waits_for: cause.class.clone(),
            held_by: cause.held_by.clone(),
            awaits: cause
                .awaited()
                .iter()
                .take(NAMED)
                .map(|&it| self.snapshot.threads[it].name.clone())
                .collect(),
            next_in_line: queue.and_then(|queue| Some(queue.first()?.thread.clone())),
            holds: self.holds[index]
                .iter()
                .map(|&class| class.to_owned())
                .collect(),
            pins_carrier: thread.is_virtual
                && thread.native.is_some()
                && (thread.state != ThreadState::Runnable || cause.doing == Doing::ClassInit),
            frames: Vec::new(),
            no_frames: missing_frames(thread.stack).map(|reason| reason.to_string()),
        }
    }

    fn with_frames(&self, activity: ThreadActivity, thread: usize) -> ThreadActivity {
        ThreadActivity {
            frames: self.snapshot.threads[thread].frames.to_vec(),
            ..activity
        }
    }

    pub fn deadlock(&self, knot: &Knot) -> Deadlock {
        let has = |doing: Doing| {
            knot.members
                .iter()
                .any(|&member| self.waits.causes[member].doing == doing)
        };
        let describe = |&it: &usize| DeadlockedThread {
            listed: self.listed(it),
            activity: self.with_frames(self.activity(it), it),
        };
        Deadlock {
            kind: KINDS
                .iter()
                .find(|(doing, _)| has(*doing))
                .map_or(DeadlockKind::Locks, |&(_, kind)| kind),
            threads: knot.members.iter().map(describe).collect(),
            queued: self.groups(knot.queued.iter().copied()),
        }
    }

    /// The largest first, and the idle ones last.
    pub fn groups(&self, threads: impl Iterator<Item = usize>) -> Vec<ThreadGroup> {
        let (all, mut groups) = (&self.snapshot.threads, HashMap::<_, Vec<usize>>::new());
        // The JDK replaces the code of a reflective call as it grows hot, which must not split a group.
        let (mut by_address, mut by_frames) = (HashMap::new(), HashMap::new());
        for thread in threads {
            let frames = &all[thread].frames;
            let stack = *by_address.entry(Rc::as_ptr(frames)).or_insert_with(|| {
                let shown = frames
                    .iter()
                    .filter(|it| self.lists_all || !it.is_of_reflection());
                *by_frames.entry(Vec::from_iter(shown)).or_insert(thread)
            });
            groups
                .entry((self.activity(thread), stack))
                .or_default()
                .push(thread);
        }
        let mut groups = Vec::from_iter(
            groups
                .into_iter()
                .map(|((activity, _), members)| (activity, members)),
        );
        for (_, members) in &mut groups {
            members.sort_by_key(|&member| all[member].name.id);
        }
        groups.sort_by_key(|(activity, members)| {
            let weight = (
                members.len(),
                activity.is_held_up(),
                activity.is_waiting(),
                !activity.holds.is_empty(),
            );
            (activity.is_idle(), Reverse(weight), all[members[0]].name.id)
        });
        let named = if self.lists_all { usize::MAX } else { NAMED };
        let describe = |(activity, members): (ThreadActivity, Vec<usize>)| ThreadGroup {
            count: members.len() as u64,
            names: name_patterns(members.iter().map(|&member| &all[member].name)),
            threads: members
                .iter()
                .take(named)
                .map(|&member| self.listed(member))
                .collect(),
            activity: self.with_frames(activity, members[0]),
        };
        groups.into_iter().map(describe).collect()
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

pub fn missing_frames(stack: StackState) -> Option<Unknown> {
    match stack {
        StackState::Whole => None,
        StackState::Partial => Some(Unknown::OlderFrames),
        StackState::Running => Some(Unknown::RunningFrames),
        StackState::Stopped => Some(Unknown::InlinedFrames),
        StackState::Undecodable => Some(Unknown::UndecodableFrames),
        StackState::Unsupported => Some(Unknown::UndescribedCode),
    }
}
