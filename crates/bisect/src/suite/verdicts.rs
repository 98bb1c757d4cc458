//! What the search has found about each test, as the report gives it.

use std::collections::HashSet;

use idhash_report::render::bisect::{FailedTest, Notice, Remark};
use idhash_report::{Bisect, BisectOutcome, TestOutcome, TestVerdict};

use super::explain::Explanations;
use super::runs::{SuiteRuns, title};
use crate::blame::owner::Viewpoint;
use crate::results::roster::Roster;
use crate::search::suite::{Finding, Sweep, Test};

/// The sweeps of one search. A later one is about some of the tests, and has the last word on those.
#[derive(Default)]
pub struct Sweeps {
    pub first: Sweep,
    /// Of the tests that failed, under the orders that today's JVMs give.
    pub real: Sweep,
    /// Of those that passed there.
    pub latent: Sweep,
    /// The tests that wait for a later sweep.
    pub pending: Vec<Test>,
}

impl Sweeps {
    fn last_about(&self, test: Test) -> &Sweep {
        [&self.latent, &self.real]
            .into_iter()
            .find(|sweep| sweep.has(test))
            .unwrap_or(&self.first)
    }

    fn finding(&self, test: Test) -> Finding {
        if self.pending.contains(&test) && !self.latent.has(test) {
            Finding::Undecided
        } else {
            self.last_about(test).finding(test)
        }
    }
}

/// What the first sweep has found, for the user who need not wait for more.
pub fn listing(sweep: &Sweep, roster: &Roster, failed: &[Test]) -> Notice {
    let row = |&test: &Test| {
        let (seeds, failed_seeds) = tally(sweep, test);
        FailedTest {
            title: title(&roster.entries[test]),
            failed_seeds,
            seeds,
        }
    };
    let listed = failed
        .iter()
        .filter(|&&test| is_listed(sweep, roster, test));
    let mut failed = Vec::from_iter(listed.map(row));
    failed.sort();
    Notice::Swept {
        seeds: sweep.seeds().len() as u64,
        failed,
    }
}

/// Under how many seeds the test had a result, and under how many it failed.
fn tally(sweep: &Sweep, test: Test) -> (u64, u64) {
    let results = Vec::from_iter(sweep.failures(test).into_iter().flatten());
    (
        results.len() as u64,
        results.iter().filter(|&&failed| failed).count() as u64,
    )
}

fn is_listed(sweep: &Sweep, roster: &Roster, test: Test) -> bool {
    let entry = &roster.entries[test];
    // Gradle reports the retry of a failed test as one more case of the same name.
    let is_retry = || {
        let pairs = Vec::from_iter(
            sweep
                .failures(roster.first_namesake(test))
                .into_iter()
                .zip(sweep.failures(test)),
        );
        pairs.contains(&(Some(false), None))
            && !pairs
                .iter()
                .any(|(first, own)| *first == Some(false) && own.is_some())
    };
    if entry.is_set_up {
        tally(sweep, test).1 > 0
    } else {
        entry.namesakes == 0 || !is_retry()
    }
}

pub fn of_tests(
    sweeps: &Sweeps,
    runs: &SuiteRuns,
    explanations: &Explanations,
) -> Vec<TestVerdict> {
    let mut tests = sweeps.first.tests();
    tests.extend(&runs.doubts.unseeded);
    tests.retain(|&test| is_listed(&sweeps.first, &runs.roster, test));
    tests
        .into_iter()
        .map(|test| of_test(test, sweeps, runs, explanations))
        .collect()
}

fn of_test(
    test: Test,
    sweeps: &Sweeps,
    runs: &SuiteRuns,
    explanations: &Explanations,
) -> TestVerdict {
    let (entry, finding) = (&runs.roster.entries[test], sweeps.finding(test));
    let (seeds, failed_seeds) = tally(&sweeps.first, test);
    let (outcome, remark) = judge(
        test,
        &finding,
        sweeps.first.seeds().len() as u64 - seeds,
        runs,
    );
    let mut remarks = Vec::from_iter(remark);
    let replay = explanations.replays.get(&test);
    let mut culprits = Vec::new();
    if let Finding::Dependent(cause) = &finding {
        let view = Viewpoint::of(&runs.roster, test).with_overloads_from(&runs.sources);
        let confirmed = explanations.lines.get(&test).map_or(&[][..], Vec::as_slice);
        culprits.extend(
            cause
                .culprits
                .iter()
                .map(|group| runs.trace.culprit(group, &view, confirmed, &runs.sources)),
        );
        if sweeps.last_about(test).passes_only_unseeded(test) {
            remarks.push(Remark::PassesByLuck);
        }
        remarks.extend(replay.map_or(Some(Remark::NoReplayYet), |replay| replay.remark.clone()));
    }
    let path = if outcome <= TestOutcome::Unstable {
        runs.sources.path_of_class(&entry.class, &entry.module)
    } else {
        None
    };
    TestVerdict {
        class: entry.class.clone(),
        name: entry.name.clone(),
        module: Some(entry.module.clone()).filter(|module| !module.is_empty()),
        outcome,
        seeds,
        failed_seeds,
        failure: entry
            .failure
            .clone()
            .filter(|_| outcome != TestOutcome::Independent),
        note: Remark::joined(&remarks),
        replay: replay.map(|replay| replay.command.clone()),
        culprits,
        latent: outcome == TestOutcome::Dependent && sweeps.latent.has(test),
        known: false,
        path,
    }
}

/// `missing` seeds had no result for the test.
fn judge(
    test: Test,
    finding: &Finding,
    missing: u64,
    runs: &SuiteRuns,
) -> (TestOutcome, Option<Remark>) {
    let unstable = |remark| (TestOutcome::Unstable, Some(remark));
    let has_failed = runs
        .whole_failures
        .range((test, 0)..=(test, u64::MAX))
        .next()
        .is_some();
    match finding {
        Finding::Dependent(cause) if cause.culprits.is_empty() => {
            (TestOutcome::Dependent, Some(Remark::NoSmallSet))
        }
        Finding::Dependent(_) => (TestOutcome::Dependent, None),
        Finding::Random => unstable(Remark::Random),
        _ if runs.doubts.unseeded.contains(&test) => {
            (TestOutcome::Undecided, Some(Remark::Unseeded))
        }
        Finding::Independent if has_failed => unstable(Remark::Random),
        Finding::Independent if runs.doubts.may_have_failed(test) => (
            TestOutcome::Undecided,
            Some(Remark::MayHaveFailedUnreported),
        ),
        Finding::Independent => (TestOutcome::Independent, None),
        Finding::Failing => (TestOutcome::Failing, None),
        Finding::Skipped => (TestOutcome::Skipped, None),
        Finding::Undecided => (TestOutcome::Undecided, None),
        Finding::Missing if missing == 0 => unstable(Remark::SometimesSkipped),
        Finding::Missing => unstable(Remark::NoResult { seeds: missing }),
        Finding::ChangedLater => unstable(Remark::ChangedLater),
        Finding::PassesUnseeded => unstable(Remark::PassesWithoutAgent),
    }
}

/// Puts the tests in order, and fills in what follows from their findings.
pub fn sum_up(report: &mut Bisect) {
    report.tests.sort_by_cached_key(|it| {
        (
            it.outcome,
            it.latent,
            it.module.clone(),
            it.class.clone(),
            it.name.clone(),
        )
    });
    report.reason = None;
    report.outcome = match report.tests.first().map(|worst| worst.outcome) {
        Some(TestOutcome::Dependent) => BisectOutcome::Dependent,
        Some(TestOutcome::Unstable) => BisectOutcome::Unstable,
        _ => BisectOutcome::Independent,
    };
    report.replay = report.tests.iter().find_map(|test| test.replay.clone());
    let mut seen = HashSet::new();
    let culprits = report.tests.iter().flat_map(|test| &test.culprits);
    report.culprits = culprits
        .filter(|it| seen.insert((it.source as u8, &it.class, &it.represents)))
        .cloned()
        .collect();
}
