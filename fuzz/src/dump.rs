//! Any bytes, read as a heap dump, give an answer or a message: no panic, no overflow, no hang, no large allocation.
#![no_main]

use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use idhash_graph::values::{self, Values};
use idhash_graph::{Object, holders, paths};
use idhash_header::vm::flags::Flags;
use idhash_hprof::{Dump, DumpGraph};

const BUDGET: u64 = 256 << 20;

static FILE: LazyLock<File> = LazyLock::new(|| tempfile::tempfile().unwrap());

fn open() -> Dump {
    let mut file = FILE.try_clone().unwrap();
    file.rewind().unwrap();
    Dump::open(file).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    FILE.write_all_at(bytes, 0).unwrap();
    FILE.set_len(bytes.len() as u64).unwrap();
    if let Ok(report) = open().census(&Flags::default()) {
        let instances: u64 = report.census.classes.iter().map(|class| class.instances).sum();
        assert_eq!(instances, report.census.totals.instances);
    }
    if let Ok(mut graph) = open().graph(&Flags::default(), BUDGET) {
        search(&mut graph);
    }
});

fn search(graph: &mut DumpGraph) {
    graph.counted();
    let _ = holders::search(graph, &|_| true, 20, BUDGET);
    let is_wanted = |_: &DumpGraph, object: Object| object.id % 64 == 0;
    if let Ok(found) = paths::search(graph, &is_wanted, 8, Values::Shown, BUDGET) {
        for path in found.paths {
            values::of(graph, path.object, Values::Shown);
        }
    }
}
