//! Parallel: eden, two survivor spaces and the old space.

use super::{Area, generations};
use crate::heap::collections::Epoch;
use crate::model::Result;
use crate::model::tables::Tables;

pub fn spaces(tables: &Tables, heap: u64, epoch: Epoch) -> Result<Vec<Area>> {
    let young = tables.follow(heap, "ParallelScavengeHeap::_young_gen")?;
    let old = tables.follow(tables.follow(heap, "ParallelScavengeHeap::_old_gen")?, "PSOldGen::_object_space")?;
    let members = ["MutableSpace::_bottom|ImmutableSpace::_bottom", "MutableSpace::_top"];
    generations(tables, (young, "PSYoungGen"), old, members, epoch)
}
