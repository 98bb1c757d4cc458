//! Telling whether a collection has moved objects, and reading between two of them.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::collectors::Concurrent;
pub use super::epoch::Epoch;
use super::{Error, HeapAccess, Result};
use crate::memory::{Activity, Memory};
use crate::runtime::{self, Collector, Jvm};

const PATIENCE: Duration = Duration::from_secs(10);
/// For each of these, the default patience grows by a second.
const HEAP_BYTES_PER_SECOND: u64 = 256 << 20;
/// A JVM thrashes if it is collecting at nearly every look for this long, through several full collections.
const THRASHING: Duration = Duration::from_millis(1500);
const THRASHING_COLLECTIONS: u32 = 3;
const POLL: Duration = Duration::from_micros(500);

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
        if self.start.elapsed() < self.patience {
            Ok(())
        } else {
            Err(Error::KeptChanging(self.start.elapsed()))
        }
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
    /// CMS counts each concurrent cycle as a full collection, though not as a collection.
    is_cms: bool,
    pub concurrent: Option<Concurrent>,
    patience: Option<Duration>,
    frozen: Option<Epoch>,
    waits: Mutex<Option<Waits>>,
}

impl<'m> Collections<'m> {
    pub(super) fn read(
        jvm: &Jvm,
        HeapAccess {
            memory, patience, ..
        }: HeapAccess<'m>,
    ) -> Result<Collections<'m>> {
        let is_frozen = memory.activity() == Activity::Frozen;
        let mut collections = Collections {
            memory,
            heap: jvm.tables.pointer("Universe::_collectedHeap")?,
            is_active: jvm
                .tables
                .offset("CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?,
            count: jvm.tables.offset("CollectedHeap::_total_collections")?,
            is_cms: jvm.settings.collector == Some(Collector::Cms),
            concurrent: Concurrent::of(jvm, is_frozen)?,
            patience,
            frozen: None,
            waits: Mutex::default(),
        };
        let epoch = collections.now()?;
        collections.frozen = is_frozen.then_some(epoch);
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
        let epoch = match &self.concurrent {
            Some(collector) => collector.epoch(self.memory),
            None => self.counted(),
        };
        epoch.map_err(|error| match error {
            runtime::Error::Unreadable(_) if self.memory.activity() != Activity::Frozen => {
                Error::Ended
            }
            error => error.into(),
        })
    }

    /// How many the JVM has run. An epoch of Shenandoah counts its pauses instead.
    pub fn count(&self) -> Result<u32> {
        match &self.concurrent {
            Some(Concurrent::Shenandoah(collector)) => {
                collector.cycles(self.memory).ok_or(Error::Ended)
            }
            _ => Ok(self.now()?.collections),
        }
    }

    /// The epoch of a collector that moves objects only in its pauses.
    fn counted(&self) -> runtime::Result<Epoch> {
        let record = self
            .memory
            .record(self.heap, self.is_active.max(self.count) + 8);
        let record =
            record.ok_or_else(|| runtime::Error::Unreadable("count of collections".to_owned()))?;
        let (collections, next) = (
            record.get::<u32>(self.count),
            record.get::<u32>(self.count + 4),
        );
        // The count of full collections is the next member. If it is not, any collection may have been a full one.
        let full_collections = if self.is_cms {
            next
        } else {
            next.min(collections)
        };
        Ok(Epoch {
            collections,
            full_collections,
            is_collecting: record.get::<u8>(self.is_active) != 0,
        })
    }

    pub fn deadline(&self, heap_bytes: u64) -> Deadline {
        let default =
            PATIENCE + Duration::from_secs((heap_bytes / HEAP_BYTES_PER_SECOND).min(3600));
        Deadline {
            start: Instant::now(),
            patience: self.patience.unwrap_or(default),
        }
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
        let waits = waits.get_or_insert(Waits {
            began: since,
            last: since,
            waited: Duration::ZERO,
            first: epoch,
        });
        // Several threads can wait at once.
        waits.waited += since.max(waits.last).elapsed();
        waits.last = Instant::now();
        let is_thrashing = waits.waited > THRASHING.max(waits.began.elapsed() * 4 / 5)
            && epoch
                .full_collections
                .wrapping_sub(waits.first.full_collections)
                >= THRASHING_COLLECTIONS;
        if is_thrashing && self.patience.is_none() {
            Err(Error::KeptChanging(waits.began.elapsed()))
        } else {
            Ok(())
        }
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
