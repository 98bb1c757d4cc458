//! Why a test that passed in every report may still not be cleared.

use std::collections::{BTreeMap, BTreeSet};

use idhash_report::render::bisect::Remark;

use crate::request::Request;
use crate::results::audit::{self, BuildLog};
use crate::results::roster::Roster;
use crate::runs::ended::Ended;
use crate::runs::job::Keying;
use crate::search::suite::{Sweep, Test};

#[derive(Default)]
pub struct Doubts {
    /// The tests that some run has shown in a JVM with the seed.
    pub seeded: BTreeSet<Test>,
    /// The tests that ran in a JVM without the seed, in some run.
    pub unseeded: BTreeSet<Test>,
    /// The seeds under which the command did not get to the end of its tests.
    unfinished: BTreeSet<i64>,
    /// The seeds under which the build had failures that its reports lack.
    unreported: BTreeMap<i64, Unreported>,
}

struct Unreported {
    /// The classes that the build names, and their tests. If it names none, any test can have failed.
    classes: BTreeSet<String>,
    tests: BTreeSet<Test>,
    /// Only the exit status tells of it.
    is_uncounted: bool,
}

impl Doubts {
    /// Checks a run of the whole suite. `tests` has each test with the number of its report.
    pub fn check(&mut self, seed: i64, ended: &Ended, log: BuildLog, tests: &[(Test, usize)]) {
        let reports = &ended.record.reports;
        let is_cut_off = ended.status().is_none()
            || ended.record.silent_jvms > 0
            || reports.iter().any(|it| !it.is_whole);
        if is_cut_off || log.ended_early {
            self.unfinished.insert(seed);
        }
        let reported = audit::reported_failures(reports);
        let is_uncounted = log.failures <= reported;
        if !is_uncounted || ended.badness() > 0 && reported == 0 && !is_cut_off {
            let is_named = Vec::from_iter(
                reports
                    .iter()
                    .map(|it| it.names().any(|name| log.failed_classes.contains(name))),
            );
            let tests = tests
                .iter()
                .filter(|(_, report)| is_named[*report])
                .map(|(test, _)| *test)
                .collect();
            self.unreported.insert(
                seed,
                Unreported {
                    classes: log.failed_classes,
                    tests,
                    is_uncounted,
                },
            );
        }
    }

    /// After the sweep. A run that failed and lacks some results has died in those tests, which casts no doubt on others.
    pub fn settle(&mut self, sweep: &Sweep) {
        self.unseeded.extend(sweep.tests().difference(&self.seeded));
        let all = Vec::from_iter(sweep.tests().into_iter().map(|test| sweep.failures(test)));
        for (index, seed) in sweep.seeds().iter().enumerate() {
            if self.unreported.get(seed).is_some_and(|it| it.is_uncounted)
                && all.iter().any(|results| results[index].is_none())
            {
                self.unreported.remove(seed);
                self.unfinished.insert(*seed);
            }
        }
    }

    pub fn may_have_failed(&self, test: Test) -> bool {
        self.unreported
            .values()
            .any(|it| it.classes.is_empty() || it.tests.contains(&test))
    }

    /// Whether the failures that no report shows come with some seeds and not with others.
    pub fn has_failures_by_seed(&self, sweep: &Sweep) -> bool {
        !self.unreported.is_empty() && self.unreported.len() < sweep.seeds().len()
    }

    pub fn remarks(&self, request: &Request, roster: &Roster) -> Vec<Remark> {
        let replay = |seed: i64| {
            Keying {
                shuffle: request.shuffle,
                by_test: true,
            }
            .replay(seed, &request.command)
        };
        let mut remarks = Vec::new();
        if let Some((&seed, first)) = self.unreported.first_key_value() {
            let classes = first.classes.iter().cloned().collect();
            remarks.push(Remark::UnreportedFailures {
                seeds: self.unreported.len() as u64,
                classes,
                replay: replay(seed),
            });
        }
        let unseeded = Vec::from_iter(
            self.unseeded
                .iter()
                .map(|&test| &roster.entries[test])
                .filter(|it| !it.is_set_up),
        );
        if !unseeded.is_empty() {
            let modules = BTreeSet::from_iter(
                unseeded
                    .iter()
                    .map(|it| it.module.clone())
                    .filter(|it| !it.is_empty()),
            );
            remarks.push(Remark::UnseededTests {
                tests: unseeded.len() as u64,
                modules: modules.into_iter().collect(),
            });
        }
        if let Some(&seed) = self.unfinished.first() {
            remarks.push(Remark::Unfinished {
                seeds: self.unfinished.len() as u64,
                replay: replay(seed),
            });
        }
        remarks
    }
}
