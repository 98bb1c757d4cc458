//! Serial: eden, two survivor spaces and the tenured space.

use super::{Area, CONTIGUOUS_SPACE, generations};
use crate::heap::epoch::Epoch;
use crate::runtime::Result;
use crate::runtime::tables::Tables;

/// The young generation and the old one.
pub fn generations_of(tables: &Tables, heap: u64) -> Result<[u64; 2]> {
    let generation = |index: u64, age: &str| match tables.has("GenCollectedHeap::_gens") {
        true => tables.follow(heap + 8 * index, "GenCollectedHeap::_gens"),
        false => tables.follow(
            heap,
            &format!("SerialHeap::_{age}_gen|GenCollectedHeap::_{age}_gen"),
        ),
    };
    Ok([generation(0, "young")?, generation(1, "old")?])
}

pub fn spaces(tables: &Tables, heap: u64, epoch: Epoch) -> Result<Vec<Area>> {
    let [young, old] = generations_of(tables, heap)?;
    let space = "TenuredGeneration::_the_space|OneContigSpaceCardGeneration::_the_space";
    let old = tables.follow(old, space)?;
    generations(
        tables,
        (young, "DefNewGeneration", CONTIGUOUS_SPACE),
        (old, CONTIGUOUS_SPACE),
        epoch,
    )
}
