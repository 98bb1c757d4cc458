//! What the search has found about each test, as the report gives it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use idhash_bisect::readers::Trace;
use idhash_bisect::roster::{Entry, Roster};
use idhash_bisect::suite::{Finding, Search, Test};
use idhash_report::render::{self, counted};
use idhash_report::{Bisect, BisectOutcome, TestOutcome, TestVerdict};

/// A command under which a test was seen to fail.
pub enum Replay {
    /// `others` tests run beside it. The command `succeeds` if the build forgives the failure.
    Narrowed {
        command: String,
        others: usize,
        succeeds: bool,
    },
    Whole {
        command: String,
        was_tried_alone: bool,
    },
}

pub fn title(entry: &Entry) -> String {
    render::bisect::test_title(&entry.class, &entry.name, Some(&entry.module))
}

/// What the sweep has found, for the user who need not wait for more.
pub fn varying(search: &Search, roster: &Roster, varying: &[Test]) -> String {
    let varying = Vec::from_iter(varying.iter().filter(|&&test| is_listed(search, roster, test)));
    let line = |&&test: &&Test| {
        let (seeds, failed) = tally(search, test);
        format!("\n  {}: failed under {failed} of {seeds}", title(&roster.entries[test]))
    };
    let seeds = counted(search.seeds() as u64, "seed");
    match varying.len() as u64 {
        0 => format!("no test both passed and failed under the {seeds}"),
        some => {
            let lines = String::from_iter(BTreeSet::from_iter(varying.iter().map(line)));
            format!(
                "{} both passed and failed under the {seeds}; Ctrl-C gives what is known{lines}",
                counted(some, "test")
            )
        }
    }
}

/// Under how many seeds the test had a result, and under how many it failed.
fn tally(search: &Search, test: Test) -> (u64, u64) {
    search
        .failures(test)
        .into_iter()
        .flatten()
        .fold((0, 0), |(seeds, all), failed| (seeds + 1, all + u64::from(failed)))
}

fn is_listed(search: &Search, roster: &Roster, test: Test) -> bool {
    let entry = &roster.entries[test];
    // Gradle reports the retry of a failed test as one more case of the same name.
    let is_retry = || {
        let pairs = Vec::from_iter(search.failures(roster.first_namesake(test)).into_iter().zip(search.failures(test)));
        pairs.contains(&(Some(false), None)) && !pairs.iter().any(|(first, own)| *first == Some(false) && own.is_some())
    };
    if entry.is_set_up { tally(search, test).1 > 0 } else { entry.namesakes == 0 || !is_retry() }
}

pub fn of_tests(search: &Search, roster: &Roster, trace: &Trace, replays: &BTreeMap<Test, Replay>) -> Vec<TestVerdict> {
    let verdict = |test: Test| {
        let (entry, finding, (seeds, failed_seeds)) =
            (&roster.entries[test], search.finding(test), tally(search, test));
        let (outcome, mut note) = explain(&finding, search.seeds() as u64 - seeds);
        let mut culprits = Vec::new();
        if let Finding::Dependent { culprits: groups, .. } = &finding {
            let owner = roster.owner(test);
            culprits.extend(groups.iter().map(|group| trace.culprit_of_test(group, &owner)));
            let lucky = "it passes with the JVM's own hashes, which happen to give the order that it expects";
            let notes =
                [search.passes_only_unseeded(test).then(|| lucky.to_owned()), note, qualify(replays.get(&test))];
            note = notes.into_iter().flatten().reduce(|left, right| format!("{left}; {right}"));
        }
        TestVerdict {
            class: entry.class.clone(),
            name: entry.name.clone(),
            module: Some(entry.module.clone()).filter(|module| !module.is_empty()),
            outcome,
            seeds,
            failed_seeds,
            failure: entry.failure.clone().filter(|_| outcome != TestOutcome::Independent),
            note,
            replay: replays
                .get(&test)
                .map(|(Replay::Narrowed { command, .. } | Replay::Whole { command, .. })| command.clone()),
            culprits,
        }
    };
    let listed = search.tests().into_iter().filter(|&test| is_listed(search, roster, test));
    let mut verdicts = Vec::from_iter(listed.map(verdict));
    verdicts.sort_by_cached_key(|it| (it.outcome, it.module.clone(), it.class.clone(), it.name.clone()));
    verdicts
}

fn explain(finding: &Finding, missing: u64) -> (TestOutcome, Option<String>) {
    let unstable = |note: &str| (TestOutcome::Unstable, Some(note.to_owned()));
    match finding {
        Finding::Independent => (TestOutcome::Independent, None),
        Finding::Failing => (TestOutcome::Failing, None),
        Finding::Skipped => (TestOutcome::Skipped, None),
        Finding::Undecided => (TestOutcome::Undecided, None),
        Finding::Random => unstable("its failures did not follow the seed"),
        Finding::Missing if missing == 0 => unstable("some runs skipped it, or had no result for it"),
        Finding::Missing => unstable(&format!(
            "{} had no result for it: its JVM died or timed out, its class failed to start, or its name varies",
            counted(missing, "seed")
        )),
        Finding::ChangedLater => unstable("every seed gave one result, and a later run gave the other"),
        Finding::PassesUnseeded => {
            unstable("it passed without idhash: it may expect an order that no seed gave, or be disturbed by the agent")
        }
        Finding::Dependent { culprits, .. } => {
            (TestOutcome::Dependent, culprits.is_empty().then(|| "no small set of classes explains it".to_owned()))
        }
    }
}

fn qualify(replay: Option<&Replay>) -> Option<String> {
    Some(match replay {
        None => "the search was stopped before it had a replay".to_owned(),
        Some(Replay::Narrowed { succeeds: true, .. }) => {
            "the test fails in the replay, but the build reruns it or ignores that, and succeeds".to_owned()
        }
        Some(Replay::Narrowed { others: 0, .. }) => return None,
        Some(Replay::Narrowed { others, .. }) => {
            format!("the replay also runs {}", counted(*others as u64, "other test"))
        }
        Some(Replay::Whole { was_tried_alone: true, .. }) => {
            "it did not fail alone or with its class, so the replay runs all tests".to_owned()
        }
        Some(Replay::Whole { .. }) => {
            "the replay runs all tests, since idhash cannot tell this command to run one".to_owned()
        }
    })
}

/// Fills in what follows from the verdicts of the tests.
pub fn conclude(report: &mut Bisect, was_stopped: bool) {
    let has = |outcome| report.tests.iter().any(|test| test.outcome == outcome);
    (report.outcome, report.reason) = if has(TestOutcome::Dependent) {
        (BisectOutcome::Dependent, None)
    } else if was_stopped {
        (BisectOutcome::Undecided, Some("the search was stopped".to_owned()))
    } else if has(TestOutcome::Unstable) {
        (BisectOutcome::Unstable, None)
    } else if has(TestOutcome::Independent) {
        (BisectOutcome::Independent, None)
    } else {
        (BisectOutcome::Undecided, Some("no test passed in any run".to_owned()))
    };
    report.replay = report.tests.iter().find_map(|test| test.replay.clone());
    let mut seen = HashSet::new();
    let culprits = report.tests.iter().flat_map(|test| &test.culprits);
    report.culprits =
        culprits.filter(|it| seen.insert((it.source as u8, &it.class, &it.represents))).cloned().collect();
}
