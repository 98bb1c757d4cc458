//! Any bytes, read as a heap dump, give an answer or a message: no panic, no overflow, no hang, no large allocation.
#![no_main]

use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use idhash_graph::values::Values;
use idhash_header::vm::flags::Flags;
use idhash_hprof::{Dump, DumpGraph, answers};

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
        let instances: u64 = report
            .census
            .classes
            .iter()
            .map(|class| class.instances)
            .sum();
        assert_eq!(instances, report.census.totals.instances);
    }
    if let Ok(mut graph) = open().graph(&Flags::default(), BUDGET) {
        search(&mut graph);
    }
});

fn search(graph: &mut DumpGraph) {
    if let Ok(find) = answers::find_instances(graph, "*", Some(usize::MAX)) {
        let held: u64 = find
            .holders
            .iter()
            .flatten()
            .map(|holder| holder.count)
            .sum();
        assert_eq!(
            held + find.untraced.map_or(0, |untraced| untraced.count),
            find.found
        );
    }
    // Where the seeds have a string, a parked thread's item, and a plugin's.
    for address in [0x1100, 0x3020, 0x3040] {
        let _ = answers::find_object(graph, address, Values::Shown, true);
    }
    let _ = answers::reachable_census(graph);
}
