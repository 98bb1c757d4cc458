//! Visiting every object once, on several threads, while the JVM may go on allocating and collecting.
//!
//! The result is that of one survey. What the next collection would move is read first, and at once. The rest may take
//! its time, and counts if a later survey finds it unchanged. Whatever fails is read again, under a new survey.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::classes::MetClasses;
use super::collections::Deadline;
use super::collectors::{Area, Stability};
use super::piece::{self, Part, Reader, Setback, Visitor, Walked};
use super::survey::{self, Buffer, Survey, Surveyor, Version};
use super::{Error, Heap, Progress, Result};

/// Each piece has counts of its own, so there must not be too many. A small one is cheaper to read again.
const PIECES: u64 = 96;
const MIN_PIECE_BYTES: u64 = if cfg!(test) { 4 << 10 } else { 4 << 20 };
/// In a frozen heap nothing is read again, and each worker needs only a few.
const FROZEN_PIECES_PER_WORKER: u64 = 4;

/// How often the same place must fail to parse, with nothing moving, before it is taken for damage.
const TRIES_BEFORE_SKIPPING: u32 = 8;
/// After so many wrong guesses, no space is cut any more.
const MAX_WRONG_CUTS: usize = 64;

#[derive(Clone)]
struct Span {
    range: Range<u64>,
    version: Version,
}

/// What is left to read: spans, each with the index of its area in the survey.
type Piece = Vec<(Span, usize)>;

struct Walk<'w, V> {
    heap: &'w Heap<'w>,
    surveyor: Mutex<Surveyor<'w>>,
    done: Vec<(Vec<Span>, Part<V>)>,
    wrong_cuts: HashSet<u64>,
    failures: HashMap<(u64, Version), u32>,
    rounds: u32,
}

pub fn in_address_order<V: Visitor>(
    heap: &Heap,
    new_visitor: impl Fn() -> V + Sync,
) -> Result<Walked<V>> {
    let collections = &heap.collections;
    let mut surveyor = Surveyor::new(heap)?;
    let mut survey = surveyor.survey(collections.deadline(0))?;
    let (first, deadline) = (survey.epoch, collections.deadline(survey.used_bytes()));
    let (surveyor, done) = (Mutex::new(surveyor), Vec::new());
    let mut walk = Walk {
        heap,
        surveyor,
        done,
        wrong_cuts: HashSet::new(),
        failures: HashMap::new(),
        rounds: 0,
    };
    loop {
        let is_read = walk.read(&survey, deadline, &new_visitor)?;
        let later = lock(&walk.surveyor).survey(deadline)?;
        let has_stayed =
            |span: &Span| later.holds(&span.range, span.version) || is_young(&survey, span);
        if is_read & walk.has_same_classes()
            && walk
                .done
                .iter()
                .flat_map(|(spans, _)| spans)
                .all(has_stayed)
        {
            return Ok(Walked {
                parts: walk.done.into_iter().map(|(_, part)| part).collect(),
                epoch: survey.epoch,
                collections: later.epoch.collections.wrapping_sub(first.collections),
                used_bytes: survey.used_bytes(),
                gaps_of_trace: None,
            });
        }
        if collections.can_change() {
            deadline.check()?;
        }
        walk.done.retain(|(spans, _)| {
            spans
                .iter()
                .all(|span| later.holds(&span.range, span.version))
        });
        survey = later;
    }
}

/// Such a span was read before the survey's epoch ended, or not at all.
fn is_young(survey: &Survey, span: &Span) -> bool {
    let after = survey
        .areas
        .partition_point(|(area, _)| area.used.start <= span.range.start);
    survey.areas[..after]
        .last()
        .is_some_and(|(area, _)| area.stability == Stability::UntilNextCollection)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn bytes_of<'s>(spans: impl IntoIterator<Item = &'s Span>) -> u64 {
    spans
        .into_iter()
        .map(|span| span.range.end - span.range.start)
        .sum()
}

impl<V: Visitor> Walk<'_, V> {
    /// Reads what the survey has and `done` has not, and tells whether all of that succeeded.
    fn read(
        &mut self,
        survey: &Survey,
        deadline: Deadline,
        new_visitor: &(impl Fn() -> V + Sync),
    ) -> Result<bool> {
        let (heap, can_change) = (self.heap, self.heap.collections.can_change());
        let buffers = survey::buffers(heap.jvm)?;
        let pieces = self.plan(survey, &buffers);
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let done_bytes = AtomicU64::new(bytes_of(self.done.iter().flat_map(|(spans, _)| spans)));
        let (surveyor, failures, is_first_round) =
            (&self.surveyor, &self.failures, self.rounds == 0);
        self.rounds += 1;
        let read_piece = |piece: &Piece| {
            let mut reader = Reader::new(heap, new_visitor(), survey.epoch.is_collecting);
            for (Span { range, version }, area) in piece {
                let may_skip = |at| {
                    !can_change || failures.get(&(at, *version)) >= Some(&TRIES_BEFORE_SKIPPING)
                };
                let read = reader.read(
                    range.clone(),
                    &survey.areas[*area].0,
                    &buffers,
                    survey.epoch,
                    &may_skip,
                );
                read.map_err(|setback| (setback, *version))?;
                // Surveys must keep up with the collections, or a region could be used again unseen.
                let is_behind = |surveyor: &MutexGuard<Surveyor>| {
                    heap.collections.now() != Ok(surveyor.last_epoch)
                };
                let _ = surveyor
                    .try_lock()
                    .ok()
                    .filter(is_behind)
                    .map(|mut surveyor| surveyor.survey(deadline));
            }
            Ok(reader.finish())
        };
        let work = || {
            while let Some(piece) = pieces.get(next.fetch_add(1, Ordering::Relaxed)) {
                let (result, spans) = (
                    read_piece(piece),
                    piece
                        .iter()
                        .map(|(span, _)| span.clone())
                        .collect::<Vec<_>>(),
                );
                let done_bytes = done_bytes.fetch_add(bytes_of(&spans), Ordering::Relaxed);
                (heap.access.progress)(Progress::Walking {
                    done_bytes,
                    all_bytes: survey.used_bytes(),
                });
                let is_old = piece.iter().all(|(_, area)| {
                    survey.areas[*area].0.stability != Stability::UntilNextCollection
                });
                lock(&results).push((spans, result));
                if is_old && is_first_round && deadline.is_far() {
                    heap.access.workers.rest();
                }
            }
        };
        if !heap.access.workers.run(&work) {
            return Err(Error::Panicked);
        }

        let (mut is_read, mut is_waiting, mut wrong_cuts) = (true, false, HashSet::new());
        for (spans, result) in results.into_inner().map_err(|_| Error::Panicked)? {
            is_read &= result.is_ok();
            match result {
                Ok(part) => self.done.push((spans, part)),
                Err((Setback::Collected, _)) => {}
                Err((Setback::WrongCut(cut), _)) => _ = wrong_cuts.insert(cut),
                Err((Setback::Unparsable(at), version)) => {
                    *self.failures.entry((at, version)).or_default() += 1;
                    is_waiting = true;
                }
            }
        }
        self.done.retain(|(spans, _)| {
            !spans
                .iter()
                .any(|span| wrong_cuts.contains(&span.range.start))
        });
        self.wrong_cuts.extend(wrong_cuts);
        if is_waiting {
            // A thread that is still writing a header may need our processor to finish.
            let tries = self
                .failures
                .values()
                .max()
                .map_or(0, |&tries| tries.min(TRIES_BEFORE_SKIPPING));
            let until = Instant::now() + Duration::from_millis(1 << tries);
            while heap.collections.now()? == survey.epoch && Instant::now() < until {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Ok(is_read)
    }

    /// Drops the parts that met a class whose memory has since gone to another, and tells whether there were none.
    fn has_same_classes(&mut self) -> bool {
        let replaced = if self.heap.collections.is_frozen() {
            Vec::new()
        } else {
            self.heap.classes.forget_replaced()
        };
        let (replaced, parts): (HashSet<_>, _) =
            (replaced.iter().map(Arc::as_ptr).collect(), self.done.len());
        self.done.retain(|(_, part)| {
            !part
                .classes
                .iter()
                .any(|class| replaced.contains(&Arc::as_ptr(class)))
        });
        self.done.len() == parts
    }

    /// The young pieces come first.
    fn plan(&self, survey: &Survey, buffers: &[Buffer]) -> Vec<Piece> {
        let workers = self.heap.access.workers.count() as u64;
        let count = if self.heap.collections.is_frozen() {
            workers * FROZEN_PIECES_PER_WORKER
        } else {
            PIECES
        };
        let piece_bytes = survey
            .used_bytes()
            .div_ceil(count)
            .max(MIN_PIECE_BYTES)
            .next_multiple_of(4096);
        let mut done: Vec<&Range<u64>> = self
            .done
            .iter()
            .flat_map(|(spans, _)| spans)
            .map(|span| &span.range)
            .collect();
        done.sort_by_key(|range| range.start);
        let (mut done, mut classes) = (done.into_iter().peekable(), MetClasses::default());

        // For young and old areas: the pieces, and the bytes in the last one.
        let mut kinds: [(Vec<Piece>, u64); 2] = Default::default();
        for (index, (area, version)) in survey.areas.iter().enumerate() {
            let (pieces, bytes) =
                &mut kinds[usize::from(area.stability != Stability::UntilNextCollection)];
            let mut start = area.used.start;
            while start < area.used.end {
                if let Some(range) = done.next_if(|range| range.start <= start) {
                    start = start.max(range.end);
                    continue;
                }
                let unread = start
                    ..done
                        .peek()
                        .map_or(area.used.end, |range| range.start.min(area.used.end));
                let end = self.cut(area, unread, piece_bytes, buffers, &mut classes);
                if pieces.is_empty() || *bytes >= piece_bytes {
                    pieces.push(Vec::new());
                    *bytes = 0;
                }
                *bytes += end - start;
                pieces.last_mut().into_iter().for_each(|it| {
                    it.push((
                        Span {
                            range: start..end,
                            version: *version,
                        },
                        index,
                    ))
                });
                start = end;
            }
        }
        kinds.into_iter().flat_map(|(pieces, _)| pieces).collect()
    }

    /// The end of the next span. A space has no index of its objects, so that is a guess, which the walk then proves.
    fn cut(
        &self,
        area: &Area,
        unread: Range<u64>,
        piece_bytes: u64,
        buffers: &[Buffer],
        classes: &mut MetClasses,
    ) -> u64 {
        let may_cut =
            area.marks.is_none() && !area.is_humongous && self.wrong_cuts.len() < MAX_WRONG_CUTS;
        let is_unused = |cut: u64| {
            let after = buffers.partition_point(|buffer| buffer.unused.start <= cut);
            buffers[..after]
                .last()
                .is_some_and(|buffer| buffer.unused.contains(&cut))
        };
        let places = (unread.start..unread.end.saturating_sub(piece_bytes / 2))
            .step_by(piece_bytes as usize)
            .skip(1);
        let mut cuts = places
            .take_while(|_| may_cut)
            .filter_map(|place| piece::guess_cut(self.heap, classes, place..unread.end));
        cuts.find(|&cut| !self.wrong_cuts.contains(&cut) && !is_unused(cut))
            .unwrap_or(unread.end)
    }
}
