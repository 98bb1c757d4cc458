//! G1's bitmap of live objects. A dead object can outlive its class, and then only the bitmap leads to the next one.
//!
//! The tables describe none of this, so each part is found by a shape that nothing else has.

use std::ops::{Range, RangeInclusive};

use super::reserved;
use crate::memory::{Memory, Record, is_pointer};
use crate::runtime::tables::Tables;

/// The marker begins with a pointer to the heap, and its bitmaps lie within this many words.
const MARKER_WORDS: u64 = 80;
/// A bitmap has the start and the words of the heap and a shift, and within this many words its bits and their number.
const BITMAP_WORDS: usize = 9;

/// What the collector knows of the first part of a region: only the objects whose bit is set are alive.
#[derive(Clone, Copy, Debug)]
pub struct Marks {
    pub until: u64,
    /// The address of the whole heap's bits.
    pub(super) bits: u64,
    heap_start: u64,
    /// Each bit stands for 2 to this power bytes.
    log2_bytes: u32,
}

/// A copy of the bits for some addresses.
pub struct MarkCopy {
    range: Range<u64>,
    words: Vec<u64>,
    log2_bytes: u32,
}

impl Marks {
    /// `start` is that of the region. `None` if no bit is set: G1 frees such a region, so this would be the wrong bitmap.
    pub fn copy(&self, memory: &dyn Memory, start: u64) -> Option<MarkCopy> {
        let [first, last] = [start, self.until]
            .map(|address| address.saturating_sub(self.heap_start) >> self.log2_bytes);
        let words =
            memory.array::<u64>(self.bits + first / 8, last.checked_sub(first)?.div_ceil(64))?;
        words.iter().any(|&word| word != 0).then_some(MarkCopy {
            range: start..self.until,
            words,
            log2_bytes: self.log2_bytes,
        })
    }
}

impl MarkCopy {
    /// The first address from `from` on where a live object can begin.
    #[inline]
    pub fn next_live(&self, from: u64) -> u64 {
        let mut bit = from.saturating_sub(self.range.start) >> self.log2_bytes;
        while let Some(word) = self.words.get(bit as usize / 64) {
            if let rest @ 1.. = word >> (bit % 64) {
                let live = self.range.start
                    + ((bit + u64::from(rest.trailing_zeros())) << self.log2_bytes);
                return live.min(self.range.end).max(from);
            }
            bit = (bit + 1).next_multiple_of(64);
        }
        self.range.end.max(from)
    }
}

#[derive(Clone, Copy)]
pub struct Bitmap {
    /// Where it lies in the marker.
    place: u64,
    marks: Marks,
    /// Where a region has the address up to which this bitmap speaks for it.
    until_at: u64,
}

impl Bitmap {
    pub fn of_region(self, region: &Record, used: Range<u64>) -> Option<Marks> {
        let until = region.get::<u64>(self.until_at).min(used.end);
        (until > used.start).then_some(Marks {
            until,
            ..self.marks
        })
    }
}

pub enum Bitmaps {
    /// From JDK 20 on. It speaks only until dead objects have been overwritten, which is soon.
    One(Bitmap),
    /// They swap roles after each marking. The pointer at this address leads to the finished one.
    Two([Bitmap; 2], u64),
}

impl Bitmaps {
    /// `regions` are the records of all regions with their bounds, and `tag` is the offset of their type.
    pub fn find<'r>(
        tables: &Tables,
        heap: u64,
        regions: impl Iterator<Item = (&'r Record, RangeInclusive<u64>)> + Clone,
        tag: u64,
    ) -> Option<Bitmaps> {
        let (memory, reserved) = (tables.memory, reserved(tables).ok()?);
        let is_in_region = |&offset: &u64| {
            regions
                .clone()
                .all(|(region, bounds)| bounds.contains(&region.get(offset)))
        };
        let offsets =
            (tag.next_multiple_of(8)..regions.clone().next()?.0.0.len() as u64).step_by(8);
        let limits: Vec<u64> = offsets.filter(is_in_region).collect();
        let mut neighbours = limits.chunk_by(|one, next| next - one == 8);
        // With two bitmaps there are two limits side by side. A lone address before them is the region's first end.
        let (of_two, of_one) = (
            neighbours.clone().find(|run| run.len() > 1),
            neighbours.next()?,
        );

        let in_marker = |marker: u64| {
            let words = memory
                .array::<u64>(marker, MARKER_WORDS)
                .filter(|words| words[..3].contains(&heap))?;
            let bitmap = |(place, words): (u64, &[u64])| {
                let (&[start, heap_words, shift], rest) = words.split_first_chunk()?;
                let is_of_heap =
                    start == reserved.start && heap_words == (reserved.end - start) / 8;
                let shift = Some(shift as u32).filter(|&shift| is_of_heap && shift < 8)?;
                let bits = rest
                    .windows(2)
                    .find(|it| is_pointer(&it[0]) && it[1] == heap_words >> shift)?[0];
                Some((
                    place,
                    Marks {
                        until: 0,
                        bits,
                        heap_start: start,
                        log2_bytes: 3 + shift,
                    },
                ))
            };
            let places = || (marker..).step_by(8);
            match places()
                .zip(words.windows(BITMAP_WORDS))
                .filter_map(bitmap)
                .collect::<Vec<_>>()[..]
            {
                [(place, marks)] => Some(Bitmaps::One(Bitmap {
                    place,
                    marks,
                    until_at: *of_one.last()?,
                })),
                [first, second] => {
                    let until_at = of_two?[0];
                    let both = [first, second].map(|(place, marks)| Bitmap {
                        place,
                        marks,
                        until_at,
                    });
                    // Each bitmap ends in a pointer to itself. The two that matter come after those.
                    let are_pointers =
                        |pair: &[u64]| pair.iter().all(|&word| pointed_at(both, word).is_some());
                    let (finished, _) = places()
                        .zip(words.windows(2))
                        .filter(|(_, pair)| are_pointers(pair))
                        .last()?;
                    Some(Bitmaps::Two(both, finished))
                }
                _ => None,
            }
        };
        let members = memory.array::<u64>(heap, tables.size_of("G1CollectedHeap").ok()? / 8)?;
        members.into_iter().filter(is_pointer).find_map(in_marker)
    }

    pub fn current(&self, memory: &dyn Memory) -> Option<Bitmap> {
        match *self {
            Bitmaps::One(bitmap) => Some(bitmap),
            Bitmaps::Two(both, finished) => pointed_at(both, memory.get(finished)?),
        }
    }
}

/// A bitmap may begin with a pointer to its table of virtual functions.
fn pointed_at(bitmaps: [Bitmap; 2], pointer: u64) -> Option<Bitmap> {
    bitmaps
        .into_iter()
        .find(|bitmap| [bitmap.place, bitmap.place - 8].contains(&pointer))
}
