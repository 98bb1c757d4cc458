//! Counters that one thread writes without a lock and any thread reads. They only rise, so a window of time is the
//! difference of two sums. A finished thread's tally passes to the next new thread.

use std::cell::Cell;
use std::iter::successors;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64};

use once_cell::race::{OnceBox, OnceRef};

use super::ClassId;
use super::races::{Foreign, Races};
use idhash_header::hash::judge::{self, Matches, Verdict};
use idhash_header::hash::strategy::Strategy;
use idhash_header::hash::stream::Search;
use idhash_report::{Event, Hashes, Model};

const EVENTS: usize = 4;
const CLASSES_PER_PAGE: usize = 64;
const PAGES: usize = (ClassId::MAX as usize + 1) / CLASSES_PER_PAGE;

/// Each kind of event has its stack walked every time until it has happened this often, then ever more rarely.
const STACKS_BEFORE_SAMPLING: u32 = 256;
const LOG2_LONGEST_PERIOD: u32 = 10;

const KNOWN_CLASS_BITS: u32 = 6;

type Page = [[AtomicU64; EVENTS]; CLASSES_PER_PAGE];

/// What the fresh objects of a class have in common, until the collector's next pause.
#[derive(Clone, Copy)]
pub struct ClassKey {
    bits: u32,
    pauses: u32,
}

/// A class whose first hashes take the shortcut, and their count. Only the tally's thread writes to it.
#[repr(align(32))]
#[derive(Default)]
pub struct KnownClass {
    bits: AtomicU32,
    pauses: AtomicU32,
    first_hashes: AtomicU64,
    id: AtomicU16,
}

#[repr(align(128))]
pub struct Tally {
    /// Odd while the thread is in the hook, except on the shortcut, which no shared generator takes.
    steps: AtomicU64,
    pub races: Races,
    /// First hashes, by the models that predicted them.
    matches: [AtomicU64; Matches::COMBINATIONS],
    mismatched: AtomicU64,
    unverifiable: AtomicU64,
    value_objects: AtomicU64,
    pages: [OnceBox<Page>; PAGES],
    /// The other threads' steps when `is_alone` was last asked.
    others_steps: AtomicU64,
    /// Events since stacks were asked for, by class and kind, several to a counter.
    sampling: [AtomicU32; 1024],
    known_classes: [KnownClass; 1 << KNOWN_CLASS_BITS],
    /// Held while a known class gives way to another, whose count then moves, and while the counts are added up.
    moving: Mutex<()>,
    taken: AtomicBool,
    next: OnceRef<'static, Tally>,
}

static FIRST: OnceRef<'static, Tally> = OnceRef::new();

thread_local! {
    static OWN: Cell<Option<&'static Tally>> = const { Cell::new(None) };
}

/// Frees the current thread's tally for another thread.
pub fn release() {
    if let Some(tally) = OWN.take() {
        tally.races.retire();
        tally.taken.store(false, Release);
    }
}

fn all() -> impl Iterator<Item = &'static Tally> {
    successors(FIRST.get(), |tally| tally.next.get())
}

#[inline(always)]
fn bump(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Release);
}

impl ClassKey {
    /// `bits` are those of a header that hold its class.
    #[inline(always)]
    pub fn new(bits: u32, pauses: u32) -> ClassKey {
        ClassKey { bits, pauses }
    }

    #[inline(always)]
    fn slot(self) -> usize {
        (self.bits.wrapping_mul(0x9e37_79b9) >> (32 - KNOWN_CLASS_BITS)) as usize
    }
}

impl KnownClass {
    #[inline(always)]
    pub fn id(&self) -> ClassId {
        self.id.load(Relaxed)
    }

    /// Counts one that the xorshift predicted.
    #[inline(always)]
    pub fn count_first_hash(&self) {
        bump(&self.first_hashes);
    }
}

impl Tally {
    /// The thread must [`release`] it before it ends.
    pub fn of_this_thread() -> &'static Tally {
        let free =
            || all().find(|tally| !tally.taken.load(Relaxed) && !tally.taken.swap(true, Acquire));
        let tally = OWN.get().or_else(free).unwrap_or_else(Tally::append);
        OWN.set(Some(tally));
        tally
    }

    fn append() -> &'static Tally {
        let tally = Box::leak(Box::new(Tally {
            steps: AtomicU64::new(0),
            races: Races::default(),
            matches: [const { AtomicU64::new(0) }; Matches::COMBINATIONS],
            mismatched: AtomicU64::new(0),
            unverifiable: AtomicU64::new(0),
            value_objects: AtomicU64::new(0),
            pages: [const { OnceBox::new() }; PAGES],
            others_steps: AtomicU64::new(0),
            sampling: std::array::from_fn(|_| AtomicU32::new(0)),
            // Each starts with bits that belong in another slot, so that no key fits it.
            known_classes: std::array::from_fn(|slot| KnownClass {
                bits: u32::from(slot == 0).into(),
                ..KnownClass::default()
            }),
            moving: Mutex::new(()),
            taken: AtomicBool::new(true),
            next: OnceRef::new(),
        }));
        while all()
            .last()
            .map_or(&FIRST, |last| &last.next)
            .set(tally)
            .is_err()
        {}
        tally
    }

    /// Called on the way into the hook and on the way out.
    #[inline(always)]
    pub fn step(&self) {
        bump(&self.steps);
    }

    fn others(&self) -> impl Iterator<Item = &'static Tally> {
        all().filter(move |&other| !std::ptr::eq(other, self))
    }

    /// Looks for the other thread whose xorshift yielded a hash.
    pub fn find_winner(&self, foreign: Foreign) -> Search {
        self.races
            .find_winner(self.others().map(|other| &other.races), foreign)
    }

    /// Whether no other thread is in the hook, or has been since this was last asked.
    pub fn is_alone(&self) -> bool {
        let others = self.others().map(|other| other.steps.load(Acquire));
        let (sum, inside) = others.fold((0, false), |(sum, inside), steps| {
            (sum + steps, inside || steps % 2 == 1)
        });
        self.others_steps.swap(sum, Relaxed) == sum && !inside
    }

    #[inline(always)]
    pub fn count(&self, class: ClassId, event: Event, matches: Matches, verdict: Verdict) {
        bump(&self.counters(class)[event as usize]);
        if event != Event::Reread {
            bump(&self.matches[usize::from(matches.0) % Matches::COMBINATIONS]);
            match verdict {
                Verdict::Matched => {}
                Verdict::Mismatched => bump(&self.mismatched),
                Verdict::Unverifiable => bump(&self.unverifiable),
            }
        }
    }

    #[inline(always)]
    fn counters(&self, class: ClassId) -> &[AtomicU64; EVENTS] {
        let (page, line) = (
            usize::from(class) / CLASSES_PER_PAGE,
            usize::from(class) % CLASSES_PER_PAGE,
        );
        &self.pages[page]
            .get()
            .unwrap_or_else(|| self.new_page(page))[line]
    }

    pub fn remember_class(&self, key: ClassKey, id: ClassId) {
        let known = &self.known_classes[key.slot()];
        if known.id() != id {
            // The hook does not wait for a report, and can do without the shortcut meanwhile.
            let Ok(_moving) = self.moving.try_lock() else {
                return;
            };
            let count = known.first_hashes.swap(0, Relaxed);
            if count > 0 {
                self.counters(known.id())[Event::Assign as usize].fetch_add(count, Relaxed);
                self.matches[usize::from(Matches::ONLY_XORSHIFT.0)].fetch_add(count, Relaxed);
            }
            known.id.store(id, Relaxed);
        }
        known.bits.store(key.bits, Relaxed);
        known.pauses.store(key.pauses, Relaxed);
    }

    #[inline(always)]
    pub fn known_class(&self, key: ClassKey) -> Option<&KnownClass> {
        let known = &self.known_classes[key.slot()];
        (known.bits.load(Relaxed) == key.bits && known.pauses.load(Relaxed) == key.pauses)
            .then_some(known)
    }

    pub fn count_value_object(&self) {
        bump(&self.value_objects);
    }

    #[cold]
    fn new_page(&self, page: usize) -> &Page {
        self.pages[page].get_or_init(|| {
            Box::new([const { [const { AtomicU64::new(0) }; EVENTS] }; CLASSES_PER_PAGE])
        })
    }

    /// Whether to walk this event's stack, and for how many events that stack then stands.
    #[inline(always)]
    pub fn sample(&self, class: ClassId, event: Event) -> Option<u32> {
        let counter =
            &self.sampling[(usize::from(class) * EVENTS + event as usize) % self.sampling.len()];
        let seen = counter.load(Relaxed).wrapping_add(1);
        counter.store(seen, Relaxed);
        let log2_period =
            (u32::BITS - (seen / STACKS_BEFORE_SAMPLING).leading_zeros()).min(LOG2_LONGEST_PERIOD);
        // Multiples of the golden ratio fall evenly on every line of a loop, which every n-th event would not.
        (seen.wrapping_mul(0x9e37_79b9) <= u32::MAX >> log2_period).then_some(1 << log2_period)
    }
}

/// Makes rare events get their stacks again.
pub fn restart_sampling() {
    all()
        .flat_map(|tally| &tally.sampling)
        .for_each(|counter| counter.store(0, Relaxed));
}

/// The sum of all threads' tallies.
pub struct Totals {
    matches: [u64; Matches::COMBINATIONS],
    mismatched: u64,
    unverifiable: u64,
    value_objects: u64,
    classes: Vec<[u64; EVENTS]>,
}

impl Totals {
    pub fn now() -> Totals {
        let mut totals = Totals {
            matches: [0; Matches::COMBINATIONS],
            mismatched: 0,
            unverifiable: 0,
            value_objects: 0,
            classes: Vec::new(),
        };
        let add = |sums: &mut [u64], counters: &[AtomicU64]| {
            sums.iter_mut()
                .zip(counters)
                .for_each(|(sum, counter)| *sum += counter.load(Acquire));
        };
        for tally in all() {
            let _moving = tally.moving.lock();
            totals.mismatched += tally.mismatched.load(Acquire);
            totals.unverifiable += tally.unverifiable.load(Acquire);
            totals.value_objects += tally.value_objects.load(Acquire);
            add(&mut totals.matches, &tally.matches);
            for (index, page) in tally
                .pages
                .iter()
                .enumerate()
                .filter_map(|(index, page)| Some((index, page.get()?)))
            {
                let first = index * CLASSES_PER_PAGE;
                totals.classes.resize(
                    totals.classes.len().max(first + CLASSES_PER_PAGE),
                    [0; EVENTS],
                );
                for (sums, counters) in totals.classes[first..].iter_mut().zip(page) {
                    add(sums, counters);
                }
            }
            for known in &tally.known_classes {
                let (id, count) = (usize::from(known.id()), known.first_hashes.load(Acquire));
                totals
                    .classes
                    .resize(totals.classes.len().max(id + 1), [0; EVENTS]);
                totals.classes[id][Event::Assign as usize] += count;
                totals.matches[usize::from(Matches::ONLY_XORSHIFT.0)] += count;
            }
        }
        totals
    }

    pub fn since(mut self, earlier: &Totals) -> Totals {
        let subtract = |sums: &mut [u64], earlier: &[u64]| {
            sums.iter_mut()
                .zip(earlier)
                .for_each(|(sum, old)| *sum -= old)
        };
        self.mismatched -= earlier.mismatched;
        self.unverifiable -= earlier.unverifiable;
        self.value_objects -= earlier.value_objects;
        subtract(&mut self.matches, &earlier.matches);
        subtract(
            self.classes.as_flattened_mut(),
            earlier.classes.as_flattened(),
        );
        self
    }

    pub fn of(&self, class: ClassId, event: Event) -> u64 {
        self.classes
            .get(usize::from(class))
            .map_or(0, |events| events[event as usize])
    }

    /// The classes that had any event.
    pub fn classes(&self) -> impl Iterator<Item = ClassId> {
        self.classes
            .iter()
            .enumerate()
            .filter(|(_, events)| **events != [0; EVENTS])
            .map(|(id, _)| id as ClassId)
    }

    pub fn hashes(&self) -> Hashes {
        let assigned: u64 = self.matches.iter().sum();
        let matched = Strategy::ALL.map(|strategy| {
            (0..)
                .zip(self.matches)
                .filter(|&(bits, _)| Matches(bits).has(strategy))
                .map(|(_, count)| count)
                .sum()
        });
        // A value that no model predicted may have been lost to a race, and then speaks against none of them.
        let checkable = assigned - self.matches[0].min(self.unverifiable);
        let total = |event: Event| {
            self.classes
                .iter()
                .map(|events| events[event as usize])
                .sum()
        };
        Hashes {
            assigned,
            matched: assigned.saturating_sub(self.mismatched + self.unverifiable),
            mismatched: self.mismatched,
            unverifiable: self.unverifiable,
            identified: judge::identify(matched, checkable).map(Strategy::number),
            models: (Strategy::ALL.into_iter().zip(matched))
                .map(|(strategy, matched)| Model {
                    strategy: strategy.number(),
                    name: strategy.name().to_owned(),
                    matched,
                })
                .collect(),
            rereads: total(Event::Reread),
            inflations: total(Event::Inflate),
            revocations: total(Event::Revoke),
            value_objects: self.value_objects,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_stays_with_its_class_when_another_takes_its_slot() {
        let (tally, before) = (Tally::of_this_thread(), Totals::now());
        assert!((0..1000).all(|bits| tally.known_class(ClassKey::new(bits, 0)).is_none()));
        for id in 1..=200 {
            let key = ClassKey::new(u32::from(id) * 512, 3);
            tally.remember_class(key, id);
            (0..id).for_each(|_| tally.known_class(key).unwrap().count_first_hash());
            assert!(tally.known_class(ClassKey { pauses: 4, ..key }).is_none());
        }
        let totals = Totals::now().since(&before);
        assert!((1..=200).all(|id| totals.of(id, Event::Assign) == u64::from(id)));
        assert_eq!(totals.hashes().matched, 200 * 201 / 2);
    }
}
