//! The counts of a heap census, and the report that follows from them. Nothing here reads a heap.

mod duplicates;

use crate::header::mark::Hash;
use crate::layout::estimate::{Shape, Size};
use crate::layout::{self, Kind, arrays};
use crate::report::{Census, CensusClass, CensusTotals};
use crate::vm::ObjectFormat;

pub const AGES: usize = 16;

/// The objects of one class.
#[derive(Clone, Default)]
pub struct Count {
    pub ages: [u64; AGES],
    /// Those whose age is hidden in a displaced header that could not be read.
    pub ageless: u64,
    pub bytes: u64,
    pub hashed: u64,
    pub locked: u64,
    pub inflated: u64,
    /// For arrays: by length modulo the alignment, how many there are and how many of those are hashed. With the sum
    /// of the lengths, that gives their size under any header.
    remainders: Vec<[u64; 2]>,
    elements: u64,
}

impl Count {
    pub fn of_arrays(alignment: u32) -> Count {
        Count { remainders: vec![[0; 2]; alignment as usize], ..Count::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, size: u64, length: u32, age: Option<u8>, hash: Hash) {
        *age.map_or(&mut self.ageless, |age| &mut self.ages[usize::from(age) % AGES]) += 1;
        self.bytes += size;
        let hashed = u64::from(hash.value().is_some());
        if hashed != 0 {
            self.hashed += 1;
        }
        // The alignment is a power of two.
        let remainder = length as usize & self.remainders.len().wrapping_sub(1);
        if let Some([all, with_hash]) = self.remainders.get_mut(remainder) {
            *all += 1;
            *with_hash += hashed;
            self.elements += u64::from(length);
        }
    }

    pub fn merge(&mut self, other: &Count) {
        let add = |sums: &mut [u64], more: &[u64]| sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        add(&mut self.ages, &other.ages);
        self.remainders.resize(other.remainders.len(), [0; 2]);
        add(self.remainders.as_flattened_mut(), other.remainders.as_flattened());
        self.ageless += other.ageless;
        self.bytes += other.bytes;
        self.hashed += other.hashed;
        self.locked += other.locked;
        self.inflated += other.inflated;
        self.elements += other.elements;
    }

    fn instances(&self) -> u64 {
        self.ages.iter().sum::<u64>() + self.ageless
    }
}

/// What the objects of a class are made of.
pub enum Content {
    Elements(Kind),
    /// The hierarchy, from `java.lang.Object` down.
    Fields(Vec<layout::Class>),
    Unknown,
}

/// All that a walk of the heap has counted.
#[derive(Default)]
pub struct Counted {
    pub classes: Vec<(String, Count)>,
    /// Each hashed object: its hash, and its index in `classes`.
    pub hashes: Vec<(u32, u32)>,
    pub monitors: Option<u64>,
    pub monitor_bytes: Option<u64>,
    pub skipped_bytes: u64,
}

/// The bytes of a class's objects under other settings, and what the hashed ones would grow by there.
fn bytes_under(count: &Count, content: &Content, own: &ObjectFormat, other: &ObjectFormat) -> Option<(u64, u64)> {
    let growth = |size: Size| size.hashed_bytes - size.bytes;
    match content {
        Content::Elements(element) => {
            let (mut bytes, mut hash_bytes, mut elements) = (0, 0, count.elements);
            for (length, [all, hashed]) in (0..).zip(&count.remainders) {
                let size = arrays::size(*element, length, other);
                bytes += all * size.bytes;
                hash_bytes += hashed * growth(size);
                elements -= all * u64::from(length);
            }
            Some((bytes + elements * u64::from(element.bytes(other)), hash_bytes))
        }
        Content::Fields(hierarchy) => {
            let size = Shape::prove(hierarchy, own).ok()?.size(other).ok()?;
            Some((count.instances() * size.bytes + tail_bytes(count, hierarchy), count.hashed * growth(size)))
        }
        Content::Unknown => None,
    }
}

/// What follows the fields: static fields in a `Class` object, frames in a stack chunk.
fn tail_bytes(count: &Count, hierarchy: &[layout::Class]) -> u64 {
    count.bytes.saturating_sub(count.instances() * hierarchy.last().map_or(0, |class| class.instance_size.into()))
}

/// The bytes in headers, and those in fields or elements.
fn used_bytes(count: &Count, content: &Content, format: &ObjectFormat) -> (u64, u64) {
    let headers = count.instances() * u64::from(format.header_bytes);
    match content {
        Content::Elements(element) => (
            headers + count.instances() * u64::from(arrays::LENGTH_BYTES),
            count.elements * u64::from(element.bytes(format)),
        ),
        Content::Fields(hierarchy) => {
            let fields = u64::from(layout::field_bytes(hierarchy, format));
            (headers, count.instances() * fields + tail_bytes(count, hierarchy))
        }
        Content::Unknown => (headers, count.bytes - headers),
    }
}

impl Counted {
    /// `content` is asked about each index of `classes`. The caller fills in how the heap was walked.
    pub fn report(mut self, content: impl Fn(usize) -> Content, format: &ObjectFormat, hash_values: u32) -> Census {
        let mut totals = CensusTotals {
            ages: vec![0; AGES],
            monitors: self.monitors,
            monitor_bytes: self.monitor_bytes,
            ..CensusTotals::default()
        };
        let mut classes = Vec::new();
        for (index, (name, count)) in self.classes.iter().enumerate().filter(|(_, (_, count))| count.instances() > 0) {
            let content = content(index);
            let (header_bytes, body_bytes) = used_bytes(count, &content, format);
            let compact = match format.is_compact() {
                true => Some(count.bytes),
                false => bytes_under(count, &content, format, &format.with_compact_headers()).map(|(bytes, _)| bytes),
            };
            let projected = bytes_under(count, &content, format, &format.with_projected_header());
            let (projected_bytes, hash_bytes) = projected.unwrap_or((count.bytes, 0));

            totals.classes += 1;
            totals.instances += count.instances();
            totals.bytes += count.bytes;
            totals.hashed += count.hashed;
            totals.locked += count.locked;
            totals.inflated += count.inflated;
            totals.ages.iter_mut().zip(count.ages).for_each(|(sum, more)| *sum += more);
            totals.header_bytes += header_bytes;
            totals.padding_bytes += count.bytes.saturating_sub(header_bytes + body_bytes);
            totals.compact_bytes += compact.unwrap_or(count.bytes);
            totals.projected_bytes += projected_bytes + hash_bytes;
            totals.projected_hash_bytes += hash_bytes;
            classes.push(CensusClass {
                name: name.clone(),
                instances: count.instances(),
                bytes: count.bytes,
                hashed: count.hashed,
                locked: count.locked,
                inflated: count.inflated,
                ages: count.ages.to_vec(),
                compact_bytes: compact,
            });
        }
        classes.sort_by(|a, b| (b.bytes, &a.name).cmp(&(a.bytes, &b.name)));
        Census {
            pause_ms: 0.0,
            method: String::new(),
            live: false,
            skipped_bytes: self.skipped_bytes,
            duplicates: duplicates::find(&mut self.hashes, hash_values, |class| &self.classes[class as usize].0),
            notes: self.notes(&classes),
            totals,
            classes,
        }
    }

    fn notes(&self, classes: &[CensusClass]) -> Vec<String> {
        let ageless: u64 = self.classes.iter().map(|(_, count)| count.ageless).sum();
        let unestimated = classes.iter().filter(|class| class.compact_bytes.is_none()).count() as u64;
        let hashed: u64 = classes.iter().map(|class| class.hashed).sum();
        let notes = [
            (
                hashed - self.hashes.len() as u64,
                "hashes were left out of the search for shared ones, for lack of memory",
            ),
            (self.skipped_bytes, "bytes could not be parsed: most likely dead objects whose class was unloaded"),
            (ageless, "objects have a displaced header that could not be read, so their hash and age are unknown"),
            (unestimated, "classes have no estimate for other headers, and count at their present size"),
        ];
        notes.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect()
    }
}
