//! The search for the culprits of one test.
//!
//! It reads as if it could run the test whenever it liked. When it needs an answer that it has not been given, it
//! stops with the question. After the next run it starts again, and comes one answer further.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::evidence::{self, Stake};
use super::finding::{Cause, Finding, Test};
use super::schedule::{Board, Pins, Question, Run};
use crate::search::minimal::minimal;
use idhash_header::hash::group::Group;
use idhash_header::hash::seed::Key;

/// How many of the seeds that failed are tried again. Each can have been a random failure.
const BAD_SEEDS: usize = 3;
/// After so many runs at random, the groups are compared with the test's results.
const CHECKPOINTS: [usize; 4] = [12, 16, 22, 30];
/// The odds that a test follows the seed at all, at which a search among all groups is worth its runs; and those for a
/// search by halves, whose runs few other tests can share.
const WORTH_SEARCHING: f64 = 30.0;
const WORTH_HALVING: f64 = 100.0;
/// How often a failure must come again under its seed. A test that fails 4 runs of 10 at random does so 1 time in 100.
const REPEATS: usize = 5;
const MAX_MISSING: usize = 5;

pub struct Inquiry {
    pub test: Test,
    /// By seed, from the sweep.
    failures: Vec<Option<bool>>,
    bad_seeds: Vec<i64>,
    good_seeds: Vec<i64>,
    suspects: Vec<usize>,
    /// The run and whether the test failed in it: for its own questions, and for every run.
    answers: Vec<(usize, bool)>,
    observed: Vec<(usize, bool)>,
    missing: usize,
    /// By the number of runs that were compared.
    best_fits: HashMap<usize, Option<usize>>,
}

impl Inquiry {
    pub fn new(
        test: Test,
        failures: Vec<Option<bool>>,
        suspects: &[String],
        board: &Board,
    ) -> Inquiry {
        let seeds = |failed| {
            (0..failures.len() as i64)
                .filter(|&seed| failures[seed as usize] == Some(failed))
                .collect()
        };
        let (mut bad_seeds, mut good_seeds): (Vec<i64>, Vec<i64>) = (seeds(true), seeds(false));
        bad_seeds.sort_by_key(|&seed| Reverse(board.failures_by_seed[seed as usize]));
        good_seeds.sort_by_key(|&seed| board.failures_by_seed[seed as usize]);
        let suspects = suspects
            .iter()
            .filter_map(|name| board.groups.iter().position(|group| group == name))
            .collect();
        let (answers, observed, best_fits) = Default::default();
        Inquiry {
            test,
            failures,
            bad_seeds,
            good_seeds,
            suspects,
            answers,
            observed,
            missing: 0,
            best_fits,
        }
    }

    pub fn answers(&self) -> usize {
        self.answers.len()
    }

    pub fn observe(&mut self, run: usize, failed: Option<bool>, is_answer: bool) {
        let Some(failed) = failed else {
            self.missing += usize::from(is_answer);
            return;
        };
        self.observed.push((run, failed));
        if is_answer {
            self.answers.push((run, failed));
        }
    }

    pub fn resume(&mut self, board: &Board) -> Result<Finding, Question> {
        if self.missing >= MAX_MISSING {
            return Ok(Finding::Missing);
        }
        let (good, bad_seeds) = (self.good_seeds[0], self.bad_seeds.clone());
        Steps {
            good,
            bad_seeds,
            inquiry: self,
            board,
            answered: 0,
            odds: evidence::FIRST_ODDS,
        }
        .decide()
    }
}

/// One pass over the answers so far.
struct Steps<'a> {
    inquiry: &'a mut Inquiry,
    board: &'a Board,
    good: i64,
    /// Without those under which it has passed since.
    bad_seeds: Vec<i64>,
    answered: usize,
    /// What the next confirmation must reach.
    odds: f64,
}

/// The groups that a series of questions is about. They get the good seed unless a question says otherwise.
#[derive(Clone, Copy)]
enum Scope<'a> {
    /// The others are left to other tests.
    Only(&'a [usize]),
    All {
        needs_whole_suite: bool,
    },
}

const AS_GIVEN: Scope = Scope::All {
    needs_whole_suite: true,
};

impl Steps<'_> {
    fn decide(&mut self) -> Result<Finding, Question> {
        let (suspects, first_bad) = (self.inquiry.suspects.clone(), self.bad_seeds[0]);
        if let Some(culprits) = self.narrow(Scope::Only(&suspects), &suspects, first_bad)? {
            return Ok(self.dependent(first_bad, &culprits, true));
        }
        // The fault can lie with the seed that has been tried.
        self.bad_seeds.rotate_left(1);
        if !self.repeats_its_failure()? || !self.follows_whole_seeds(WORTH_SEARCHING)? {
            return Ok(Finding::Random);
        }
        // A random failure can have misled the first attempt.
        for bad in self.bad_seeds.clone().into_iter().cycle().take(2) {
            if let Some(culprits) = self.narrow(Scope::Only(&suspects), &suspects, bad)? {
                return Ok(self.dependent(bad, &culprits, true));
            }
        }
        if let Some(culprit) = self.single_out()? {
            return Ok(self.dependent(self.bad_seeds[0], &[culprit], true));
        }
        if !self.follows_whole_seeds(WORTH_HALVING)? {
            return Ok(Finding::Random);
        }
        for bad in self.bad_seeds.clone().into_iter().take(BAD_SEEDS) {
            if self.ask_with_one_seed(bad, true)?
                && let Some(culprits) = self.halve(bad)?
            {
                return Ok(self.dependent(bad, &culprits, false));
            }
        }
        let is_dependent = self.follows_whole_seeds(self.odds)?;
        Ok(if is_dependent {
            self.dependent(self.bad_seeds[0], &[], false)
        } else {
            Finding::Random
        })
    }

    /// This blames nothing, so it needs no coin, and can ask only where a random failure is told soonest.
    fn repeats_its_failure(&mut self) -> Result<bool, Question> {
        let mut question = with_one_seed(&self.bad_seeds, true);
        let (mut failures, mut passes) = (0, 0);
        while failures < REPEATS {
            if self.ask(|| question.clone())? {
                failures += 1;
                continue;
            }
            passes += 1;
            if passes > self.passes_to_forgive() {
                return Ok(false);
            }
            question.rule_out(self.last_run());
        }
        self.bad_seeds = question.rest;
        Ok(true)
    }

    /// A seed can have failed at random in the sweep. That is less likely the more other runs speak against a dependence.
    fn passes_to_forgive(&mut self) -> usize {
        if self.random_runs().len() < CHECKPOINTS[0] {
            BAD_SEEDS - 1
        } else if self.lead().is_some() {
            1
        } else {
            0
        }
    }

    fn last_run(&self) -> &Run {
        &self.board.runs[self.inquiry.answers[self.answered - 1].0]
    }

    fn is_first_attempt(&self) -> bool {
        self.odds == evidence::FIRST_ODDS
    }

    fn follows_whole_seeds(&mut self, odds: f64) -> Result<bool, Question> {
        let mut sides =
            [&self.bad_seeds, &self.inquiry.good_seeds].map(|seeds| with_one_seed(seeds, true));
        let follows = self.follows(odds, Stake::Most, &[], &mut sides)?;
        self.bad_seeds.clone_from(&sides[0].rest);
        Ok(follows)
    }

    /// Finds the one group, if there is one, whose seeds in the random runs foretell the test's results.
    fn single_out(&mut self) -> Result<Option<usize>, Question> {
        let mut tried = None;
        for count in CHECKPOINTS {
            while self.random_runs().len() < count {
                self.ask(|| Question {
                    choices: vec![Pins::new()],
                    ..Question::default()
                })?;
            }
            let Some(group) = self.lead() else { continue };
            if tried != Some(group)
                && self.confirm(Scope::Only(&[group]), &[group], self.bad_seeds[0])?
            {
                return Ok(Some(group));
            }
            tried = Some(group);
        }
        Ok(None)
    }

    /// The group that best foretells the results so far, if any does better than chance.
    fn lead(&mut self) -> Option<usize> {
        let runs = self.random_runs();
        if !self.inquiry.best_fits.contains_key(&runs.len()) {
            let best = self.best_fit(&runs);
            self.inquiry.best_fits.insert(runs.len(), best);
        }
        self.inquiry.best_fits[&runs.len()]
    }

    /// Up to the last answer, so that every pass sees the same.
    fn random_runs(&self) -> Vec<(usize, bool)> {
        let now = self.inquiry.answers[self.answered - 1].0;
        self.inquiry
            .observed
            .iter()
            .copied()
            .filter(|&(run, _)| run <= now && self.board.runs[run].is_random)
            .collect()
    }

    fn best_fit(&self, runs: &[(usize, bool)]) -> Option<usize> {
        let Board {
            groups, own_groups, ..
        } = self.board;
        let rate = (runs.iter().filter(|(_, failed)| *failed).count() + 1) as f64
            / (runs.len() + 2) as f64;
        let score = |group: usize| {
            let predicted =
                |run: usize| self.inquiry.failures[self.board.runs[run].seeds[group] as usize];
            let suspects = &self.inquiry.suspects;
            let rivals = if suspects.contains(&group) {
                suspects.len()
            } else if group < *own_groups {
                *own_groups
            } else {
                10 * groups.len()
            };
            evidence::fit(
                runs.iter().map(|&(run, failed)| (predicted(run), failed)),
                rate,
            ) - (rivals as f64).ln()
        };
        let scored = (0..groups.len())
            .map(|group| (score(group), group))
            .filter(|(score, _)| *score > 0.0);
        scored
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .map(|(_, group)| group)
    }

    /// The search of last resort, for groups that matter together.
    fn halve(&mut self, bad: i64) -> Result<Option<Vec<usize>>, Question> {
        let all = Vec::from_iter(0..self.board.groups.len());
        // A test can need what the tests before it leave behind.
        let is_alike_alone =
            self.ask_with_one_seed(bad, false)? && !self.ask_with_one_seed(self.good, false)?;
        let scope = if is_alike_alone {
            Scope::All {
                needs_whole_suite: false,
            }
        } else {
            AS_GIVEN
        };
        for candidates in [&all[..self.board.own_groups], &all] {
            if let Some(culprits) = self.narrow(scope, candidates, bad)? {
                return Ok(Some(culprits));
            }
        }
        Ok(None)
    }

    /// A minimal and confirmed set of these candidates that makes the test fail when it has the bad seed.
    fn narrow(
        &mut self,
        scope: Scope,
        candidates: &[usize],
        bad: i64,
    ) -> Result<Option<Vec<usize>>, Question> {
        // After a wrong turn, a failure is believed only when it is repeated.
        let repeats = if self.is_first_attempt() { 1 } else { 2 };
        // A first attempt on one or two candidates is shown to be wrong as soon by its confirmation.
        let is_worth_checking = candidates.len() > if self.is_first_attempt() { 2 } else { 1 };
        let mut known: HashMap<Vec<usize>, bool> = HashMap::new();
        let mut fails = |groups: &[usize]| {
            if let Some(&failed) = known.get(groups) {
                return Ok(failed);
            }
            let question = self.question(scope, groups, bad);
            let failed = (0..repeats).try_fold(true, |failed, _| {
                Ok(failed && self.ask(|| question.clone())?)
            })?;
            known.insert(groups.to_vec(), failed);
            Ok(failed)
        };
        if candidates.is_empty() || is_worth_checking && !fails(candidates)? {
            return Ok(None);
        }
        let Some(culprits) = minimal(candidates, fails)? else {
            return Ok(None);
        };
        // The fewer groups a question holds that other tests ask about, the more of them can share its run. But the
        // `Class` objects in one table decide its order together.
        let is_class_object = |group: usize| {
            matches!(
                Group::parse(&self.board.groups[group]),
                Group::ClassObject(_)
            )
        };
        let is_held = |group: &usize| match scope {
            _ if culprits.contains(group) => true,
            Scope::Only(_) => is_class_object(*group) || !self.board.contested.contains(group),
            Scope::All { .. } => false,
        };
        let held = Vec::from_iter(candidates.iter().copied().filter(is_held));
        let is_worth_loosening = culprits.len() == 1 && held.len() < candidates.len();
        let is_confirmed = is_worth_loosening
            && self.confirm(Scope::Only(&held), &culprits, bad)?
            || self.confirm(scope, &culprits, bad)?;
        Ok(is_confirmed.then_some(culprits))
    }

    fn confirm(&mut self, scope: Scope, culprits: &[usize], bad: i64) -> Result<bool, Question> {
        let mut sides = [
            self.question(scope, culprits, bad),
            self.question(scope, &[], bad),
        ];
        // If no other group matters, any seed of the sweep will do, and so more tests can share the run.
        if matches!(scope, Scope::Only(groups) if groups.len() == culprits.len()) {
            let all_at = |&seed: &i64| culprits.iter().map(|&group| (group, seed)).collect();
            for (side, seeds) in sides
                .iter_mut()
                .zip([&self.bad_seeds, &self.inquiry.good_seeds])
            {
                side.choices = seeds.iter().map(all_at).collect();
            }
        }
        let stake = if self.is_first_attempt() {
            Stake::All
        } else {
            Stake::Most
        };
        let follows = self.follows(self.odds, stake, culprits, &mut sides)?;
        self.odds *= 2.0;
        Ok(follows)
    }

    /// Whether the test fails under the first of these and passes under the second.
    fn follows(
        &mut self,
        odds: f64,
        stake: Stake,
        culprits: &[usize],
        [failing, passing]: &mut [Question; 2],
    ) -> Result<bool, Question> {
        // Tests that ask about the same groups toss the same coin, so they can go on sharing runs.
        let coin = culprits.iter().fold(Key::of("coin"), |coin, &group| {
            coin.text(&self.board.groups[group])
        });
        evidence::reaches(odds, stake, || {
            let last_run = self.inquiry.answers[..self.answered]
                .last()
                .map_or(-1, |&(run, _)| run as i64);
            let should_fail = coin.hash(last_run, 2) == 1;
            let failed = self.ask(|| {
                if should_fail {
                    failing.clone()
                } else {
                    passing.clone()
                }
            })?;
            if should_fail && !failed {
                failing.rule_out(self.last_run());
            }
            Ok(should_fail == failed)
        })
    }

    fn question(&self, scope: Scope, changed: &[usize], bad: i64) -> Question {
        let changed = changed.iter().map(|&group| (group, bad));
        match scope {
            Scope::Only(groups) => {
                let pins = groups
                    .iter()
                    .map(|&group| (group, self.good))
                    .chain(changed)
                    .collect();
                Question {
                    choices: vec![pins],
                    ..Question::default()
                }
            }
            Scope::All { needs_whole_suite } => Question {
                choices: vec![changed.collect()],
                rest: vec![self.good],
                needs_whole_suite,
            },
        }
    }

    fn ask_with_one_seed(&mut self, seed: i64, needs_whole_suite: bool) -> Result<bool, Question> {
        self.ask(|| with_one_seed(&[seed], needs_whole_suite))
    }

    /// Whether the test failed.
    fn ask(&mut self, question: impl FnOnce() -> Question) -> Result<bool, Question> {
        let &(_, failed) = self
            .inquiry
            .answers
            .get(self.answered)
            .ok_or_else(question)?;
        self.answered += 1;
        Ok(failed)
    }

    fn dependent(&self, bad: i64, culprits: &[usize], ignores_the_rest: bool) -> Finding {
        let mut bad_seeds = self.bad_seeds.clone();
        bad_seeds.sort_by_key(|&seed| seed != bad);
        let culprits = culprits
            .iter()
            .map(|&it| self.board.groups[it].clone())
            .collect();
        Finding::Dependent(Cause {
            bad_seeds,
            good_seed: self.good,
            culprits,
            ignores_the_rest,
        })
    }
}

/// Any one of these seeds, for every group.
fn with_one_seed(seeds: &[i64], needs_whole_suite: bool) -> Question {
    Question {
        choices: vec![Pins::new()],
        rest: seeds.to_vec(),
        needs_whole_suite,
    }
}
