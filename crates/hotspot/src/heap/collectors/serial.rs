//! Serial: eden, two survivor spaces and the tenured space.

use super::{Area, CONTIGUOUS_SPACE, generations};
use crate::heap::collections::Epoch;
use crate::model::Result;
use crate::model::tables::Tables;

pub fn spaces(tables: &Tables, heap: u64, epoch: Epoch) -> Result<Vec<Area>> {
    let generation = |index: u64, age: &str| match tables.has("GenCollectedHeap::_gens") {
        true => tables.follow(heap + 8 * index, "GenCollectedHeap::_gens"),
        false => tables.follow(heap, &format!("SerialHeap::_{age}_gen|GenCollectedHeap::_{age}_gen")),
    };
    let old = "TenuredGeneration::_the_space|OneContigSpaceCardGeneration::_the_space";
    let old = tables.follow(generation(1, "old")?, old)?;
    generations(tables, (generation(0, "young")?, "DefNewGeneration"), old, CONTIGUOUS_SPACE, epoch)
}
