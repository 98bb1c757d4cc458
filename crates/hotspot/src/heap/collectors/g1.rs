//! G1: a table of regions, each young, old, humongous or free.

use super::g1_marks::Bitmaps;
use super::{Area, Stability};
use crate::memory::{Record, is_pointer};
use crate::runtime::tables::Tables;
use crate::runtime::{Error, Result};

const MAX_REGIONS: u64 = 1 << 18;
const MAX_RECORD_BYTES: u64 = 1024;

/// The bits and values of a region's type.
struct Tags {
    young: u32,
    starts_humongous: u32,
    continues_humongous: u32,
    old: u32,
    archive: u32,
}

/// JDK 8 exports neither its tags nor where a region has its own.
const UNEXPORTED_TAGS: Tags = Tags {
    young: 2,
    starts_humongous: 4,
    continues_humongous: 5,
    old: 8,
    archive: 0,
};

pub struct Regions<'m> {
    pub(super) tables: &'m Tables<'m>,
    table: u64,
    record_bytes: u64,
    bottom: u64,
    top: u64,
    end: u64,
    tag: u64,
    tags: Tags,
    bitmaps: Option<Bitmaps>,
    /// An old region then stays as it is while it grows, and through a marking.
    pub is_for_tracing: bool,
}

impl<'m> Regions<'m> {
    pub fn read(tables: &'m Tables<'m>, heap: u64) -> Result<Regions<'m>> {
        let of_region = |member: &str| {
            let holders = [
                "G1HeapRegion",
                "HeapRegion",
                "G1ContiguousSpace",
                "G1OffsetTableContigSpace",
                "Space",
            ];
            tables.offset(
                &holders
                    .map(|holder| format!("{holder}::{member}"))
                    .join("|"),
            )
        };
        let tag = |name: &str| {
            tables
                .constant(&format!("G1HeapRegionType::{name}|HeapRegionType::{name}"))
                .map(|it| it as u32)
        };
        let manager = heap + tables.offset("G1CollectedHeap::_hrm")?;
        let mut regions = Regions {
            tables,
            table: manager
                + tables.offset("G1HeapRegionManager::_regions|HeapRegionManager::_regions")?,
            record_bytes: tables
                .size_of("G1HeapRegion|HeapRegion")?
                .clamp(8, MAX_RECORD_BYTES),
            bottom: of_region("_bottom")?,
            top: of_region("_top")?,
            end: of_region("_end")?,
            tag: 0,
            tags: UNEXPORTED_TAGS,
            bitmaps: None,
            is_for_tracing: false,
        };
        let records = regions.records()?;
        if let Ok(offset) = of_region("_type") {
            regions.tag = offset;
            regions.tags = Tags {
                young: tag("YoungMask")?,
                starts_humongous: tag("StartsHumongousTag")?,
                continues_humongous: tag("ContinuesHumongousTag")?,
                old: tag("OldMask")?,
                archive: tag("ArchiveMask").unwrap_or(0),
            };
        } else {
            regions.tag = regions
                .find_tag(&records)
                .ok_or_else(|| Error::Missing("HeapRegion::_type".to_owned()))?;
        }
        let bounds = |record: &Record| record.get(regions.bottom)..=record.get(regions.end);
        regions.bitmaps = Bitmaps::find(
            tables,
            heap,
            records.iter().map(|(_, it)| (it, bounds(it))),
            regions.tag,
        );
        Ok(regions)
    }

    /// Each region that has a record, with its index.
    fn records(&self) -> Result<Vec<(usize, Record)>> {
        let (tables, unreadable) = (self.tables, || {
            Error::Unreadable("table of regions".to_owned())
        });
        let length = Some(tables.get(self.table, "G1HeapRegionTable::_length")?)
            .filter(|&it| it <= MAX_REGIONS);
        let entries = tables.follow(self.table, "G1HeapRegionTable::_base")?;
        let entries = length
            .and_then(|length| tables.memory.array::<u64>(entries, length))
            .ok_or_else(unreadable)?;
        let (indexes, addresses): (Vec<usize>, Vec<u64>) =
            (0..).zip(entries).filter(|(_, it)| is_pointer(it)).unzip();
        let mut bytes = vec![0; addresses.len() * self.record_bytes as usize];
        if !tables.memory.read_each(&addresses, &mut bytes) {
            return Err(unreadable());
        }
        Ok(indexes
            .into_iter()
            .zip(
                bytes
                    .chunks(self.record_bytes as usize)
                    .map(|it| Record(it.to_vec())),
            )
            .collect())
    }

    /// The type follows the region's own index, behind a pointer to its table of virtual functions.
    fn find_tag(&self, records: &[(usize, Record)]) -> Option<u64> {
        let is_tag = |tag: u32| matches!(tag, 0 | 2..=5 | 8);
        let holds = |offset: u64| {
            records.iter().all(|(index, it)| {
                it.get::<u32>(offset - 8) as usize == *index && is_tag(it.get(offset))
            }) && records
                .iter()
                .any(|(_, record)| record.get::<u32>(offset) != 0)
        };
        (self.top + 16..self.record_bytes)
            .step_by(4)
            .find(|&offset| records.len() > 1 && holds(offset))
    }

    pub fn list(&self) -> Result<Vec<Area>> {
        let (mut areas, tags): (Vec<Area>, _) = (Vec::new(), &self.tags);
        let bitmap = self
            .bitmaps
            .as_ref()
            .and_then(|bitmaps| bitmaps.current(self.tables.memory));
        for (_, record) in self.records()? {
            let ([bottom, top, end], tag) = (
                [self.bottom, self.top, self.end].map(|it| record.pointer(it)),
                record.get::<u32>(self.tag),
            );
            if tag == tags.continues_humongous {
                areas
                    .last_mut()
                    .filter(|last| last.is_humongous)
                    .into_iter()
                    .for_each(|last| last.limit = end);
            } else if tag != 0 {
                // The collector does not judge what is in a closed archive, nor in any archive that counts as old.
                let is_judged =
                    tag & tags.young == 0 && (tag & tags.archive == 0 || tag & (tags.old | 1) == 0);
                let marks = bitmap
                    .filter(|_| is_judged)
                    .and_then(|bitmap| bitmap.of_region(&record, bottom..top));
                let is_humongous = tag == tags.starts_humongous;
                // The next collection may promote into an old region that has room left.
                let has_room = end.saturating_sub(top) > end.saturating_sub(bottom) / 16;
                let stability =
                    if tag & tags.young != 0 || is_humongous || has_room && !self.is_for_tracing {
                        Stability::UntilNextCollection
                    } else if self.is_for_tracing {
                        Stability::WhileStamped(tag.to_le_bytes().into())
                    } else {
                        Stability::WhileStamped(
                            [record.0, marks.map_or(0, |it| it.bits).to_le_bytes().into()].concat(),
                        )
                    };
                areas.push(Area {
                    used: bottom..top,
                    limit: if is_humongous { end } else { top },
                    stability,
                    marks,
                    is_humongous,
                });
            }
        }
        Ok(areas)
    }
}
