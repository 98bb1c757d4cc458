//! CMS: Serial's young generation, and an old space in which free chunks lie between the objects.

use super::{Area, CONTIGUOUS_SPACE, generations, serial};
use crate::heap::epoch::Epoch;
use crate::runtime::Result;
use crate::runtime::tables::Tables;

/// A concurrent cycle counts as a full collection, since it frees old objects for others to take their place.
pub fn spaces(tables: &Tables, heap: u64, epoch: Epoch) -> Result<Vec<Area>> {
    let [young, old] = serial::generations_of(tables, heap)?;
    let old = tables.follow(old, "ConcurrentMarkSweepGeneration::_cmsSpace")?;
    generations(
        tables,
        (young, "DefNewGeneration", CONTIGUOUS_SPACE),
        (old, ["Space::_bottom", "Space::_end"]),
        epoch,
    )
}
