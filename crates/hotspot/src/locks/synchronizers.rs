//! The locks of `java.util.concurrent`. Their owners and queues are all in the heap.

use std::cell::RefCell;
use std::collections::HashSet;
use std::iter::successors;

use idhash_report::Thread;

use super::capture::TERMINATED;
use super::seen::{Place, SeenThread, name_of, thread_field};
use crate::heap::classes::VIRTUAL_THREAD;
use crate::heap::objects::{Instance, Objects};

pub const OWNABLE: &str = "java.util.concurrent.locks.AbstractOwnableSynchronizer";
pub const OWNER: &str = "AbstractOwnableSynchronizer.exclusiveOwnerThread";

#[derive(Clone, Debug)]
pub struct Synchronizer {
    pub class: String,
    pub place: Place,
    pub owner: Option<Holder>,
    /// Those who hold it as a read lock, as far as they are known.
    pub readers: Vec<Holder>,
    /// Of a read-write lock with no writer: the hash of the `ThreadLocal` in which later readers count their holds.
    pub read_holds: Option<u32>,
    /// The next in line first.
    pub queue: Vec<Waiter>,
    /// It changed hands too fast for its owner to be seen with it.
    pub is_unsettled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub thread: Thread,
    pub has_ended: bool,
}

#[derive(Clone, Debug)]
pub struct Waiter {
    pub thread: Thread,
    pub is_exclusive: bool,
}

/// Only the thread that holds such a lock can release it.
pub fn is_reentrant(class: &str) -> bool {
    class.starts_with("java.util.concurrent.locks.Reentrant")
}

pub fn is_stamped(class: &str) -> bool {
    class == "java.util.concurrent.locks.StampedLock"
}

/// `None` if the object is no synchronizer, as after it has moved.
pub fn read_at(objects: Objects, &address: &u64) -> Option<Synchronizer> {
    let lock = objects
        .at(address)
        .filter(|lock| objects.is_a(lock, OWNABLE))?;
    let owner = objects
        .follow(&lock, OWNER)
        .map(|thread| holder(objects, &thread));
    let read_holds = objects
        .follow(&lock, "ReentrantReadWriteLock$Sync.readHolds")
        .filter(|_| owner.is_none());
    Some(Synchronizer {
        class: lock.class.name.clone(),
        place: Place::of(objects, &lock),
        readers: Vec::from_iter(
            first_reader(objects, &lock).map(|thread| holder(objects, &thread)),
        ),
        read_holds: read_holds.and_then(|local| objects.get(&local, "threadLocalHashCode")),
        queue: queue(objects, &lock),
        is_unsettled: false,
        owner,
    })
}

pub fn first_reader(objects: Objects, lock: &Instance) -> Option<Instance> {
    objects.follow(lock, "ReentrantReadWriteLock$Sync.firstReader")
}

fn holder(objects: Objects, thread: &Instance) -> Holder {
    let has_ended = if thread.class.name == VIRTUAL_THREAD {
        let continuation = objects.follow(thread, "VirtualThread.cont");
        continuation.and_then(|it| objects.get::<u8>(&it, "Continuation.done")) == Some(1)
    } else {
        let status = thread_field(objects, thread, "threadStatus")
            .and_then(|place| objects.memory.get::<u32>(place));
        status.is_some_and(|status| status & TERMINATED != 0)
    };
    Holder {
        thread: name_of(objects, thread),
        has_ended,
    }
}

pub fn queue(objects: Objects, synchronizer: &Instance) -> Vec<Waiter> {
    // Only the backward links are sure to be complete.
    let mut seen = HashSet::new();
    let nodes = successors(objects.follow(synchronizer, "Synchronizer.tail"), |node| {
        objects.follow(node, "prev")
    });
    let waiter = |node: Instance| {
        let thread = objects
            .follow(&node, "waiter")
            .or_else(|| objects.follow(&node, "thread"))?;
        // Up to JDK 13 a shared node has a marker in this field.
        let is_shared = node.class.name.ends_with("$SharedNode")
            || objects.follow(&node, "nextWaiter").is_some();
        Some(Waiter {
            thread: name_of(objects, &thread),
            is_exclusive: !is_shared,
        })
    };
    let mut queue: Vec<Waiter> = nodes
        .take_while(|node| seen.insert(node.address))
        .filter_map(waiter)
        .collect();
    queue.reverse();
    queue
}

/// Those that threads are parked on. Each queue is read once, however many threads are in it.
#[derive(Default)]
pub struct Synchronizers {
    all: RefCell<Vec<Synchronizer>>,
    /// The ids of the threads in their queues.
    queued: RefCell<HashSet<i64>>,
    read: RefCell<HashSet<Place>>,
}

impl Synchronizers {
    /// Notes the synchronizer behind the blocker of a parked thread. A condition's waiter joins its queue when signalled.
    pub fn note(&self, objects: Objects, thread: &Thread, blocker: &Instance) -> Option<Place> {
        let is_condition = blocker.class.name.ends_with("Synchronizer$ConditionObject");
        let lock = if is_condition {
            objects.follow(blocker, "this$0")?
        } else {
            blocker.clone()
        };
        if !objects.is_a(&lock, OWNABLE) {
            return None;
        }
        let (place, mut queued) = (Place::of(objects, &lock), self.queued.borrow_mut());
        let is_known = thread.id.is_some_and(|id| queued.contains(&id));
        if !is_known
            && self.read.borrow_mut().insert(place)
            && let Some(synchronizer) =
                read_at(objects, &lock.address).filter(|it| !it.queue.is_empty())
            && Place::of(objects, &lock) == place
        {
            queued.extend(
                synchronizer
                    .queue
                    .iter()
                    .filter_map(|waiter| waiter.thread.id),
            );
            self.all.borrow_mut().push(synchronizer);
        }
        Some(place)
    }

    /// These, and the `owned` ones that they do not include. No thread is in two queues.
    pub fn with(
        &self,
        owned: impl Iterator<Item = Synchronizer>,
        threads: &[SeenThread],
    ) -> Vec<Synchronizer> {
        let mut unplaced: HashSet<i64> =
            threads.iter().filter_map(|thread| thread.name.id).collect();
        let (mut placed, mut places) = (HashSet::new(), HashSet::new());
        let keep = |mut synchronizer: Synchronizer| {
            let is_twin = synchronizer
                .queue
                .iter()
                .any(|it| it.thread.id.is_some_and(|id| placed.contains(&id)));
            if !places.insert(synchronizer.place) {
                return None;
            }
            synchronizer.queue.retain(|it| {
                it.thread
                    .id
                    .is_some_and(|id| unplaced.remove(&id) && placed.insert(id))
            });
            (!synchronizer.queue.is_empty() || synchronizer.owner.is_some() && !is_twin)
                .then_some(synchronizer)
        };
        self.all
            .take()
            .into_iter()
            .rev()
            .chain(owned)
            .filter_map(keep)
            .collect()
    }
}
