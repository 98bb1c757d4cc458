//! Which parts of a heap are in use at one moment, and which of them still hold what they held before.

use std::collections::HashMap;
use std::ops::Range;

use super::collections::{Deadline, Epoch};
use super::collectors::{Area, Areas, Stability};
use super::{Heap, Result};
use crate::runtime::threads::Threads;
use crate::runtime::{Collector, Jvm};

/// To free an old region and fill it to the same state again, G1 needs more collections than this.
const MAX_UNSEEN_COLLECTIONS: u32 = 3;

/// An area keeps its version for as long as the objects in it stay where they are.
pub type Version = u64;

pub struct Survey {
    pub epoch: Epoch,
    /// In address order.
    pub areas: Vec<(Area, Version)>,
}

impl Survey {
    /// Whether these addresses still hold what they held under this version.
    pub fn holds(&self, range: &Range<u64>, version: Version) -> bool {
        let after = self
            .areas
            .partition_point(|(area, _)| area.used.start <= range.start);
        self.areas[..after]
            .last()
            .is_some_and(|(area, its)| *its == version && range.end <= area.used.end)
    }

    pub fn used_bytes(&self) -> u64 {
        self.areas
            .iter()
            .map(|(area, _)| area.used.end - area.used.start)
            .sum()
    }
}

pub struct Surveyor<'h> {
    heap: &'h Heap<'h>,
    areas: Areas<'h>,
    pub last_epoch: Epoch,
    known: HashMap<u64, (Area, Version)>,
    versions: Version,
}

impl<'h> Surveyor<'h> {
    pub fn new(heap: &'h Heap<'h>) -> Result<Surveyor<'h>> {
        let areas = heap
            .collections
            .between(|| Areas::of(heap.jvm, heap.collections.concurrent.as_ref()))??;
        Ok(Surveyor {
            heap,
            areas,
            last_epoch: Epoch::default(),
            known: HashMap::new(),
            versions: 0,
        })
    }

    /// A trace needs to know only whether objects have moved, and not whether an area can be walked as before.
    pub fn for_tracing(heap: &'h Heap<'h>) -> Result<Surveyor<'h>> {
        let mut surveyor = Surveyor::new(heap)?;
        if let Areas::Regions(regions) = &mut surveyor.areas {
            regions.is_for_tracing = true;
        }
        Ok(surveyor)
    }

    pub fn survey(&mut self, deadline: Deadline) -> Result<Survey> {
        let collections = &self.heap.collections;
        let (epoch, areas) = loop {
            let epoch = collections.await_epoch(deadline)?;
            let areas = self.areas.list(epoch);
            if collections.now()? == epoch {
                break (epoch, areas?);
            }
            deadline.check()?;
        };
        let last = std::mem::replace(&mut self.last_epoch, epoch);
        let is_g1 = self.heap.jvm.settings.collector == Some(Collector::G1);
        let collections_between = epoch.collections.wrapping_sub(last.collections);
        let has_missed = is_g1 && collections_between > MAX_UNSEEN_COLLECTIONS;
        let mut known = std::mem::take(&mut self.known);
        if has_missed || epoch.full_collections != last.full_collections {
            known.clear();
        }
        let versioned = |area: Area| {
            let has_stayed = |(before, _): &(Area, Version)| {
                // G1 can free a region in one collection and promote into it in the next.
                let may_be_refilled =
                    is_g1 && area.used.end != before.used.end && collections_between > 1;
                before.stability == area.stability
                    && (area.stability != Stability::UntilNextCollection || epoch == last)
                    && !may_be_refilled
            };
            self.versions += 1;
            let version = known
                .remove(&area.used.start)
                .filter(has_stayed)
                .map_or(self.versions, |(_, version)| version);
            self.known.insert(area.used.start, (area.clone(), version));
            (area, version)
        };
        Ok(Survey {
            epoch,
            areas: areas.into_iter().map(versioned).collect(),
        })
    }
}

/// A thread's allocation buffer.
pub struct Buffer {
    pub start: u64,
    /// The part that holds no object yet.
    pub unused: Range<u64>,
}

/// In address order. Ask after a survey, so that every buffer in its areas is listed or has been filled.
pub fn buffers(jvm: &Jvm) -> Result<Vec<Buffer>> {
    let reserve = reserve_bytes(jvm);
    let tlabs = Threads::read(jvm.tables)?
        .all()?
        .into_iter()
        .filter_map(|thread| thread.tlab);
    let mut buffers: Vec<_> = tlabs
        .map(|it| Buffer {
            start: it.start,
            unused: it.top..it.end + reserve,
        })
        .collect();
    buffers.sort_by_key(|buffer| buffer.start);
    Ok(buffers)
}

/// What the VM keeps free behind a buffer's end: room for prefetching, or at least for the object that will fill it.
fn reserve_bytes(jvm: &Jvm) -> u64 {
    let (tables, settings) = (jvm.tables, &jvm.settings);
    let prefetch = "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch|Abstract_VM_Version::_reserve_for_allocation_prefetch";
    let filler = match tables.value::<u32>("CollectedHeap::_lab_alignment_reserve") {
        Ok(words) => u64::from(words) * 8,
        // No table says that JDK 12 and later can fill with a plain object, where older ones need an array.
        Err(_) if jvm.release().is_ok_and(|release| release >= 12) => {
            16 * u64::from(settings.alignment < 16)
        }
        Err(_) => u64::from(settings.header_bytes) + 4,
    };
    (u64::from(tables.value::<u32>(prefetch).unwrap_or(0)) * 8)
        .max(filler)
        .next_multiple_of(settings.alignment.into())
}
