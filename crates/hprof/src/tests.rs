//! Small dumps, whole and damaged. tests/live/heap_dumps.rs reads those of real JVMs.

use std::io::{Seek, Write};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::samples::{gzipped, sample};
use super::*;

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
        let points = report
            .census
            .classes
            .iter()
            .find(|class| class.name == "Point")
            .unwrap();
        assert_eq!((points.instances, points.bytes), (40, 960));
        assert_eq!(
            points.loader.as_ref().unwrap().name.as_deref(),
            Some("café")
        );
        assert_eq!(
            report.origin.taken_at.as_deref(),
            Some("1970-01-02T00:00:00.000Z")
        );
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
            assert!(
                census.truncated && census.totals.instances >= objects,
                "{length}"
            );
            objects = census.totals.instances;
        }
    }
    assert_eq!(objects, 44);
}

#[test]
fn every_checksum_of_a_gzipped_dump_counts_and_so_does_the_last_byte() {
    let is_whole = |bytes: &[u8]| census(bytes).is_ok_and(|report| !report.census.truncated);
    for member_bytes in [1000, usize::MAX] {
        let whole = gzipped(&sample(10), member_bytes);
        assert!(is_whole(&whole) && is_whole(&[&whole[..], &[0; 512]].concat()));
        for from_the_end in 1..=8 {
            let (mut changed, place) = (whole.clone(), whole.len() - from_the_end);
            changed[place] ^= 1;
            assert!(
                !is_whole(&changed) && !is_whole(&whole[..place]),
                "{from_the_end}"
            );
        }
    }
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
