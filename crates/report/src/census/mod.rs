//! The counts of a heap census, and the report that follows from them. Nothing here reads a heap.

pub mod diff;
mod duplicates;
mod estimates;

use self::estimates::{Model, tail_bytes};
use crate::{Census, CensusClass, CensusTotals, Filler, Loader};
use idhash_header::layout::{self, Kind, arrays};
use idhash_header::mark::Hash;
use idhash_header::vm::{ObjectFormat, class_name};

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
        Count {
            remainders: vec![[0; 2]; alignment.max(estimates::ALIGNMENT) as usize],
            ..Count::default()
        }
    }

    #[inline(always)]
    pub fn add(&mut self, size: u64, length: u32, age: Option<u8>, hash: Hash) {
        *age.map_or(&mut self.ageless, |age| {
            &mut self.ages[usize::from(age) % AGES]
        }) += 1;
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

    /// Objects of one size and length, whose headers are unknown.
    pub fn add_many(&mut self, objects: u64, size: u64, length: u32) {
        self.ages[0] += objects;
        self.bytes += objects * size;
        let remainder = length as usize & self.remainders.len().wrapping_sub(1);
        if let Some([all, _]) = self.remainders.get_mut(remainder) {
            *all += objects;
            self.elements += objects * u64::from(length);
        }
    }

    /// Adds elements to the arrays, in runs that are a multiple of the alignment.
    pub fn lengthen(&mut self, elements: u64, element_bytes: u32) {
        self.elements += elements;
        self.bytes += elements * u64::from(element_bytes);
    }

    pub fn merge(&mut self, other: &Count) {
        let add = |sums: &mut [u64], more: &[u64]| {
            sums.iter_mut()
                .zip(more)
                .for_each(|(sum, more)| *sum += more)
        };
        add(&mut self.ages, &other.ages);
        self.remainders
            .resize(other.remainders.len().max(self.remainders.len()), [0; 2]);
        add(
            self.remainders.as_flattened_mut(),
            other.remainders.as_flattened(),
        );
        self.ageless += other.ageless;
        self.bytes += other.bytes;
        self.hashed += other.hashed;
        self.locked += other.locked;
        self.inflated += other.inflated;
        self.elements += other.elements;
    }

    pub fn instances(&self) -> u64 {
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
    /// Each class with its loader, which is `None` for the boot loader.
    pub classes: Vec<(String, Option<Loader>, Count)>,
    /// Each hashed object: its hash, and its index in `classes`.
    pub hashes: Vec<(u32, u32)>,
    pub monitors: Option<u64>,
    pub monitor_bytes: Option<u64>,
    pub skipped_bytes: u64,
    pub filler_ints: Filler,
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
            (
                headers,
                count.instances() * fields + tail_bytes(count, hierarchy),
            )
        }
        Content::Unknown => (headers, count.bytes - headers),
    }
}

impl Counted {
    /// `content` is asked about each index of `classes`. The caller fills in how the heap was walked.
    pub fn report(
        mut self,
        content: impl Fn(usize) -> Content,
        format: &ObjectFormat,
        hash_values: u32,
    ) -> Census {
        let mut totals = CensusTotals::default();
        let (mut all, mut rows, mut classes) =
            (Count::default(), estimates::rows(format), Vec::new());
        let (mut projected_bytes, mut projected_hash_bytes, mut unestimated) = (0, 0, 0);
        for (index, (name, loader, count)) in self
            .classes
            .iter()
            .enumerate()
            .filter(|(_, it)| it.2.instances() > 0)
        {
            let is_filler = class_name::is_filler_array(name);
            let content = if is_filler {
                Content::Elements(Kind::Primitive(4))
            } else {
                content(index)
            };
            let (header_bytes, body_bytes) = used_bytes(count, &content, format);
            totals.header_bytes += header_bytes;
            totals.padding_bytes += count.bytes.saturating_sub(header_bytes + body_bytes);
            all.merge(count);

            let model = Model::prove(count, &content, format);
            let under = |other: &ObjectFormat| match other == format {
                true => Some((count.bytes, 0)),
                false => model.as_ref()?.bytes(count, other),
            };
            let sizes: Vec<Option<u64>> = rows
                .iter()
                .map(|(_, other)| Some(under(other)?.0))
                .collect();
            rows.iter_mut()
                .zip(&sizes)
                .for_each(|((row, _), bytes)| row.bytes += bytes.unwrap_or(count.bytes));
            unestimated += u64::from(sizes.contains(&None));
            let (bytes, hash_bytes) =
                under(&format.with_projected_header()).unwrap_or((count.bytes, 0));
            projected_bytes += bytes + hash_bytes;
            projected_hash_bytes += hash_bytes;
            classes.push(CensusClass {
                name: name.clone(),
                loader: loader.clone(),
                instances: count.instances(),
                bytes: count.bytes,
                hashed: Some(count.hashed),
                locked: Some(count.locked),
                inflated: Some(count.inflated),
                ages: count.ages.to_vec(),
                compact_bytes: sizes[0],
            });
        }
        classes.sort_by(|a, b| (b.bytes, &a.name, &a.loader).cmp(&(a.bytes, &b.name, &b.loader)));
        let totals = CensusTotals {
            classes: classes.len() as u64,
            instances: all.instances(),
            bytes: all.bytes,
            hashed: Some(all.hashed),
            locked: Some(all.locked),
            inflated: Some(all.inflated),
            ages: all.ages.to_vec(),
            monitors: self.monitors,
            monitor_bytes: self.monitor_bytes,
            compact_bytes: rows[0].0.bytes,
            projected_bytes: Some(projected_bytes),
            projected_hash_bytes: Some(projected_hash_bytes),
            ..totals
        };
        Census {
            pause_ms: 0.0,
            method: String::new(),
            live: Some(false),
            reachable_only: Some(false),
            skipped_bytes: self.skipped_bytes,
            filler_ints: self.filler_ints,
            truncated: false,
            approximate: Vec::new(),
            duplicates: Some(duplicates::find(&mut self.hashes, hash_values, |class| {
                &self.classes[class as usize].0
            })),
            estimates: rows.into_iter().map(|(row, _)| row).collect(),
            notes: self.notes(&all, unestimated),
            totals,
            classes,
        }
    }

    fn notes(&self, all: &Count, unestimated: u64) -> Vec<String> {
        let notes = [
            (
                all.hashed.saturating_sub(self.hashes.len() as u64),
                "Hashes that were left out of the search for shared ones, for lack of memory",
            ),
            (
                self.skipped_bytes,
                "Bytes that could not be parsed, most likely dead objects whose class was unloaded",
            ),
            (
                all.ageless,
                "Locked objects whose hash and age could not be read from their lock",
            ),
            (
                unestimated,
                "Classes that count at their present size in the estimates, since their layout is not modelled",
            ),
        ];
        notes
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {count}."))
            .collect()
    }
}
