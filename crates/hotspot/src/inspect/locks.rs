//! The report on locks: deadlocks first, then who waits for what, and the locks themselves.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use super::notes;
use crate::heap::classes::HeapClass;
use crate::heap::{Heap, Result};
use crate::locks::{Owners, Snapshot, StackState, Unwalked, Wait, WaitGraph};
use crate::model::Jvm;
use idhash_header::mark::Mark;
use idhash_report::render::counted;
use idhash_report::{
    Deadlock, DeadlockedThread, Header, LockedObject, Locks, MonitorClass, Origin, Synchronizer, Thread,
    ThreadActivity, ThreadGroup, ThreadState, Vm, Word,
};

/// Idle monitors beyond this many are only counted.
const LISTED_IDLE: usize = 1000;
const LISTED_GROUPS: usize = 2000;
const NAMED_IN_A_GROUP: usize = 20;
/// A running JVM is read again until two reads in a row agree on who is stuck.
const READS: usize = 6;
const BETWEEN_READS: Duration = Duration::from_millis(50);

/// The last read of a JVM's threads and locks, and what confirms it.
struct Reads {
    snapshot: Snapshot,
    /// In a running JVM, what the read before this one found, unless this one needs no confirmation.
    earlier: Option<Suspects>,
}

/// By the threads' ids.
#[derive(PartialEq)]
struct Suspects {
    cycles: BTreeSet<Vec<(Option<i64>, Wait)>>,
    unresolved: BTreeSet<Option<i64>>,
}

fn signature(snapshot: &Snapshot, cycle: &[usize]) -> Vec<(Option<i64>, Wait)> {
    let mut signature: Vec<_> =
        cycle.iter().map(|&it| (snapshot.threads[it].name.id, snapshot.threads[it].wait.clone())).collect();
    signature.sort();
    signature
}

impl Suspects {
    fn of(jvm: &Jvm, snapshot: &Snapshot) -> Suspects {
        let graph = WaitGraph::of(snapshot, &Owners::of(jvm, snapshot));
        Suspects {
            cycles: graph.cycles().iter().map(|(cycle, _)| signature(snapshot, cycle)).collect(),
            unresolved: graph.unresolved.iter().map(|&thread| snapshot.threads[thread].name.id).collect(),
        }
    }
}

pub fn locks(heap: &Heap, vm: Vm, origin: Origin) -> Result<Locks> {
    let mut result = Reads { snapshot: Snapshot::read(heap)?, earlier: None };
    for _ in (1..READS).take_while(|_| heap.collections.can_change()) {
        let now = Suspects::of(heap.jvm, &result.snapshot);
        let is_settled = |earlier: &Suspects| {
            now.cycles.is_subset(&earlier.cycles) && now.unresolved.is_disjoint(&earlier.unresolved)
        };
        if now.cycles.is_empty() && now.unresolved.is_empty() || result.earlier.as_ref().is_some_and(is_settled) {
            break;
        }
        std::thread::sleep(BETWEEN_READS);
        result = Reads { snapshot: Snapshot::read(heap)?, earlier: Some(now) };
    }
    Ok(result.report(heap.jvm, vm, origin))
}

/// Names the owner in each header that is locked or biased.
pub fn add_owners<'h>(heap: &Heap, headers: impl Iterator<Item = &'h mut Header>) -> Result<()> {
    let snapshot = Snapshot::read(heap)?;
    let objects = Listing::of(heap.jvm, &snapshot).objects().0;
    let biased_to =
        |thread: Word| snapshot.threads.iter().find(|it| it.native.as_ref().is_some_and(|it| it.address == thread.0));
    for header in headers {
        let is_same = |it: &&LockedObject| {
            (it.header.hash, it.header.class_word, it.header.pointer)
                == (header.hash, header.class_word, header.pointer)
        };
        let mut same = objects.iter().filter(is_same);
        let bias = || header.epoch.and(header.pointer).and_then(biased_to).map(|thread| thread.name.clone());
        header.owner =
            same.next().filter(|_| same.next().is_none()).and_then(|it| it.header.owner.clone()).or_else(bias);
    }
    Ok(())
}

struct Listing<'l> {
    jvm: &'l Jvm<'l>,
    snapshot: &'l Snapshot,
    owners: Owners<'l>,
    graph: WaitGraph,
    /// For each thread, the classes of the locks that it holds.
    holds: Vec<Vec<&'l str>>,
}

impl<'l> Listing<'l> {
    fn of(jvm: &'l Jvm<'l>, snapshot: &'l Snapshot) -> Listing<'l> {
        let owners = Owners::of(jvm, snapshot);
        let thin = owners.thin.iter().map(|(entered, (owner, _))| (*owner, &entered.class.name));
        let inflated = snapshot
            .monitors
            .iter()
            .zip(&owners.of_monitors)
            .filter_map(|(it, held)| Some((held.as_ref()?.0, &it.class.name)));
        let owned = snapshot
            .synchronizers
            .iter()
            .filter_map(|it| Some((*owners.by_id.get(&it.owner.as_ref()?.id?)?, &it.class)));
        let mut holds = vec![Vec::new(); snapshot.threads.len()];
        thin.chain(inflated).chain(owned).for_each(|(owner, class)| holds[owner].push(class.as_str()));
        holds.iter_mut().for_each(|classes| classes.sort_unstable());
        Listing { jvm, snapshot, graph: WaitGraph::of(snapshot, &owners), owners, holds }
    }

    fn name(&self, thread: usize) -> Thread {
        self.snapshot.threads[thread].name.clone()
    }

    /// Without its frames, which are costly to compare.
    fn activity(&self, index: usize) -> ThreadActivity {
        let (thread, queue) =
            (&self.snapshot.threads[index], self.graph.queues[index].map(|it| &self.snapshot.synchronizers[it]));
        let class_of =
            |monitor| Some(self.snapshot.monitors[*self.owners.monitor_indexes.get(monitor)?].class.name.clone());
        ThreadActivity {
            is_virtual: thread.is_virtual,
            state: thread.state,
            waits_for: match &thread.wait {
                Wait::Entry(monitor) | Wait::Notification(monitor) => class_of(monitor),
                Wait::Parked(blocker) => Some(queue.map_or(blocker, |queue| &queue.class).clone()),
                Wait::Nothing | Wait::Unknown => None,
            },
            held_by: self.graph.holders[index].map(|holder| self.name(holder)).or_else(|| queue?.owner.clone()),
            next_in_line: queue.and_then(|queue| queue.queue.first().cloned()),
            holds: self.holds[index].iter().map(|&class| class.to_owned()).collect(),
            pins_carrier: thread.is_virtual && thread.native.is_some() && thread.state != ThreadState::Runnable,
            frames: Vec::new(),
            no_frames: match thread.stack {
                StackState::Whole => None,
                StackState::Partial => Some("its older frames could not be read"),
                StackState::Running => Some("it was running, so its frames did not hold still"),
                StackState::Unsupported => Some("this JVM does not describe its compiled code well enough"),
            }
            .map(str::to_owned),
        }
    }

    fn with_frames(&self, activity: ThreadActivity, thread: usize) -> ThreadActivity {
        ThreadActivity { frames: self.snapshot.threads[thread].frames.to_vec(), ..activity }
    }

    /// Those that are held up by another thread come first, and of those the largest groups.
    fn groups(&self, threads: impl Iterator<Item = usize>) -> Vec<ThreadGroup> {
        let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
        threads.for_each(|it| {
            groups.entry((self.activity(it), Rc::as_ptr(&self.snapshot.threads[it].frames))).or_default().push(it)
        });
        let mut groups = Vec::from_iter(groups);
        groups.iter_mut().for_each(|(_, threads)| threads.sort_by_key(|&it| self.snapshot.threads[it].name.id));
        groups.sort_by_key(|((it, _), threads)| {
            (Reverse((it.is_held_up(), !it.holds.is_empty(), threads.len())), self.snapshot.threads[threads[0]].name.id)
        });
        let describe = |((activity, _), threads): ((ThreadActivity, _), Vec<usize>)| ThreadGroup {
            count: threads.len() as u64,
            threads: threads.iter().take(NAMED_IN_A_GROUP).map(|&thread| self.name(thread)).collect(),
            activity: self.with_frames(activity, threads[0]),
        };
        groups.into_iter().take(LISTED_GROUPS).map(describe).collect()
    }

    /// Also gives how many there are, listed or not.
    fn objects(&self) -> (Vec<LockedObject>, u64) {
        let mut queues: HashMap<u64, [Vec<Thread>; 2]> = HashMap::new();
        for thread in &self.snapshot.threads {
            if let Wait::Entry(monitor) | Wait::Notification(monitor) = thread.wait {
                queues.entry(monitor).or_default()[usize::from(thread.state != ThreadState::Blocked)]
                    .push(thread.name.clone());
            }
        }
        let describe = |class: &HeapClass,
                        mark: Mark,
                        held: Option<(usize, Option<u64>)>,
                        [blocked, waiting]: [Vec<Thread>; 2]| LockedObject {
            class: class.name.clone(),
            header: Header {
                owner: held.map(|(owner, _)| self.name(owner)),
                class_word: Some(Word(class.class_word)),
                ..mark.into()
            },
            recursions: held.and_then(|(_, recursions)| recursions),
            blocked,
            waiting,
        };
        let mut objects: Vec<_> = self
            .owners
            .thin
            .iter()
            .map(|&(it, held)| describe(&it.class, it.mark, Some(held), Default::default()))
            .collect();
        let mut idle = 0;
        for (inflated, &held) in self.snapshot.monitors.iter().zip(&self.owners.of_monitors) {
            idle += usize::from(inflated.is_idle());
            if !inflated.is_idle() || idle <= LISTED_IDLE {
                let mut object = describe(
                    &inflated.class,
                    inflated.mark,
                    held,
                    queues.remove(&inflated.monitor.address).unwrap_or_default(),
                );
                if held.is_none() && inflated.monitor.is_held() {
                    object.header.unknown = Some("its owner is not among the threads that were read".to_owned());
                }
                objects.push(object);
            }
        }
        objects.sort_by_key(|it| Reverse((it.blocked.len(), it.header.owner.is_some(), it.waiting.len())));
        (objects, (self.owners.thin.len() + self.snapshot.monitors.len()) as u64)
    }

    fn monitors(&self) -> Vec<MonitorClass> {
        let mut by_class: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
        self.snapshot
            .monitors
            .iter()
            .for_each(|it| by_class.entry(&it.class.name).or_default()[usize::from(it.is_idle())] += 1);
        let describe = |(class, [busy, idle]): (&str, [u64; 2])| MonitorClass {
            class: class.to_owned(),
            busy,
            idle,
            native_bytes: self.jvm.monitors.bytes.map(|bytes| bytes * (busy + idle)),
        };
        let mut monitors: Vec<_> = by_class.into_iter().map(describe).collect();
        monitors.sort_by_key(|class| Reverse(class.busy + class.idle));
        monitors
    }

    fn synchronizers(&self) -> Vec<Synchronizer> {
        let describe = |it: &crate::locks::Synchronizer| Synchronizer {
            class: it.class.clone(),
            owner: it.owner.clone(),
            blocked: it.queue.clone(),
        };
        let mut all: Vec<_> = self.snapshot.synchronizers.iter().map(describe).collect();
        all.sort_by_key(|it| (Reverse(it.blocked.len()), it.owner.as_ref().map(|owner| owner.id)));
        all
    }

    fn notes(&self, objects: &[LockedObject], found: u64) -> Vec<String> {
        let (snapshot, settings) = (self.snapshot, &self.jvm.settings);
        let is_unread = snapshot.threads.iter().any(|thread| thread.stack != StackState::Whole);
        let wanted = || snapshot.synchronizers.iter().filter(|it| !it.queue.is_empty());
        let has_ended = |owner: &Thread| {
            snapshot.unwalked.is_none() && owner.id.is_some_and(|id| !self.owners.by_id.contains_key(&id))
        };
        let notes = [
            (
                !snapshot.is_frozen,
                "This is no atomic snapshot: the JVM was not paused, and each thread was read at its own moment.",
            ),
            (snapshot.is_collecting, notes::MID_COLLECTION),
            (
                wanted().any(|it| it.owner.is_none() && it.class.contains("ReadWriteLock")),
                "Threads wait for a read lock to be released. It does not record who holds it, so a cycle through it cannot be seen.",
            ),
            (
                wanted().any(|it| it.owner.as_ref().is_some_and(has_ended)),
                "Threads wait for a lock whose owner has ended without releasing it.",
            ),
            (
                objects.iter().any(|it| it.header.owner.is_some() && it.recursions.is_none()),
                "Only its owner's frames tell how often a stack lock was entered, so that is unknown where they could not be read.",
            ),
            (settings.biased_locking && is_unread, "A biased lock is missed if its owner's frames could not be read."),
            (found > objects.len() as u64, "Not every idle monitor is listed; all are counted by class."),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }
}

impl Reads {
    fn report(&self, jvm: &Jvm, vm: Vm, origin: Origin) -> Locks {
        let (snapshot, listing) = (&self.snapshot, Listing::of(jvm, &self.snapshot));
        let mut cycles = listing.graph.cycles();
        cycles.retain(|(cycle, _)| {
            self.earlier.as_ref().is_none_or(|it| it.cycles.contains(&signature(snapshot, cycle)))
        });
        for (cycle, _) in &mut cycles {
            let first = (0..cycle.len()).min_by_key(|&position| snapshot.threads[cycle[position]].name.id);
            cycle.rotate_left(first.unwrap_or(0));
        }
        cycles.sort_by_key(|(cycle, _)| snapshot.threads[cycle[0]].name.id);
        let stuck: BTreeSet<usize> =
            cycles.iter().flat_map(|(cycle, queued)| cycle.iter().chain(queued)).copied().collect();
        let deadlock = |(cycle, queued): &(Vec<usize>, Vec<usize>)| {
            let describe = |&it: &usize| DeadlockedThread {
                thread: listing.name(it),
                activity: listing.with_frames(listing.activity(it), it),
            };
            Deadlock { threads: cycle.iter().map(describe).collect(), queued: listing.groups(queued.iter().copied()) }
        };
        let deadlocks: Vec<Deadlock> = cycles.iter().map(deadlock).collect();
        let deadlocks_unknown = self.why_incomplete(&listing);

        let is_listed = |&it: &usize| {
            !stuck.contains(&it)
                && (snapshot.threads[it].state != ThreadState::Runnable
                    || !listing.holds[it].is_empty()
                    || snapshot.threads[it].is_virtual)
        };
        let (objects, found) = listing.objects();
        let mut notes = listing.notes(&objects, found);
        notes.extend(snapshot.unwalked.as_ref().map(|it| format!("Some locks may be missing: {}.", unwalked(it))));
        Locks {
            vm,
            origin,
            pause_ms: 0.0,
            deadlocks: (!deadlocks.is_empty() || deadlocks_unknown.is_none()).then_some(deadlocks),
            deadlocks_unknown,
            thread_count: Some(snapshot.threads.len() as u64),
            threads: listing.groups((0..snapshot.threads.len()).filter(is_listed)),
            synchronizers: listing.synchronizers(),
            found,
            objects,
            monitors: listing.monitors(),
            notes,
        }
    }

    /// Why there may be a deadlock that was not found.
    fn why_incomplete(&self, listing: &Listing) -> Option<String> {
        let snapshot = &self.snapshot;
        let stayed = |&&it: &&usize| {
            self.earlier.as_ref().is_none_or(|earlier| earlier.unresolved.contains(&snapshot.threads[it].name.id))
        };
        let has_virtual_threads = listing.jvm.tables.has("JavaThread::_vthread");
        match (listing.graph.unresolved.iter().filter(stayed).count() as u64, &snapshot.unwalked) {
            _ if snapshot.is_collecting => Some("the JVM was in the middle of a collection".to_owned()),
            (_, Some(reason @ Unwalked::SkippedBytes(_))) => Some(unwalked(reason)),
            (_, Some(reason)) if has_virtual_threads => {
                Some(format!("virtual threads may be missing, since {}", unwalked(reason)))
            }
            (0, _) => None,
            (threads, _) => {
                Some(format!("for {}, the lock or its owner could not be read", counted(threads, "blocked thread")))
            }
        }
    }
}

fn unwalked(reason: &Unwalked) -> String {
    match reason {
        Unwalked::Failed(error) => error.to_string(),
        Unwalked::SkippedBytes(bytes) => notes::skipped(*bytes),
        Unwalked::KeptMoving => "some threads kept moving, or could not be read".to_owned(),
    }
}
