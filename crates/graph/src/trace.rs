//! Reaching objects from the roots, by the firmest references first, while a collector may move them.
//!
//! When the graph is interrupted, the settled objects that were reached stay reached, and the fleeting ones are
//! forgotten. The trace goes on among the settled ones. It skips those that have been promoted since, which it would
//! find there by a detour. Then it looks for the forgotten ones again, from the roots and from each settled object that
//! held one. So it ends once the live fleeting objects can be read between two collections, however long the rest takes.

pub use crate::visitor::{Reached, Visitor};

use crate::frontier::{Batch, Frontier};
use crate::graph::{Copies, Edge, Id, Object, ObjectGraph, Skimmed};
use crate::strength::Strength;

/// After so many steps, the trace looks at its memory and tells its progress.
const STEPS_PER_CHECK: usize = 1 << 12;
/// How often the head of a queue is read again while that leads to new objects.
const HEAD_READS: usize = 8;
/// Leaves room for all that can be reached between two checks.
const MAX_NUMBER: u32 = u32::MAX - (1 << 28);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Nothing more is reachable, as far as the graph has no gaps.
    Complete,
    /// The visitor had what it wanted.
    Stopped,
    /// Collections left no time.
    Collected,
    /// It would have taken more memory than it may.
    TooLarge,
}

#[derive(Clone, Copy, Debug)]
pub struct Traced {
    pub end: End,
    /// A reference led to no object.
    pub has_unreadable: bool,
}

/// One slice of an object's references.
#[derive(Clone, Copy)]
struct Scan {
    id: Id,
    number: u32,
    slice: u32,
    is_settled: bool,
    /// The slices after it are still to be read.
    goes_on: bool,
}

enum Break<E> {
    Interrupted,
    End(End),
    Failed(E),
}

type Flow<G> = Result<(), Break<<G as ObjectGraph>::Error>>;

/// What is to be read when the trace comes to one strength.
#[derive(Default)]
struct Stage {
    /// They have references of this strength.
    put_off: Vec<Scan>,
    /// Settled objects that led to fleeting ones.
    entrances: Vec<Scan>,
    heads: Vec<Scan>,
}

/// What a scan has left for later.
#[derive(Clone, Copy, Default)]
struct Left {
    has_more: bool,
    /// A bit for each strength of the references that were not followed.
    weaker: u8,
    holds_fleeting: bool,
}

struct Tracer<'t, G, V> {
    graph: &'t mut G,
    visitor: &'t mut V,
    budget: u64,
    frontier: Frontier,
    batch: Batch,
    /// The last one first.
    scans: Vec<Scan>,
    stages: [Stage; Strength::ALL.len()],
    strength: Strength,
    skips_forgotten: bool,
    was_interrupted: bool,
    has_started_over: bool,
    next_number: u32,
    /// Of the present scan, those that led to new objects.
    edges: Vec<Edge>,
    /// Room for its strong references.
    strong: Vec<(Edge, Id)>,
    /// Since the last check.
    steps: usize,
    has_unreadable: bool,
}

/// Reaches all that is held at least as firmly as `weakest`, in at most `budget` bytes of memory.
pub fn trace<G: ObjectGraph>(
    graph: &mut G,
    visitor: &mut impl Visitor<G>,
    weakest: Strength,
    budget: u64,
) -> Result<Traced, G::Error> {
    let Some(settled) = graph.settle()? else {
        return Ok(Traced {
            end: End::Collected,
            has_unreadable: false,
        });
    };
    let mut tracer = Tracer {
        graph,
        visitor,
        budget,
        frontier: Frontier::new(settled),
        batch: Batch::default(),
        scans: Vec::new(),
        stages: Default::default(),
        strength: Strength::Strong,
        skips_forgotten: false,
        was_interrupted: false,
        has_started_over: false,
        next_number: 0,
        edges: Vec::new(),
        strong: Vec::new(),
        steps: 0,
        has_unreadable: false,
    };
    let end = loop {
        match tracer.run(weakest) {
            Ok(()) => break End::Complete,
            Err(Break::End(end)) => break end,
            Err(Break::Failed(error)) => return Err(error),
            Err(Break::Interrupted) if tracer.recover()? => {}
            Err(Break::Interrupted) => break End::Collected,
        }
    };
    Ok(Traced {
        end,
        has_unreadable: tracer.has_unreadable,
    })
}

impl<G: ObjectGraph, V: Visitor<G>> Tracer<'_, G, V> {
    fn run(&mut self, weakest: Strength) -> Flow<G> {
        // What an interruption has left is settled, and no further one can undo the work on it.
        self.skips_forgotten = true;
        if self.can_meet_promoted_roots() {
            self.add_roots()?;
        }
        self.exhaust()?;
        self.skips_forgotten = false;
        for strength in Strength::ALL
            .into_iter()
            .filter(|&strength| strength <= weakest)
        {
            self.strength = strength;
            self.add_roots()?;
            self.schedule();
            self.exhaust()?;
            self.read_heads_again()?;
        }
        self.check_budget()
    }

    /// In a gap, a promoted object cannot be told from an old one. If it is a root's own, that root has to come first.
    fn can_meet_promoted_roots(&self) -> bool {
        let has_work =
            !self.frontier.is_empty() || !self.scans.is_empty() || self.batch.first().is_some();
        has_work
            && self.graph.promotes_into_gaps()
            && self.strength == Strength::Strong
            && !V::SEES_ALL
    }

    /// Tells whether the trace can go on.
    fn recover(&mut self) -> Result<bool, G::Error> {
        self.graph.note_setback(self.frontier.settled_objects());
        let Some(settled) = self.graph.settle()? else {
            return Ok(false);
        };
        self.was_interrupted = true;
        if !self.frontier.has_stayed(&settled) {
            self.has_started_over = true;
            self.frontier = Frontier::new(settled);
            (self.batch, self.scans, self.stages, self.next_number) = Default::default();
            self.visitor.forget_all();
            return Ok(true);
        }
        self.frontier
            .forget_fleeting(settled, !self.skips_forgotten);
        self.visitor.forget_fleeting();
        if !self.batch.is_settled {
            self.batch = Batch::default();
        }
        // A scan that is only repeated would find nothing among the settled objects now, and can wait for its stage.
        let repeated = self.scans.extract_if(.., |scan| !scan.goes_on);
        self.stages[self.strength as usize].put_off.extend(repeated);
        self.scans.retain(|scan| scan.is_settled);
        for stage in &mut self.stages {
            stage.put_off.retain(|scan| scan.is_settled);
            stage.heads.retain(|scan| scan.is_settled);
        }
        Ok(true)
    }

    fn check_interruption(&self) -> Flow<G> {
        if self.graph.is_interrupted() {
            Err(Break::Interrupted)
        } else {
            Ok(())
        }
    }

    fn add_roots(&mut self) -> Flow<G> {
        let roots = self.graph.roots(self.strength).map_err(Break::Failed)?;
        self.check_interruption()?;
        for (id, root) in roots {
            if !self.visitor.takes_root(self.graph, &root) || self.is_leftover(id)? {
                continue;
            }
            if self
                .frontier
                .reach(id, self.next_number, self.skips_forgotten)
            {
                self.next_number += 1;
                self.visitor.root(root);
            } else if V::SEES_ALL {
                self.visitor.root_again(root, id, self.strength);
            }
        }
        Ok(())
    }

    fn is_leftover(&mut self, root: Id) -> Result<bool, Break<G::Error>> {
        if self.strength != Strength::Unsure || self.frontier.has(root) {
            return Ok(false);
        }
        let is_leftover = self.graph.is_leftover(root);
        self.check_interruption().map(|()| is_leftover)
    }

    fn schedule(&mut self) {
        let stage = &mut self.stages[self.strength as usize];
        let mut scans = std::mem::take(&mut stage.put_off);
        scans.append(&mut stage.entrances);
        scans.sort_unstable_by_key(|scan| std::cmp::Reverse((scan.id, scan.slice)));
        scans.dedup_by_key(|scan| (scan.id, scan.slice));
        self.scans = scans;
    }

    /// By the time that the first node of a busy queue is read, it has been taken off and leads nowhere. Now that little
    /// else waits, the node is read right after the head.
    fn read_heads_again(&mut self) -> Flow<G> {
        let mut heads = self.stages[self.strength as usize].heads.clone();
        heads.sort_unstable_by_key(|head| head.id);
        for _ in 0..HEAD_READS {
            if heads.is_empty() {
                break;
            }
            self.graph.forget_copies(Copies::All);
            let mut changed = Vec::new();
            for head in heads {
                let before = self.next_number;
                self.scan_again(head)?;
                if self.next_number > before {
                    changed.push(head);
                    self.exhaust()?;
                }
            }
            heads = changed;
        }
        Ok(())
    }

    /// Goes on until nothing waits.
    fn exhaust(&mut self) -> Flow<G> {
        let mut skimmed = Skimmed::default();
        loop {
            self.visit_batch(&mut skimmed)?;
            if self.frontier.take_early(&mut self.batch) {
                continue;
            } else if let Some(scan) = self.scans.pop() {
                self.scan_again(scan)?;
            } else if !self.frontier.take_in_order(&mut self.batch) {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn visit_batch(&mut self, skimmed: &mut Skimmed) -> Flow<G> {
        // An older copy could lack an object that was made just before its holder was read.
        self.graph.forget_copies(Copies::Unfinished);
        while let Some(id) = self.batch.first() {
            skimmed.clear();
            self.graph.skim(self.batch.ids(), skimmed);
            if skimmed.objects.is_empty() {
                self.visit_alone(id)?;
            } else {
                self.visit_skimmed(skimmed)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn visit_alone(&mut self, id: Id) -> Flow<G> {
        let Some(object) = self.graph.object(id) else {
            self.check_interruption()?;
            self.has_unreadable |= self.strength != Strength::Unsure;
            self.batch.take_first();
            return Ok(());
        };
        let scan = self.meet(object)?;
        if !self.visitor.enters(self.graph, object) {
            return Ok(());
        }
        self.scan(object, scan)
    }

    #[inline(never)]
    fn visit_skimmed(&mut self, skimmed: &Skimmed) -> Flow<G> {
        let mut start = 0;
        for &(object, end) in &skimmed.objects {
            let scan = self.meet(object)?;
            if start < end && self.visitor.enters(self.graph, object) {
                let holds_fleeting = self.follow(&skimmed.references[start..end], Strength::Strong);
                let left = Left {
                    holds_fleeting,
                    ..Left::default()
                };
                self.end_scan(object, scan, left)?;
            }
            start = end;
        }
        self.count_steps(skimmed.objects.len())
    }

    /// Tells whether one of them leads to a fleeting object.
    #[inline(always)]
    fn follow(&mut self, references: &[(Edge, Id)], strength: Strength) -> bool {
        let (edges, visitor) = (&mut self.edges, &mut *self.visitor);
        self.frontier.reach_all(
            references,
            self.next_number + edges.len() as u32,
            self.skips_forgotten,
            #[inline(always)]
            |&(edge, target), is_new| {
                if is_new {
                    edges.push(edge);
                } else if V::SEES_ALL {
                    visitor.reference_again(edge, target, strength);
                }
            },
        )
    }

    /// Takes the batch's first object, and gives its first scan.
    #[inline(always)]
    fn meet(&mut self, object: Object) -> Result<Scan, Break<G::Error>> {
        let (strength, is_settled) = (self.strength, self.batch.is_settled);
        let number = self.batch.take_first();
        let reached = Reached {
            object,
            number,
            strength,
            is_settled,
        };
        if self.visitor.object(self.graph, reached).is_break() {
            return Err(Break::End(End::Stopped));
        }
        let scan = Scan {
            id: object.id,
            number,
            slice: 0,
            is_settled,
            goes_on: true,
        };
        if self.graph.class(object.class).is_head && self.graph.can_change() {
            self.stages[strength as usize].heads.push(Scan {
                goes_on: false,
                ..scan
            });
        }
        Ok(scan)
    }

    #[inline(never)]
    fn scan_again(&mut self, scan: Scan) -> Flow<G> {
        if let Some(object) = self.graph.object(scan.id) {
            return self.scan(object, scan);
        }
        if self.graph.is_interrupted() {
            self.scans.push(scan);
        }
        self.check_interruption()
    }

    #[inline(never)]
    fn scan(&mut self, object: Object, scan: Scan) -> Flow<G> {
        let (mut strong, mut others) = (std::mem::take(&mut self.strong), Vec::new());
        strong.clear();
        let has_more = self.graph.references(
            object,
            scan.slice,
            #[inline(always)]
            |edge, target, strength| match strength {
                Strength::Strong => strong.push((edge, target)),
                _ => others.push((edge, target, strength)),
            },
        );
        let mut left = Left {
            has_more,
            weaker: 0,
            holds_fleeting: self.follow(&strong, Strength::Strong),
        };
        self.strong = strong;
        for (edge, target, strength) in others {
            if strength <= self.strength {
                left.holds_fleeting |= self.follow(&[(edge, target)], strength);
            } else if V::SEES_ALL && strength == Strength::Passing || !self.frontier.has(target) {
                left.weaker |= 1 << strength as u8;
            }
        }
        self.end_scan(object, scan, left)?;
        self.count_steps(1)
    }

    #[inline(always)]
    fn end_scan(&mut self, object: Object, scan: Scan, left: Left) -> Flow<G> {
        if !self.edges.is_empty() {
            self.next_number += self.edges.len() as u32;
            self.visitor
                .discovered(self.graph, object, scan.number, &self.edges);
            self.edges.clear();
        }
        if self.graph.is_interrupted() {
            self.scans.push(scan);
            return Err(Break::Interrupted);
        }
        if V::SEES_ALL {
            let lasts = scan.is_settled && !left.holds_fleeting;
            self.visitor
                .scanned(self.graph, object, scan.number, self.strength, lasts);
        }
        if left.has_more || left.weaker != 0 || left.holds_fleeting && scan.is_settled {
            self.remember(scan, left);
        }
        Ok(())
    }

    #[inline(never)]
    fn remember(&mut self, scan: Scan, left: Left) {
        let only_this = Scan {
            goes_on: false,
            ..scan
        };
        if left.has_more && scan.goes_on {
            self.scans.push(Scan {
                slice: scan.slice + 1,
                ..scan
            });
        }
        if left.holds_fleeting && scan.is_settled {
            self.stages[self.strength as usize]
                .entrances
                .push(only_this);
        }
        for (index, stage) in self.stages.iter_mut().enumerate() {
            if left.weaker >> index & 1 == 1 {
                stage.put_off.push(only_this);
            }
        }
    }

    #[inline(always)]
    fn count_steps(&mut self, steps: usize) -> Flow<G> {
        self.steps += steps;
        if self.steps < STEPS_PER_CHECK {
            return Ok(());
        }
        self.steps = 0;
        self.check_budget()
    }

    #[cold]
    fn check_budget(&self) -> Flow<G> {
        let may_rest = !self.has_started_over && (self.skips_forgotten || !self.was_interrupted);
        self.graph.note_progress(self.next_number.into(), may_rest);
        let of_stage =
            |stage: &Stage| stage.put_off.len() + stage.entrances.len() + stage.heads.len();
        let scans = self.scans.len() + self.stages.iter().map(of_stage).sum::<usize>();
        let bytes =
            self.frontier.bytes() + self.visitor.bytes() + (scans * size_of::<Scan>()) as u64;
        if bytes > self.budget || self.next_number > MAX_NUMBER {
            Err(Break::End(End::TooLarge))
        } else {
            Ok(())
        }
    }
}
