//! The graph of a dump that is written by hand. tests/live/dump_holders.rs compares real dumps with their JVMs.

use std::io::{Seek, Write};

use super::DumpGraph;
use crate::samples::{gzipped, holders};
use crate::{Dump, answers};
use idhash_graph::{Gap, RootKind, Step, Strength};
use idhash_header::vm::flags::Flags;

const PLENTY: u64 = 1 << 30;

fn graph(bytes: &[u8], budget: u64) -> Result<DumpGraph, String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    Dump::open(file).unwrap().graph(&Flags::default(), budget)
}

/// Each holder's count, its strength, and the fields and frames on its path.
fn holders_of_items(graph: &mut DumpGraph) -> (Vec<String>, Vec<Gap>) {
    let found =
        idhash_graph::holders::search(graph, &|class| class.name == "Item", 20, PLENTY).unwrap();
    let word = |step: &Step| match step {
        Step::Root(RootKind::Static(field)) | Step::Field(field) => Some(field.name.clone()),
        Step::Root(RootKind::Stack { frame, .. }) => frame.clone(),
        Step::Frames(_) => Some("frames".to_owned()),
        _ => None,
    };
    let mut lines = Vec::new();
    for holder in found.listed {
        let words: Vec<String> = holder
            .thread_names
            .into_iter()
            .chain(holder.steps.iter().filter_map(word))
            .collect();
        let is_weak = holder.strength == Strength::Weak;
        lines.push(format!(
            "{}{} {}",
            holder.amount.count,
            if is_weak { " weak" } else { "" },
            words.join(" ")
        ));
    }
    lines.sort();
    (lines, found.gaps)
}

#[test]
fn each_kind_of_holder_is_found_in_a_plain_dump_and_a_gzipped_one() {
    // So many elements take several slices, and more than a record that is read in one piece.
    let plain = holders(10_000);
    for bytes in [gzipped(&plain, 50_000), plain] {
        let (found, gaps) = holders_of_items(&mut graph(&bytes, PLENTY).unwrap());
        let expected = [
            "1 LOADER ITEM",
            "1 PAIR first",
            "1 frames",
            "1 weak WEAK referent",
            "1 worker App.work(App.java:12)",
            "10000 ALL",
        ];
        assert_eq!(found, expected);
        assert_eq!(gaps, [Gap::UnexportedVmRoots]);
    }
}

#[test]
fn a_dump_that_is_cut_anywhere_proves_nothing() {
    let whole = holders(3);
    let graphs = (0..whole.len())
        .step_by(11)
        .filter_map(|length| graph(&whole[..length], PLENTY).ok());
    let gaps: Vec<Vec<Gap>> = graphs
        .map(|mut graph| holders_of_items(&mut graph).1)
        .collect();
    assert!(gaps.len() > 50 && gaps.iter().all(|gaps| gaps.contains(&Gap::Truncated)));
}

#[test]
fn an_index_or_a_search_that_outgrows_its_memory_is_refused() {
    let bytes = holders(100_000);
    let refusal = graph(&bytes, 500_000).err().unwrap();
    assert!(
        refusal.contains("needs more than") && refusal.contains("memory"),
        "{refusal}"
    );
    let mut indexed = graph(&bytes, 1_500_000).unwrap();
    assert!(
        answers::find_instances(&mut indexed, "Item", Some(1))
            .unwrap_err()
            .contains("to follow its references")
    );
    assert!(
        answers::reachable_census(&mut indexed)
            .unwrap_err()
            .contains("to follow its references")
    );
}
