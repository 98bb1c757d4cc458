//! A small dump that is written here, whole and damaged. tests/live/heap_dumps.rs reads those of real JVMs.

use std::io::{Seek, Write};

use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn record(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag, 0, 0, 0, 0][..], &(body.len() as u32).to_be_bytes(), body].concat()
}

fn id(id: u64) -> [u8; 8] {
    id.to_be_bytes()
}

/// Its name's symbol has the id of its address. Each field is the symbol of its name, and its type.
fn class(address: u64, superclass: u64, loader: u64, fields: &[(u64, u8)]) -> Vec<u8> {
    let head = [&[0x20][..], &id(address), &[0; 4], &id(superclass), &id(loader), &[0; 40], &[0, fields.len() as u8]];
    [head.concat(), fields.iter().flat_map(|&(name, kind)| [&id(name)[..], &[kind]].concat()).collect()].concat()
}

fn instance(address: u64, class: u64, body: &[u8]) -> Vec<u8> {
    [&[0x21][..], &id(address), &[0; 4], &id(class), &(body.len() as u32).to_be_bytes(), body].concat()
}

fn byte_array(address: u64, bytes: &[u8]) -> Vec<u8> {
    [&[0x23][..], &id(address), &[0; 4], &(bytes.len() as u32).to_be_bytes(), &[8], bytes].concat()
}

/// 40 points of 24 bytes, whose loader comes after its name, and that after its bytes, each in a segment of its own.
fn sample(filling: usize) -> Vec<u8> {
    let classes = [(8, "java/lang/Object"), (16, "java/lang/String"), (24, "java/lang/ClassLoader"), (32, "Point")];
    let mut dump = [b"JAVA PROFILE 1.0.2\0\0\0\0\x08", &id(86_400_000)[..]].concat();
    for (symbol, text) in classes.into_iter().chain([(1, "value"), (2, "coder"), (3, "name"), (4, "x")]) {
        dump.extend(record(1, &[&id(symbol), text.as_bytes()].concat()));
    }
    for (address, _) in classes {
        dump.extend(record(2, &[&[0; 4][..], &id(address), &[0; 4], &id(address)].concat()));
    }
    let defined = [
        class(8, 0, 0, &[]),
        class(16, 8, 0, &[(1, 2), (2, 8)]),
        class(24, 8, 0, &[(3, 2)]),
        class(32, 8, 0x3000, &[(4, 11)]),
    ];
    let segments = [
        defined.concat(),
        byte_array(0x1000, b"caf\xe9"),
        byte_array(0x10_0000, &vec![7; filling]),
        instance(0x2000, 16, &[&id(0x1000)[..], &[0]].concat()),
        (0..40).flat_map(|index| instance(0x4000 + 24 * index, 32, &id(index))).collect(),
        instance(0x3000, 24, &id(0x2000)),
    ];
    dump.extend(segments.iter().flat_map(|segment| record(0x1c, segment)));
    [dump, record(0x2c, &[])].concat()
}

fn gzipped(bytes: &[u8], member_bytes: usize) -> Vec<u8> {
    let member = |part: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part).and_then(|()| encoder.finish()).unwrap()
    };
    bytes.chunks(member_bytes).flat_map(member).collect()
}

fn census(bytes: &[u8]) -> Result<CensusReport, String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    Dump::open(file).unwrap().census(&Flags::default())
}

#[test]
fn a_loaders_name_is_found_although_it_stands_far_before_the_loader() {
    let plain = sample(1 << 20);
    for bytes in [gzipped(&plain, 300_000), gzipped(&plain, usize::MAX), plain] {
        let report = census(&bytes).unwrap();
        let points = report.census.classes.iter().find(|class| class.name == "Point").unwrap();
        assert_eq!((points.instances, points.bytes), (40, 960));
        assert_eq!(points.loader.as_ref().unwrap().name.as_deref(), Some("café"));
        assert_eq!(report.origin.taken_at.as_deref(), Some("1970-01-02T00:00:00.000Z"));
        assert!(
            !report.census.truncated && report.census.notes[0].contains("are assumed"),
            "{:?}",
            report.census.notes
        );
    }
}

#[test]
fn a_dump_that_is_cut_anywhere_is_never_taken_for_whole() {
    let whole = sample(10);
    let mut objects = 0;
    for length in (0..whole.len()).step_by(7) {
        if let Ok(CensusReport { census, .. }) = census(&whole[..length]) {
            assert!(census.truncated && census.totals.instances >= objects, "{length}");
            objects = census.totals.instances;
        }
    }
    assert_eq!(objects, 44);
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_gives_a_report_or_a_message(changes in prop::collection::vec((any::<usize>(), any::<u8>(), 1..9_usize), 1..5)) {
        let mut bytes = sample(10);
        let length = bytes.len();
        for (place, value, run) in changes {
            bytes[place % length..].iter_mut().take(run).for_each(|byte| *byte = value);
        }
        if let Ok(report) = census(&bytes) {
            prop_assert!(report.census.totals.bytes < 1 << 20, "{:?}", report.census.totals);
        }
    }
}
