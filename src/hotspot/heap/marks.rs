//! Following the mark words of locked objects during a pause, to their monitors and displaced headers.

use std::collections::HashMap;

use super::Paused;
use crate::header::State;
use crate::header::mark::{Mark, TAG_INFLATED, TAG_MASK, TAG_UNLOCKED};
use crate::hotspot::memory::{self, load};
use crate::hotspot::monitor::Monitor;

/// Whether the word itself tells all that a census asks: it is neither locked nor inflated.
#[inline(always)]
pub fn is_plain(word: u64) -> bool {
    word & TAG_MASK == TAG_UNLOCKED
}

/// The monitors in use: by their own address or, where headers do not point at them, by their object's.
pub struct MonitorIndex(Option<HashMap<u64, Monitor>>);

impl MonitorIndex {
    pub fn count(&self) -> Option<u64> {
        self.0.as_ref().map(|monitors| monitors.len() as u64)
    }
}

impl Paused<'_> {
    /// Call it after the walk, by which ZGC has brought the monitors' pointers up to date.
    pub(super) fn monitors(&self) -> MonitorIndex {
        let (monitors, tables) = (&self.hotspot.monitors, self.hotspot.tables);
        // SAFETY: a monitor is freed only after it has left the list, by a thread that this pause has stopped.
        let read = |address: u64| monitors.parse(address, |offset| unsafe { load(address + offset) });
        let keyed = |monitor: Monitor| match self.hotspot.settings.mark.monitor_table {
            // One whose object is gone is counted under its own address, which is no object's.
            true => (self.object_of(&monitor).unwrap_or(monitor.address), monitor),
            false => (monitor.address, monitor),
        };
        MonitorIndex(monitors.in_use(tables, read).map(|all| all.map(keyed).collect()))
    }

    fn object_of(&self, monitor: &Monitor) -> Option<u64> {
        match self.hotspot.monitors.object_is_handle {
            true => self.references.in_handle(monitor.object),
            false => Some(monitor.object),
        }
    }

    /// The mark of the object at `address`, with its displaced header followed, and its monitor.
    pub(super) fn follow(&self, monitors: &MonitorIndex, address: u64, word: u64) -> (Mark, Option<Monitor>) {
        let format = &self.hotspot.settings.mark;
        let mark = Mark::decode(word, format);
        let key = mark.pointer.unwrap_or(self.references.canonical(address));
        let monitor =
            monitors.0.as_ref().filter(|_| word & TAG_MASK == TAG_INFLATED).and_then(|all| all.get(&key)).copied();
        // A dead object keeps pointing at a monitor that has since gone to another.
        let monitor = monitor.filter(|monitor| {
            format.monitor_table
                || self.references.are_lazy()
                || self.object_of(monitor).is_none_or(|object| object == address)
        });
        let displaced = match (mark.displaced_to(), mark.state) {
            (None, _) => None,
            (Some(place), State::StackLocked) => memory::read(place),
            (Some(_), _) => monitor.map(|monitor| monitor.header),
        };
        (displaced.and_then(|header| mark.with_displaced(header, format)).unwrap_or(mark), monitor)
    }
}

/// Whether a thread is known to hold the object. A bias does not tell.
pub fn is_held(mark: &Mark, monitor: Option<&Monitor>) -> bool {
    matches!(mark.state, State::StackLocked | State::FastLocked) || monitor.is_some_and(Monitor::is_held)
}
