//! The locks of `java.util.concurrent`. Their owners and queues are all in the heap.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::iter::successors;

use super::threads::{SeenThread, name_of};
use crate::heap::objects::{Instance, Objects};
use idhash_report::Thread;

pub const OWNABLE: &str = "java.util.concurrent.locks.AbstractOwnableSynchronizer";
pub const OWNER: &str = "AbstractOwnableSynchronizer.exclusiveOwnerThread";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synchronizer {
    pub class: String,
    pub owner: Option<Thread>,
    /// The next in line first.
    pub queue: Vec<Thread>,
}

/// `None` if the object is no synchronizer, as after it has moved.
pub fn read_at(objects: Objects, &address: &u64) -> Option<Synchronizer> {
    read(objects, &objects.at(address)?)
}

fn read(objects: Objects, synchronizer: &Instance) -> Option<Synchronizer> {
    if !objects.is_a(synchronizer, OWNABLE) {
        return None;
    }
    // Only the backward links are sure to be complete.
    let mut seen = HashSet::new();
    let nodes = successors(objects.follow(synchronizer, "Synchronizer.tail"), |node| objects.follow(node, "prev"));
    let waiter = |node: Instance| objects.follow(&node, "waiter").or_else(|| objects.follow(&node, "thread"));
    let waiters = nodes.take_while(|node| seen.insert(node.address)).filter_map(waiter);
    let mut queue: Vec<Thread> = waiters.map(|thread| name_of(objects, &thread)).collect();
    queue.reverse();
    let owner = objects.follow(synchronizer, OWNER).map(|thread| name_of(objects, &thread));
    Some(Synchronizer { class: synchronizer.class.name.clone(), owner, queue })
}

/// Those that threads are parked on. Each queue is read once, however many threads are in it.
#[derive(Default)]
pub struct Synchronizers {
    all: RefCell<Vec<Synchronizer>>,
    /// By a thread's id, the synchronizer in whose queue it was seen last.
    queued: RefCell<HashMap<i64, usize>>,
    /// The address of each synchronizer, and the collections by then.
    read: RefCell<HashSet<(u64, Option<u32>)>>,
}

impl Synchronizers {
    /// Notes the synchronizer behind the blocker of a parked thread. A condition's waiter joins its queue when signalled.
    pub fn note(&self, objects: Objects, thread: &Thread, blocker: &Instance) {
        let is_condition = blocker.class.name.ends_with("Synchronizer$ConditionObject");
        let lock = if is_condition { objects.follow(blocker, "this$0") } else { Some(blocker.clone()) };
        let (mut all, mut queued) = (self.all.borrow_mut(), self.queued.borrow_mut());
        let is_known = thread.id.is_some_and(|id| queued.contains_key(&id));
        let Some(lock) = lock.filter(|lock| !is_known && objects.is_a(lock, OWNABLE)) else { return };
        let epoch = || objects.heap.collections.now().ok().map(|epoch| epoch.collections);
        let before = epoch();
        if self.read.borrow_mut().insert((lock.address, before))
            && let Some(synchronizer) = read(objects, &lock).filter(|it| !it.queue.is_empty() && epoch() == before)
        {
            queued.extend(synchronizer.queue.iter().filter_map(|thread| Some((thread.id?, all.len()))));
            all.push(synchronizer);
        }
    }

    /// These, and the `owned` ones that they do not include. No thread is in two queues.
    pub fn with(self, owned: impl Iterator<Item = Synchronizer>, threads: &[SeenThread]) -> Vec<Synchronizer> {
        let mut unplaced: HashSet<i64> = threads.iter().filter_map(|thread| thread.name.id).collect();
        let mut placed = HashSet::new();
        let keep = |mut synchronizer: Synchronizer| {
            let is_twin = synchronizer.queue.iter().any(|thread| thread.id.is_some_and(|id| placed.contains(&id)));
            synchronizer.queue.retain(|thread| thread.id.is_some_and(|id| unplaced.remove(&id) && placed.insert(id)));
            (!synchronizer.queue.is_empty() || synchronizer.owner.is_some() && !is_twin).then_some(synchronizer)
        };
        self.all.into_inner().into_iter().rev().chain(owned).filter_map(keep).collect()
    }
}
