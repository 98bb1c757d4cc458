//! Fitting the questions of many tests into one run.

use std::collections::BTreeMap;

use super::inquiry::{Inquiry, Shared};
use crate::plan::Plan;
use idhash_header::hash::seed::Key;

/// How many later questions a choice is compared with.
const LOOK_AHEAD: usize = 32;

/// Seeds for groups, by their numbers.
pub type Pins = BTreeMap<usize, i64>;

/// Does the test fail under these seeds?
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    /// Any one of these will do.
    pub choices: Vec<Pins>,
    /// The seeds of which all other groups must have one; empty if that does not matter.
    pub rest: Vec<i64>,
    /// The command must be run as the user gave it.
    pub needs_whole_suite: bool,
}

pub struct Run {
    /// By group.
    pub seeds: Vec<i64>,
    /// For groups that no run has had yet.
    pub rest: i64,
    /// The groups that nobody asked about got seeds at random.
    pub is_random: bool,
    pub is_whole_suite: bool,
}

impl Question {
    /// Takes back the way in which this run answered it, unless that is the only one.
    pub fn rule_out(&mut self, run: &Run) {
        if self.rest.len() > 1 {
            self.rest.retain(|&seed| seed != run.rest);
        } else if self.choices.len() > 1 {
            self.choices.retain(|pins| pins.iter().any(|(&group, &seed)| run.seeds[group] != seed));
        }
    }
}

impl Run {
    pub fn plan(&self, groups: &[String]) -> Plan {
        let all = groups.iter().cloned().zip(self.seeds.iter().copied());
        Plan { seed: self.rest, others: all.filter(|&(_, seed)| seed != self.rest).collect() }
    }
}

/// The next run, and which questions it answers.
pub fn next(questions: &[Question], open: &[Inquiry], shared: &Shared) -> (Run, Vec<bool>) {
    let (fixing, sharing): (Vec<_>, Vec<_>) =
        (0..questions.len()).partition(|&index| !questions[index].rest.is_empty());
    // The smaller party waits, and by then more tests may have joined it.
    if fixing.len() > sharing.len() {
        fix_every_group(questions, shared)
    } else {
        share(questions, sharing, open, shared)
    }
}

fn fix_every_group(questions: &[Question], shared: &Shared) -> (Run, Vec<bool>) {
    let answers = |(question, rest): (&Question, i64), other: &Question| {
        let is_alike = (&other.choices, other.needs_whole_suite) == (&question.choices, question.needs_whole_suite);
        is_alike && other.rest.contains(&rest)
    };
    let ways = questions.iter().flat_map(|question| question.rest.iter().map(move |&rest| (question, rest)));
    let best = ways.rev().max_by_key(|&way| questions.iter().filter(|other| answers(way, other)).count());
    let (question, rest) = best.expect("a question fixes every group");
    let seeds = (0..shared.groups.len()).map(|group| *question.choices[0].get(&group).unwrap_or(&rest)).collect();
    let run = Run { seeds, rest, is_random: false, is_whole_suite: question.needs_whole_suite };
    (run, questions.iter().map(|other| answers((question, rest), other)).collect())
}

/// `sharing` are the questions that leave most groups free.
fn share(questions: &[Question], mut sharing: Vec<usize>, open: &[Inquiry], shared: &Shared) -> (Run, Vec<bool>) {
    // Those with one choice go first, since the others can often fit around them.
    sharing.sort_by_key(|&index| (questions[index].choices.len() > 1, open[index].answers()));
    let (mut pins, mut answered) = (Pins::new(), vec![false; questions.len()]);
    let mut sharing = Vec::from_iter(sharing.into_iter().map(|index| (index, &questions[index].choices)));
    while !sharing.is_empty() {
        let (index, choices) = sharing.remove(0);
        let fits =
            |pins: &Pins, choice: &Pins| choice.iter().all(|(group, seed)| pins.get(group).is_none_or(|it| it == seed));
        let company = |choice: &&Pins| {
            sharing.iter().take(LOOK_AHEAD).filter(|(_, others)| others.iter().any(|it| fits(choice, it))).count()
        };
        if let Some(choice) = choices.iter().filter(|choice| fits(&pins, choice)).rev().max_by_key(company) {
            pins.extend(choice);
            answered[index] = true;
        }
    }
    let seed_count = shared.failures_by_seed.len() as u32;
    let at_random =
        |group: usize| i64::from(Key::of("run").number(group as u64).hash(shared.runs.len() as i64, seed_count) - 1);
    let seeds = (0..shared.groups.len()).map(|group| pins.get(&group).copied().unwrap_or_else(|| at_random(group)));
    (Run { seeds: seeds.collect(), rest: 0, is_random: true, is_whole_suite: false }, answered)
}
