//! Making one report of those of a search's shards.

use std::collections::{BTreeMap, HashMap};

use idhash_report::render::bisect::{Refusal, Remark};
use idhash_report::{Bisect, BisectOutcome, TestOutcome, TestVerdict};

use crate::gate::leave_open;
use crate::results::names;
use crate::suite::sum_up;

/// Each report comes with the name of its file. An error says which does not belong.
pub fn merge(files: Vec<(String, Bisect)>) -> Result<Bisect, Refusal> {
    let (mut shards, of) = by_number(files)?;
    let missing = Vec::from_iter((1..=of).filter(|number| !shards.contains_key(number)));
    let mut reports = Vec::from_iter(std::mem::take(&mut shards).into_values());
    // The most telling one is the base, and the others add to it.
    reports.sort_by_key(|report| match report.outcome {
        BisectOutcome::Dependent => (0, report.known),
        BisectOutcome::Unstable => (1, report.known),
        BisectOutcome::Undecided => (2, false),
        BisectOutcome::Independent => (3, false),
    });
    let mut merged = Bisect {
        shard: None,
        notes: Vec::new(),
        ..reports[0].clone()
    };
    let sum = |count: fn(&Bisect) -> u64| reports.iter().map(count).fold(0, u64::saturating_add);
    (merged.runs, merged.seeds, merged.pairs) =
        (sum(|it| it.runs), sum(|it| it.seeds), sum(|it| it.pairs));
    merged.incomplete = reports.iter().any(|report| report.incomplete);
    merged.allows_unstable = reports.iter().all(|report| report.allows_unstable);
    if reports.iter().any(|report| !report.tests.is_empty()) {
        merged.tests = merge_tests(&reports);
        sum_up(&mut merged);
        let is_open = merged
            .tests
            .iter()
            .any(|test| test.outcome == TestOutcome::Undecided);
        let reason = reports.iter().find_map(|report| report.reason.clone());
        merged.incomplete |= is_open;
        if merged.outcome == BisectOutcome::Independent && merged.incomplete {
            let open = merged
                .tests
                .iter()
                .filter(|test| test.outcome == TestOutcome::Undecided)
                .count();
            merged.outcome = BisectOutcome::Undecided;
            merged.reason = reason.or(Some(Remark::OpenTests(open as u64).into()));
        }
    }
    for remark in reports
        .iter()
        .flat_map(|report| report.reason.iter().chain(&report.notes))
    {
        if !merged.notes.contains(remark) && merged.reason.as_ref() != Some(remark) {
            merged.notes.push(remark.clone());
        }
    }
    if !missing.is_empty() {
        // No test has been cleared by seeds that were not tried.
        for test in merged
            .tests
            .iter_mut()
            .filter(|test| test.outcome == TestOutcome::Independent)
        {
            test.outcome = TestOutcome::Undecided;
        }
        merged.tests.sort_by_key(|test| test.outcome);
        leave_open(
            &mut merged,
            Remark::MissingShards {
                numbers: missing,
                of,
            },
        );
    }
    Ok(merged)
}

/// The reports by their numbers, and how many there should be.
fn by_number(files: Vec<(String, Bisect)>) -> Result<(BTreeMap<u32, Bisect>, u32), Refusal> {
    const MOST: u32 = 1_000_001;
    let mut shards = BTreeMap::new();
    let mut first = None;
    for (file, report) in files {
        let Some(shard) = report
            .shard
            .clone()
            .filter(|it| (1..=it.of).contains(&it.number) && it.of <= MOST)
        else {
            return Err(Refusal::NotAShard(file));
        };
        let (first_file, expected) = first.get_or_insert_with(|| (file.clone(), shard.clone()));
        if (expected.of, &expected.search) != (shard.of, &shard.search) {
            return Err(Refusal::DifferentSearches([file, first_file.clone()]));
        }
        if shards.insert(shard.number, report).is_some() {
            return Err(Refusal::SecondOfShard {
                file,
                number: shard.number,
                of: shard.of,
            });
        }
    }
    let (_, first) = first.ok_or(Refusal::NothingToMerge)?;
    Ok((shards, first.of))
}

fn merge_tests(reports: &[Bisect]) -> Vec<TestVerdict> {
    let mut shards_by_name: HashMap<_, Vec<usize>> = HashMap::new();
    for (shard, report) in reports.iter().enumerate() {
        for test in &report.tests {
            shards_by_name
                .entry(names::exact(test))
                .or_default()
                .push(shard);
        }
    }
    let mut by_test: BTreeMap<_, Vec<&TestVerdict>> = BTreeMap::new();
    for report in reports {
        let mut namesakes: HashMap<_, usize> = HashMap::new();
        for test in &report.tests {
            // A name that changes from run to run is in only one report.
            let shards = &shards_by_name[&names::exact(test)];
            let name = if shards.first() == shards.last() {
                names::loose(test)
            } else {
                names::exact(test)
            };
            let count = namesakes.entry(name.clone()).or_default();
            *count += 1;
            by_test.entry((name, *count)).or_default().push(test);
        }
    }
    by_test
        .into_values()
        .map(|verdicts| merge_test(&verdicts, reports.len()))
        .collect()
}

fn merge_test(verdicts: &[&TestVerdict], shards: usize) -> TestVerdict {
    let most_telling = verdicts
        .iter()
        .min_by_key(|it| (it.outcome, it.latent, it.known));
    let mut merged = (*most_telling.expect("a test is in some shard")).clone();
    merged.seeds = verdicts
        .iter()
        .map(|it| it.seeds)
        .fold(0, u64::saturating_add);
    merged.failed_seeds = verdicts
        .iter()
        .map(|it| it.failed_seeds)
        .fold(0, u64::saturating_add);
    if merged.outcome <= TestOutcome::Undecided {
        return merged;
    }
    if verdicts.len() < shards {
        (merged.outcome, merged.note) =
            (TestOutcome::Undecided, Some(Remark::NotInEveryShard.into()));
    } else if verdicts.iter().any(|it| it.outcome != merged.outcome) {
        (merged.outcome, merged.note) = (
            TestOutcome::Unstable,
            Some(Remark::DiffersBetweenShards.into()),
        );
    }
    merged
}
