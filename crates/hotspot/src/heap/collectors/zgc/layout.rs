//! Where ZGC keeps its tables and its state. What the JVM does not export is found by its shape.

use std::ops::Range;

use super::colours::Colours;
use super::forwarding::{self, GRANULE_SHIFT, named};
use crate::memory::{Memory, is_pointer};
use crate::runtime::tables::Tables;
use crate::runtime::{Error, Jvm, Result};

/// The phases of a generation, in the order of a cycle. It stays in the last one until the next cycle.
pub const MARKING: u32 = 0;
pub const MARKED: u32 = 1;
pub const RELOCATING: u32 = 2;

/// ZGC reserves addresses for this many times its largest heap, on a machine with several NUMA nodes.
const RESERVED_PER_BYTE: u64 = 32;
const GRANULES_PER_READ: u64 = 1 << 15;
const EMPTY_RUN: [u8; 1024] = [0; 1024];
/// A collection that begins during the search for the counts of cycles spoils it.
const SEARCHES: usize = 100;
/// A generation's state lies within so many words of its set of pages to relocate.
const STATE_WORDS: usize = 48;

#[derive(Clone, Copy, Debug)]
pub struct Generation {
    /// Its table of forwardings, by granule.
    pub forwardings: u64,
    /// Where there are two generations, the number of its cycle follows this.
    pub phase: u64,
}

pub struct Layout {
    pub prefix: char,
    pub colours: Colours,
    /// Where the mask is that tells the current colour.
    pub mask: u64,
    /// Where the count of collections is.
    pub collections: u64,
    /// The address of offset 0.
    pub base: u64,
    pub offset_mask: u64,
    /// The tables have no entry for this offset and those above it.
    pub offset_limit: u64,
    /// The table of pages, by granule.
    pub pages: u64,
    /// The granules in which pages are looked for. The whole table is mostly empty, and takes 16 MiB or more.
    pub granules: Range<u64>,
    pub forwarding: forwarding::Layout,
    /// The young one comes first.
    pub generations: Vec<Generation>,
}

impl Layout {
    pub fn read(jvm: &Jvm) -> Result<Layout> {
        let (tables, memory) = (jvm.tables, jvm.memory);
        let is_generational = tables
            .bool_flag("ZGenerational")
            .unwrap_or(tables.has("ZGlobalsForVMStructs::_ZPointerLoadShift"));
        let prefix = if !is_generational && tables.has("XCollectedHeap::_heap") {
            'X'
        } else {
            'Z'
        };
        let offset = |name: &str| tables.offset(&named(prefix, name));
        let globals = tables.pointer(&named(prefix, "ZGlobalsForVMStructs::_instance_p"))?;
        let global = |name: &str| {
            tables.follow(
                globals,
                &named(prefix, &format!("ZGlobalsForVMStructs::_Z{name}")),
            )
        };
        let value = |name: &str| {
            memory
                .get::<u64>(global(name)?)
                .ok_or_else(|| Error::Unreadable(format!("Z{name}")))
        };

        let collected_heap = tables.pointer("Universe::_collectedHeap")?;
        let collections = collected_heap + tables.offset("CollectedHeap::_total_collections")?;
        let heap = collected_heap + offset("ZCollectedHeap::_heap")?;
        let page_table = heap + offset("ZHeap::_page_table|ZHeap::_pagetable")?;
        let map_in = |table: u64| {
            let map = offset("ZGranuleMapForPageTable::_map|ZAddressRangeMapForPageTable::_map")?;
            memory
                .pointer(table + map)
                .ok_or_else(|| Error::Unreadable("ZGranuleMap".to_owned()))
        };
        let pages = map_in(page_table)?;
        let offset_mask = value("AddressOffsetMask")
            .or_else(|_| tables.constant("ZAddressOffsetMask").map(|it| it as u64))?;
        if !(1 << 30..1 << 46).contains(&offset_mask) || !(offset_mask + 1).is_power_of_two() {
            return Err(Error::Implausible("ZAddressOffsetMask".to_owned()));
        }

        let mut granule_count = (offset_mask + 1) >> GRANULE_SHIFT;

        let (colours, mask, base, generations) = if is_generational {
            let read = || {
                Colours::generational(
                    value("PointerLoadGoodMask").ok()?,
                    value("PointerLoadShift").ok()?,
                )
            };
            let colours = (0..SEARCHES).find_map(|_| read());
            let colours =
                colours.ok_or_else(|| Error::Implausible("ZPointerLoadGoodMask".to_owned()))?;
            let generations =
                (0..SEARCHES).find_map(|_| find_generations(tables, heap, collections));
            let (generations, length) =
                generations.ok_or_else(|| Error::Missing("ZHeap::_young".to_owned()))?;
            granule_count = granule_count.min(length);
            (
                colours,
                global("PointerLoadGoodMask")?,
                base_of(jvm, colours, offset_mask)?,
                generations.into(),
            )
        } else {
            let shift = offset_mask.count_ones();
            if (value("AddressGoodMask")? | value("AddressBadMask")?) & offset_mask != 0 {
                return Err(Error::Implausible("ZAddressGoodMask".to_owned()));
            }
            let forwardings = offset("ZHeap::_forwarding_table")
                .map_or(Ok(pages), |table| map_in(heap + table))?;
            let generation = Generation {
                forwardings,
                phase: global("GlobalPhase")?,
            };
            // The third view is the one that the JVM itself uses between two cycles.
            (
                Colours::Views { shift },
                global("AddressWeakBadMask")?,
                4 << shift,
                vec![generation],
            )
        };
        let small_shift = || value("ObjectAlignmentSmallShift").map(|shift| shift as u32);
        let forwarding = forwarding::Layout::read(tables, prefix, small_shift)?;
        let granules = reserved_granules(tables, pages, granule_count)?;
        let offset_limit = granule_count << GRANULE_SHIFT;
        Ok(Layout {
            prefix,
            colours,
            mask,
            collections,
            base,
            offset_mask,
            offset_limit,
            pages,
            granules,
            forwarding,
            generations,
        })
    }

    /// The entries of a table by granule that are not empty, each with the index of its first granule.
    pub fn entries_of(&self, memory: &dyn Memory, table: u64) -> Result<Vec<(u64, u64)>> {
        entries_in(memory, table, self.granules.clone())
    }
}

fn entries_in(memory: &dyn Memory, table: u64, granules: Range<u64>) -> Result<Vec<(u64, u64)>> {
    let (mut entries, mut buffer) = (Vec::new(), Vec::new());
    for first in granules.clone().step_by(GRANULES_PER_READ as usize) {
        let end = granules.end.min(first + GRANULES_PER_READ);
        let bytes = memory.lend(table + 8 * first..table + 8 * end, &mut buffer);
        let runs = bytes
            .ok_or_else(|| Error::Unreadable("ZGranuleMap".to_owned()))?
            .chunks(EMPTY_RUN.len());
        for (first, run) in (first..)
            .step_by(EMPTY_RUN.len() / 8)
            .zip(runs)
            .filter(|(_, run)| *run != EMPTY_RUN)
        {
            let words = (first..).zip(
                run.as_chunks()
                    .0
                    .iter()
                    .map(|&word| u64::from_le_bytes(word)),
            );
            entries.extend(words.filter(|(_, word)| is_pointer(word)));
        }
    }
    entries.dedup_by_key(|(_, word)| *word);
    Ok(entries)
}

/// The JVM does not tell which addresses it has reserved, but they lie around those that are in use.
fn reserved_granules(tables: &Tables, pages: u64, count: u64) -> Result<Range<u64>> {
    let largest = tables
        .flag_address("MaxHeapSize")
        .and_then(|flag| tables.memory.get::<u64>(flag));
    let reach = largest.map_or(count, |bytes| (bytes >> GRANULE_SHIFT) * RESERVED_PER_BYTE);
    match entries_in(tables.memory, pages, 0..count)?[..] {
        [] => Err(Error::Implausible("ZPageTable".to_owned())),
        [(first, _), .., (last, _)] | [(first @ last, _)] => {
            Ok(first.saturating_sub(reach)..count.min(last + reach))
        }
    }
}

/// Every address has the same bit set above its offset. The reference to the class `Object` shows it.
fn base_of(jvm: &Jvm, colours: Colours, offset_mask: u64) -> Result<u64> {
    let slot = jvm.classes.mirror_slot(jvm.classes.object_class()?);
    let base = slot
        .and_then(|slot| jvm.memory.get(slot))
        .map(|bits| colours.address(bits) & !offset_mask);
    base.filter(|base| base.is_power_of_two())
        .ok_or_else(|| Error::Implausible("ZAddressHeapBase".to_owned()))
}

/// A generation begins with its number, the addresses of two members of the heap, and its table of forwardings. Later
/// come its phase and the number of its cycle, which is one more than the count of such collections. The length
/// of the tables is given too.
fn find_generations(
    tables: &Tables,
    heap: u64,
    collections: u64,
) -> Option<([Generation; 2], u64)> {
    let memory = tables.memory;
    let members = ["ZHeap::_page_allocator", "ZHeap::_page_table"]
        .map(|it| Some(heap + tables.offset(it).ok()?));
    let (allocator, page_table) = (members[0]?, members[1]?);
    let (counts, granules) = (
        memory.array::<u32>(collections, 2)?,
        memory.get::<u64>(page_table)?,
    );
    let words = memory.array::<u64>(heap, tables.size_of("ZHeap").ok()? / 8)?;
    let start_of = |id: u8| {
        let is_start = |it: &[u64]| {
            it[0] as u8 == id
                && it[1..3] == [allocator, page_table]
                && (1..=granules).contains(&it[3])
        };
        words
            .windows(5)
            .position(is_start)
            .filter(|&start| is_pointer(&words[start + 4]))
    };
    let starts = [start_of(0)?, start_of(1)?];
    let is_state = |index: &usize| {
        starts.iter().zip(&counts).all(|(start, &count)| {
            let phases = if count == 0 {
                RELOCATING..=RELOCATING
            } else {
                MARKING..=RELOCATING
            };
            words.get(start + index).is_some_and(|&it| {
                phases.contains(&(it as u32)) && it >> 32 == u64::from(count) + 1
            })
        })
    };
    // Counts of workers can look like a state, but the parts that have them come before the last that points back.
    let points_back = |index: &usize| {
        // Its table of virtual functions lies before its number.
        let own = |start: &usize| heap + 8 * *start as u64 - 8;
        starts
            .iter()
            .all(|start| words.get(start + index) == Some(&own(start)))
    };
    let length = starts[0].abs_diff(starts[1]);
    let last_part = (5..length).rfind(points_back)?;
    let mut candidates = (last_part..length.min(last_part + STATE_WORDS)).filter(is_state);
    let index = candidates.next()?;
    // So can a size of some gigabytes, in the statistics behind the state.
    if candidates.any(|other| words[starts[0] + other] as u32 != 0) {
        return None;
    }
    let generations = starts.map(|start| {
        let phase = heap + 8 * (start + index) as u64;
        Generation {
            forwardings: words[start + 4],
            phase,
        }
    });
    Some((generations, words[starts[0] + 3]))
}
