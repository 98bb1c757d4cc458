//! What each thread of a snapshot waits for, and whom it needs for that.

use std::collections::HashMap;

use idhash_report::{Doing, Thread, ThreadState};

use super::graph::{self, Knot, Need};
use super::owners::Owners;
use super::pools::{self, Pool, Task};
use super::seen::{Blocker, SeenThread, Wait};
use super::snapshot::Snapshot;
use super::synchronizers::{Holder, Synchronizer, Waiter, is_reentrant, is_stamped};
use super::{doing, futures};

pub struct Cause {
    pub doing: Doing,
    /// The class of the object, the class or the pool that it waits for.
    pub class: Option<String>,
    pub held_by: Option<Thread>,
    /// The index of the synchronizer in whose queue it is.
    pub queue: Option<usize>,
    /// Whom it would need if its wait had no limit.
    need: Need,
    /// It is blocked, and it is not known by whom.
    pub is_unresolved: bool,
}

impl Cause {
    fn new(doing: Doing, class: Option<&String>, need: Need) -> Cause {
        Cause {
            doing,
            class: class.cloned(),
            held_by: None,
            queue: None,
            need,
            is_unresolved: false,
        }
    }

    pub fn awaited(&self) -> &[usize] {
        self.need.threads()
    }
}

pub struct Waits {
    /// One for each thread.
    pub causes: Vec<Cause>,
}

impl Waits {
    pub fn of(snapshot: &Snapshot, owners: &Owners) -> Waits {
        let finder = CauseFinder::new(snapshot, owners);
        Waits {
            causes: snapshot
                .threads
                .iter()
                .map(|thread| finder.cause(thread))
                .collect(),
        }
    }

    /// The members of each are in the order of waiting, from the oldest thread on.
    pub fn knots(&self, snapshot: &Snapshot) -> Vec<Knot> {
        let need = |(cause, thread): (&Cause, &SeenThread)| match thread.state {
            ThreadState::TimedWaiting => Need::Nothing,
            _ => cause.need.clone(),
        };
        let needs: Vec<Need> = self
            .causes
            .iter()
            .zip(&snapshot.threads)
            .map(need)
            .collect();
        let mut knots = graph::knots(&needs);
        for knot in &mut knots {
            knot.members = self.in_order(snapshot, &knot.members);
        }
        knots.sort_by_key(|knot| snapshot.threads[knot.members[0]].name.id);
        knots
    }

    /// How many threads are in cycles that only a timeout will end.
    pub fn in_timed_cycles(&self, snapshot: &Snapshot) -> usize {
        let needs: Vec<Need> = self.causes.iter().map(|cause| cause.need.clone()).collect();
        let is_timed =
            |&member: &usize| snapshot.threads[member].state == ThreadState::TimedWaiting;
        let cycles = graph::knots(&needs).into_iter().map(|knot| knot.members);
        cycles
            .filter(|members| members.len() > 1 && members.iter().any(is_timed))
            .map(|members| members.len())
            .sum()
    }

    fn in_order(&self, snapshot: &Snapshot, members: &[usize]) -> Vec<usize> {
        let mut is_left: HashMap<usize, bool> =
            members.iter().map(|&member| (member, true)).collect();
        let mut next = Vec::from_iter(
            members
                .iter()
                .copied()
                .min_by_key(|&member| snapshot.threads[member].name.id),
        );
        let mut ordered = Vec::new();
        while let Some(thread) = next.pop() {
            if is_left.get_mut(&thread).is_some_and(std::mem::take) {
                ordered.push(thread);
                next.extend(self.causes[thread].awaited().iter().rev());
            }
        }
        ordered
    }
}

/// Positions in a queue.
#[derive(Clone, Copy)]
struct Firsts {
    waiter: Option<usize>,
    writer: Option<usize>,
}

struct CauseFinder<'f> {
    snapshot: &'f Snapshot,
    owners: &'f Owners<'f>,
    /// By a thread's id: the synchronizer in whose queue it is, and its position there.
    queued: HashMap<i64, (usize, usize)>,
    /// For each synchronizer, the first in its queue who wait without a limit.
    firsts: Vec<Firsts>,
    /// By a thread's id, the virtual thread that it joins.
    joined: HashMap<i64, usize>,
    /// The pool that runs the virtual threads, if every carrier waits and it can get no other.
    pinned_carriers: Option<&'f Pool>,
}

impl<'f> CauseFinder<'f> {
    fn new(snapshot: &'f Snapshot, owners: &'f Owners<'f>) -> CauseFinder<'f> {
        let threads = &snapshot.threads;
        let (mut queued, mut joined, mut firsts) = (HashMap::new(), HashMap::new(), Vec::new());
        for (index, lock) in snapshot.synchronizers.iter().enumerate() {
            let positions = lock.queue.iter().enumerate();
            queued.extend(
                positions.filter_map(|(position, it)| Some((it.thread.id?, (index, position)))),
            );
            let stays = |waiter: &Waiter| {
                let thread = waiter.thread.id.and_then(|id| owners.by_id.get(&id));
                thread.is_some_and(|&thread| threads[thread].state == ThreadState::Waiting)
            };
            firsts.push(Firsts {
                waiter: lock.queue.iter().position(stays),
                writer: lock
                    .queue
                    .iter()
                    .position(|waiter| waiter.is_exclusive && stays(waiter)),
            });
        }
        for (index, thread) in threads.iter().enumerate() {
            joined.extend(thread.joiners.iter().map(|&joiner| (joiner, index)));
        }
        let is_pinned =
            |&worker: &usize| threads[worker].is_virtual && threads[worker].waits_without_limit();
        let mut schedulers = snapshot
            .pools
            .all
            .iter()
            .filter(|pool| pool.runs_virtual_threads);
        let only = schedulers.next().filter(|_| schedulers.next().is_none());
        let pinned_carriers =
            only.filter(|pool| pool.is_full && pool.workers.iter().all(is_pinned));
        CauseFinder {
            snapshot,
            owners,
            queued,
            firsts,
            joined,
            pinned_carriers,
        }
    }

    fn index_of(&self, id: Option<i64>) -> Option<usize> {
        self.owners.by_id.get(&id?).copied()
    }

    /// A thread that was not read may well go on.
    fn needs(&self, id: Option<i64>) -> Need {
        self.index_of(id)
            .map_or(Need::Nothing, |thread| Need::All(vec![thread]))
    }

    fn cause(&self, thread: &SeenThread) -> Cause {
        if let Some(cause) = self.of_task(thread) {
            return cause;
        }
        match &thread.wait {
            Wait::Entry(monitor) => self.of_entry(*monitor),
            Wait::Notification(monitor) => self.of_notification(thread, *monitor),
            Wait::Parked(blocker) => self.of_parking(thread, blocker),
            Wait::Unknown => Cause {
                is_unresolved: true,
                ..Cause::new(Doing::Monitor, None, Need::Nothing)
            },
            Wait::Nothing => match self
                .pinned_carriers
                .filter(|_| pools::waits_for_a_carrier(thread))
            {
                Some(pool) => Cause::new(Doing::Carrier, None, Need::Any(pool.workers.clone())),
                None => Cause::new(doing::by_frames(thread), None, Need::Nothing),
            },
        }
    }

    fn of_task(&self, thread: &SeenThread) -> Option<Cause> {
        let pools = &self.snapshot.pools;
        Some(
            match *pools
                .tasks
                .get(&thread.name.id?)
                .filter(|_| futures::waits_for_a_result(thread))?
            {
                Task::Running(runner) => Cause::new(Doing::Task, None, self.needs(Some(runner))),
                Task::Queued(pool) => {
                    let pool = &pools.all[pool];
                    let need = if pool.is_full {
                        Need::Any(pool.workers.clone())
                    } else {
                        Need::Nothing
                    };
                    Cause::new(Doing::QueuedTask, Some(&pool.class), need)
                }
            },
        )
    }

    fn of_entry(&self, address: u64) -> Cause {
        let Some(&index) = self.owners.monitor_indexes.get(&address) else {
            return Cause {
                is_unresolved: true,
                ..Cause::new(Doing::Monitor, None, Need::Nothing)
            };
        };
        let (inflated, owner) = (
            &self.snapshot.monitors[index],
            self.owners.of_monitors[index].map(|held| held.0),
        );
        Cause {
            held_by: owner.map(|owner| self.snapshot.threads[owner].name.clone()),
            is_unresolved: owner.is_none() && inflated.monitor.is_held() && !inflated.is_unsettled,
            ..Cause::new(
                Doing::Monitor,
                Some(&inflated.class.name),
                Need::All(Vec::from_iter(owner)),
            )
        }
    }

    fn of_notification(&self, thread: &SeenThread, address: u64) -> Cause {
        let threads = &self.snapshot.threads;
        if let Some(initialisation) = self.snapshot.initialisations.get(&address) {
            let runs_it = |it: &SeenThread| {
                it.native
                    .as_ref()
                    .is_some_and(|it| it.address == initialisation.thread)
            };
            let runner = threads.iter().position(runs_it);
            return Cause {
                held_by: runner.map(|runner| threads[runner].name.clone()),
                ..Cause::new(
                    Doing::ClassInit,
                    Some(&initialisation.class),
                    Need::All(Vec::from_iter(runner)),
                )
            };
        }
        let inflated = self
            .owners
            .monitor_indexes
            .get(&address)
            .map(|&index| &self.snapshot.monitors[index]);
        let class = inflated.map(|it| &it.class.name);
        match inflated.and_then(|it| it.thread) {
            Some(joined) if thread.is_in("java.lang.Thread", &["join"]) => {
                Cause::new(Doing::Join, class, self.needs(Some(joined)))
            }
            _ if thread.state == ThreadState::Runnable => {
                Cause::new(Doing::Signal, class, Need::Nothing)
            }
            _ => Cause::new(doing::by_frames(thread), class, Need::Nothing),
        }
    }

    fn of_parking(&self, thread: &SeenThread, blocker: &Blocker) -> Cause {
        let id = thread.name.id.unwrap_or(0);
        if let Some(&joined) = self
            .joined
            .get(&id)
            .filter(|_| thread.is_in("java.lang.Thread", &["join"]))
        {
            return Cause::new(Doing::Join, None, Need::All(vec![joined]));
        }
        // The queue was read at another moment, when the thread may have waited for another lock.
        let is_its_lock = |&&(index, _): &&(usize, usize)| {
            let lock = &self.snapshot.synchronizers[index];
            let is_same_class =
                blocker.class == lock.class || blocker.class.ends_with("$ConditionObject");
            is_same_class
                && blocker
                    .synchronizer
                    .is_some_and(|place| place.may_be(lock.place))
        };
        let Some(&(index, position)) = self.queued.get(&id).filter(is_its_lock) else {
            let is_lock = is_reentrant(&blocker.class) || is_stamped(&blocker.class);
            let doing = if is_lock {
                Doing::Lock
            } else {
                doing::by_frames(thread)
            };
            return Cause::new(doing, Some(&blocker.class), Need::Nothing);
        };
        Cause {
            queue: Some(index),
            ..self.in_queue(thread, index, position)
        }
    }

    fn in_queue(&self, thread: &SeenThread, index: usize, position: usize) -> Cause {
        let lock: &Synchronizer = &self.snapshot.synchronizers[index];
        let cause = |doing, need| Cause::new(doing, Some(&lock.class), need);
        let held = |holder: &Holder, doing, need| Cause {
            held_by: Some(holder.thread.clone()),
            ..cause(doing, need)
        };
        let (is_reentrant, firsts) = (is_reentrant(&lock.class), self.firsts[index]);
        // A lock that is never released is one deadlock, however many threads want it.
        let never = |first: Option<usize>| match first.filter(|&first| first < position) {
            Some(first) => self.needs(lock.queue[first].thread.id),
            None => Need::Never,
        };
        if let Some(owner) = &lock.owner {
            return match owner.has_ended && is_reentrant {
                true => held(owner, Doing::EndedOwner, never(firsts.waiter)),
                // It has got the lock since it was read.
                false if is_reentrant && owner.thread.id == thread.name.id => {
                    cause(Doing::Lock, Need::Nothing)
                }
                false => held(owner, Doing::Lock, self.needs(owner.thread.id)),
            };
        }
        if !is_reentrant {
            return cause(doing::by_frames(thread), Need::Nothing);
        }
        if let Some(first) = lock
            .readers
            .first()
            .filter(|_| lock.queue[position].is_exclusive)
        {
            let readers = lock
                .readers
                .iter()
                .filter_map(|reader| self.index_of(reader.thread.id));
            return match lock.readers.iter().find(|reader| reader.has_ended) {
                Some(reader) => held(reader, Doing::EndedOwner, never(firsts.writer)),
                None => held(first, Doing::Readers, Need::All(readers.collect())),
            };
        }
        // Only the first in line may try.
        let ahead = firsts
            .writer
            .filter(|&writer| writer < position && !lock.readers.is_empty());
        match ahead.or((position > 0).then_some(0)) {
            Some(ahead) => cause(Doing::Turn, self.needs(lock.queue[ahead].thread.id)),
            None => cause(Doing::Lock, Need::Nothing),
        }
    }
}
