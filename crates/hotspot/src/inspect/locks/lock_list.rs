//! The locks of a snapshot, as a report lists them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use idhash_header::mark::Mark;
use idhash_report::render::caveats::Unknown;
use idhash_report::{Header, LockedObject, MonitorClass, Synchronizer, Thread, ThreadState, Word};

use crate::heap::classes::HeapClass;
use crate::locks::{Owners, Snapshot, Wait};
use crate::runtime::Jvm;

/// Idle monitors beyond this many are only counted.
const LISTED_IDLE: usize = 1000;

pub struct LockList<'l> {
    pub jvm: &'l Jvm<'l>,
    pub snapshot: &'l Snapshot,
    pub owners: &'l Owners<'l>,
}

impl LockList<'_> {
    /// Also gives how many there are, listed or not.
    pub fn objects(&self) -> (Vec<LockedObject>, u64) {
        let mut queues: HashMap<u64, [Vec<Thread>; 2]> = HashMap::new();
        for thread in &self.snapshot.threads {
            if let Wait::Entry(monitor) | Wait::Notification(monitor) = thread.wait {
                queues.entry(monitor).or_default()
                    [usize::from(thread.state != ThreadState::Blocked)]
                .push(thread.name.clone());
            }
        }
        let describe = |class: &HeapClass,
                        mark: Mark,
                        held: Option<(usize, Option<u64>)>,
                        [blocked, waiting]: [Vec<Thread>; 2]| LockedObject {
            class: class.name.clone(),
            header: Header {
                owner: held.map(|(owner, _)| self.snapshot.threads[owner].name.clone()),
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
                if inflated.is_unsettled {
                    object.header.unknown = Some(Unknown::ChangedHands.to_string());
                } else if held.is_none() && inflated.monitor.is_held() {
                    object.header.unknown = Some(Unknown::OwnerNotRead.to_string());
                }
                objects.push(object);
            }
        }
        objects.sort_by_key(|it| {
            Reverse((
                it.blocked.len(),
                it.header.owner.is_some(),
                it.waiting.len(),
            ))
        });
        (
            objects,
            (self.owners.thin.len() + self.snapshot.monitors.len()) as u64,
        )
    }

    pub fn monitors(&self) -> Vec<MonitorClass> {
        let mut by_class: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
        for inflated in &self.snapshot.monitors {
            by_class.entry(&inflated.class.name).or_default()[usize::from(inflated.is_idle())] += 1;
        }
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

    pub fn synchronizers(&self) -> Vec<Synchronizer> {
        let mut all = Vec::new();
        for lock in &self.snapshot.synchronizers {
            let owner = lock.owner.as_ref().map(|owner| owner.thread.clone());
            // The owner is still in the queue for a moment after it has got the lock.
            let queue = lock
                .queue
                .iter()
                .map(|waiter| waiter.thread.clone())
                .filter(|it| Some(it) != owner.as_ref());
            all.push(Synchronizer {
                class: lock.class.clone(),
                readers: lock
                    .readers
                    .iter()
                    .filter(|_| owner.is_none())
                    .map(|it| it.thread.clone())
                    .collect(),
                blocked: queue.collect(),
                unknown: lock.is_unsettled.then(|| Unknown::ChangedHands.to_string()),
                owner,
            });
        }
        all.sort_by_key(|it| {
            (
                Reverse(it.blocked.len()),
                it.owner.as_ref().map(|owner| owner.id),
            )
        });
        all
    }
}
