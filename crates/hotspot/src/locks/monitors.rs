//! The monitors in use, each with its object.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::in_batches;
use super::threads::{SeenThread, Wait};
use crate::heap::classes::HeapClass;
use crate::heap::objects::Objects;
use crate::heap::{Heap, Result};
use crate::memory::Cached;
use crate::model::monitors::Monitor;
use idhash_header::State;
use idhash_header::mark::Mark;

pub struct Inflated {
    pub monitor: Monitor,
    pub address: u64,
    pub class: Arc<HeapClass>,
    pub mark: Mark,
}

impl Inflated {
    /// No thread holds it, wants it or waits on it.
    pub fn is_idle(&self) -> bool {
        !self.monitor.is_held() && self.monitor.contentions == 0 && self.monitor.waiters == 0
    }
}

/// The list can change under a reader, so those that `threads` point at are added to it.
pub fn read(heap: &Heap, threads: &[SeenThread]) -> Result<Vec<Inflated>> {
    let cached = Cached::new(heap.jvm.memory);
    let mut addresses: BTreeSet<u64> =
        heap.jvm.monitors.through(&cached).in_use()?.map(|monitor| monitor.address).collect();
    for thread in threads {
        if let Wait::Entry(monitor) | Wait::Notification(monitor) = thread.wait {
            addresses.insert(monitor);
        }
        addresses.extend(
            thread.entered.iter().filter(|it| it.mark.state == State::Inflated).filter_map(|it| it.mark.pointer),
        );
    }
    Ok(in_batches(heap, &Vec::from_iter(addresses), read_one)?.into_iter().flatten().collect())
}

/// `None` for one that has been freed, or whose object is gone.
fn read_one(objects: Objects, &address: &u64) -> Option<Inflated> {
    let (jvm, monitor) = (objects.heap.jvm, objects.heap.jvm.monitors.through(objects.memory).at(address)?);
    let object = objects.at(objects.of_monitor(&monitor)?)?;
    let mark = Mark::decode(object.word, &jvm.settings.mark);
    let is_its_own = mark.state == State::Inflated && mark.pointer.is_none_or(|pointer| pointer == address);
    let mark =
        mark.displaced_to().and_then(|_| mark.with_displaced(monitor.header, &jvm.settings.mark)).unwrap_or(mark);
    is_its_own.then_some(Inflated { monitor, address: object.address, class: object.class, mark })
}
