//! Running a suite or some of its tests, and reading how each ended.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use idhash_header::hash::group::{EVERY_GROUP, Group};
use idhash_report::render::bisect::{Errand, Notice, Pass, Refusal, Remark, test_title};

use super::doubts::Doubts;
use crate::blame::owner::Viewpoint;
use crate::blame::readers::Trace;
use crate::blame::sources::Sources;
use crate::error::{Error, Halt};
use crate::request::{Compare, Request};
use crate::results::audit::{self, BuildLog};
use crate::results::content;
use crate::results::roster::{self, Entry, Roster};
use crate::runs::build_tool;
use crate::runs::ended::{Ended, Jvm};
use crate::runs::job::{Job, Keying};
use crate::runs::runner::Runner;
use crate::runs::selection::{self, Grain};
use crate::search::seeding::Seeding;
use crate::search::suite::{Ending, Endings, Ran, Stage, Suite, Test};

/// Of the classes whose hashes a test is seen to use, how many are tried before all others.
const MAX_SUSPECTS: usize = 24;

pub struct SuiteRuns<'r, 'a> {
    pub runner: &'r mut Runner<'a>,
    pub keying: Keying,
    pub roster: Roster,
    pub sources: Sources,
    pub doubts: Doubts,
    pub trace: Trace,
    pub has_every_stack: bool,
    pub remarks: Vec<Remark>,
    /// The tests that failed in some seeded run of the whole suite, and the kinds of those failures.
    pub whole_failures: BTreeSet<(Test, u64)>,
    narrowing: Narrowing,
    reuse: Reuse,
    forgives: bool,
    is_first: bool,
}

/// Whether the command can be told to run only some tests.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Narrowing {
    Works,
    LosesTests,
    ChangesFailures,
}

/// Whether a run can do without cleaning and compiling.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reuse {
    Untested,
    Works,
    Fails,
}

/// A run, and how each test ended in it.
pub struct Observed {
    pub ended: Ended,
    pub endings: Endings,
    /// Each test that failed, and the kind of its failure.
    pub failures: Vec<(Test, u64)>,
    /// Each test, and the number of its report.
    places: Vec<(Test, usize)>,
}

pub fn first_job(request: &Request) -> Job {
    let (seeds, keying) = (
        request.own_seeds(),
        Keying {
            shuffle: request.shuffle,
            by_test: true,
        },
    );
    let job = Job::new(
        &request.command,
        Some(&Seeding::of(seeds[0])),
        keying,
        Errand::Sweep {
            seed: seeds[0],
            number: 1,
            of: seeds.len(),
            pass: Pass::First,
        },
    );
    Job {
        keeps_going: true,
        forgives: build_tool::is_audible_maven(&request.command),
        ..job
    }
}

pub fn title(entry: &Entry) -> String {
    test_title(&entry.class, &entry.name, Some(&entry.module))
}

impl<'r, 'a> SuiteRuns<'r, 'a> {
    pub fn new(runner: &'r mut Runner<'a>) -> SuiteRuns<'r, 'a> {
        let Job {
            keying, forgives, ..
        } = first_job(runner.request);
        SuiteRuns {
            reuse: if build_tool::cleans(&runner.request.command) {
                Reuse::Untested
            } else {
                Reuse::Works
            },
            runner,
            keying,
            roster: Roster::default(),
            sources: Sources::default(),
            doubts: Doubts::default(),
            trace: Trace::default(),
            has_every_stack: true,
            remarks: Vec::new(),
            whole_failures: BTreeSet::new(),
            narrowing: Narrowing::Works,
            forgives,
            is_first: true,
        }
    }

    /// A run of the whole suite.
    pub fn job(&self, seeding: Option<&Seeding>, errand: Errand) -> Job {
        let job = Job::new(&self.runner.request.command, seeding, self.keying, errand);
        Job {
            keeps_going: true,
            forgives: self.forgives,
            may_reuse_build: self.reuse != Reuse::Fails,
            ..job
        }
    }

    fn remark(&mut self, remark: Remark) {
        self.runner.tell(Notice::Remark(remark.clone()));
        self.remarks.push(remark);
    }

    /// The results of tests that had no seed are left out.
    pub fn observe(&mut self, job: Job) -> Result<Observed, Halt> {
        let is_seeded = job.seeding.is_some();
        let ended = self.runner.run(job)?;
        let (reports, jvms) = (
            &ended.record.reports,
            Vec::from_iter(ended.record.jvms.iter().map(Jvm::seeded)),
        );
        let mut cases = self.roster.identify(reports);
        let has_cases = !cases.is_empty();
        if is_seeded {
            let had_seed = audit::had_seed(reports, &jvms, |name| self.sources.has_class(name));
            let unseeded = HashSet::<_>::from_iter(
                cases
                    .iter()
                    .filter(|(_, report, _)| !had_seed[*report])
                    .map(|it| it.0),
            );
            for (test, ..) in cases.iter().filter(|(test, ..)| !unseeded.contains(test)) {
                self.doubts.seeded.insert(*test);
            }
            // A JVM that died has not told its classes. Its results count if another run vouches for those tests.
            if ended.record.silent_jvms == 0 {
                cases.retain(|(test, ..)| !unseeded.contains(test));
                self.doubts.unseeded.extend(unseeded);
            }
        }
        if std::mem::take(&mut self.is_first)
            && cases.is_empty()
            && ended.status().is_some()
            && ended.record.silent_jvms == 0
        {
            return Err(self.why_no_tests(&ended, has_cases).into());
        }
        let failures = cases
            .iter()
            .filter_map(|(test, _, case)| {
                Some((*test, roster::kind_of((*case)?.failure.as_ref()?)))
            })
            .collect();
        let (endings, places) = (
            roster::endings_of(&cases),
            cases
                .iter()
                .map(|(test, report, _)| (*test, *report))
                .collect(),
        );
        Ok(Observed {
            ended,
            endings,
            failures,
            places,
        })
    }

    fn why_no_tests(&self, ended: &Ended, has_unseeded: bool) -> Error {
        if has_unseeded {
            return Error::Unreached(ended.with_its_end(Refusal::TestsUnseeded));
        }
        let root = match &self.runner.request.compare {
            Some(Compare::Tests(root)) => root.clone(),
            _ => None,
        };
        Error::Usage(ended.with_its_end(Refusal::NoTestReports { root }))
    }

    /// One seed's run of the whole suite, which is checked against the build's own word.
    fn try_seed(
        &mut self,
        seeding: &Seeding,
        errand: impl Fn(Pass) -> Errand,
    ) -> Result<Observed, Halt> {
        let is_first = self.is_first;
        let mut seen = self.observe(self.job(Some(seeding), errand(Pass::First)))?;
        // Until a report has a failure, Maven in a script keeps its exit status, which may be all that we hear of it.
        let has_maven = seen
            .ended
            .record
            .jvms
            .iter()
            .any(|jvm| jvm.is_build_tool() && !jvm.main.iter().any(|it| it.contains("gradle")));
        if !self.forgives && has_maven && !seen.failures.is_empty() {
            self.forgives = true;
            seen = self.observe(self.job(Some(seeding), errand(Pass::PastFailedModule)))?;
        }
        let is_new = |failure: &(Test, u64)| !self.whole_failures.contains(failure);
        if self.reuse == Reuse::Untested && !is_first && seen.failures.iter().any(is_new) {
            let clean = self.observe(Job {
                may_reuse_build: false,
                ..self.job(Some(seeding), errand(Pass::AfterCleaning))
            })?;
            self.reuse = Reuse::Works;
            if seen
                .failures
                .iter()
                .any(|failure| !clean.failures.contains(failure))
            {
                self.reuse = Reuse::Fails;
                self.remark(Remark::NeedsClean);
            }
            seen = clean;
        }
        let log = BuildLog::read(content::printed(seen.ended.folder.path())?);
        self.doubts
            .check(seeding.seed, &seen.ended, log, &seen.places);
        Ok(seen)
    }

    /// The command for these tests, if it can be told to run only some.
    pub fn only(&self, tests: &[(&Entry, Grain)]) -> Option<Vec<OsString>> {
        if self.narrowing == Narrowing::ChangesFailures {
            return None;
        }
        let has_modules = self
            .roster
            .entries
            .iter()
            .any(|entry| !entry.module.is_empty());
        selection::only(&self.runner.request.command, tests, has_modules)
    }

    fn narrowed(&self, tests: &[Test]) -> Option<Vec<OsString>> {
        // Namesakes are told apart by their order, which holds only while they all run.
        let shared = self
            .roster
            .entries
            .iter()
            .filter(|entry| entry.namesakes > 0)
            .map(|entry| &entry.class);
        let shared = HashSet::<_>::from_iter(shared);
        let entries = tests.iter().map(|&test| &self.roster.entries[test]);
        let selected = entries.map(|it| {
            (
                it,
                if shared.contains(&it.class) {
                    Grain::Class
                } else {
                    Grain::Method
                },
            )
        });
        self.only(&Vec::from_iter(selected))
            .filter(|_| self.narrowing == Narrowing::Works)
    }

    /// Runs at least these tests. A build's own settings can override a selection or be lost by it, so a narrowed run
    /// that does what no whole run has done is checked against a whole one.
    pub fn run_some(&mut self, tests: &[Test], whole: Job) -> Result<Observed, Halt> {
        let Some(words) = self.narrowed(tests) else {
            return self.observe(whole);
        };
        let narrowed = self.observe(Job {
            words,
            ..whole.clone()
        })?;
        if whole
            .seeding
            .as_ref()
            .is_none_or(|seeding| !seeding.others.is_empty())
        {
            return Ok(narrowed);
        }
        let has_run = |seen: &Observed, test: &Test| {
            seen.endings
                .get(test)
                .is_some_and(|ending| *ending != Ending::Skipped)
        };
        let lost = Vec::from_iter(tests.iter().filter(|test| !has_run(&narrowed, test)));
        let mut strange = narrowed.failures.clone();
        strange
            .retain(|failure| tests.contains(&failure.0) && !self.whole_failures.contains(failure));
        if lost.is_empty() && strange.is_empty() {
            return Ok(narrowed);
        }
        let seen = self.observe(whole)?;
        self.whole_failures.extend(&seen.failures);
        if let Some((test, _)) = strange
            .iter()
            .find(|failure| !seen.failures.contains(failure))
        {
            self.narrowing = Narrowing::ChangesFailures;
            self.remark(Remark::NarrowingChangesFailure {
                test: title(&self.roster.entries[*test]),
            });
        } else if lost.iter().any(|test| has_run(&seen, test)) {
            self.narrowing = Narrowing::LosesTests;
            self.remark(Remark::NarrowingLosesTests);
        }
        Ok(seen)
    }

    /// Records the reads of these groups by these tests, in place of any earlier record of them.
    pub fn record(&mut self, tests: &[Test], seed: i64, reads: Vec<String>) -> Result<(), Halt> {
        let errand = Errand::Recording {
            tests: tests.len() as u64,
        };
        let job = Job {
            reads: reads.clone(),
            ..self.job(Some(&Seeding::of(seed)), errand)
        };
        let Observed { ended, .. } = self.run_some(tests, job)?;
        self.has_every_stack &= ended.has_every_stack();
        let is_latent = self.keying.shuffle.has_latent();
        let is_wanted = |group: &str| match reads == [EVERY_GROUP] {
            true => Group::parse(group).is_latent() == is_latent,
            false => reads.iter().any(|it| it == group),
        };
        self.trace.replace(ended.record.jvms, is_wanted);
        Ok(())
    }

    /// Of the kind that is being searched: the latent groups, or the others.
    pub fn suspects_of(&self, test: Test) -> Vec<String> {
        let is_latent = self.keying.shuffle.has_latent();
        let mut suspects = self.trace.suspects(&Viewpoint::of(&self.roster, test));
        suspects.retain(|group| Group::parse(group).is_latent() == is_latent);
        if !is_latent {
            suspects.truncate(MAX_SUSPECTS);
        }
        suspects
    }
}

impl Suite for SuiteRuns<'_, '_> {
    type Error = Halt;

    fn run(&mut self, seeding: &Seeding, only: Option<&[Test]>, stage: Stage) -> Result<Ran, Halt> {
        let errand = |pass| match stage {
            Stage::Sweep { number, of } => Errand::Sweep {
                seed: seeding.seed,
                number,
                of,
                pass,
            },
            Stage::Search { open } => Errand::Searching { tests: open as u64 },
        };
        let seen = match (stage, only) {
            (_, Some(tests)) => {
                self.run_some(tests, self.job(Some(seeding), errand(Pass::OfFailedTests)))?
            }
            (Stage::Sweep { .. }, None) => self.try_seed(seeding, errand)?,
            (Stage::Search { .. }, None) => {
                self.observe(self.job(Some(seeding), errand(Pass::First)))?
            }
        };
        if only.is_none() {
            self.whole_failures.extend(&seen.failures);
        }
        let has_forks = seen
            .ended
            .record
            .jvms
            .iter()
            .any(|jvm| !jvm.is_build_tool());
        let mut groups = Vec::new();
        for jvm in seen.ended.record.jvms {
            let is_near_tests = !has_forks || !jvm.is_build_tool();
            groups.extend(jvm.groups.into_iter().map(|group| (group, is_near_tests)));
        }
        Ok(Ran {
            endings: seen.endings,
            groups,
        })
    }

    fn run_unseeded(&mut self) -> Result<Endings, Halt> {
        Ok(self.observe(self.job(None, Errand::WithoutSeed))?.endings)
    }

    fn suspects(&mut self, tests: &[Test], seed: i64) -> Result<Vec<Vec<String>>, Halt> {
        self.record(tests, seed, vec![EVERY_GROUP.to_owned()])?;
        Ok(tests.iter().map(|&test| self.suspects_of(test)).collect())
    }
}
