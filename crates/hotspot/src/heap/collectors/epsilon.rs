//! Epsilon: one space, which is never collected.

use super::{Area, CONTIGUOUS_SPACE, Stability, space};
use crate::heap::epoch::Epoch;
use crate::runtime::Result;
use crate::runtime::tables::Tables;

pub fn spaces(tables: &Tables, heap: u64, _: Epoch) -> Result<Vec<Area>> {
    Ok(vec![space(
        tables,
        tables.follow(heap, "EpsilonHeap::_space")?,
        CONTIGUOUS_SPACE,
        Stability::UntilNextCollection,
    )?])
}
