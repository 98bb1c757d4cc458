//! Fitting the questions of many tests into one run.

use std::collections::{BTreeMap, HashSet};

use crate::search::seeding::Seeding;
use idhash_header::hash::seed::Key;

/// How many later questions a choice is compared with.
const LOOK_AHEAD: usize = 32;

/// What all inquiries see.
pub struct Board {
    /// The likeliest first. A group's number is its place here.
    pub groups: Vec<String>,
    /// How many of them are the project's own.
    pub own_groups: usize,
    /// How many of the varying tests each seed failed. Tests that choose the same seeds can share more runs.
    pub failures_by_seed: Vec<usize>,
    /// The groups that are suspects of several tests.
    pub contested: HashSet<usize>,
    /// Whether the first seed leaves every group as the JVM has it, so that it disturbs no test.
    pub has_neutral_seed: bool,
    pub runs: Vec<Run>,
}

/// Seeds for groups, by their numbers. A seed too goes by its place in the sweep.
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
            self.choices
                .retain(|pins| pins.iter().any(|(&group, &seed)| run.seeds[group] != seed));
        }
    }
}

impl Run {
    pub fn seeding(&self, groups: &[String], swept: &[i64]) -> Seeding {
        let others = groups
            .iter()
            .zip(&self.seeds)
            .filter(|&(_, &seed)| seed != self.rest);
        let others = others.map(|(group, &seed)| (group.clone(), swept[seed as usize]));
        Seeding {
            seed: swept[self.rest as usize],
            others: others.collect(),
        }
    }
}

/// The next run, and which questions it answers. `served` tells how many answers the asker of each has had.
pub fn next(questions: &[Question], served: &[usize], board: &Board) -> (Run, Vec<bool>) {
    let (fixing, sharing): (Vec<_>, Vec<_>) =
        (0..questions.len()).partition(|&index| !questions[index].rest.is_empty());
    // The smaller party waits, and by then more tests may have joined it.
    if fixing.len() > sharing.len() {
        fix_every_group(questions, board)
    } else {
        share(questions, sharing, served, board)
    }
}

fn fix_every_group(questions: &[Question], board: &Board) -> (Run, Vec<bool>) {
    let answers = |(question, rest): (&Question, i64), other: &Question| {
        let is_alike = (&other.choices, other.needs_whole_suite)
            == (&question.choices, question.needs_whole_suite);
        is_alike && other.rest.contains(&rest)
    };
    let ways = questions
        .iter()
        .flat_map(|question| question.rest.iter().map(move |&rest| (question, rest)));
    let best = ways
        .rev()
        .max_by_key(|&way| questions.iter().filter(|other| answers(way, other)).count());
    let (question, rest) = best.expect("a question fixes every group");
    let seeds = (0..board.groups.len())
        .map(|group| *question.choices[0].get(&group).unwrap_or(&rest))
        .collect();
    let run = Run {
        seeds,
        rest,
        is_random: false,
        is_whole_suite: question.needs_whole_suite,
    };
    (
        run,
        questions
            .iter()
            .map(|other| answers((question, rest), other))
            .collect(),
    )
}

/// `sharing` are the questions that leave most groups free.
fn share(
    questions: &[Question],
    mut sharing: Vec<usize>,
    served: &[usize],
    board: &Board,
) -> (Run, Vec<bool>) {
    // Those with one choice go first, since the others can often fit around them.
    sharing.sort_by_key(|&index| (questions[index].choices.len() > 1, served[index]));
    let (mut pins, mut answered) = (Pins::new(), vec![false; questions.len()]);
    let mut sharing = Vec::from_iter(
        sharing
            .into_iter()
            .map(|index| (index, &questions[index].choices)),
    );
    while !sharing.is_empty() {
        let (index, choices) = sharing.remove(0);
        let fits = |pins: &Pins, choice: &Pins| {
            choice
                .iter()
                .all(|(group, seed)| pins.get(group).is_none_or(|it| it == seed))
        };
        let company = |choice: &&Pins| {
            sharing
                .iter()
                .take(LOOK_AHEAD)
                .filter(|(_, others)| others.iter().any(|it| fits(choice, it)))
                .count()
        };
        if let Some(choice) = choices
            .iter()
            .filter(|choice| fits(&pins, choice))
            .rev()
            .max_by_key(company)
        {
            pins.extend(choice);
            answered[index] = true;
        }
    }
    let seed_count = board.failures_by_seed.len() as u32;
    let at_random = |group: usize| {
        i64::from(
            Key::of("run")
                .number(group as u64)
                .hash(board.runs.len() as i64, seed_count)
                - 1,
        )
    };
    let wants_random =
        |question: &Question| question.rest.is_empty() && question.choices == [Pins::new()];
    let is_random = !board.has_neutral_seed || questions.iter().any(wants_random);
    let free = |group: usize| if is_random { at_random(group) } else { 0 };
    let seeds = (0..board.groups.len())
        .map(|group| pins.get(&group).copied().unwrap_or_else(|| free(group)));
    (
        Run {
            seeds: seeds.collect(),
            rest: 0,
            is_random,
            is_whole_suite: false,
        },
        answered,
    )
}
