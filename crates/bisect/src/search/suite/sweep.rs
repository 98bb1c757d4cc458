//! What the tests did under each seed, and the runs that explain those which vary.

use std::collections::{BTreeMap, BTreeSet};

use idhash_header::hash::group::Group;

use super::finding::{Ending, Finding, Test};
use super::inquiry::Inquiry;
use super::schedule::{self, Board};
use crate::search::seeding::{OWN_ORDER, Seeding, unlikeliness};

/// A test that has no result is not in it.
pub type Endings = BTreeMap<Test, Ending>;

/// What a run gave.
pub struct Ran {
    pub endings: Endings,
    /// The groups that got seeds, and whether a JVM that ran tests had each.
    pub groups: Vec<(String, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Sweep { number: usize, of: usize },
    Search { open: usize },
}

pub trait Suite {
    type Error;

    /// Runs the suite, or at least the tests in `only`.
    fn run(
        &mut self,
        seeding: &Seeding,
        only: Option<&[Test]>,
        stage: Stage,
    ) -> Result<Ran, Self::Error>;

    /// Runs the suite as the user does, without any seed.
    fn run_unseeded(&mut self) -> Result<Endings, Self::Error>;

    /// For each of these tests, the groups that it is seen to use under this seed, the likeliest first. Nothing is
    /// blamed on this word alone.
    fn suspects(&mut self, tests: &[Test], seed: i64) -> Result<Vec<Vec<String>>, Self::Error>;
}

/// What is known so far. It stays valid when a run ends in an error.
#[derive(Default)]
pub struct Sweep {
    seeds: Vec<i64>,
    /// In the order of the seeds.
    rows: Vec<Endings>,
    is_complete: bool,
    /// Only the latent groups are searched, and the first seed leaves them as they are.
    is_latent: bool,
    groups: BTreeMap<String, bool>,
    findings: BTreeMap<Test, Finding>,
    /// The tests that fail under every seed, and passed without one.
    lucky: BTreeSet<Test>,
}

impl Sweep {
    /// Runs the suite under each of these seeds. With `only`, the other tests are left out.
    pub fn run<S: Suite>(
        &mut self,
        suite: &mut S,
        seeds: &[i64],
        only: Option<&[Test]>,
    ) -> Result<(), S::Error> {
        for (index, &seed) in seeds.iter().enumerate() {
            let mut ran = suite.run(
                &Seeding::of(seed),
                only,
                Stage::Sweep {
                    number: index + 1,
                    of: seeds.len(),
                },
            )?;
            ran.endings
                .retain(|test, _| only.is_none_or(|only| only.contains(test)));
            for (group, is_near_tests) in ran.groups {
                *self.groups.entry(group).or_default() |= is_near_tests;
            }
            self.seeds.push(seed);
            self.rows.push(ran.endings);
        }
        self.is_complete = true;
        Ok(())
    }

    /// The part of this sweep that is about these tests, which are known to pass in the JVM's own orders.
    pub fn of_latent(&self, tests: &[Test]) -> Sweep {
        let mut latent = Sweep {
            is_complete: true,
            is_latent: true,
            ..Sweep::default()
        };
        latent.seeds.push(OWN_ORDER);
        latent
            .rows
            .push(tests.iter().map(|&test| (test, Ending::Passed)).collect());
        for (&seed, row) in self
            .seeds
            .iter()
            .zip(&self.rows)
            .filter(|(seed, _)| **seed != OWN_ORDER)
        {
            latent.seeds.push(seed);
            latent.rows.push(
                tests
                    .iter()
                    .filter_map(|test| Some((*test, *row.get(test)?)))
                    .collect(),
            );
        }
        latent.groups = self.groups.clone();
        latent
            .groups
            .retain(|group, _| Group::parse(group).is_latent());
        latent
    }

    pub fn seeds(&self) -> &[i64] {
        &self.seeds
    }

    pub fn tests(&self) -> BTreeSet<Test> {
        self.rows.iter().flat_map(BTreeMap::keys).copied().collect()
    }

    pub fn has(&self, test: Test) -> bool {
        self.rows.iter().any(|row| row.contains_key(&test))
    }

    /// Whether the test failed under each seed; `None` where it had no result.
    pub fn failures(&self, test: Test) -> Vec<Option<bool>> {
        self.rows
            .iter()
            .map(|row| Some(row.get(&test)?.is_failure()))
            .collect()
    }

    /// The tests that failed under some seed.
    pub fn failed(&self) -> Vec<Test> {
        self.tests()
            .into_iter()
            .filter(|&test| self.failures(test).contains(&Some(true)))
            .collect()
    }

    pub fn passes_only_unseeded(&self, test: Test) -> bool {
        self.lucky.contains(&test)
    }

    /// What an inquiry takes for a failure. A test that expects one order of many can fail under every seed, and then
    /// only its message follows the seed.
    pub fn is_bad(&self, test: Test, ending: Ending) -> bool {
        if self.lucky.contains(&test) {
            Some(&ending) != self.rows[0].get(&test)
        } else {
            ending.is_failure()
        }
    }

    fn bad_seeds(&self, test: Test) -> Vec<Option<bool>> {
        self.rows
            .iter()
            .map(|row| Some(self.is_bad(test, *row.get(&test)?)))
            .collect()
    }

    pub fn varying(&self) -> Vec<Test> {
        let varies = |&test: &Test| {
            [true, false]
                .iter()
                .all(|&bad| self.bad_seeds(test).contains(&Some(bad)))
        };
        self.tests().into_iter().filter(varies).collect()
    }

    pub fn finding(&self, test: Test) -> Finding {
        let endings = BTreeSet::from_iter(self.rows.iter().map(|row| row.get(&test).copied()));
        let has = |ending| endings.contains(&Some(ending));
        let has_failed = endings.iter().flatten().any(|ending| ending.is_failure());
        match self.findings.get(&test) {
            Some(finding @ Finding::Dependent(_)) => finding.clone(),
            _ if self.lucky.contains(&test) => Finding::PassesUnseeded,
            Some(finding) => finding.clone(),
            None if !self.is_complete || has_failed && has(Ending::Passed) => Finding::Undecided,
            None if has_failed && has(Ending::Skipped) => Finding::Undecided,
            None if endings.contains(&None) || has(Ending::Passed) && has(Ending::Skipped) => {
                Finding::Missing
            }
            None if has_failed => Finding::Failing,
            None if has(Ending::Passed) => Finding::Independent,
            None => Finding::Skipped,
        }
    }

    /// The seed under which these tests are best watched: the one that most of them fail under.
    pub fn seed_to_trace(&self, tests: &[Test]) -> i64 {
        // A test that passes shows every walk that it makes.
        if self.is_latent {
            return OWN_ORDER;
        }
        let merit = |row: &Endings| {
            (
                tests.iter().all(|test| row.contains_key(test)),
                failures_in(row, tests),
            )
        };
        self.seeds
            .iter()
            .zip(&self.rows)
            .max_by_key(|(_, row)| merit(row))
            .map_or(0, |(&seed, _)| seed)
    }

    /// Decides each test that varies.
    pub fn explain<S: Suite>(&mut self, suite: &mut S) -> Result<(), S::Error> {
        let failing = Vec::from_iter(
            self.tests()
                .into_iter()
                .filter(|&test| self.finding(test) == Finding::Failing),
        );
        if !failing.is_empty() {
            // Until that run is over, they may yet prove to depend on an order.
            self.findings
                .extend(failing.iter().map(|&test| (test, Finding::Undecided)));
            let endings = suite.run_unseeded()?;
            self.findings.clear();
            self.lucky.extend(
                failing
                    .into_iter()
                    .filter(|test| endings.get(test) == Some(&Ending::Passed)),
            );
        }
        let varying = self.varying();
        if varying.is_empty() {
            return Ok(());
        }
        let suspects = suite.suspects(&varying, self.seed_to_trace(&varying))?;
        let mut board = self.board(&varying, suspects.iter().flatten());
        let mut open = Vec::new();
        for (&test, suspects) in varying.iter().zip(&suspects) {
            open.push(Inquiry::new(test, self.bad_seeds(test), suspects, &board));
        }
        loop {
            let mut questions = Vec::new();
            for mut inquiry in std::mem::take(&mut open) {
                match inquiry.resume(&board) {
                    Ok(finding) => self.conclude(inquiry.test, finding),
                    Err(question) => {
                        questions.push(question);
                        open.push(inquiry);
                    }
                }
            }
            if open.is_empty() {
                return Ok(());
            }
            let (run, answered) = schedule::next(
                &questions,
                &Vec::from_iter(open.iter().map(Inquiry::answers)),
                &board,
            );
            let tests = Vec::from_iter(open.iter().map(|inquiry| inquiry.test));
            let only = if run.is_whole_suite {
                None
            } else {
                Some(&tests[..])
            };
            let ran = suite.run(
                &run.seeding(&board.groups, &self.seeds),
                only,
                Stage::Search { open: open.len() },
            )?;
            for (inquiry, is_answer) in open.iter_mut().zip(answered) {
                let failed = ran
                    .endings
                    .get(&inquiry.test)
                    .map(|&ending| self.is_bad(inquiry.test, ending));
                inquiry.observe(board.runs.len(), failed, is_answer);
            }
            self.note_changes(&ran.endings);
            board.runs.push(run);
        }
    }

    /// An inquiry knows the seeds by their places.
    fn conclude(&mut self, test: Test, mut finding: Finding) {
        if let Finding::Dependent(cause) = &mut finding {
            for seed in cause.bad_seeds.iter_mut().chain([&mut cause.good_seed]) {
                *seed = self.seeds[*seed as usize];
            }
        }
        self.findings.insert(test, finding);
    }

    fn note_changes(&mut self, endings: &Endings) {
        for (&test, ending) in endings
            .iter()
            .filter(|(test, _)| self.rows[0].contains_key(test))
        {
            if let (Ending::Failed(_), Finding::Independent) | (Ending::Passed, Finding::Failing) =
                (ending, self.finding(test))
            {
                self.findings.insert(test, Finding::ChangedLater);
            }
        }
    }

    fn board<'s>(&self, varying: &[Test], suspects: impl Iterator<Item = &'s String>) -> Board {
        let mut askers: BTreeMap<&String, usize> = BTreeMap::new();
        for group in suspects {
            *askers.entry(group).or_default() += 1;
        }
        let mut groups = self.groups.clone();
        groups.extend(askers.keys().map(|&group| (group.clone(), true)));
        let mut groups = Vec::from_iter(groups);
        let rank = |(group, is_near_tests): &(String, bool)| (!is_near_tests, unlikeliness(group));
        groups.sort_by_cached_key(rank);
        Board {
            own_groups: groups
                .iter()
                .take_while(|group| matches!(rank(group), (false, (false, _))))
                .count(),
            contested: (0..groups.len())
                .filter(|&it| askers.get(&groups[it].0) > Some(&1))
                .collect(),
            groups: groups.into_iter().map(|(group, _)| group).collect(),
            failures_by_seed: self
                .rows
                .iter()
                .map(|row| failures_in(row, varying))
                .collect(),
            has_neutral_seed: self.is_latent,
            runs: Vec::new(),
        }
    }
}

fn failures_in(row: &Endings, tests: &[Test]) -> usize {
    tests
        .iter()
        .filter(|test| row.get(test).is_some_and(|ending| ending.is_failure()))
        .count()
}
