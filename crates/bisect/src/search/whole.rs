//! Which runs to make, and what follows from their results.

use std::collections::{BTreeSet, HashMap};

use idhash_report::render::bisect::Step;

use super::minimal::minimal;
use super::seeding::{Seeding, unlikeliness};

/// The last runs: with the culprits changed, or not. No short cycle of failures fits this order, and chance does
/// once in 256 times at most.
const CONFIRMATION: [bool; 8] = [false, true, true, false, true, false, false, true];

/// What a run gave.
pub struct Seen<R> {
    pub result: R,
    /// Higher for a worse end. Of two seeds that differ, the worse is the one to replay.
    pub badness: u8,
    /// The groups that got seeded hashes.
    pub groups: Vec<String>,
}

/// What is searched: anything that gives one result for a seeding.
pub trait Subject {
    type Result: Copy + Eq;
    type Error;

    fn run(&mut self, seeding: &Seeding, step: Step) -> Result<Seen<Self::Result>, Self::Error>;
}

#[derive(Debug, PartialEq)]
pub enum Verdict<R> {
    /// The result of every run.
    Independent(R),
    /// Two results of one seeding.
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
    pub changed: Seeding,
    /// Of the good seed, and of `changed`.
    pub results: [R; 2],
    /// The seeds differ even with the culprits held still.
    pub is_partial: bool,
}

/// Runs the first seed twice, and then the others until one gives another result.
pub fn search<C: Subject>(
    command: &mut C,
    first: i64,
    others: &[i64],
) -> Result<Verdict<C::Result>, C::Error> {
    let mut search = Bisection {
        command,
        seen: HashMap::new(),
        groups: BTreeSet::new(),
    };
    match search.decide(first, others) {
        Ok(verdict) => Ok(verdict),
        Err(Exit::Unstable(results)) => Ok(Verdict::Unstable(results)),
        Err(Exit::Failed(error)) => Err(error),
    }
}

enum Exit<C: Subject> {
    Unstable([C::Result; 2]),
    Failed(C::Error),
}

struct Bisection<'c, C: Subject> {
    command: &'c mut C,
    seen: HashMap<Seeding, (C::Result, u8)>,
    groups: BTreeSet<String>,
}

impl<C: Subject> Bisection<'_, C> {
    fn decide(&mut self, first: i64, others: &[i64]) -> Result<Verdict<C::Result>, Exit<C>> {
        self.run(Seeding::of(first), Step::TrySeed)?;
        let expected = self.run(Seeding::of(first), Step::Repeat)?;
        for &seed in others {
            if self.run(Seeding::of(seed), Step::TrySeed)? != expected {
                let mut seeds = [first, seed];
                seeds.sort_by_key(|&seed| self.seen[&Seeding::of(seed)].1);
                return self.explain(seeds[0], seeds[1]).map(Verdict::Dependent);
            }
        }
        Ok(Verdict::Independent(expected))
    }

    fn explain(&mut self, good_seed: i64, bad_seed: i64) -> Result<Dependence<C::Result>, Exit<C>> {
        // Most flaky commands that agreed twice by luck end here, before the search is paid for.
        self.run(Seeding::of(bad_seed), Step::Repeat)?;
        let good = self.run(Seeding::of(good_seed), Step::Repeat)?;

        let mut suspects: Vec<String> = self.groups.iter().cloned().collect();
        suspects.sort_by_cached_key(|group| unlikeliness(group));
        let mut differs = |groups: &[String]| {
            Ok(self.recall(Seeding::mixed(good_seed, bad_seed, groups), Step::Narrow)? != good)
        };
        // A JVM that was killed has not told its groups, so those that are known may not suffice.
        let culprits = if differs(&suspects)? {
            minimal(&suspects, differs)?.unwrap_or_default()
        } else {
            Vec::new()
        };

        let is_named = !culprits.is_empty();
        let is_partial = is_named
            && self.run(Seeding::mixed(bad_seed, good_seed, &culprits), Step::Narrow)? != good;
        let changed = if is_named {
            Seeding::mixed(good_seed, bad_seed, &culprits)
        } else {
            Seeding::of(bad_seed)
        };
        let results = [good, self.recall(changed.clone(), Step::Confirm)?];
        for is_changed in CONFIRMATION {
            self.run(
                if is_changed {
                    changed.clone()
                } else {
                    Seeding::of(good_seed)
                },
                Step::Confirm,
            )?;
        }
        Ok(Dependence {
            good_seed,
            bad_seed,
            culprits,
            changed,
            results,
            is_partial,
        })
    }

    /// Ends the search if the same seeding gave another result before.
    fn run(&mut self, seeding: Seeding, step: Step) -> Result<C::Result, Exit<C>> {
        let Seen {
            result,
            badness,
            groups,
        } = self.command.run(&seeding, step).map_err(Exit::Failed)?;
        self.groups.extend(groups);
        match self.seen.insert(seeding, (result, badness)) {
            Some((earlier, _)) if earlier != result => Err(Exit::Unstable([earlier, result])),
            _ => Ok(result),
        }
    }

    fn recall(&mut self, seeding: Seeding, step: Step) -> Result<C::Result, Exit<C>> {
        match self.seen.get(&seeding) {
            Some(&(result, _)) => Ok(result),
            None => self.run(seeding, step),
        }
    }
}
