//! ZGC's pages, as areas of the heap.
//!
//! A page is stable only until the next marking of its generation, even if it is not emptied. The collector does not
//! correct the references of an object that has died by then, and they can lead to old copies that look like objects.

use std::ops::Range;

use super::Zgc;
use super::forwarding::{GRANULE_SHIFT, IS_RELOCATING, named};
use super::layout::RELOCATING;
use crate::heap::collectors::{Area, Stability};
use crate::memory::{Memory, Record};
use crate::runtime::Result;
use crate::runtime::tables::Tables;

/// A page begins with its type and, where there are two, its generation.
const GENERATION: u64 = 1;
const OLD: u8 = 1;

pub struct Pages<'m> {
    zgc: &'m Zgc,
    memory: &'m dyn Memory,
    cycle: u64,
    start: u64,
    /// The offset of the page's end, or else of its size.
    extent: (u64, bool),
    top: u64,
}

impl<'m> Pages<'m> {
    pub fn read(zgc: &'m Zgc, tables: &'m Tables<'m>) -> Result<Pages<'m>> {
        let offset = |name: &str| tables.offset(&named(zgc.layout.prefix, name));
        let range = offset("ZPage::_virtual")?;
        let extent = match offset("ZVirtualMemory::_end") {
            Ok(end) => (range + end, true),
            Err(_) => (range + offset("ZVirtualMemory::_size")?, false),
        };
        Ok(Pages {
            zgc,
            memory: tables.memory,
            // JDK 11 exports neither, and has them on both sides of the range.
            cycle: offset("ZPage::_seqnum").unwrap_or(range.saturating_sub(4)),
            top: offset("ZPage::_top").unwrap_or(range + 16),
            start: range + offset("ZVirtualMemory::_start")?,
            extent,
        })
    }

    pub fn bounds(&self) -> Range<u64> {
        self.zgc.bounds()
    }

    pub fn list(&self) -> Result<Vec<Area>> {
        let (layout, memory) = (&self.zgc.layout, self.memory);
        // The generation whose pages can last.
        let lasting = layout.generations.len() - 1;
        let state = self.zgc.states(memory)?.0[lasting];
        let forwarded = layout.entries_of(memory, layout.generations[lasting].forwardings)?;
        let is_forwarded = |granule: u64| {
            let index = forwarded.binary_search_by_key(&granule, |&(granule, _)| granule);
            index.is_ok_and(|index| layout.forwarding.in_granule(forwarded[index].1) != 0)
        };

        let entries = layout.entries_of(memory, layout.pages)?;
        let addresses: Vec<u64> = entries
            .iter()
            .map(|(_, entry)| entry & !IS_RELOCATING)
            .collect();
        let record_bytes = self.top.max(self.extent.0).max(self.start) as usize + 8;
        let mut records = vec![0; addresses.len() * record_bytes];
        if !memory.read_each(&addresses, &mut records) {
            // The record of a page that has just been freed may be gone.
            for (&address, record) in addresses.iter().zip(records.chunks_mut(record_bytes)) {
                memory.read(address, record);
            }
        }
        let (mut areas, mut last_end) = (Vec::new(), 0);
        for (&(granule, entry), record) in entries.iter().zip(records.chunks(record_bytes)) {
            let record = Record(record.to_vec());
            let [start, extent, top] =
                [self.start, self.extent.0, self.top].map(|it| record.pointer(it));
            let end = if self.extent.1 {
                extent
            } else {
                start + extent
            };
            if start != granule << GRANULE_SHIFT
                || ![last_end, start, top, end, layout.offset_limit].is_sorted()
            {
                continue;
            }
            let cycle = record.get::<u32>(self.cycle);
            // A page stays in the table for a moment after its last object has left.
            let is_left =
                state.phase == RELOCATING && cycle != state.cycle && is_forwarded(granule);
            let is_old = self.zgc.is_generational() && record.get::<u8>(GENERATION) == OLD;
            let stability = if is_old && !is_left {
                let stamp = [entry, cycle.into(), state.collections().into()];
                Stability::WhileStamped(stamp.map(u64::to_le_bytes).concat())
            } else {
                Stability::UntilNextCollection
            };
            areas.push(Area {
                used: layout.base + start..layout.base + top,
                limit: layout.base + top,
                stability,
                marks: None,
                is_humongous: false,
            });
            last_end = end;
        }
        Ok(areas)
    }
}
