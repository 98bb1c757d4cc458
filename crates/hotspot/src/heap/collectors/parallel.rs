//! Parallel: eden, two survivor spaces and the old space.

use std::ops::Range;

use super::{Area, Stability, generations};
use crate::heap::epoch::Epoch;
use crate::runtime::tables::Tables;
use crate::runtime::{Error, Result};

const BOTTOM: &str = "MutableSpace::_bottom|ImmutableSpace::_bottom";
const TOP: &str = "MutableSpace::_top";
const END: &str = "MutableSpace::_end|ImmutableSpace::_end";

/// Linux allows no more.
const MAX_NODES: u32 = 1024;

/// How many words of a record are tried for a member that the tables leave out.
const WORDS_TRIED: usize = 6;

pub fn spaces(tables: &Tables, heap: u64, epoch: Epoch) -> Result<Vec<Area>> {
    let young = tables.follow(heap, "ParallelScavengeHeap::_young_gen")?;
    let old = tables.follow(
        tables.follow(heap, "ParallelScavengeHeap::_old_gen")?,
        "PSOldGen::_object_space",
    )?;
    let mut areas = generations(
        tables,
        (young, "PSYoungGen", [BOTTOM, TOP]),
        (old, [BOTTOM, TOP]),
        epoch,
    )?;
    if tables.bool_flag("UseNUMA") == Some(true) {
        let eden = tables.follow(young, "PSYoungGen::_eden_space")?;
        areas.splice(..1, used_parts(&parts_of_nodes(tables, eden)?));
    }
    Ok(areas)
}

/// With `-XX:+UseNUMA`, each node allocates in a part of eden. What lies behind a part's top is left over from before
/// the last collection.
struct Part {
    all: Range<u64>,
    top: u64,
}

/// The tables do not describe the list of parts. It is known by this: its parts cover eden exactly, one after another.
fn parts_of_nodes(tables: &Tables, eden: u64) -> Result<Vec<Part>> {
    let part_at = |space: u64| -> Result<Part> {
        Ok(Part {
            all: tables.get(space, BOTTOM)?..tables.get(space, END)?,
            top: tables.get(space, TOP)?,
        })
    };
    let whole = part_at(eden)?.all;
    let covers_eden = |parts: &Vec<Part>| {
        let end = parts.iter().try_fold(whole.start, |start, part| {
            (part.all.start == start).then_some(part.all.end)
        });
        end == Some(whole.end)
            && parts
                .iter()
                .all(|part| [part.all.start, part.top, part.all.end].is_sorted())
    };

    let members = (eden + tables.size_of("MutableSpace")?..)
        .step_by(8)
        .take(WORDS_TRIED);
    for nodes in members.filter_map(|member| elements(tables, tables.memory.pointer(member)?)) {
        for offset in (0..).step_by(8).take(WORDS_TRIED) {
            let parts = nodes
                .iter()
                .map(|node| part_at(tables.memory.pointer(node.checked_add(offset)?)?).ok());
            if let Some(parts) = parts.collect::<Option<Vec<Part>>>().filter(covers_eden) {
                return Ok(parts);
            }
        }
    }
    Err(Error::Missing(
        "the parts of eden for each NUMA node".to_owned(),
    ))
}

/// Of a `GrowableArray` of pointers.
fn elements(tables: &Tables, array: u64) -> Option<Vec<u64>> {
    let length = tables
        .get::<u32>(array, "GrowableArrayBase::_len|GenericGrowableArray::_len")
        .ok()?;
    if length > MAX_NODES {
        return None;
    }
    tables.memory.array(
        tables.follow(array, "GrowableArray<int>::_data").ok()?,
        length.into(),
    )
}

/// A full part is joined with the next, since a full collection can leave an object across their border.
fn used_parts(parts: &[Part]) -> Vec<Area> {
    let area = |joined: &[Part]| {
        let used = joined[0].all.start..joined[joined.len() - 1].top;
        Area {
            limit: used.end,
            used,
            stability: Stability::UntilNextCollection,
            marks: None,
            is_humongous: false,
        }
    };
    parts
        .chunk_by(|part, _| part.top == part.all.end)
        .map(area)
        .collect()
}
