//! The distinct steps of a heap, numbered so that the better name for a holder has the lower number.

use std::cmp::Reverse;

use foldhash::HashMap;
use idhash_graph::ownership::{self, Owner};
use idhash_graph::{RootKind, Step};
use idhash_report::render::patterns_of;

pub type StepNumber = u32;

/// The heading of node 0.
pub const NO_STEP: StepNumber = u32::MAX;

pub struct Steps {
    pub all: Vec<Step>,
    ranks: Vec<Option<Owner>>,
    /// Whether what lies above the step says nothing about what lies below it.
    starts_anew: Vec<bool>,
}

impl Steps {
    /// Also gives the number of each of these.
    pub fn of(mut steps: Vec<Step>) -> (Steps, Vec<StepNumber>) {
        merge_roots(&mut steps);
        let mut distinct: HashMap<&Step, StepNumber> = steps.iter().map(|step| (step, 0)).collect();
        let mut all: Vec<&Step> = distinct.keys().copied().collect();
        all.sort_by_cached_key(|&step| (Reverse(ownership::rank(step)), is_passing(step), step));
        distinct.extend(all.iter().copied().zip(0..));
        let numbers = steps.iter().map(|step| distinct[step]).collect();
        let ranks = all.iter().map(|step| ownership::rank(step)).collect();
        let starts_anew = all
            .iter()
            .map(|step| matches!(step, Step::Root(_)) || is_static_field(step))
            .collect();
        (
            Steps {
                all: all.into_iter().cloned().collect(),
                ranks,
                starts_anew,
            },
            numbers,
        )
    }

    pub fn get(&self, step: StepNumber) -> &Step {
        &self.all[step as usize]
    }

    pub fn rank(&self, step: StepNumber) -> Option<Owner> {
        self.ranks[step as usize]
    }

    /// The step that names a path best, once `step` is added to one that `above` names.
    #[inline(always)]
    pub fn heading(&self, above: StepNumber, step: StepNumber) -> StepNumber {
        let rank = self.rank(step);
        let is_better = self.starts_anew[step as usize]
            || above == NO_STEP
            || rank.is_some() && rank >= self.rank(above);
        if is_better { step } else { above }
    }
}

pub fn is_static_field(step: &Step) -> bool {
    matches!(step, Step::Field(field) if field.is_static)
}

/// Whether it is a root that comes and goes as a thread runs.
pub fn is_passing(step: &Step) -> bool {
    matches!(
        step,
        Step::Root(RootKind::Stack { .. } | RootKind::JniLocal { .. })
    )
}

pub fn is_inside(step: &Step) -> bool {
    matches!(step, Step::Inside(_) | Step::Element { .. })
}

pub fn thread_of(step: &Step) -> Option<&str> {
    match step {
        Step::Root(
            RootKind::Thread(thread)
            | RootKind::Stack { thread, .. }
            | RootKind::JniLocal { thread },
        ) => Some(thread),
        _ => None,
    }
}

/// Threads whose names differ only in their numbers become one, and so do all classes that are never unloaded.
fn merge_roots(steps: &mut [Step]) {
    let shape = |name: &str| -> String {
        let mut characters: Vec<char> = name
            .chars()
            .map(|it| if it.is_ascii_digit() { '0' } else { it })
            .collect();
        characters.dedup_by(|a, b| [*a, *b] == ['0'; 2]);
        characters.into_iter().collect()
    };
    let mut names: HashMap<String, Vec<&str>> = HashMap::default();
    for name in steps.iter().filter_map(thread_of) {
        names.entry(shape(name)).or_default().push(name);
    }
    let pattern =
        |(shape, names): (String, Vec<&str>)| (shape, patterns_of(names.into_iter()).concat());
    let patterns: HashMap<String, String> = names.into_iter().map(pattern).collect();
    for step in steps {
        match step {
            Step::Root(
                RootKind::Thread(thread)
                | RootKind::Stack { thread, .. }
                | RootKind::JniLocal { thread },
            ) => {
                *thread = patterns[&shape(thread)].clone();
            }
            Step::Root(RootKind::Class(class)) => *class = "*".to_owned(),
            _ => {}
        }
    }
}
