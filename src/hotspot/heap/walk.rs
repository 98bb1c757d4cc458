//! Visiting every object once, on several threads where the collector allows it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Paused;
use super::areas::{self, Iterate, Method, RegionTable};
use super::kinds::{Kind, Kinds, Seen};
use crate::hotspot::memory::load;
use crate::jvmti::Result;

/// A smaller space is not worth splitting.
const SPLIT_BYTES: u64 = 4 << 20;

/// How far the start of an object is looked for, and how many must follow it in a row.
const GUESS_WORDS: usize = 2048;
const GUESS_CHAIN: usize = 16;

pub trait Visitor: Send {
    fn visit(&mut self, seen: Seen, kinds: &[Kind]);
}

/// What one thread, or one piece of a space, has visited.
pub struct Part<V> {
    pub visitor: V,
    pub kinds: Kinds,
    pub skipped_bytes: u64,
}

impl<V: Visitor> Part<V> {
    fn new(visitor: V) -> Part<V> {
        Part { visitor, kinds: Kinds::new(), skipped_bytes: 0 }
    }

    /// Visits the objects that begin in `range`, and gives the address after the last, or that of one which did not parse.
    ///
    /// # Safety
    /// The heap is mapped from the start of `range`, which is aligned, to `limit`.
    unsafe fn read(&mut self, paused: &Paused, range: Range<u64>, limit: u64) -> std::result::Result<u64, u64> {
        let mut address = range.start;
        while address < range.end {
            // SAFETY: by the contract above; sizes are multiples of the alignment, and end within the limit.
            let seen = unsafe { self.kinds.parse(paused, address, limit) }.ok_or(address)?;
            self.visitor.visit(seen, &self.kinds.all);
            address += seen.size & !7;
        }
        Ok(address)
    }

    /// As [`Part::read`], but it steps over dead objects whose class is gone, and whose size with it.
    ///
    /// # Safety
    /// The same.
    unsafe fn read_around_dead(&mut self, paused: &Paused, Range { mut start, end }: Range<u64>, limit: u64) {
        let is_compact = paused.hotspot.settings.mark.class.is_some();
        // SAFETY: by the contract above, for addresses below the end.
        let may_be_header = |at: u64| match unsafe { load::<u64>(at) } {
            word if is_compact => word & 7 == 1,
            word => word >> 47 == 0 && word & 3 != 3,
        };
        // SAFETY: by the contract above.
        while let Err(dead) = unsafe { self.read(paused, start..end, limit) } {
            let mut candidates = (dead + 8..end).step_by(8).take(GUESS_WORDS).filter(|&at| may_be_header(at));
            // SAFETY: as above.
            let is_object = |&at: &u64| match unsafe { self.kinds.parse(paused, at, end) } {
                Some(seen) => at + seen.size == end || may_be_header(at + (seen.size & !7)),
                None => false,
            };
            start = candidates.find(is_object).unwrap_or(end);
            self.skipped_bytes += start - dead;
        }
    }

    /// # Safety
    /// `iterate` is a method of `this`, and the JVM is at a safepoint.
    unsafe fn iterate(&mut self, paused: &Paused, iterate: Iterate, this: u64) -> Result<()> {
        /// An `ObjectClosure`: a table of virtual functions, and room for the members that some releases have.
        #[repr(C)]
        struct Closure<'c, V> {
            functions: *const [unsafe extern "C" fn(&mut Closure<V>, u64); 1],
            members: [u64; 4],
            part: &'c mut Part<V>,
            paused: &'c Paused<'c>,
            panicked: bool,
        }
        unsafe extern "C" fn do_object<V: Visitor>(closure: &mut Closure<V>, address: u64) {
            let Closure { part, paused, .. } = closure;
            let visit = || {
                // SAFETY: the VM passes real objects.
                match unsafe { part.kinds.parse(paused, address, u64::MAX) } {
                    Some(seen) => part.visitor.visit(seen, &part.kinds.all),
                    // Its size is unknown with its class.
                    None => part.skipped_bytes += u64::from(paused.hotspot.settings.alignment),
                }
            };
            if catch_unwind(AssertUnwindSafe(visit)).is_err() {
                closure.panicked = true;
            }
        }
        let functions = [do_object::<V> as _];
        let mut closure = Closure { functions: &functions, members: [0; 4], part: self, paused, panicked: false };
        // SAFETY: by the contract above; `do_object` is an ObjectClosure's only virtual function.
        unsafe { iterate(this, (&raw mut closure).cast()) };
        if closure.panicked { Err(failed()) } else { Ok(()) }
    }
}

/// For a report that lists objects, what it may have missed.
pub fn skipped_note<V>(parts: &[Part<V>]) -> Option<String> {
    let bytes: u64 = parts.iter().map(|part| part.skipped_bytes).sum();
    (bytes > 0).then(|| {
        format!(
            "{bytes} bytes could not be parsed, most likely dead objects of unloaded classes; an object there is missed"
        )
    })
}

fn failed() -> String {
    "the walk of the heap failed; see the JVM's stderr".to_owned()
}

impl Paused<'_> {
    pub(super) fn walk<V: Visitor>(&self, new_visitor: impl Fn() -> V + Sync) -> Result<Vec<Part<V>>> {
        let (heap, new_part) = (self.access.heap, || Part::new(new_visitor()));
        match self.access.method {
            Method::Iterator(iterate) => {
                let mut part = new_part();
                // SAFETY: the heap's own virtual function, in the VM's thread, in a pause.
                unsafe { part.iterate(self, iterate, heap) }.map(|()| vec![part])
            }
            Method::Regions(iterate) => {
                let regions = RegionTable::read(self.hotspot.tables, heap).and_then(|table| table.regions());
                let (regions, next) = (regions.ok_or("G1's regions cannot be read")?, AtomicUsize::new(0));
                let visit_regions = || {
                    let mut part = new_part();
                    while let Some(region) = regions.get(next.fetch_add(1, Ordering::Relaxed)) {
                        // SAFETY: a region that is in use, in a pause. Its iterator only reads, so any thread may run it.
                        unsafe {
                            match iterate {
                                Some(iterate) => part.iterate(self, iterate, region.this)?,
                                None => part.read_around_dead(self, region.used.clone(), region.limit),
                            }
                        }
                    }
                    Ok(part)
                };
                self.crew.share(visit_regions).ok_or_else(failed)?.into_iter().collect()
            }
            Method::Spaces => {
                let spaces = areas::spaces(self.hotspot, heap).ok_or("the heap's spaces cannot be read")?;
                self.walk_spaces(&spaces, new_part)
            }
        }
    }

    /// A space has no index of its objects, so each piece but the first begins at a guess. A guess is right if the piece
    /// before ends exactly there; if not, its piece is read again from where that one really ended.
    fn walk_spaces<V: Visitor>(
        &self,
        spaces: &[Range<u64>],
        new_part: impl Fn() -> Part<V> + Sync,
    ) -> Result<Vec<Part<V>>> {
        let total: u64 = spaces.iter().map(|space| space.end.saturating_sub(space.start)).sum();
        let share = (total.div_ceil(self.crew.size() as u64 * 2).max(SPLIT_BYTES)).next_multiple_of(4096);
        let mut pieces = Vec::new();
        let mut kinds = Kinds::new();
        for space in spaces.iter().filter(|space| !space.is_empty()) {
            let cuts = (space.start..space.end).step_by(share as usize).skip(1);
            let mut start = space.start;
            for end in cuts.filter_map(|cut| self.guess_object(&mut kinds, cut, space.end)).chain([space.end]) {
                pieces.push((start..end, space));
                start = end;
            }
        }

        let read = |range: Range<u64>, space: &Range<u64>| {
            let mut part = new_part();
            // SAFETY: within the used part of a space, in a pause.
            let end = unsafe { part.read(self, range.clone(), space.end) };
            part.skipped_bytes = end.err().map_or(0, |stopped| range.end - stopped);
            (part, end.ok())
        };
        let next = AtomicUsize::new(0);
        let read_pieces = || {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let taken = indexes.map_while(|index| Some((index, pieces.get(index)?)));
            taken.map(|(index, (range, space))| (index, read(range.clone(), space))).collect::<Vec<_>>()
        };
        let mut done: Vec<_> = self.crew.share(read_pieces).ok_or_else(failed)?.into_iter().flatten().collect();
        done.sort_by_key(|(index, _)| *index);

        let mut reached = None;
        let verified = done.into_iter().zip(&pieces).map(|((_, guessed), (range, space))| {
            let real_start = reached.filter(|&reached| range.start != space.start && reached != range.start);
            let (part, end) = real_start.map_or(guessed, |start| read(start..range.end, space));
            reached = end;
            part
        });
        Ok(verified.collect())
    }

    /// An address from `start` on where a chain of objects seems to begin.
    fn guess_object(&self, kinds: &mut Kinds, start: u64, limit: u64) -> Option<u64> {
        // SAFETY: aligned, and within the used part of a space, in a pause.
        let is_unlocked = |&address: &u64| unsafe { load::<u64>(address) } & 3 == 1;
        // SAFETY: as above.
        let mut skip = |address, _| unsafe { kinds.parse(self, address, limit) }.map(|seen| address + seen.size);
        (start..limit)
            .step_by(8)
            .take(GUESS_WORDS)
            .filter(is_unlocked)
            .find(|&at| (0..GUESS_CHAIN).try_fold(at, &mut skip).is_some())
    }
}
