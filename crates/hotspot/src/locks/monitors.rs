//! The monitors in use, each with its object.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::batches::Batches;
use super::seen::{SeenThread, Wait, id_of};
use crate::heap::Result;
use crate::heap::classes::HeapClass;
use crate::heap::objects::{Instance, Objects};
use crate::memory::Cached;
use crate::runtime::monitors::Monitor;
use idhash_header::State;
use idhash_header::mark::Mark;

pub struct Inflated {
    pub monitor: Monitor,
    pub address: u64,
    pub class: Arc<HeapClass>,
    pub mark: Mark,
    /// The id of the thread that the object is, if it is one and has waiters.
    pub thread: Option<i64>,
    /// It changed hands too fast for its owner to be seen with it.
    pub is_unsettled: bool,
}

impl Inflated {
    /// No thread holds it, wants it or waits on it.
    pub fn is_idle(&self) -> bool {
        !self.monitor.is_held() && self.monitor.contentions == 0 && self.monitor.waiters == 0
    }
}

/// Those that `threads` point at and, if `wants_all`, the VM's list too, which can change under a reader.
pub fn read(batches: Batches, threads: &[SeenThread], wants_all: bool) -> Result<Vec<Inflated>> {
    let (jvm, mut addresses) = (batches.heap.jvm, BTreeSet::new());
    if wants_all {
        let cached = Cached::new(jvm.memory);
        addresses.extend(
            jvm.monitors
                .through(&cached)
                .in_use()?
                .map(|monitor| monitor.address),
        );
    }
    for thread in threads {
        if let Wait::Entry(monitor) | Wait::Notification(monitor) = thread.wait {
            addresses.insert(monitor);
        }
        addresses.extend(
            thread
                .entered
                .iter()
                .filter(|it| it.mark.state == State::Inflated)
                .filter_map(|it| it.mark.pointer),
        );
    }
    Ok(batches
        .map(&Vec::from_iter(addresses), read_one)?
        .into_iter()
        .flatten()
        .collect())
}

/// `None` for one that has been freed, or whose object is gone.
pub fn read_one(objects: Objects, &address: &u64) -> Option<Inflated> {
    let (jvm, monitor) = (
        objects.heap.jvm,
        objects
            .heap
            .jvm
            .monitors
            .through(objects.memory)
            .at(address)?,
    );
    let object = objects.at(objects.of_monitor(&monitor)?)?;
    let mark = Mark::decode(object.word, &jvm.settings.mark);
    let is_its_own = match mark.state {
        State::Inflated => mark.pointer.is_none_or(|pointer| pointer == address),
        // A collection is under way, and has set the real header aside.
        state => state == State::Marked,
    };
    let mark = mark
        .displaced_to()
        .and_then(|_| mark.with_displaced(monitor.header, &jvm.settings.mark))
        .unwrap_or(mark);
    let thread = if monitor.waiters > 0 {
        id_of(objects, &object)
    } else {
        None
    };
    let Instance { address, class, .. } = object;
    is_its_own.then_some(Inflated {
        monitor,
        address,
        class,
        mark,
        thread,
        is_unsettled: false,
    })
}
