//! The instances of a class, and what holds them.

use std::sync::Arc;

use foldhash::HashMap;
use idhash_graph::holders::{self, Amount};
use idhash_graph::selection::Selection;
use idhash_graph::{Class, Gap};
use idhash_report::{Find, Reachability, finding};

use super::notes;
use super::searching::{best_attempt, note_finalizer};
use crate::heap::classes::HeapClass;
use crate::heap::graph::with_graph;
use crate::heap::{self, Heap, Object, Result, Visitor};

#[derive(Default)]
struct Tally(Vec<Amount>);

impl Visitor for Tally {
    #[inline(always)]
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], _: &[u8]) {
        if object.class >= self.0.len() {
            self.0.resize(classes.len(), Amount::default());
        }
        self.0[object.class].count += 1;
        self.0[object.class].bytes += object.size;
    }
}

/// Fills in the report, with the `top` largest holders unless that is `None`. Gives what has kept the search from
/// proving more.
pub fn find_instances(
    heap: &Heap,
    name: &str,
    top: Option<usize>,
    find: &mut Find,
) -> Result<Option<Gap>> {
    let walked = heap::walk(heap, Tally::default)?;
    find.notes = notes::of_search(heap, &walked);
    let mut by_word: HashMap<u64, (Class, Amount)> = HashMap::default();
    for (class, amount) in walked
        .parts
        .iter()
        .flat_map(|part| part.classes.iter().zip(&part.visitor.0))
    {
        if amount.count > 0 {
            by_word
                .entry(class.class_word)
                .or_insert_with(|| (class.described(heap.jvm), Amount::default()))
                .1
                .add(amount);
        }
    }
    let counted: Vec<(Class, Amount)> = by_word.into_values().collect();
    let selection = Selection::of(name, &counted);
    find.add_instances(name, &selection);
    let Some(top) = top else { return Ok(None) };
    if find.found == 0 {
        find.holders = Some(Vec::new());
        return Ok(None);
    }

    let is_wanted = |class: &Class| selection.has(class);
    let gap = best_attempt(find, strongly_held, |find| {
        let holders = with_graph(heap, |graph| {
            holders::search(graph, &is_wanted, top, heap.access.budget)
        })??;
        let gap = finding::gap_for(
            &holders.gaps,
            counted
                .iter()
                .map(|(class, _)| class)
                .filter(|it| is_wanted(it)),
        );
        // What a collection has freed since the count is no longer there to be called garbage.
        let gap = gap.or((heap.collections.now()? != walked.epoch).then_some(Gap::Ran));
        find.add_holders(holders, gap);
        Ok(gap)
    })?;
    note_finalizer(heap, find);
    Ok(gap)
}

fn strongly_held(find: &Find) -> u64 {
    let strong = find
        .holders
        .iter()
        .flatten()
        .filter(|holder| holder.reachability == Reachability::Strong);
    strong
        .map(|holder| holder.count)
        .chain(find.unlisted.iter().map(|unlisted| unlisted.count))
        .sum()
}
