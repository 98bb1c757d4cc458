//! Inflated locks: the fields of an `ObjectMonitor`, and the list of those in use.

use super::memory;
use super::tables::Tables;

/// More monitors than fit in memory, so that a list that changes under us cannot hang us.
const MAX_MONITORS: usize = 1 << 26;

/// The words of a monitor that are read, which is more than any release's has.
const MAX_WORDS: usize = 64;

/// One monitor, as it was read.
#[derive(Clone, Copy, Debug)]
pub struct Monitor {
    pub address: u64,
    /// The displaced header, where no table is used.
    pub header: u64,
    /// The object, or a slot that holds it; see [`Monitors::object_is_handle`].
    pub(super) object: u64,
    /// 0, a `JavaThread*`, a stack address, a thread id, or a small marker; see [`Monitors::owner_is_thread_id`].
    pub owner: u64,
    /// The stack address of the lock that an anonymous owner holds, where the VM records one.
    pub stack_locker: u64,
    pub recursions: u64,
    /// Threads that want to enter.
    pub contentions: u32,
    /// Threads in `wait()`.
    pub waiters: u32,
    next: u64,
}

struct Offsets {
    object: u64,
    owner: u64,
    stack_locker: Option<u64>,
    recursions: u64,
    contentions: u64,
    waiters: u64,
    next: Option<u64>,
}

pub struct Monitors {
    pub(super) header: u64,
    /// `None` if the tables do not describe a monitor.
    offsets: Option<Offsets>,
    /// The native memory of one monitor.
    pub bytes: Option<u64>,
    pub owner_is_thread_id: bool,
    pub(super) object_is_handle: bool,
}

/// The owner that a contender leaves when it inflates a lock without knowing who holds it.
pub const ANONYMOUS_OWNER: u64 = 1;

impl Monitor {
    /// A monitor that is being deflated has the owner 2 or -1.
    pub fn is_held(&self) -> bool {
        !matches!(self.owner, 0 | 2 | u64::MAX)
    }
}

impl Monitors {
    pub(super) fn read(tables: &Tables) -> Monitors {
        let offset = |name: &str| tables.offset(name).filter(|&offset| offset < MAX_WORDS as u64 * 8);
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
            header: offset("ObjectMonitor::_header|ObjectMonitor::_metadata").unwrap_or(0),
            offsets: offsets(),
            bytes: tables.size_of("PaddedObjectMonitor|ObjectMonitor"),
            owner_is_thread_id: tables.offset("JavaThread::_monitor_owner_id").is_some(),
            object_is_handle: tables.address("ObjectSynchronizer::_in_use_list").is_some(),
        }
    }

    /// Reads the monitor at `address`. Outside a pause it may have been freed: check that it is still the object's.
    pub fn at(&self, address: u64) -> Option<Monitor> {
        let mut words = [0_u64; MAX_WORDS];
        let words = &mut words[..(self.bytes? as usize / 8).min(MAX_WORDS)];
        if !memory::gather(&[(address, size_of_val(words))], words) {
            return None;
        }
        self.parse(address, |offset| words.get(offset as usize / 8).copied().unwrap_or(0))
    }

    /// `word` gives the aligned word at an offset.
    pub(super) fn parse(&self, address: u64, word: impl Fn(u64) -> u64) -> Option<Monitor> {
        let offsets = self.offsets.as_ref()?;
        // These counts are 32 bits wide in some releases, and go negative while a monitor is deflated.
        let count = |offset: u64| ((word(offset & !7) >> (offset % 8 * 8)) as i32).max(0) as u32;
        Some(Monitor {
            address,
            header: word(self.header),
            object: word(offsets.object),
            owner: word(offsets.owner),
            stack_locker: offsets.stack_locker.map_or(0, &word),
            recursions: count(offsets.recursions).into(),
            contentions: count(offsets.contentions),
            waiters: count(offsets.waiters),
            next: offsets.next.map_or(0, &word),
        })
    }

    /// The monitors in use, newest first, each read by `read`. Outside a pause the list can end early.
    pub fn in_use<'m>(
        &'m self,
        tables: &Tables,
        read: impl Fn(u64) -> Option<Monitor> + Copy + 'm,
    ) -> Option<Box<dyn Iterator<Item = Monitor> + 'm>> {
        let follow = move |address: u64| if address == 0 { None } else { read(address) };
        if let Some(list) = tables.address("ObjectSynchronizer::_in_use_list") {
            let first = follow(tables.get(list, "MonitorList::_head")?);
            return Some(Box::new(std::iter::successors(first, move |last| follow(last.next)).take(MAX_MONITORS)));
        }
        // Older releases carve monitors from blocks; a block's first monitor only links to the next block.
        let (stride, link) = (self.bytes?, tables.offset("ObjectMonitor::FreeNext")?);
        let per_block = tables.constant("ObjectSynchronizer::_BLOCKSIZE")? as u64;
        let first = memory::read_pointer(tables.address("ObjectSynchronizer::gBlockList")?);
        let blocks = std::iter::successors(first, move |block| memory::read_pointer(block + link));
        let slots = blocks.flat_map(move |block| (1..per_block).map(move |index| block + index * stride));
        Some(Box::new(slots.take(MAX_MONITORS).filter_map(read).filter(|monitor| monitor.object != 0)))
    }
}
