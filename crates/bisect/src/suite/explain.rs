//! For each dependent test: its cause, the line that decides, and a replay.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use idhash_header::hash::shuffle::Shuffle;
use idhash_report::render::bisect::{Errand, Remark};

use super::runs::{Observed, SuiteRuns, title};
use crate::blame::owner::Viewpoint;
use crate::error::Halt;
use crate::runs::job::Job;
use crate::runs::selection::Grain;
use crate::search::lines::{self, LineSearch};
use crate::search::seeding::{OWN_ORDER, Seeding};
use crate::search::suite::{Cause, Finding, Sweep, Test};

/// How many of its failing seeds a test is given to fail alone.
const REPLAY_SEEDS: usize = 3;

#[derive(Default)]
pub struct Explanations {
    /// The groups of the lines whose walks decide each test.
    pub lines: BTreeMap<Test, Vec<String>>,
    pub replays: BTreeMap<Test, Replay>,
}

/// A command under which a test was seen to fail.
pub struct Replay {
    pub command: String,
    pub remark: Option<Remark>,
}

/// What each command gave under each seed. The invocations of a parameterised test can have one command for all.
type Tried = BTreeMap<(Vec<OsString>, i64), Observed>;

impl Explanations {
    pub fn explain(&mut self, runs: &mut SuiteRuns, sweep: &mut Sweep) -> Result<(), Halt> {
        sweep.explain(runs)?;
        let mut dependent = Vec::new();
        for test in sweep.tests() {
            if let Finding::Dependent(cause) = sweep.finding(test) {
                dependent.push((test, cause));
            }
        }
        record_unseen_culprits(runs, sweep, &dependent)?;
        self.lines.extend(confirm_lines(runs, sweep, &dependent)?);
        let mut tried = Tried::new();
        for (number, (test, cause)) in dependent.iter().enumerate() {
            let progress = (number + 1, dependent.len());
            let replay = find_replay(runs, &mut tried, *test, &cause.bad_seeds, progress)?;
            self.replays.insert(*test, replay);
        }
        Ok(())
    }
}

/// The first trace saw only what the application's own code does.
fn record_unseen_culprits(
    runs: &mut SuiteRuns,
    sweep: &Sweep,
    dependent: &[(Test, Cause)],
) -> Result<(), Halt> {
    let mut unseen = BTreeSet::new();
    for (test, cause) in dependent {
        let seen = runs.trace.suspects(&Viewpoint::of(&runs.roster, *test));
        if cause.culprits.iter().any(|culprit| !seen.contains(culprit)) {
            unseen.extend(cause.culprits.iter().cloned());
        }
    }
    if unseen.is_empty() {
        return Ok(());
    }
    let users = dependent
        .iter()
        .filter(|(_, cause)| cause.culprits.iter().any(|it| unseen.contains(it)));
    let users = Vec::from_iter(users.map(|(test, _)| *test));
    runs.record(&users, sweep.seed_to_trace(&users), Vec::from_iter(unseen))
}

fn confirm_lines(
    runs: &mut SuiteRuns,
    sweep: &Sweep,
    dependent: &[(Test, Cause)],
) -> Result<Vec<(Test, Vec<String>)>, Halt> {
    let (mut tests, mut searches) = (Vec::new(), Vec::new());
    for (test, cause) in dependent.iter().filter(|(_, cause)| cause.ignores_the_rest) {
        let candidates = runs
            .trace
            .walking_lines(&cause.culprits, &Viewpoint::of(&runs.roster, *test));
        let held = runs
            .suspects_of(*test)
            .into_iter()
            .chain(cause.culprits.iter().cloned());
        searches.push(LineSearch::new(
            held.map(|group| (group, cause.good_seed)).collect(),
            candidates,
        ));
        tests.push(*test);
    }
    let confirmed = lines::confirm(searches, OWN_ORDER, |seeding, numbers| {
        let asked = Vec::from_iter(numbers.iter().map(|&number| tests[number]));
        let mut job = runs.job(Some(seeding), Errand::VaryingLines);
        job.keying.shuffle = job.keying.shuffle.and(Shuffle {
            maps: true,
            ..Shuffle::NONE
        });
        let endings = runs.run_some(&asked, job)?.endings;
        Ok::<_, Halt>(
            asked
                .iter()
                .map(|test| endings.get(test).is_some_and(|&it| sweep.is_bad(*test, it)))
                .collect(),
        )
    })?;
    Ok(tests.into_iter().zip(confirmed).collect())
}

/// The narrowest command under which the test is seen to fail as it did in its suite.
fn find_replay(
    runs: &mut SuiteRuns,
    tried: &mut Tried,
    test: Test,
    bad_seeds: &[i64],
    (number, of): (usize, usize),
) -> Result<Replay, Halt> {
    let entry = runs.roster.entries[test].clone();
    let grains = [Grain::Invocation, Grain::Method, Grain::Class];
    let mut commands = Vec::from_iter(
        grains
            .into_iter()
            .filter_map(|grain| runs.only(&[(&entry, grain)])),
    );
    commands.dedup();
    for words in &commands {
        let mut forgiven = None;
        for &seed in bad_seeds.iter().take(REPLAY_SEEDS) {
            let errand = Errand::Replaying {
                test: title(&entry),
                seed,
                number,
                of,
            };
            let job = Job::new(words, Some(&Seeding::of(seed)), runs.keying, errand);
            let seen = match tried.entry((words.clone(), seed)) {
                Entry::Occupied(earlier) => earlier.into_mut(),
                Entry::Vacant(place) => place.insert(runs.observe(job)?),
            };
            // Alone, a test is the first of its name.
            let Some(alone) = [test, runs.roster.first_namesake(test)]
                .into_iter()
                .find(|it| seen.endings.contains_key(it))
            else {
                break;
            };
            let Some(&(_, kind)) = seen.failures.iter().find(|(failed, _)| *failed == alone) else {
                continue;
            };
            if !runs.whole_failures.contains(&(test, kind)) {
                break;
            }
            let command = runs.keying.replay(seed, words);
            if seen.ended.badness() == 0 {
                forgiven.get_or_insert(Replay {
                    command,
                    remark: Some(Remark::FailureIsForgiven),
                });
                continue;
            }
            let others = seen
                .endings
                .keys()
                .filter(|&&it| it != alone && !runs.roster.entries[it].is_set_up)
                .count();
            let remark = if others > 0 {
                Some(Remark::ReplayRunsOthers(others as u64))
            } else {
                None
            };
            return Ok(Replay { command, remark });
        }
        if let Some(replay) = forgiven {
            return Ok(replay);
        }
    }
    // The sweep has seen this one fail.
    let remark = if commands.is_empty() {
        Remark::CannotRunAlone
    } else {
        Remark::PassesAlone
    };
    Ok(Replay {
        command: runs
            .keying
            .replay(bad_seeds[0], &runs.runner.request.command),
        remark: Some(remark),
    })
}
