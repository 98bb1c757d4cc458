//! From the objects that a search has found back to their roots, by reading what led to them again.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use super::ByAddress;
use super::edges::{Edge, Graph, Node};
use super::roots::Root;
use super::search::{Depth, Origin, Search};

const NEAR_BYTES: u64 = 1 << 20;
/// Finding a table's only key takes as long as the table is wide, and a list has a level for each element.
const QUICK_CAPACITY: usize = 256;

/// What is remembered of the ways from one object down to those that were found.
pub trait Tracer {
    type Trail;

    /// The trail now begins one object earlier.
    fn prepend(&mut self, graph: &mut Graph, trail: &mut Self::Trail, holder: Node, edge: Edge);

    fn merge(&mut self, trail: &mut Self::Trail, other: Self::Trail);

    fn finish(&mut self, graph: &mut Graph, trail: Self::Trail, root: &Root);
}

fn insert<T: Tracer>(tracer: &mut T, trails: &mut ByAddress<T::Trail>, address: u64, trail: T::Trail) {
    match trails.entry(address) {
        Entry::Occupied(mut known) => tracer.merge(known.get_mut(), trail),
        Entry::Vacant(place) => _ = place.insert(trail),
    }
}

/// The addresses up to the start of their level.
fn one_level(mut visits: impl Iterator<Item = (u64, bool)>) -> impl Iterator<Item = u64> {
    let mut has_ended = false;
    std::iter::from_fn(move || {
        let (address, is_first) = if has_ended { None } else { visits.next() }?;
        has_ended = is_first;
        Some(address)
    })
}

/// `start` gives the trail of each object found. One whose holder has changed meanwhile is never finished.
pub fn trace<T: Tracer>(
    graph: &mut Graph,
    search: &Search,
    tracer: &mut T,
    mut start: impl FnMut(&mut T, usize) -> T::Trail,
) {
    graph.pages.clear();
    // The search has found them in the order of their depths.
    let mut found = search.found.iter().enumerate().rev().peekable();
    let mut crossed: BTreeMap<Depth, Vec<(u64, T::Trail)>> = BTreeMap::new();
    let (mut held, mut holders) = (ByAddress::default(), ByAddress::default());
    for (stage, searched) in search.stages.iter().enumerate().rev() {
        let mut visits = searched.visits.backwards();
        for level in (0..=searched.visits.levels).rev() {
            let depth = Depth { stage, level };
            while let Some((index, (node, _))) = found.next_if(|(_, (_, its))| *its == depth) {
                let trail = start(tracer, index);
                insert(tracer, &mut held, node.address, trail);
            }
            if let Some(arrived) = crossed.last_entry().filter(|last| *last.key() == depth) {
                arrived.remove().into_iter().for_each(|(address, trail)| insert(tracer, &mut held, address, trail));
            }
            if level == 0 {
                break;
            }
            let mut taken = Vec::new();
            let only =
                (held.len() == 1 && held.capacity() <= QUICK_CAPACITY).then(|| held.keys().next().copied()).flatten();
            let mut ask = |address: u64, held: &mut ByAddress<T::Trail>| {
                let Some(holder) = (!held.is_empty()).then(|| graph.node(address)).flatten() else { return };
                graph.each_edge(
                    holder,
                    #[inline(always)]
                    |edge, target, strength| {
                        if only.is_none_or(|only| only == target)
                            && strength <= searched.strength
                            && let Some(trail) = held.remove(&target)
                        {
                            taken.push((edge, trail));
                        }
                    },
                );
                for (edge, mut trail) in taken.drain(..) {
                    tracer.prepend(graph, &mut trail, holder, edge);
                    insert(tracer, &mut holders, address, trail);
                }
            };
            // A holder mostly lies close to what it holds, and then the rest of its level need not be read.
            if let Some(only) = only {
                let near = one_level(visits.clone()).filter(|address| address.abs_diff(only) < NEAR_BYTES);
                near.for_each(|address| ask(address, &mut held));
            }
            one_level(&mut visits).for_each(|address| ask(address, &mut held));
            held.clear();
            std::mem::swap(&mut held, &mut holders);
        }
        for (target, origin) in &searched.seeds {
            match (held.remove(target), origin) {
                (Some(trail), Origin::Root(root)) => tracer.finish(graph, trail, root),
                (Some(mut trail), &Origin::Object(address, depth, edge)) => {
                    let Some(holder) = graph.node(address) else { continue };
                    tracer.prepend(graph, &mut trail, holder, edge);
                    crossed.entry(depth).or_default().push((address, trail));
                }
                (None, _) => {}
            }
        }
        held.clear();
    }
}
