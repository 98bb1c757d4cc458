//! Where each collector keeps its objects.

mod cms;
mod epsilon;
mod g1;
mod g1_marks;
mod parallel;
mod serial;
mod shenandoah;
mod survivors;
pub mod zgc;

pub use g1_marks::{MarkCopy, Marks};

use std::ops::Range;
use std::sync::Arc;

use self::shenandoah::Shenandoah;
use self::survivors::Survivors;
use self::zgc::Zgc;
use super::epoch::Epoch;
use crate::memory::{ADDRESS_LIMIT, Memory, is_pointer};
use crate::runtime::tables::Tables;
use crate::runtime::{Collector, Error, Jvm, Result};

/// More than any heap has.
const MAX_AREA_BYTES: u64 = 1 << 44;

/// How long the objects in an area stay where they are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stability {
    UntilNextCollection,
    /// For as long as the area is found with these bytes, which a collection that moves them would change.
    WhileStamped(Vec<u8>),
}

/// A stretch of the heap that holds objects. In a heap that can be walked they lie one behind the other, but for the
/// unused ends of allocation buffers.
#[derive(Clone, Debug)]
pub struct Area {
    pub used: Range<u64>,
    /// How far its last object can reach, which for a humongous one is beyond the area.
    pub limit: u64,
    pub stability: Stability,
    /// Where some objects may be dead, with their classes gone.
    pub marks: Option<Marks>,
    pub is_humongous: bool,
}

/// A collector that moves objects while the application runs.
pub enum Concurrent {
    Z(Arc<Zgc>),
    Shenandoah(Box<Shenandoah>),
}

impl Concurrent {
    pub fn of(jvm: &Jvm, is_frozen: bool) -> Result<Option<Concurrent>> {
        Ok(match jvm.settings.collector {
            Some(Collector::Z) => Some(Concurrent::Z(Arc::new(Zgc::read(jvm, is_frozen)?))),
            Some(Collector::Shenandoah) => Some(Concurrent::Shenandoah(Box::new(
                Shenandoah::read(jvm.tables)?,
            ))),
            _ => None,
        })
    }

    pub fn epoch(&self, memory: &dyn Memory) -> Result<Epoch> {
        match self {
            Concurrent::Z(zgc) => zgc.epoch(memory),
            Concurrent::Shenandoah(shenandoah) => shenandoah.epoch(memory),
        }
    }
}

pub enum Areas<'m> {
    Spaces(
        &'m Tables<'m>,
        u64,
        fn(&Tables, u64, Epoch) -> Result<Vec<Area>>,
    ),
    Regions(g1::Regions<'m>),
    Pages(zgc::Pages<'m>),
    Shenandoah(&'m Tables<'m>, &'m Shenandoah, Survivors),
}

/// Whether its objects can be visited in address order. Those of the others are traced from the roots.
pub fn is_walkable(jvm: &Jvm) -> bool {
    matches!(
        jvm.settings.collector,
        Some(Collector::Serial | Collector::Parallel | Collector::G1 | Collector::Epsilon)
    )
}

/// Where objects can be.
pub fn bounds(tables: &Tables, concurrent: Option<&Concurrent>) -> Result<Range<u64>> {
    match concurrent {
        Some(Concurrent::Z(zgc)) => Ok(zgc.bounds()),
        _ => reserved(tables),
    }
}

/// The addresses that the heap has reserved. ZGC does not tell them.
pub fn reserved(tables: &Tables) -> Result<Range<u64>> {
    let region =
        tables.pointer("Universe::_collectedHeap")? + tables.offset("CollectedHeap::_reserved")?;
    let (start, words) = (
        tables.follow(region, "MemRegion::_start")?,
        tables.get::<u64>(region, "MemRegion::_word_size")?,
    );
    Ok(start
        ..words
            .saturating_mul(8)
            .saturating_add(start)
            .min(ADDRESS_LIMIT))
}

impl<'m> Areas<'m> {
    pub fn of(jvm: &Jvm<'m>, concurrent: Option<&'m Concurrent>) -> Result<Areas<'m>> {
        let (tables, heap) = (jvm.tables, jvm.tables.pointer("Universe::_collectedHeap")?);
        match concurrent {
            Some(Concurrent::Z(zgc)) => return zgc::Pages::read(zgc, tables).map(Areas::Pages),
            Some(Concurrent::Shenandoah(it)) => {
                return Ok(Areas::Shenandoah(tables, it, Survivors::default()));
            }
            None => {}
        }
        match jvm.settings.collector {
            Some(Collector::Serial) => Ok(Areas::Spaces(tables, heap, serial::spaces)),
            Some(Collector::Parallel) => Ok(Areas::Spaces(tables, heap, parallel::spaces)),
            Some(Collector::Epsilon) => Ok(Areas::Spaces(tables, heap, epsilon::spaces)),
            Some(Collector::Cms) => Ok(Areas::Spaces(tables, heap, cms::spaces)),
            Some(Collector::G1) => g1::Regions::read(tables, heap).map(Areas::Regions),
            _ => Err(Error::Missing("the spaces of this collector".to_owned())),
        }
    }

    /// Those in use now, in address order.
    pub fn list(&self, epoch: Epoch) -> Result<Vec<Area>> {
        let (reserved, mut areas) = match self {
            Areas::Spaces(tables, heap, spaces) => {
                (reserved(tables)?, spaces(tables, *heap, epoch)?)
            }
            Areas::Regions(regions) => (reserved(regions.tables)?, regions.list()?),
            Areas::Pages(pages) => (pages.bounds(), pages.list()?),
            Areas::Shenandoah(tables, it, survivors) => {
                (reserved(tables)?, it.list(tables.memory, survivors)?)
            }
        };
        areas.retain(|area| area.used.start != area.used.end);
        areas.sort_by_key(|area| area.used.start);
        let is_plausible = |Area { used, limit, .. }: &Area| {
            [reserved.start, used.start, used.end, *limit, reserved.end].is_sorted()
                && limit - used.start < MAX_AREA_BYTES
                && (used.start | used.end).is_multiple_of(8)
        };
        match areas.iter().all(is_plausible)
            && areas
                .windows(2)
                .all(|pair| pair[0].used.end <= pair[1].used.start)
        {
            true => Ok(areas),
            false => Err(Error::Implausible("list of heap spaces".to_owned())),
        }
    }
}

/// The used part of the space at `space`, whose members have these names.
fn space(
    tables: &Tables,
    space: u64,
    [bottom, top]: [&str; 2],
    stability: Stability,
) -> Result<Area> {
    let used = tables.get(space, bottom)?
        ..tables
            .get(space, top)
            .map(|top| if is_pointer(&top) { top } else { 0 })?;
    Ok(Area {
        limit: used.end,
        used,
        stability,
        marks: None,
        is_humongous: false,
    })
}

const CONTIGUOUS_SPACE: [&str; 2] = [
    "ContiguousSpace::_bottom|Space::_bottom",
    "ContiguousSpace::_top",
];

/// The three spaces of a young generation, and the old space, which only a full collection moves.
fn generations(
    tables: &Tables,
    (young, class, members): (u64, &str, [&str; 2]),
    (old, old_members): (u64, [&str; 2]),
    epoch: Epoch,
) -> Result<Vec<Area>> {
    let young =
        ["eden", "from", "to"].map(|name| tables.follow(young, &format!("{class}::_{name}_space")));
    let young = young
        .into_iter()
        .map(|address| space(tables, address?, members, Stability::UntilNextCollection));
    young
        .chain([space(
            tables,
            old,
            old_members,
            Stability::WhileStamped(epoch.full_collections.to_le_bytes().into()),
        )])
        .collect()
}
