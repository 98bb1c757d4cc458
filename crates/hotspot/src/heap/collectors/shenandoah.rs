//! Shenandoah: a table of regions. It chooses some in a pause, copies their objects while the application runs,
//! corrects every reference, and frees them.
//!
//! An epoch lasts from one pause to the next, unless regions are being emptied meanwhile.

use std::sync::{Mutex, PoisonError};

use super::Area;
use super::survivors::{Candidate, Survivors};
use crate::heap::epoch::Epoch;
use crate::memory::{Memory, Record, is_pointer};
use crate::runtime::tables::Tables;
use crate::runtime::{Error, Result};

const MAX_REGIONS: u64 = 1 << 20;
const MAX_RECORD_BYTES: u64 = 1024;

/// Behind a region's end: its top after the last full collection, and the time at which it was last freed.
const COMPACTED_TOP: u64 = 8;
const EMPTY_TIME: u64 = 16;

/// Behind the count of a memory manager: its timer, whose last member tells whether it runs, and three pointers.
const IS_RUNNING: u64 = 24;
const POINTERS: [u64; 3] = [32, 40, 48];

/// The states of a region.
struct States {
    /// Chosen to be emptied.
    chosen: [u32; 2],
    trash: u32,
    humongous: [u32; 2],
    continues_humongous: u32,
}

/// The addresses at which the collector counts for the management beans. It leaves the heap's own counts at 0.
struct Counters {
    is_paused: u64,
    pauses: u64,
    cycles: u64,
}

/// What has been seen of the collector's work.
#[derive(Default)]
struct Seen {
    pauses: Option<u32>,
    /// The regions that were chosen, or were trash, after that many pauses.
    pending: Vec<u64>,
    cycles: u32,
    pauses_before_cycle: u32,
    /// A full collection is a cycle of one pause, and leaves no other trace. This counts those that may have been.
    doubtful_cycles: u32,
}

pub struct Shenandoah {
    regions: Vec<u64>,
    record_bytes: usize,
    bottom: u64,
    top: u64,
    end: u64,
    state: u64,
    states: States,
    counters: Counters,
    seen: Mutex<Seen>,
}

impl Shenandoah {
    pub fn read(tables: &Tables) -> Result<Shenandoah> {
        let heap = tables.pointer("Universe::_collectedHeap")?;
        let member = |name: &str| tables.offset(&format!("ShenandoahHeapRegion::{name}"));
        let state = |name: &str| {
            tables
                .constant(&format!("ShenandoahHeapRegion::{name}"))
                .map(|it| it as u32)
        };
        let count = tables
            .get::<u64>(heap, "ShenandoahHeap::_num_regions")?
            .min(MAX_REGIONS);
        let regions = tables
            .memory
            .array(tables.follow(heap, "ShenandoahHeap::_regions")?, count);
        let [bottom, top, end, state_offset] = [
            member("_bottom")?,
            member("_top")?,
            member("_end")?,
            member("_state")?,
        ];
        Ok(Shenandoah {
            regions: regions.ok_or_else(|| Error::Unreadable("table of regions".to_owned()))?,
            record_bytes: (bottom.max(top).max(end + EMPTY_TIME).max(state_offset) + 8)
                .min(MAX_RECORD_BYTES) as usize,
            bottom,
            top,
            end,
            state: state_offset,
            states: States {
                chosen: [state("_cset")?, state("_pinned_cset")?],
                trash: state("_trash")?,
                humongous: [
                    state("_humongous_start")?,
                    state("_pinned_humongous_start")?,
                ],
                continues_humongous: state("_humongous_cont")?,
            },
            counters: Counters {
                is_paused: heap
                    + tables
                        .offset("CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?,
                pauses: find_count(tables, heap, "Shenandoah Pauses")?,
                cycles: find_count(tables, heap, "Shenandoah Cycles")?,
            },
            seen: Mutex::default(),
        })
    }

    fn records(&self, memory: &dyn Memory) -> Result<Vec<Record>> {
        let mut bytes = vec![0; self.regions.len() * self.record_bytes];
        if !memory.read_each(&self.regions, &mut bytes) {
            return Err(Error::Unreadable("table of regions".to_owned()));
        }
        Ok(bytes
            .chunks(self.record_bytes)
            .map(|bytes| Record(bytes.to_vec()))
            .collect())
    }

    pub fn cycles(&self, memory: &dyn Memory) -> Option<u32> {
        memory.get(self.counters.cycles)
    }

    pub fn epoch(&self, memory: &dyn Memory) -> Result<Epoch> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let Counters {
            is_paused,
            pauses,
            cycles,
        } = self.counters;
        // A pause is counted before it ends.
        let mut words = [[0; 4]; 4];
        if !memory.read_each(
            &[is_paused, pauses, cycles, cycles + IS_RUNNING],
            words.as_flattened_mut(),
        ) {
            return Err(Error::Unreadable("count of collections".to_owned()));
        }
        let [pauses, cycles] = [words[1], words[2]].map(u32::from_le_bytes);
        let (is_paused, is_in_cycle) = (words[0][0] != 0, words[3][0] != 0);
        let mut epoch = Epoch {
            collections: pauses,
            full_collections: 0,
            is_collecting: true,
        };
        if is_paused {
            return Ok(epoch);
        }
        if cycles != seen.cycles {
            let was_concurrent = seen
                .pauses
                .is_some_and(|last| last.wrapping_sub(seen.pauses_before_cycle) > 1);
            seen.doubtful_cycles +=
                u32::from(!was_concurrent || cycles != seen.cycles.wrapping_add(1));
            (seen.cycles, seen.pauses_before_cycle) = (cycles, pauses);
        }
        // Weak references can lead into trash until the cycle has cleared them.
        let is_pending = |state: u32| {
            self.states.chosen.contains(&state) || state == self.states.trash && is_in_cycle
        };
        if seen.pauses != Some(pauses) {
            let regions = self.regions.iter().zip(self.records(memory)?);
            seen.pending = regions
                .filter(|(_, it)| is_pending(it.get(self.state)))
                .map(|(&region, _)| region)
                .collect();
            seen.pauses = Some(pauses);
        }
        while let Some(&region) = seen.pending.last() {
            if memory
                .get(region.wrapping_add(self.state))
                .is_some_and(is_pending)
            {
                return Ok(epoch);
            }
            seen.pending.pop();
        }
        epoch.is_collecting = false;
        Ok(epoch)
    }

    pub fn list(&self, memory: &dyn Memory, survivors: &Survivors) -> Result<Vec<Area>> {
        let (cycles, doubtful_cycles) = {
            let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
            (seen.cycles, seen.doubtful_cycles)
        };
        let records = self.records(memory)?;
        let has_stamps = records.iter().all(|record| self.has_stamp(record));
        let mut candidates: Vec<Candidate> = Vec::new();
        for record in records {
            let [bottom, top, end] = [self.bottom, self.top, self.end].map(|it| record.pointer(it));
            let state = record.get::<u32>(self.state);
            if state == self.states.trash || top <= bottom || end < top {
                continue;
            }
            let [compacted_top, empty_time] =
                [COMPACTED_TOP, EMPTY_TIME].map(|it| record.get::<u64>(self.end + it));
            let full_collections = if compacted_top == 0 {
                0
            } else {
                doubtful_cycles
            };
            let is_humongous =
                self.states.humongous.contains(&state) || state == self.states.continues_humongous;
            let is_lasting = has_stamps && !self.states.chosen.contains(&state);
            candidates.push(Candidate {
                extent: bottom..if is_humongous { top } else { end },
                top,
                stamp: is_lasting.then_some([compacted_top, empty_time, full_collections.into()]),
            });
        }
        Ok(survivors.sort_out(candidates, cycles))
    }

    /// Whether the two members that the JVM does not export look as they should.
    fn has_stamp(&self, record: &Record) -> bool {
        let (extent, top) = (
            record.pointer(self.bottom)..=record.pointer(self.end),
            record.get(self.end + COMPACTED_TOP),
        );
        let seconds = f64::from_bits(record.get(self.end + EMPTY_TIME));
        (top == 0 || extent.contains(&top)) && (1e-9..1e10).contains(&seconds)
    }
}

/// The heap holds its two memory managers. Each has its name, a word or two, and then its count.
fn find_count(tables: &Tables, heap: u64, name: &str) -> Result<u64> {
    let memory = tables.memory;
    let places = (heap..heap + tables.size_of("ShenandoahHeap")?).step_by(8);
    let text_at =
        |place: u64| memory.c_string(memory.get(place).filter(is_pointer)?, name.len() + 1);
    let is_count = |&place: &u64| {
        let leads_somewhere = |offset: &u64| {
            memory
                .pointer(place + offset)
                .and_then(|it| memory.get::<u8>(it))
                .is_some()
        };
        memory
            .get::<u8>(place + IS_RUNNING)
            .is_some_and(|it| it <= 1)
            && POINTERS.iter().all(leads_somewhere)
    };
    let mut named = places.filter(|&place| text_at(place).as_deref() == Some(name));
    let count = named.find_map(|place| [place + 16, place + 24].into_iter().find(is_count));
    count.ok_or_else(|| Error::Missing(format!("the count of {name}")))
}
