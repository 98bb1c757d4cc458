//! A verdict for each test of a suite, from runs that all tests share.
//!
//! A sweep runs the suite under each seed. Every test whose result varies then gets an [`Inquiry`], which asks for the
//! seeds of a few groups at a time, and each later run answers as many of those questions as fit together.

mod evidence;
mod inquiry;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::inquiry::{Inquiry, Shared};
use super::plan::{Plan, unlikeliness};

/// About how many runs the search takes after the sweep, however many tests vary.
pub const USUAL_SEARCH: usize = 25;

/// A number for each test, from 0 up.
pub type Test = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Skipped,
    Passed,
    /// With a digest of the message.
    Failed(u64),
}

impl Ending {
    pub fn is_failure(self) -> bool {
        matches!(self, Ending::Failed(_))
    }
}

/// What a run gave. A test that has no result is not in it.
#[derive(Default)]
pub struct Ran {
    pub endings: BTreeMap<Test, Ending>,
    /// The groups that got seeds, and whether a JVM that ran tests had each.
    pub groups: Vec<(String, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Sweep { left: usize, has_variation: bool },
    Search { open: usize, left: usize },
}

pub trait Suite {
    type Error;

    /// Runs the suite, or at least the tests in `only`.
    fn run(&mut self, plan: &Plan, only: Option<&[Test]>, stage: Stage) -> Result<Ran, Self::Error>;

    /// Runs the suite as the user does, without any seed.
    fn run_unseeded(&mut self) -> Result<Ran, Self::Error>;

    /// For each of these tests, the groups that it is seen to depend on, the likeliest first. Nothing is blamed on
    /// this word alone.
    fn suspects(&mut self, tests: &[Test]) -> Result<Vec<Vec<String>>, Self::Error>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Independent,
    Failing,
    Skipped,
    /// The search has not come to an end.
    Undecided,
    /// One seed gave both results.
    Random,
    /// Some runs had no result for it, or skipped it.
    Missing,
    /// It fails under every seed, and passed without one.
    PassesUnseeded,
    /// Every seed of the sweep gave one result, and a later run the other.
    ChangedLater,
    Dependent {
        /// The seeds under which it failed, the confirmed one first.
        bad_seeds: Vec<i64>,
        /// Empty if no small set of groups explains it.
        culprits: Vec<String>,
    },
}

/// What is known so far. It stays valid when a run ends in an error.
#[derive(Default)]
pub struct Search {
    /// By seed.
    sweep: Vec<BTreeMap<Test, Ending>>,
    is_swept: bool,
    groups: BTreeMap<String, bool>,
    findings: BTreeMap<Test, Finding>,
    /// The tests that fail under every seed, and passed without one.
    lucky: BTreeSet<Test>,
}

impl Search {
    /// Runs the suite under the seeds 0 to `last_seed`.
    pub fn sweep<S: Suite>(&mut self, suite: &mut S, last_seed: u32) -> Result<(), S::Error> {
        let mut has_variation = false;
        for seed in 0..=last_seed {
            let stage = Stage::Sweep { left: (last_seed - seed) as usize, has_variation };
            let ran = suite.run(&Plan::of(seed.into()), None, stage)?;
            let differs = |first: &BTreeMap<Test, Ending>| {
                ran.endings
                    .iter()
                    .any(|(test, it)| first.get(test).is_some_and(|at| at.is_failure() != it.is_failure()))
            };
            has_variation |= self.sweep.first().is_some_and(differs);
            for (group, is_near_tests) in ran.groups {
                *self.groups.entry(group).or_default() |= is_near_tests;
            }
            self.sweep.push(ran.endings);
        }
        self.is_swept = true;
        Ok(())
    }

    pub fn seeds(&self) -> usize {
        self.sweep.len()
    }

    /// Whether the test failed under each seed; `None` where it had no result.
    pub fn failures(&self, test: Test) -> Vec<Option<bool>> {
        self.sweep.iter().map(|endings| Some(endings.get(&test)?.is_failure())).collect()
    }

    pub fn passes_only_unseeded(&self, test: Test) -> bool {
        self.lucky.contains(&test)
    }

    /// What an inquiry takes for a failure. A test that expects one order of many can fail under every seed, and then
    /// only its message follows the seed.
    fn is_bad(&self, test: Test, ending: Ending) -> bool {
        if self.lucky.contains(&test) { Some(&ending) != self.sweep[0].get(&test) } else { ending.is_failure() }
    }

    fn bad_seeds(&self, test: Test) -> Vec<Option<bool>> {
        self.sweep.iter().map(|endings| Some(self.is_bad(test, *endings.get(&test)?))).collect()
    }

    pub fn tests(&self) -> BTreeSet<Test> {
        self.sweep.iter().flat_map(BTreeMap::keys).copied().collect()
    }

    pub fn varying(&self) -> Vec<Test> {
        let varies = |&test: &Test| [true, false].iter().all(|&bad| self.bad_seeds(test).contains(&Some(bad)));
        self.tests().into_iter().filter(varies).collect()
    }

    pub fn finding(&self, test: Test) -> Finding {
        let endings = BTreeSet::from_iter(self.sweep.iter().map(|endings| endings.get(&test).copied()));
        let has = |ending| endings.contains(&Some(ending));
        let has_failed = endings.iter().flatten().any(|ending| ending.is_failure());
        match self.findings.get(&test) {
            Some(finding @ Finding::Dependent { .. }) => finding.clone(),
            _ if self.lucky.contains(&test) => Finding::PassesUnseeded,
            Some(finding) => finding.clone(),
            None if !self.is_swept || has_failed && (has(Ending::Passed) || has(Ending::Skipped)) => Finding::Undecided,
            None if endings.contains(&None) || has(Ending::Passed) && has(Ending::Skipped) => Finding::Missing,
            None if has_failed => Finding::Failing,
            None if has(Ending::Passed) => Finding::Independent,
            None => Finding::Skipped,
        }
    }

    /// After the sweep: decides each test that varies.
    pub fn explain<S: Suite>(&mut self, suite: &mut S) -> Result<(), S::Error> {
        let failing = Vec::from_iter(self.tests().into_iter().filter(|&test| self.finding(test) == Finding::Failing));
        if !failing.is_empty() {
            let endings = suite.run_unseeded()?.endings;
            self.lucky.extend(failing.into_iter().filter(|test| endings.get(test) == Some(&Ending::Passed)));
        }
        let varying = self.varying();
        if varying.is_empty() {
            return Ok(());
        }
        let suspects = suite.suspects(&varying)?;
        let mut shared = self.shared(&varying, suspects.iter().flatten());
        let begin =
            |(&test, suspects): (&Test, &Vec<String>)| Inquiry::new(test, self.bad_seeds(test), suspects, &shared);
        let mut open = Vec::from_iter(varying.iter().zip(&suspects).map(begin));
        loop {
            let mut questions = Vec::new();
            open.retain_mut(|inquiry| match inquiry.resume(&shared) {
                Ok(finding) => self.findings.insert(inquiry.test, finding).is_some(),
                Err(question) => {
                    questions.push(question);
                    true
                }
            });
            if open.is_empty() {
                return Ok(());
            }
            let left = USUAL_SEARCH.saturating_sub(shared.runs.len()).max(4);
            let (run, answered) = schedule::next(&questions, &open, &shared);
            let only = (!run.is_whole_suite).then(|| Vec::from_iter(open.iter().map(|inquiry| inquiry.test)));
            let ran = suite.run(
                &run.plan(&shared.groups),
                only.as_deref(),
                Stage::Search { open: open.len(), left: left + varying.len() },
            )?;
            for (inquiry, is_answer) in open.iter_mut().zip(answered) {
                let failed = ran.endings.get(&inquiry.test).map(|&ending| self.is_bad(inquiry.test, ending));
                inquiry.observe(shared.runs.len(), failed, is_answer);
            }
            self.note_changes(&ran);
            shared.runs.push(run);
        }
    }

    fn note_changes(&mut self, ran: &Ran) {
        for (&test, ending) in ran.endings.iter().filter(|(test, _)| self.sweep[0].contains_key(test)) {
            if let (Ending::Failed(_), Finding::Independent) | (Ending::Passed, Finding::Failing) =
                (ending, self.finding(test))
            {
                self.findings.insert(test, Finding::ChangedLater);
            }
        }
    }

    fn shared<'s>(&self, varying: &[Test], suspects: impl Iterator<Item = &'s String>) -> Shared {
        let mut groups = self.groups.clone();
        let mut askers: BTreeMap<&String, usize> = BTreeMap::new();
        suspects.for_each(|group| *askers.entry(group).or_default() += 1);
        groups.extend(askers.keys().map(|&group| (group.clone(), true)));
        let mut groups = Vec::from_iter(groups);
        let rank = |(group, is_near_tests): &(String, bool)| (!is_near_tests, unlikeliness(group));
        groups.sort_by_cached_key(rank);
        let fails = |endings: &BTreeMap<Test, Ending>| {
            varying.iter().filter(|test| endings.get(test).is_some_and(|ending| ending.is_failure())).count()
        };
        Shared {
            own_groups: groups.iter().take_while(|group| matches!(rank(group), (false, (false, _)))).count(),
            contested: (0..groups.len()).filter(|&it| askers.get(&groups[it].0) > Some(&1)).collect(),
            groups: groups.into_iter().map(|(group, _)| group).collect(),
            failures_by_seed: self.sweep.iter().map(fails).collect(),
            runs: Vec::new(),
        }
    }
}
