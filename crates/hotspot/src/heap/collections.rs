//! Telling whether a collection has moved objects, and reading between two of them.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Error, Means, Result};
use crate::memory::{Activity, Memory};
use crate::model::{self, Jvm};

const PATIENCE: Duration = Duration::from_secs(10);
/// For each of these, the default patience grows by a second.
const HEAP_BYTES_PER_SECOND: u64 = 256 << 20;
/// A JVM thrashes if it is collecting at nearly every look for this long, through several full collections.
const THRASHING: Duration = Duration::from_millis(1500);
const THRASHING_COLLECTIONS: u32 = 3;
const POLL: Duration = Duration::from_micros(500);

/// The time from one collection to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch {
    pub collections: u32,
    pub full_collections: u32,
    /// Only a frozen heap is read in this state.
    pub is_collecting: bool,
}

#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    patience: Duration,
}

impl Deadline {
    /// Whether less than a third of the time is used up.
    pub fn is_far(self) -> bool {
        self.start.elapsed() < self.patience / 3
    }

    pub fn check(self) -> Result<()> {
        if self.start.elapsed() < self.patience { Ok(()) } else { Err(Error::KeptChanging(self.start.elapsed())) }
    }
}

/// The time spent waiting for collections to end.
struct Waits {
    began: Instant,
    last: Instant,
    waited: Duration,
    first: Epoch,
}

pub struct Collections<'m> {
    memory: &'m dyn Memory,
    /// The address of the `CollectedHeap`, and the offsets of two of its members.
    pub heap: u64,
    is_active: u64,
    count: u64,
    patience: Option<Duration>,
    frozen: Option<Epoch>,
    waits: Mutex<Option<Waits>>,
}

impl<'m> Collections<'m> {
    pub(super) fn read(jvm: &Jvm, Means { memory, patience, .. }: Means<'m>) -> Result<Collections<'m>> {
        let mut collections = Collections {
            memory,
            heap: jvm.tables.pointer("Universe::_collectedHeap")?,
            is_active: jvm.tables.offset("CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?,
            count: jvm.tables.offset("CollectedHeap::_total_collections")?,
            patience,
            frozen: None,
            waits: Mutex::default(),
        };
        collections.frozen = (memory.activity() == Activity::Frozen).then(|| collections.now()).transpose()?;
        Ok(collections)
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }

    /// Whether trying again later could give another answer.
    pub fn can_change(&self) -> bool {
        !self.is_frozen() && self.memory.activity() == Activity::Running
    }

    pub fn now(&self) -> Result<Epoch> {
        if let Some(epoch) = self.frozen {
            return Ok(epoch);
        }
        let Some(record) = self.memory.record(self.heap, self.is_active.max(self.count) + 8) else {
            let unreadable = model::Error::Unreadable("count of collections".to_owned());
            return Err(if self.memory.activity() == Activity::Frozen { unreadable.into() } else { Error::Ended });
        };
        let collections = record.get::<u32>(self.count);
        // The count of full collections is the next member. If it is not, any collection may have been a full one.
        let full_collections = record.get::<u32>(self.count + 4).min(collections);
        Ok(Epoch { collections, full_collections, is_collecting: record.get::<u8>(self.is_active) != 0 })
    }

    pub fn deadline(&self, heap_bytes: u64) -> Deadline {
        let default = PATIENCE + Duration::from_secs((heap_bytes / HEAP_BYTES_PER_SECOND).min(3600));
        Deadline { start: Instant::now(), patience: self.patience.unwrap_or(default) }
    }

    /// Waits until no collection is under way.
    pub fn await_epoch(&self, deadline: Deadline) -> Result<Epoch> {
        let mut polled = Instant::now();
        loop {
            // Twice, since a collection can begin between the flag and the count of one read.
            let epoch = self.now()?;
            if self.is_frozen() || !epoch.is_collecting && self.now()? == epoch {
                return Ok(epoch);
            } else if self.memory.activity() == Activity::Stopped && self.now()?.is_collecting {
                return Err(Error::StoppedInCollection);
            }
            deadline.check()?;
            thread::sleep(POLL);
            self.check_thrashing(epoch, std::mem::replace(&mut polled, Instant::now()))?;
        }
    }

    /// Waiting for such a JVM is of no use, unless the user has asked for it. `since` is when this last wait began.
    fn check_thrashing(&self, epoch: Epoch, since: Instant) -> Result<()> {
        let mut waits = self.waits.lock().unwrap_or_else(PoisonError::into_inner);
        let waits = waits.get_or_insert(Waits { began: since, last: since, waited: Duration::ZERO, first: epoch });
        // Several threads can wait at once.
        waits.waited += since.max(waits.last).elapsed();
        waits.last = Instant::now();
        let is_thrashing = waits.waited > THRASHING.max(waits.began.elapsed() * 4 / 5)
            && epoch.full_collections.wrapping_sub(waits.first.full_collections) >= THRASHING_COLLECTIONS;
        if is_thrashing && self.patience.is_none() { Err(Error::KeptChanging(waits.began.elapsed())) } else { Ok(()) }
    }

    /// Waits until no collection is under way, or another than now.
    pub fn await_end_of_one(&self) -> Result<()> {
        let (first, deadline) = (self.now()?, self.deadline(0));
        while first.is_collecting && self.now()? == first {
            if self.memory.activity() == Activity::Stopped {
                return Err(Error::StoppedInCollection);
            }
            deadline.check()?;
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// Runs `read`, again and again until no object has moved meanwhile.
    pub fn between<T>(&self, mut read: impl FnMut() -> T) -> Result<T> {
        let deadline = self.deadline(0);
        loop {
            let epoch = self.await_epoch(deadline)?;
            let value = read();
            if self.now()? == epoch {
                return Ok(value);
            }
            deadline.check()?;
        }
    }
}
