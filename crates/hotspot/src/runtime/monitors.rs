//! Inflated locks: the fields of an `ObjectMonitor`, and the list of those in use.

use std::collections::HashSet;
use std::iter::successors;

use super::tables::Tables;
use super::{Error, Result};
use crate::memory::Memory;
use idhash_header::State;
use idhash_header::mark::Mark;

/// More monitors than fit in memory, so that a list that changes under us cannot hang us.
const MAX_MONITORS: usize = 1 << 26;

/// The owner that a contender leaves when it inflates a lock without knowing who holds it.
const ANONYMOUS_OWNER: u64 = 1;

/// What a header or a monitor says about the owner of a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Nobody,
    /// Of its `JavaThread`, or inside its stack.
    Address(u64),
    Id(i64),
    /// Only its own lock stack tells.
    Listed,
}

impl Claim {
    /// `None` unless the object is locked without a monitor, or biased.
    pub fn in_header(mark: &Mark) -> Option<Claim> {
        match mark.state {
            State::Biased | State::StackLocked => mark.pointer.map(Claim::Address),
            State::FastLocked => Some(Claim::Listed),
            _ => None,
        }
    }
}

/// One monitor, as it was read.
#[derive(Clone, Copy, Debug)]
pub struct Monitor {
    pub address: u64,
    /// The displaced header, where no table is used.
    pub header: u64,
    /// The object, or a slot that holds it; see [`Monitors::object_is_handle`].
    pub object: u64,
    pub claim: Claim,
    pub recursions: u64,
    /// Threads that want to enter.
    pub contentions: u32,
    /// Threads in `wait()`.
    pub waiters: u32,
    next: u64,
}

impl Monitor {
    pub fn is_held(&self) -> bool {
        self.claim != Claim::Nobody
    }
}

#[derive(Clone, Copy)]
struct Offsets {
    object: u64,
    owner: u64,
    stack_locker: Option<u64>,
    recursions: u64,
    contentions: u64,
    waiters: u64,
    next: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Monitors<'m> {
    memory: &'m dyn Memory,
    tables: &'m Tables<'m>,
    /// The offset of the displaced header.
    pub header: u64,
    /// `None` if the tables do not describe a monitor.
    offsets: Option<Offsets>,
    /// The native memory of one monitor.
    pub bytes: Option<u64>,
    pub owner_is_thread_id: bool,
    pub object_is_handle: bool,
}

impl<'m> Monitors<'m> {
    pub(super) fn read(tables: &'m Tables<'m>) -> Monitors<'m> {
        let offset = |name: &str| tables.offset(name).ok();
        let offsets = || {
            Some(Offsets {
                object: offset("ObjectMonitor::_object")?,
                owner: offset("ObjectMonitor::_owner")?,
                stack_locker: offset("ObjectMonitor::_stack_locker"),
                recursions: offset("ObjectMonitor::_recursions")?,
                contentions: offset("ObjectMonitor::_contentions|ObjectMonitor::_count")?,
                waiters: offset("ObjectMonitor::_waiters")?,
                next: offset("ObjectMonitor::_next_om"),
            })
        };
        Monitors {
            memory: tables.memory,
            tables,
            header: offset("ObjectMonitor::_header|ObjectMonitor::_metadata").unwrap_or(0),
            offsets: offsets(),
            bytes: tables
                .size_of("PaddedObjectMonitor|ObjectMonitor")
                .ok()
                .filter(|&bytes| bytes < 4096),
            owner_is_thread_id: tables.has("JavaThread::_monitor_owner_id"),
            object_is_handle: tables.has("ObjectSynchronizer::_in_use_list"),
        }
    }

    /// The same monitors, read through a cache.
    pub fn through(self, memory: &'m dyn Memory) -> Monitors<'m> {
        Monitors { memory, ..self }
    }

    /// Reads the monitor at `address`. Outside a pause it may have been freed: check that it is still the object's.
    pub fn at(&self, address: u64) -> Option<Monitor> {
        let (offsets, record) = (self.offsets?, self.memory.record(address, self.bytes?)?);
        // These counts are 32 bits wide in some releases, and go negative while a monitor is deflated.
        let count = |offset: u64| record.get::<i32>(offset).max(0) as u32;
        let stack_locker = offsets
            .stack_locker
            .map_or(0, |offset| record.pointer(offset));
        let claim = match record.get(offsets.owner) {
            // A monitor that is being deflated has the owner 2 or -1.
            0 | 2 | u64::MAX => Claim::Nobody,
            ANONYMOUS_OWNER if stack_locker != 0 => Claim::Address(stack_locker),
            ANONYMOUS_OWNER => Claim::Listed,
            id if self.owner_is_thread_id => Claim::Id(id as i64),
            address => Claim::Address(address),
        };
        Some(Monitor {
            address,
            header: record.get(self.header),
            object: record.pointer(offsets.object),
            claim,
            recursions: count(offsets.recursions).into(),
            contentions: count(offsets.contentions),
            waiters: count(offsets.waiters),
            next: offsets.next.map_or(0, |offset| record.pointer(offset)),
        })
    }

    /// The monitors in use, newest first. Outside a pause the list can end early.
    pub fn in_use(self) -> Result<Box<dyn Iterator<Item = Monitor> + 'm>> {
        let tables = self.tables;
        if self.offsets.is_none() {
            return Err(Error::Missing("ObjectMonitor".to_owned()));
        }
        // Damage, or a monitor that was freed and used again, can close the list into a ring.
        let mut seen = HashSet::new();
        let mut is_new = move |address: u64| seen.insert(address);
        if let Ok(list) = tables.address("ObjectSynchronizer::_in_use_list") {
            let all = successors(
                self.at(tables.get(list, "MonitorList::_head")?),
                move |last| self.at(last.next),
            );
            return Ok(Box::new(
                all.take_while(move |monitor| is_new(monitor.address))
                    .take(MAX_MONITORS),
            ));
        }
        // Older releases carve monitors from blocks; a block's first monitor only links to the next block.
        let (stride, link) = (
            tables.size_of("PaddedObjectMonitor|ObjectMonitor")?,
            tables.offset("ObjectMonitor::FreeNext")?,
        );
        let per_block = tables
            .constant("ObjectSynchronizer::_BLOCKSIZE")?
            .clamp(0, 4096) as u64;
        let first = self
            .memory
            .pointer(tables.address("ObjectSynchronizer::gBlockList")?);
        let blocks = successors(first, move |block| self.memory.pointer(block + link))
            .take_while(move |&it| is_new(it));
        let slots =
            blocks.flat_map(move |block| (1..per_block).map(move |index| block + index * stride));
        Ok(Box::new(
            slots
                .take(MAX_MONITORS)
                .filter_map(move |slot| self.at(slot))
                .filter(|monitor| monitor.object != 0),
        ))
    }
}
