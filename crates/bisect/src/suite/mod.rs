//! The search that gives a verdict for each test of a suite.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::runner::{Ended, Halt, Job, Runner, is_build_tool};
use super::selection::{self, Grain};
use super::test_reports::TestReports;
use super::verdicts::{self, Replay};
use super::{Arguments, MISSING_READS, content};
use idhash_bisect::Plan;
use idhash_bisect::readers::Trace;
use idhash_bisect::roster::{Entry, Roster};
use idhash_bisect::suite::{Ending, Finding, Ran, Search, Stage, Suite, Test, USUAL_SEARCH};
use idhash_header::hash::group::{EVERY_GROUP, Group};
use idhash_report::render::counted;
use idhash_report::{Bisect, BisectOutcome};

/// Of the groups that a test is seen to use, how many are tried before all others.
const MAX_SUSPECTS: usize = 24;
/// How many of its failing seeds a test is given to fail alone.
const REPLAY_SEEDS: usize = 3;

struct Tests<'a> {
    arguments: &'a Arguments,
    root: &'a Path,
    // Before the reports, so that no JVM is left to write one when they are put back.
    runner: Runner<'a>,
    reports: TestReports,
    roster: Roster,
    /// The seed under which the varying tests are traced.
    busiest_seed: i64,
    /// Whether the command can be told to run only some tests.
    can_narrow: bool,
    trace: Trace,
    is_trace_complete: bool,
    replays: BTreeMap<Test, Replay>,
    /// The runs whose tests ran in a JVM that no seed reached.
    unseeded_runs: u64,
    /// The seeds under which the command did not get to the end of its tests.
    unfinished: Vec<i64>,
    /// Of the last run.
    had_whole_reports: bool,
}

/// The report, and the signal that cut the search short. The user's files are back in place by then.
pub fn investigate(arguments: &Arguments, root: &Path) -> Result<(Bisect, Option<i32>), Halt> {
    let mut tests = Tests {
        arguments,
        root,
        runner: Runner::new(arguments)?,
        reports: TestReports::watch(root)?,
        roster: Roster::default(),
        busiest_seed: 0,
        can_narrow: true,
        trace: Trace::default(),
        is_trace_complete: true,
        replays: BTreeMap::new(),
        unseeded_runs: 0,
        unfinished: Vec::new(),
        had_whole_reports: true,
    };
    let mut search = Search::default();
    let signal = match tests.search(&mut search) {
        Ok(()) => None,
        Err(Halt::Interrupted(signal)) => Some(signal),
        Err(failure) => return Err(failure),
    };
    let mut report = arguments.report();
    (report.runs, report.seeds) = (tests.runner.count(), search.seeds() as u64);
    report.tests = verdicts::of_tests(&search, &tests.roster, &tests.trace, &tests.replays);
    verdicts::conclude(&mut report, signal.is_some());
    if let Some(&seed) = tests.unfinished.first() {
        let doubt = format!(
            "under {}, a JVM died, a report was cut off or the build stopped early, so there may be tests that have no result. To see why, \
             run: {}",
            counted(tests.unfinished.len() as u64, "seed"),
            tests.runner.replay(seed, &arguments.command)
        );
        match report.outcome {
            BisectOutcome::Independent => (report.outcome, report.reason) = (BisectOutcome::Undecided, Some(doubt)),
            _ => report.notes.push(doubt),
        }
    }
    if report.culprits.iter().any(|it| it.stacks.is_empty() || !tests.is_trace_complete) && signal.is_none() {
        report.notes.push(MISSING_READS.to_owned());
    }
    if tests.unseeded_runs > 0 {
        let runs = counted(tests.unseeded_runs, "run");
        report.notes.push(format!("the results of {runs} were left out, since {NOT_SEEDED}"));
    }
    report.notes.extend(tests.runner.gaps());
    Ok((report, signal))
}

const NOT_SEEDED: &str = "the tests ran in no JVM that had a seed. That happens when JAVA_TOOL_OPTIONS does not reach \
                          them, as in a container or a daemon, or when a cache supplies their results";

/// A test that never gets to run is in no report, so only the run as a whole can tell of it.
fn is_unfinished(ended: &Ended, endings: &BTreeMap<Test, Ending>) -> io::Result<bool> {
    // Surefire's and Gradle's words for a dead fork, and Maven's for modules that it did not reach.
    const SIGNS: [&str; 4] = ["forked VM terminated", "finished with non-zero exit value", ". SKIPPED", " -rf :"];
    let fails_by_itself = ended.badness() > 0 && !endings.values().any(|ending| ending.is_failure());
    Ok(ended.status.is_none()
        || ended.silent_jvms > 0
        || fails_by_itself
        || content::says(ended.folder.path(), &SIGNS)?)
}

impl Tests<'_> {
    fn search(&mut self, search: &mut Search) -> Result<(), Halt> {
        search.sweep(self, self.arguments.seeds)?;
        let varying = search.varying();
        self.runner.say(verdicts::varying(search, &self.roster, &varying));
        let failures = Vec::from_iter(varying.iter().map(|&test| search.failures(test)));
        let failed_under = |&seed: &usize| failures.iter().filter(|it| it[seed] == Some(true)).count();
        let has_all = |seed: &usize| failures.iter().all(|it| it[*seed].is_some());
        self.busiest_seed = (0..search.seeds()).max_by_key(|it| (has_all(it), failed_under(it))).unwrap_or(0) as i64;
        search.explain(self)?;

        let dependent = Vec::from_iter(search.tests().into_iter().filter_map(|test| match search.finding(test) {
            Finding::Dependent { bad_seeds, culprits } => Some((test, bad_seeds, culprits)),
            _ => None,
        }));
        // The first trace saw only what the application's own code does.
        let is_unseen = |(test, _, culprits): &&(Test, _, Vec<String>)| {
            let suspects = self.trace.suspects(&self.roster.owner(*test));
            culprits.iter().any(|culprit| !suspects.contains(culprit))
        };
        let unseen = Vec::from_iter(dependent.iter().filter(is_unseen));
        if !unseen.is_empty() {
            let groups = BTreeSet::from_iter(unseen.iter().flat_map(|(_, _, culprits)| culprits.clone()));
            let users = dependent.iter().filter(|(_, _, culprits)| culprits.iter().any(|it| groups.contains(it)));
            let users = Vec::from_iter(users.map(|(test, ..)| *test));
            self.record(&users, &Vec::from_iter(groups), dependent.len())?;
        }
        for (index, (test, bad_seeds, _)) in dependent.iter().enumerate() {
            let replay = self.find_replay(*test, bad_seeds, dependent.len() - index - 1)?;
            self.replays.insert(*test, replay);
        }
        Ok(())
    }

    /// One run, and how each test ended in it.
    fn execute(&mut self, job: Job) -> Result<(Ended, BTreeMap<Test, Ending>), Halt> {
        let is_seeded = job.plan.is_some();
        self.reports.clear();
        let ended = self.runner.run(job)?;
        let reports = self.reports.read()?;
        self.had_whole_reports = reports.iter().all(|report| report.is_whole);
        let mut endings = self.roster.endings(&reports);
        let is_first = self.runner.count() == 1;
        if endings.is_empty() && is_first && ended.status.is_some() {
            let reason = format!(
                "the command wrote no JUnit XML with a test in it under {}. Give the folder of the reports as --compare \
                 tests:PATH; the console launcher writes them only with --reports-dir",
                self.root.display()
            );
            return Err(ended.refusal(2, &reason));
        }
        if is_seeded && !endings.is_empty() && !self.had_seeded_tests(&ended, &endings) {
            if is_first {
                return Err(ended.refusal(3, NOT_SEEDED));
            }
            self.unseeded_runs += 1;
            endings.clear();
        }
        Ok((ended, endings))
    }

    /// A build tool's own JVM counts only if it has loaded a test's class, as Maven's does with `forkCount=0`.
    fn had_seeded_tests(&self, ended: &Ended, endings: &BTreeMap<Test, Ending>) -> bool {
        let classes = endings.keys().map(|&test| Group::ClassObject(&self.roster.entries[test].class).to_string());
        let classes = HashSet::<_>::from_iter(classes);
        let mut groups = ended.jvms.iter().flat_map(|jvm| &jvm.control).flat_map(|control| &control.groups);
        ended.silent_jvms > 0 || ended.jvms.iter().any(|it| !is_build_tool(it)) || groups.any(|it| classes.contains(it))
    }

    fn only(&self, tests: &[(&Entry, Grain)]) -> Option<Vec<OsString>> {
        let has_modules = self.roster.entries.iter().any(|entry| !entry.module.is_empty());
        selection::only(&self.arguments.command, tests, has_modules)
    }

    /// The command for at least these tests.
    fn narrowed(&self, tests: &[Test]) -> Vec<OsString> {
        // Namesakes are told apart by their order, which holds only while they all run.
        let shared = self.roster.entries.iter().filter(|entry| entry.namesakes > 0).map(|entry| &entry.class);
        let shared = HashSet::<_>::from_iter(shared);
        let entries = tests.iter().map(|&test| &self.roster.entries[test]);
        let wanted = entries.map(|it| (it, if shared.contains(&it.class) { Grain::Class } else { Grain::Method }));
        let words = self.only(&Vec::from_iter(wanted)).filter(|_| self.can_narrow);
        words.unwrap_or_else(|| self.arguments.command.clone())
    }

    /// Records the reads of these groups by these tests, in place of any earlier record of them.
    fn record(&mut self, tests: &[Test], reads: &[String], left: usize) -> Result<(), Halt> {
        let (words, plan) = (self.narrowed(tests), Plan::of(self.busiest_seed));
        let purpose = format!("recording what {} read", counted(tests.len() as u64, "test"));
        let (ended, endings) =
            self.execute(Job { words: &words, plan: Some(&plan), reads, keeps_going: true, purpose, left })?;
        // A build's own settings can override a selection, and a report can name a test as no filter does.
        if words != self.arguments.command && tests.iter().any(|test| !endings.contains_key(test)) {
            self.can_narrow = false;
            self.runner.say("the command did not run the tests that it was asked for, so each run takes them all");
            return self.record(tests, reads, left);
        }
        self.trace.stacks.retain(|stack| !reads.contains(&stack.class));
        self.trace.iterations.retain(|iteration| !reads.contains(&iteration.group));
        self.is_trace_complete &= ended.add_to(&mut self.trace);
        Ok(())
    }

    /// The narrowest command under which the test is seen to fail.
    fn find_replay(&mut self, test: Test, bad_seeds: &[i64], left: usize) -> Result<Replay, Halt> {
        let entry = self.roster.entries[test].clone();
        let grains = [Grain::Invocation, Grain::Method, Grain::Class];
        let mut commands = Vec::from_iter(grains.into_iter().filter_map(|grain| self.only(&[(&entry, grain)])));
        commands.dedup();
        for words in &commands {
            let mut forgiven = None;
            for &seed in bad_seeds.iter().take(REPLAY_SEEDS) {
                let (plan, purpose) =
                    (Plan::of(seed), format!("replaying {} under seed {seed}", verdicts::title(&entry)));
                let job = Job { words, plan: Some(&plan), reads: &[], keeps_going: false, purpose, left };
                let (ended, endings) = self.execute(job)?;
                // Alone, a test is the first of its name.
                let Some(ending) = endings.get(&test).or(endings.get(&self.roster.first_namesake(test))) else { break };
                let others = endings.keys().filter(|&&it| !self.roster.entries[it].is_set_up).count().saturating_sub(1);
                let (command, succeeds) = (self.runner.replay(seed, words), ended.badness() == 0);
                match (ending.is_failure(), succeeds) {
                    (true, false) => return Ok(Replay::Narrowed { command, others, succeeds }),
                    (true, true) => forgiven = forgiven.or(Some(Replay::Narrowed { command, others, succeeds })),
                    (false, _) => {}
                }
            }
            if let Some(replay) = forgiven {
                return Ok(replay);
            }
        }
        // The sweep has seen this one fail.
        let command = self.runner.replay(bad_seeds[0], &self.arguments.command);
        Ok(Replay::Whole { command, was_tried_alone: !commands.is_empty() })
    }
}

impl Suite for Tests<'_> {
    type Error = Halt;

    fn run(&mut self, plan: &Plan, only: Option<&[Test]>, stage: Stage) -> Result<Ran, Halt> {
        let (purpose, left) = match stage {
            Stage::Sweep { left, has_variation } => {
                (format!("trying seed {}", plan.seed), left + if has_variation { USUAL_SEARCH } else { 0 })
            }
            Stage::Search { open, left } => {
                (format!("searching for the causes of {}", counted(open as u64, "test")), left)
            }
        };
        let words = only.map_or_else(|| self.arguments.command.clone(), |tests| self.narrowed(tests));
        let (ended, endings) =
            self.execute(Job { words: &words, plan: Some(plan), reads: &[], keeps_going: true, purpose, left })?;
        if matches!(stage, Stage::Sweep { .. }) && (!self.had_whole_reports || is_unfinished(&ended, &endings)?) {
            self.unfinished.push(plan.seed);
        }
        let has_forks = ended.jvms.iter().any(|jvm| !is_build_tool(jvm));
        let groups = ended.jvms.into_iter().flat_map(|jvm| {
            let is_near_tests = !has_forks || !is_build_tool(&jvm);
            jvm.control.into_iter().flat_map(|control| control.groups).map(move |group| (group, is_near_tests))
        });
        Ok(Ran { endings, groups: groups.collect() })
    }

    fn run_unseeded(&mut self) -> Result<Ran, Halt> {
        let purpose = "trying the tests that always failed without a seed".to_owned();
        let job = Job {
            words: &self.arguments.command,
            plan: None,
            reads: &[],
            keeps_going: true,
            purpose,
            left: USUAL_SEARCH,
        };
        Ok(Ran { endings: self.execute(job)?.1, groups: Vec::new() })
    }

    fn suspects(&mut self, tests: &[Test]) -> Result<Vec<Vec<String>>, Halt> {
        self.record(tests, &[EVERY_GROUP.to_owned()], USUAL_SEARCH + tests.len())?;
        let of_test =
            |&test: &Test| self.trace.suspects(&self.roster.owner(test)).into_iter().take(MAX_SUSPECTS).collect();
        Ok(tests.iter().map(of_test).collect())
    }
}
