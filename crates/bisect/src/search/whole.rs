//! Which runs to make, and what follows from their results.

use std::collections::{BTreeSet, HashMap};

use super::minimal::minimal;
use super::plan::{Plan, unlikeliness};

const FIRST_SEED: i64 = 0;

/// The last runs: with the culprits changed, or not. No short cycle of failures fits this order, and chance does
/// once in 256 times at most.
const CONFIRMATION: [bool; 8] = [false, true, true, false, true, false, false, true];

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Repeat,
    TrySeed,
    Narrow,
    Confirm,
}

/// What a run gave.
pub struct Seen<R> {
    pub result: R,
    /// Higher for a worse end. Of two seeds that differ, the worse is the one to replay.
    pub badness: u8,
    /// The groups that got seeded hashes.
    pub groups: Vec<String>,
}

pub trait Command {
    type Result: Copy + Eq;
    type Error;

    /// About `left` runs come after this one.
    fn run(&mut self, plan: &Plan, step: Step, left: usize) -> Result<Seen<Self::Result>, Self::Error>;
}

#[derive(Debug, PartialEq)]
pub enum Verdict<R> {
    /// The result of every run.
    Independent(R),
    /// Two results of one plan.
    Unstable([R; 2]),
    Dependent(Dependence<R>),
}

#[derive(Debug, PartialEq)]
pub struct Dependence<R> {
    pub good_seed: i64,
    pub bad_seed: i64,
    /// A minimal set of groups; empty if no small set of the known groups explains the difference.
    pub culprits: Vec<String>,
    /// The good seed with the least change that alters the result.
    pub changed: Plan,
    /// Of the good seed, and of `changed`.
    pub results: [R; 2],
    /// The seeds differ even with the culprits held still.
    pub is_partial: bool,
}

/// Runs the first seed twice, then up to `more_seeds` others.
pub fn search<C: Command>(command: &mut C, more_seeds: u32) -> Result<Verdict<C::Result>, C::Error> {
    match (Search { command, seen: HashMap::new(), groups: BTreeSet::new(), left: more_seeds as usize + 2 })
        .decide(more_seeds)
    {
        Ok(verdict) => Ok(verdict),
        Err(Stop::Unstable(results)) => Ok(Verdict::Unstable(results)),
        Err(Stop::Failed(error)) => Err(error),
    }
}

enum Stop<C: Command> {
    Unstable([C::Result; 2]),
    Failed(C::Error),
}

struct Search<'c, C: Command> {
    command: &'c mut C,
    seen: HashMap<Plan, (C::Result, u8)>,
    groups: BTreeSet<String>,
    /// An estimate of the runs to come.
    left: usize,
}

impl<C: Command> Search<'_, C> {
    fn decide(&mut self, more_seeds: u32) -> Result<Verdict<C::Result>, Stop<C>> {
        self.run(Plan::of(FIRST_SEED), Step::TrySeed)?;
        let first = self.run(Plan::of(FIRST_SEED), Step::Repeat)?;
        for seed in FIRST_SEED + 1..=FIRST_SEED + i64::from(more_seeds) {
            if self.run(Plan::of(seed), Step::TrySeed)? != first {
                let mut seeds = [FIRST_SEED, seed];
                seeds.sort_by_key(|&seed| self.seen[&Plan::of(seed)].1);
                return self.explain(seeds[0], seeds[1]).map(Verdict::Dependent);
            }
        }
        Ok(Verdict::Independent(first))
    }

    fn explain(&mut self, good_seed: i64, bad_seed: i64) -> Result<Dependence<C::Result>, Stop<C>> {
        self.left = self.groups.len().max(1).ilog2() as usize + CONFIRMATION.len() + 6;
        // Most flaky commands that agreed twice by luck end here, before the search is paid for.
        self.run(Plan::of(bad_seed), Step::Repeat)?;
        let good = self.run(Plan::of(good_seed), Step::Repeat)?;

        let mut suspects: Vec<String> = self.groups.iter().cloned().collect();
        suspects.sort_by_cached_key(|group| unlikeliness(group));
        let mut differs =
            |groups: &[String]| Ok(self.recall(Plan::mixed(good_seed, bad_seed, groups), Step::Narrow)? != good);
        // A JVM that was killed has not told its groups, so those that are known may not suffice.
        let culprits = if differs(&suspects)? { minimal(&suspects, differs)?.unwrap_or_default() } else { Vec::new() };

        let is_named = !culprits.is_empty();
        let is_partial = is_named && self.run(Plan::mixed(bad_seed, good_seed, &culprits), Step::Narrow)? != good;
        let changed = if is_named { Plan::mixed(good_seed, bad_seed, &culprits) } else { Plan::of(bad_seed) };
        let results = [good, self.recall(changed.clone(), Step::Confirm)?];
        self.left = CONFIRMATION.len() + 1;
        for is_changed in CONFIRMATION {
            self.run(if is_changed { changed.clone() } else { Plan::of(good_seed) }, Step::Confirm)?;
        }
        Ok(Dependence { good_seed, bad_seed, culprits, changed, results, is_partial })
    }

    /// Ends the search if the same plan gave another result before.
    fn run(&mut self, plan: Plan, step: Step) -> Result<C::Result, Stop<C>> {
        let least = if step == Step::Narrow { CONFIRMATION.len() + 1 } else { 0 };
        self.left = self.left.saturating_sub(1).max(least);
        let Seen { result, badness, groups } = self.command.run(&plan, step, self.left).map_err(Stop::Failed)?;
        self.groups.extend(groups);
        match self.seen.insert(plan, (result, badness)) {
            Some((earlier, _)) if earlier != result => Err(Stop::Unstable([earlier, result])),
            _ => Ok(result),
        }
    }

    fn recall(&mut self, plan: Plan, step: Step) -> Result<C::Result, Stop<C>> {
        self.seen.get(&plan).map(|&(result, _)| Ok(result)).unwrap_or_else(|| self.run(plan, step))
    }
}
