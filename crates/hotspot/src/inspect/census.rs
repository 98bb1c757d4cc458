//! The walk that counts every header.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use super::notes;
use crate::heap::classes::{HeapClass, Sizing};
use crate::heap::objects::Objects;
use crate::heap::{self, Heap, Object, Result, Visitor, loaders};
use crate::memory::Cached;
use crate::runtime::classes::Classes;
use crate::runtime::settings::Settings;
use crate::runtime::{Jvm, Shape};
use idhash_graph::Strength;
use idhash_header::State;
use idhash_header::layout;
use idhash_header::mark::Hash;
use idhash_header::vm::class_name;
use idhash_report::census::{Content, Count, Counted};
use idhash_report::{Census, Loader};

/// A hash and its class, once in its part and once when the parts are joined.
const BYTES_PER_HASH: u64 = 16;
/// A part takes room for so many hashes at a time.
const HASHES_PER_GRANT: usize = 256;

struct Counter<'c> {
    heap: &'c Heap<'c>,
    settings: Settings,
    counts: Vec<Count>,
    hashes: Vec<(u32, u32)>,
    /// How many more grants there are for all parts, and how many this one has.
    grants_left: &'c AtomicI64,
    grants: usize,
}

impl Drop for Counter<'_> {
    fn drop(&mut self) {
        self.grants_left
            .fetch_add(self.grants as i64, Ordering::Relaxed);
    }
}

impl Visitor for Counter<'_> {
    #[inline(always)]
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], _: &[u8]) {
        let Object {
            address,
            word,
            class,
            size,
            length,
        } = object;
        if class >= self.counts.len() {
            self.make_room(classes);
        }
        let is_biasable = || self.settings.biased_locking && word & 0b111 == 0b101;
        if word & self.settings.unhashed_mask == 1 || is_biasable() {
            self.counts[class].add(
                size,
                length,
                Some((word >> self.settings.mark.age.shift) as u8),
                Hash::Absent,
            );
        } else {
            self.visit_marked(address, word, class, size, length);
        }
    }
}

impl Counter<'_> {
    /// Takes the object apart, in registers, since a whole one would be stored for every call of `visit`.
    #[cold]
    #[inline(never)]
    fn visit_marked(&mut self, address: u64, word: u64, class: usize, size: u64, length: u32) {
        let (mark, count) = (
            self.heap.objects().mark(address, word),
            &mut self.counts[class],
        );
        count.add(size, length, mark.age, mark.hash);
        count.locked += u64::from(matches!(mark.state, State::StackLocked | State::FastLocked));
        count.inflated += u64::from(mark.state == State::Inflated);
        let Hash::Present(hash) = mark.hash else {
            return;
        };
        if self.hashes.len() == self.grants * HASHES_PER_GRANT
            && self.grants_left.load(Ordering::Relaxed) > 0
        {
            self.grants_left.fetch_sub(1, Ordering::Relaxed);
            self.grants += 1;
        }
        if self.hashes.len() < self.grants * HASHES_PER_GRANT {
            self.hashes.push((hash, class as u32));
        }
    }

    #[cold]
    fn make_room(&mut self, classes: &[Arc<HeapClass>]) {
        self.counts.extend(
            classes[self.counts.len()..]
                .iter()
                .map(|class| empty_count(class, &self.settings)),
        );
    }
}

/// The estimates have no model of those.
fn has_flat_field(hierarchy: &[layout::Class]) -> bool {
    hierarchy
        .iter()
        .flat_map(|class| &class.fields)
        .any(|field| field.is_flat)
}

fn empty_count(class: &HeapClass, settings: &Settings) -> Count {
    class
        .elements()
        .map_or_else(Count::default, |_| Count::of_arrays(settings.alignment))
}

/// Which objects are counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// With the dead ones, where the collector lets them be found.
    All,
    /// Those that a full collection would leave.
    Reachable,
}

/// All of a census that needs the heap. Its report can wait until the JVM runs again.
pub struct Counts {
    counted: Counted,
    /// For each of the counted classes.
    classes: Vec<Arc<HeapClass>>,
    indexes: HashMap<u64, usize>,
    /// The unused ends of allocation buffers.
    unused: Vec<u64>,
    notes: Vec<String>,
    is_partial: bool,
    is_reachable_only: bool,
}

impl Counts {
    /// Hashes that do not fit in `budget` bytes are counted, but not compared.
    pub fn take(heap: &Heap, scope: Scope, budget: u64) -> Result<Counts> {
        let (settings, grants_left) = (
            heap.jvm.settings,
            AtomicI64::new((budget / BYTES_PER_HASH) as i64 / HASHES_PER_GRANT as i64),
        );
        let counter = || Counter {
            heap,
            settings,
            counts: Vec::new(),
            hashes: Vec::new(),
            grants_left: &grants_left,
            grants: 0,
        };
        let is_reachable_only = scope == Scope::Reachable || !heap.can_be_walked();
        let walked = match is_reachable_only {
            true => heap::walk_from_roots(heap, Strength::Finalizer, counter)?,
            false => heap::walk(heap, counter)?,
        };
        let mut all = Counts {
            counted: Counted {
                skipped_bytes: walked.skipped_bytes(),
                ..Counted::default()
            },
            classes: Vec::new(),
            indexes: HashMap::new(),
            unused: Vec::new(),
            notes: notes::of_census(heap, &walked),
            is_reachable_only,
            is_partial: walked.epoch.is_collecting,
        };
        for mut part in walked.parts {
            let merge = |(class, count): (&Arc<HeapClass>, &Count)| {
                let index = all.index_of(class);
                all.counted.classes[index].2.merge(count);
                index as u32
            };
            let indexes: Vec<u32> = part
                .classes
                .iter()
                .zip(&part.visitor.counts)
                .map(merge)
                .collect();
            let hashes = std::mem::take(&mut part.visitor.hashes).into_iter();
            all.counted
                .hashes
                .extend(hashes.map(|(hash, class)| (hash, indexes[class as usize])));
            all.unused.extend(part.unused);
        }
        all.add_monitors(heap)?;
        all.add_loaders(heap)?;
        Ok(all)
    }

    fn index_of(&mut self, class: &Arc<HeapClass>) -> usize {
        *self.indexes.entry(class.class_word).or_insert_with(|| {
            self.classes.push(class.clone());
            self.counted
                .classes
                .push((class.name.clone(), None, Count::default()));
            self.classes.len() - 1
        })
    }

    /// A header does not tell whether its monitor is held.
    fn add_monitors(&mut self, heap: &Heap) -> Result<()> {
        let cached = Cached::new(heap.jvm.memory);
        let Ok(in_use) = heap.jvm.monitors.through(&cached).in_use() else {
            return Ok(());
        };
        let (objects, mut monitors) = (heap.objects(), 0);
        for monitor in in_use
            .inspect(|_| monitors += 1)
            .filter(|monitor| monitor.is_held())
        {
            let object =
                || objects.at(objects.of_monitor(&heap.jvm.monitors.at(monitor.address)?)?);
            if let Some(&index) = heap
                .collections
                .between(object)?
                .and_then(|it| self.indexes.get(&it.class.class_word))
            {
                self.counted.classes[index].2.locked += 1;
            }
        }
        self.counted.monitors = Some(monitors);
        self.counted.monitor_bytes = heap.jvm.monitors.bytes.map(|bytes| monitors * bytes);
        Ok(())
    }

    fn add_loaders(&mut self, heap: &Heap) -> Result<()> {
        let mut known: HashMap<u64, Option<Loader>> = HashMap::new();
        for (class, (_, loader, _)) in self.classes.iter().zip(&mut self.counted.classes) {
            let data = class.loader_data();
            if let Entry::Vacant(entry) = known.entry(data) {
                let describe = || {
                    loaders::describe(
                        Objects {
                            heap,
                            memory: &Cached::new(heap.access.memory),
                        },
                        data,
                    )
                };
                entry.insert(heap.collections.between(describe)?);
            }
            loader.clone_from(&known[&data]);
        }
        Ok(())
    }

    pub fn report(mut self, jvm: &Jvm) -> Result<Census> {
        let metadata = Cached::new(jvm.memory);
        let classes = jvm.classes.through(&metadata);
        self.add_fillers(jvm, &classes);
        // A class may have been unloaded since the walk, and then is unknown.
        let content = |index: usize| {
            let Some(class) = self.classes.get(index) else {
                return Content::Elements(layout::Kind::Primitive(4));
            };
            let elements = || {
                Some(Content::Elements(layout::Kind::of_descriptor(
                    classes.internal_name(class.klass)?.get(1..)?,
                )))
            };
            let content = match class.sizing {
                _ if classes.name(class.klass).as_ref() != Some(&class.name)
                    || classes.is_flat_array(class.klass) =>
                {
                    None
                }
                Sizing::Array { .. } => elements(),
                _ => classes
                    .hierarchy(class.klass)
                    .filter(|it| !has_flat_field(it))
                    .map(Content::Fields),
            };
            content.unwrap_or(Content::Unknown)
        };
        let mut census =
            self.counted
                .report(content, &jvm.object_format()?, jvm.settings.hash_mask);
        census.reachable_only = Some(self.is_reachable_only);
        census.truncated = self.is_partial;
        census.notes.splice(0..0, self.notes);
        if jvm.settings.biased_locking {
            census.notes.push(
                "A biased object counts as not locked, held or not; `idhash locks` tells."
                    .to_owned(),
            );
        }
        Ok(census)
    }

    /// For a histogram, the VM fills the unused end of each allocation buffer with an array. So that the counts are the
    /// same, each such end is counted as that array.
    fn add_fillers(&mut self, jvm: &Jvm, classes: &Classes) {
        let of_ints = |klass| {
            matches!(
                classes.shape(klass),
                Some(Shape::Array {
                    log2_element: 2,
                    ..
                })
            )
        };
        let counted = self
            .classes
            .iter()
            .find(|class| class_name::is_filler_array(&class.name) && of_ints(class.klass));
        let loaded = || {
            let mut arrays = classes
                .subclasses(classes.object_class().ok()?)
                .filter(|&klass| of_ints(klass));
            arrays.find_map(|klass| {
                classes
                    .name(klass)
                    .filter(|name| class_name::is_filler_array(name))
            })
        };
        if self.unused.is_empty() {
            return;
        }
        let name = counted
            .map(|class| class.name.clone())
            .or_else(loaded)
            .unwrap_or_else(|| "int[]".to_owned());
        let is_unnamed = name == "int[]";
        let rows = &mut self.counted.classes;
        let index = rows
            .iter()
            .position(|(its, ..)| *its == name)
            .unwrap_or_else(|| {
                rows.push((name, None, Count::of_arrays(jvm.settings.alignment)));
                rows.len() - 1
            });
        let base = self
            .classes
            .iter()
            .find(|class| class.name == "int[]")
            .and_then(|class| class.elements());
        let base = base.map_or(16, |(base, _)| base);
        for &bytes in self.unused.iter().filter(|&&bytes| bytes >= base) {
            rows[index]
                .2
                .add(bytes, ((bytes - base) / 4) as u32, Some(0), Hash::Absent);
            if is_unnamed {
                self.counted.filler_ints.instances += 1;
                self.counted.filler_ints.bytes += bytes;
            }
        }
    }
}
