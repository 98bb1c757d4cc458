//! What to call the holder of a junction: the one step that leads to it, or the fields that share it.

use foldhash::HashMap;

use crate::dominators::{Dominators, Spans, UNREACHED};
use crate::index::Index;
use crate::junctions::Junctions;
use crate::space::{Column, NoRoom};
use crate::steps::{NO_STEP, StepNumber};

const NAMED: usize = 3;

/// Beside the step to a junction: it is taken from the dominator itself, and other steps lead there too.
const DIRECT: u32 = 1 << 31;
const MIXED: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Step(StepNumber),
    /// Somewhere within the dominator, by ways that all have its heading.
    Inside,
    /// The number of its [`Sharers`].
    Shared(u32),
}

impl Name {
    #[inline(always)]
    pub fn encode(self) -> u32 {
        match self {
            Name::Inside => 0,
            Name::Step(step) => step << 1 | 1,
            Name::Shared(sharers) => sharers << 1,
        }
    }

    #[inline(always)]
    pub fn decode(code: u32) -> Name {
        match code {
            0 => Name::Inside,
            _ if code & 1 == 1 => Name::Step(code >> 1),
            _ => Name::Shared(code >> 1),
        }
    }
}

/// The headings of the ways to an object, the best first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sharers {
    headings: [StepNumber; NAMED],
    pub has_more: bool,
}

impl Sharers {
    const NONE: Sharers = Sharers {
        headings: [NO_STEP; NAMED],
        has_more: false,
    };

    pub fn headings(&self) -> &[StepNumber] {
        &self.headings[..self.headings.partition_point(|&heading| heading != NO_STEP)]
    }

    fn with(mut self, heading: StepNumber) -> Sharers {
        let last = self.headings[NAMED - 1];
        self.has_more |= last != NO_STEP;
        self.headings[NAMED - 1] = last.min(heading);
        self.headings.sort_unstable();
        self
    }
}

pub struct Names {
    /// By a junction's position, for [`Name::decode`].
    pub codes: Column,
    pub sharers: Vec<Sharers>,
}

impl Names {
    pub fn of(
        index: &Index,
        junctions: &Junctions,
        dominators: &Dominators,
    ) -> Result<Names, NoRoom> {
        let (positions, above) = (&dominators.positions[..], &dominators.above[..]);
        let edges = || {
            let placed = junctions.edges.rows().map(|[holder, held, step, heading]| {
                (
                    positions[holder as usize],
                    positions[held as usize] as usize,
                    step as u32,
                    heading as u32,
                )
            });
            placed.filter(|edge| edge.0 != UNREACHED)
        };
        let spans = Spans::of(&index.space, above)?;
        let (mut codes, mut steps) = (
            index.space.column(above.len())?,
            index.space.column(above.len())?,
        );
        let (mut sharers, mut numbers) = (vec![Sharers::NONE], HashMap::default());
        // Neighbours mostly get the same heading added to the same sharers.
        let mut last = ((u32::MAX, NO_STEP), 0);
        // A way back from what an object keeps alive does not hold it.
        for (holder, held, step, heading) in
            edges().filter(|edge| !spans.dominates(edge.1, edge.0 as usize))
        {
            let (known, heading) = (
                sharers[codes[held] as usize],
                index.steps.heading(heading, step),
            );
            let before = if codes[held] == 0 { step } else { steps[held] };
            let mixed = if before & !DIRECT == step { 0 } else { MIXED };
            steps[held] = mixed
                | if holder == above[held] {
                    DIRECT | step
                } else {
                    before
                };
            if !known.headings.contains(&heading) {
                let added = (codes[held], heading);
                if last.0 != added {
                    let more = numbers
                        .entry(known.with(heading))
                        .or_insert_with_key(|&more| {
                            sharers.push(more);
                            sharers.len() as u32 - 1
                        });
                    last = (added, *more);
                }
                codes[held] = last.1;
            }
        }
        drop(spans);

        let mut headings = index.space.column(above.len())?;
        edges().for_each(|(holder, _, _, heading)| headings[holder as usize] = heading);
        for position in 1..above.len() {
            let (flags, step) = (
                steps[position] & (DIRECT | MIXED),
                steps[position] & !(DIRECT | MIXED),
            );
            let is_one_way =
                flags == DIRECT || flags & DIRECT != 0 && index.steps.get(step).field().is_none();
            let name = match sharers[codes[position] as usize].headings() {
                [_] if is_one_way => Name::Step(step),
                &[heading] if heading == headings[above[position] as usize] => Name::Inside,
                _ => Name::Shared(codes[position]),
            };
            codes[position] = name.encode();
        }
        Ok(Names { codes, sharers })
    }
}
