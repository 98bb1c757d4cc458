//! Making sure of a deadlock in a JVM that runs, where threads that were read at different moments can seem to form one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use idhash_report::{Doing, Frame, Thread};

use super::candidates::Candidates;
use super::futures::Futures;
use super::graph::Knot;
use super::owners::Owners;
use super::pools::Task;
use super::rescuers;
use super::seen::SeenThread;
use super::snapshot::Snapshot;
use super::survey::LockSurvey;
use super::waits::Waits;
use crate::heap::{Heap, Result};

/// How often the whole JVM is read, while some cycle dissolves or some blocked thread has no known owner.
const SURVEYS: usize = 4;
const BETWEEN_READS: Duration = Duration::from_millis(10);
/// A cycle is a deadlock once so many more reads agree. One during which none of its threads ran counts for half.
const AGREEING_READS: u32 = 8;

/// A JVM thrashes if it is found collecting at half of these looks.
const LOOKS: u32 = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);
/// How long such a JVM is searched for a cycle, before it is read as patiently as any other.
const SEARCH_AMID_COLLECTIONS: Duration = Duration::from_secs(1);

/// A snapshot, and those of its knots that are proved.
pub struct Proof {
    pub snapshot: Snapshot,
    pub deadlocks: Vec<Knot>,
    /// Blocked threads whose lock or owner could not be read, twice in a row.
    pub unresolved: u64,
    /// There was a cycle, and its threads could not be read again.
    pub has_unconfirmed_cycle: bool,
    /// The threads of the cycles that other code can end, by completing or cancelling a future.
    pub in_rescuable_cycles: u64,
    pub may_have_virtual_threads: bool,
}

/// Each member of a knot, what it does where, and which members it waits for.
type Signature = Vec<(Thread, Doing, Rc<[Frame]>, BTreeSet<Option<i64>>)>;

struct Analysis {
    waits: Waits,
    knots: Vec<(Knot, Signature)>,
}

impl Analysis {
    fn of(heap: &Heap, snapshot: &Snapshot) -> Analysis {
        let (threads, waits) = (
            &snapshot.threads,
            Waits::of(snapshot, &Owners::of(heap.jvm, snapshot)),
        );
        let sign = |knot: Knot| {
            let members: HashSet<usize> = knot.members.iter().copied().collect();
            let describe = |&member: &usize| {
                let (thread, cause) = (&threads[member], &waits.causes[member]);
                let awaited = cause
                    .awaited()
                    .iter()
                    .filter(|it| members.contains(it))
                    .map(|&it| threads[it].name.id);
                (
                    thread.name.clone(),
                    cause.doing,
                    thread.frames.clone(),
                    awaited.collect(),
                )
            };
            let mut signature: Signature = knot.members.iter().map(describe).collect();
            signature.sort_by_key(|(thread, ..)| thread.id);
            (knot, signature)
        };
        let knots = waits.knots(snapshot).into_iter().map(sign).collect();
        Analysis { waits, knots }
    }

    fn has(&self, signature: &Signature) -> bool {
        self.knots.iter().any(|(_, own)| own == signature)
    }

    fn unresolved(&self, snapshot: &Snapshot) -> HashSet<Option<i64>> {
        let causes = self.waits.causes.iter().zip(&snapshot.threads);
        causes
            .filter(|(cause, _)| cause.is_unresolved)
            .map(|(_, thread)| thread.name.id)
            .collect()
    }

    /// The members of the knots, and all whom they wait for.
    fn involved<'s>(&self, snapshot: &'s Snapshot) -> Vec<&'s SeenThread> {
        let mut next: Vec<usize> = self
            .knots
            .iter()
            .flat_map(|(knot, _)| &knot.members)
            .copied()
            .collect();
        let mut involved = BTreeSet::new();
        while let Some(thread) = next.pop() {
            if involved.insert(thread) {
                next.extend(self.waits.causes[thread].awaited());
            }
        }
        involved
            .into_iter()
            .map(|thread| &snapshot.threads[thread])
            .collect()
    }
}

impl Proof {
    pub fn of_everything(survey: LockSurvey) -> Result<Proof> {
        if let Some(proof) = Proof::amid_collections(survey)? {
            return Ok(proof);
        }
        Proof::of(survey, || survey.everything())
    }

    pub fn of_platform_threads(survey: LockSurvey) -> Result<Proof> {
        Proof::of(survey, || survey.platform_threads())
    }

    fn new(heap: &Heap, snapshot: Snapshot, knots: Vec<(Knot, Signature)>) -> Proof {
        Proof {
            may_have_virtual_threads: snapshot.unwalked.is_some()
                && Candidates::may_have_virtual_threads(heap.jvm),
            deadlocks: knots.into_iter().map(|(knot, _)| knot).collect(),
            unresolved: 0,
            has_unconfirmed_cycle: false,
            in_rescuable_cycles: 0,
            snapshot,
        }
    }

    fn of(survey: LockSurvey, read: impl Fn() -> Result<Snapshot>) -> Result<Proof> {
        let (heap, mut surveys, mut earlier) = (survey.heap(), 0, None::<HashSet<_>>);
        loop {
            let snapshot = read()?;
            surveys += 1;
            let mut analysis = Analysis::of(heap, &snapshot);
            let (seen, unresolved) = (analysis.knots.len(), analysis.unresolved(&snapshot));
            let can_change = heap.collections.can_change();
            let has_unconfirmed_cycle = can_change && !confirm(survey, &snapshot, &mut analysis)?;
            let lasting = unresolved
                .iter()
                .filter(|&it| earlier.as_ref().is_none_or(|earlier| earlier.contains(it)));
            let lasting = lasting.count() as u64;
            if !can_change || surveys == SURVEYS || lasting == 0 && analysis.knots.len() == seen {
                let mut proof = Proof::new(heap, snapshot, analysis.knots);
                (proof.unresolved, proof.has_unconfirmed_cycle) = (lasting, has_unconfirmed_cycle);
                return proof.without_rescuable(heap);
            }
            earlier = Some(unresolved);
            sleep(BETWEEN_READS);
        }
    }

    /// Drops each deadlock in which a thread waits for a future that other code can complete or cancel.
    fn without_rescuable(mut self, heap: &Heap) -> Result<Proof> {
        loop {
            let (threads, tasks) = (&self.snapshot.threads, &mut self.snapshot.pools.tasks);
            let awaits_task = |&member: &usize| {
                threads[member]
                    .name
                    .id
                    .is_some_and(|id| tasks.contains_key(&id))
            };
            let has_future = |knot: &Knot| knot.members.iter().any(awaits_task);
            if !self.deadlocks.iter().any(has_future) {
                return Ok(self);
            }
            let stuck = self
                .deadlocks
                .iter()
                .flat_map(|knot| knot.members.iter().chain(&knot.queued));
            let stuck: Vec<&SeenThread> = stuck.map(|&thread| &threads[thread]).collect();
            let Some(found) =
                rescuers::search(heap, &Futures::new(heap.objects(), threads), &stuck)?
            else {
                self.deadlocks.retain(|knot| !has_future(knot));
                self.has_unconfirmed_cycle = true;
                return Ok(self);
            };
            let waiters = tasks.len();
            tasks.retain(|id, task| {
                let is_queued = matches!(task, Task::Queued(_));
                !(found.captured.contains(id) || is_queued && found.reachable.contains(id))
            });
            if tasks.len() == waiters {
                return Ok(self);
            }
            // The threads that can go on now may have further futures in hand.
            let proved: HashSet<usize> = self
                .deadlocks
                .iter()
                .flat_map(|knot| knot.members.clone())
                .collect();
            let knots = Analysis::of(heap, &self.snapshot)
                .knots
                .into_iter()
                .map(|(knot, _)| knot);
            self.deadlocks = knots
                .filter(|knot| knot.members.iter().all(|it| proved.contains(it)))
                .collect();
            let still: usize = self.deadlocks.iter().map(|knot| knot.members.len()).sum();
            self.in_rescuable_cycles += (proved.len() - still) as u64;
        }
    }

    /// A collector that runs back to back leaves no time to read. But it stops every thread, and what it tears in one
    /// collection it does not tear alike in the next. So a cycle counts if it looks just the same in both.
    fn amid_collections(survey: LockSurvey) -> Result<Option<Proof>> {
        let (heap, collections) = (survey.heap(), &survey.heap().collections);
        if !collections.can_change() || !is_thrashing(heap)? {
            return Ok(None);
        }
        let (deadline, mut last_seen) = (collections.deadline(0), Instant::now());
        // For each cycle, the collection in which it was first seen, and how often it has been since.
        let mut sightings = HashMap::<Signature, (u32, u32)>::new();
        while last_seen.elapsed() < SEARCH_AMID_COLLECTIONS && deadline.check().is_ok() {
            let began = collections.now()?.collections;
            let snapshot = survey.amid_collections()?;
            let (ended, analysis) = (collections.now()?, Analysis::of(heap, &snapshot));
            let mut are_proved = !analysis.knots.is_empty();
            for (_, signature) in &analysis.knots {
                // A name that cannot be read is missing in the same way each time.
                are_proved &= signature.iter().all(|(thread, ..)| thread.name.is_some());
                let (first, times) = sightings
                    .entry(signature.clone())
                    .or_insert((ended.collections, 0));
                *times += 1;
                are_proved &= *times > AGREEING_READS && (began > *first || !ended.is_collecting);
                last_seen = Instant::now();
            }
            if are_proved {
                let proof = Proof::new(heap, snapshot, analysis.knots);
                return proof.without_rescuable(heap).map(Some);
            }
            sleep(BETWEEN_LOOKS);
        }
        Ok(None)
    }
}

fn is_thrashing(heap: &Heap) -> Result<bool> {
    let mut quiet = 0;
    for look in 1..=LOOKS {
        if !heap.collections.now()?.is_collecting {
            quiet += 1;
        }
        if quiet > LOOKS / 2 || look == 3 && quiet == look {
            return Ok(false);
        }
        sleep(BETWEEN_LOOKS);
    }
    Ok(true)
}

/// Drops each knot that a later read does not show. Tells whether its threads could always be read.
fn confirm(survey: LockSurvey, snapshot: &Snapshot, analysis: &mut Analysis) -> Result<bool> {
    let involved = analysis.involved(snapshot);
    let usage = || -> Option<Vec<_>> {
        involved
            .iter()
            .map(|thread| survey.native.usage(thread.tid?))
            .collect()
    };
    let mut agreed = 0;
    while agreed < AGREEING_READS && !analysis.knots.is_empty() {
        let before = usage();
        sleep(BETWEEN_READS);
        let again = survey.again(&involved)?;
        agreed += if before.is_some() && usage() == before {
            AGREEING_READS / 2
        } else {
            1
        };
        let (later, known) = (Analysis::of(survey.heap(), &again), analysis.knots.len());
        analysis.knots.retain(|(_, signature)| later.has(signature));
        if (again.unwalked.is_some() || again.lacks_pools) && analysis.knots.len() < known {
            analysis.knots.clear();
            return Ok(false);
        }
    }
    Ok(true)
}
