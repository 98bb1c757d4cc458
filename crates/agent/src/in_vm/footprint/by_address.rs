//! A walk that reads the heap directly, while the collector moves nothing. Whatever it reads after that time has ended
//! is garbage, which cannot fault, and is thrown away.

use std::collections::HashMap;
use std::sync::atomic::{Ordering, fence};

use super::plan::{Footprint, Plan, Reachability};
use crate::in_vm::moves::{address_of, pauses};
use crate::in_vm::objects::ObjectReader;
use crate::in_vm::safe_fetch::SafeFetch;
use crate::in_vm::sizes::has_own_size;
use crate::jvmti::{Jni, ObjectArray};
use idhash_hotspot::heap::collectors::Concurrent;
use idhash_hotspot::heap::references::References;
use idhash_hotspot::runtime::classes::Classes;
use idhash_hotspot::runtime::settings::Settings;
use idhash_hotspot::runtime::{Collector, Shape};

type WordMap<V> = HashMap<u64, V, foldhash::fast::FixedState>;

/// References that are read together, so that the objects which they lead to are on their way from memory at once.
const BATCH: usize = 256;
/// The batches of a list have one object each, which costs less than asking ZGC whether it has moved anything.
const BATCHES_PER_CHECK: u32 = 64;

/// A bitmap covers this many bits of address, with one bit for each 8 bytes.
const BITMAP_SPAN_BITS: u32 = 16;
const BITMAP_WORDS: usize = 1 << (BITMAP_SPAN_BITS - 9);

const CACHE_BITS: u32 = 11;

pub enum Failure {
    Collected,
    /// The heap cannot be read directly, or the graph holds what only the VM can measure.
    NeedsHandles,
}

type Result<T> = std::result::Result<T, Failure>;

/// Numbers for keys, from 0 up, with a cache in front that is fast enough for every object.
struct Numbers {
    all: WordMap<u32>,
    /// Not on the stack, of which a native method is sure to have only 80 KiB.
    cache: Box<[(u64, u32); 1 << CACHE_BITS]>,
}

impl Numbers {
    fn new() -> Numbers {
        let cache = vec![(u64::MAX, 0); 1 << CACHE_BITS]
            .try_into()
            .expect("the lengths are equal");
        Numbers {
            all: WordMap::default(),
            cache,
        }
    }

    /// `add` is called for a new key.
    #[inline(always)]
    fn of(&mut self, key: u64, add: impl FnOnce() -> Result<()>) -> Result<usize> {
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize;
        if self.cache[slot].0 != key || key == u64::MAX {
            self.cache[slot] = (key, self.look_up(key, add)?);
        }
        Ok(self.cache[slot].1 as usize)
    }

    #[inline(never)]
    fn look_up(&mut self, key: u64, add: impl FnOnce() -> Result<()>) -> Result<u32> {
        if let Some(&number) = self.all.get(&key) {
            return Ok(number);
        }
        let number = self.all.len() as u32;
        self.all.try_reserve(1).map_err(|_| Failure::NeedsHandles)?;
        add()?;
        self.all.insert(key, number);
        Ok(number)
    }
}

/// An object whose references are still to be read, from the one at `next` up to that at `end`.
struct Pending {
    address: u64,
    plan: u32,
    next: u32,
    end: u32,
}

/// Tells whether objects may have moved.
#[derive(Clone, Copy)]
struct Moves<'m> {
    concurrent: Option<&'m Concurrent>,
    fetch: SafeFetch,
}

impl Moves<'_> {
    /// It changes before any object moves.
    fn count(self) -> Result<u32> {
        match self
            .concurrent
            .map(|collector| collector.epoch(&self.fetch))
        {
            None => Ok(pauses()),
            Some(Ok(epoch)) if epoch.is_collecting => Err(Failure::Collected),
            Some(Ok(epoch)) => Ok(epoch.collections),
            Some(Err(_)) => Err(Failure::NeedsHandles),
        }
    }

    fn check_none_since(self, count: u32) -> Result<()> {
        // What was read before this must not be read after it, nor the other way round.
        fence(Ordering::Acquire);
        let now = self.count()?;
        fence(Ordering::Acquire);
        if now == count {
            Ok(())
        } else {
            Err(Failure::Collected)
        }
    }
}

struct Walk<'w> {
    fetch: SafeFetch,
    classes: Classes<'w>,
    settings: Settings,
    references: References,
    weakest: Reachability,
    moves: Moves<'w>,
    began_at: u32,
    batches: u32,
    plans: Vec<Plan>,
    plan_numbers: Numbers,
    bitmaps: Vec<[u64; BITMAP_WORDS]>,
    bitmap_numbers: Numbers,
    pending: Vec<Pending>,
}

pub fn measure(
    objects: &ObjectReader,
    jni: Jni,
    roots: ObjectArray,
    weakest: Reachability,
) -> Result<Footprint> {
    let jvm = objects.jvm;
    let is_known = jvm
        .settings
        .collector
        .is_some_and(|collector| collector != Collector::Cms);
    let fetch = objects
        .safe_fetch
        .as_ref()
        .filter(|_| is_known)
        .ok_or(Failure::NeedsHandles)?;
    let concurrent = objects
        .concurrent
        .get_or_init(|| Concurrent::of(jvm, false));
    let moves = Moves {
        concurrent: concurrent
            .as_ref()
            .map_err(|_| Failure::NeedsHandles)?
            .as_ref(),
        fetch: *fetch,
    };
    let mut walk = Walk {
        fetch: *fetch,
        classes: jvm.classes.through(fetch),
        settings: jvm.settings,
        references: References::read(jvm, moves.concurrent, false)
            .map_err(|_| Failure::NeedsHandles)?,
        weakest,
        moves,
        began_at: moves.count()?,
        batches: 0,
        plans: Vec::new(),
        plan_numbers: Numbers::new(),
        bitmaps: Vec::new(),
        bitmap_numbers: Numbers::new(),
        pending: Vec::new(),
    };
    // This call waits for the end of a pause, and brings the thread's handles up to date.
    let length = jni.length(roots);
    let walked = walk.from(
        walk.references.canonical(address_of(roots.object())),
        length,
    );
    walk.check_still()
        .and(walked)
        .map(|()| walk.plans.into_iter().collect())
}

impl Walk<'_> {
    fn check_still(&self) -> Result<()> {
        self.moves.check_none_since(self.began_at)
    }

    fn from(&mut self, roots: u64, length: u32) -> Result<()> {
        let plan = self.plan_of(self.class_word(roots))? as u32;
        self.pending.push(Pending {
            address: roots,
            plan,
            next: 0,
            end: length,
        });
        let mut batch = [(0, 0); BATCH];
        // The roots come first, since each is counted whatever its class.
        let mut below = Vec::new();
        while !self.pending.is_empty() {
            let count = self.read_references(&mut batch);
            std::mem::swap(&mut self.pending, &mut below);
            self.add_all(&mut batch[..count], true)?;
            std::mem::swap(&mut self.pending, &mut below);
        }
        self.pending = below;
        while !self.pending.is_empty() {
            let count = self.read_references(&mut batch);
            self.add_all(&mut batch[..count], false)?;
        }
        Ok(())
    }

    /// Puts the addresses that the newest pending objects refer to into `batch`, and gives their number.
    #[inline(never)]
    fn read_references(&mut self, batch: &mut [(u64, u64); BATCH]) -> usize {
        let (fetch, references, width) = (self.fetch, &self.references, self.references.width());
        let (mut count, mut room) = (0, BATCH as u32);
        while room > 0
            && let Some(object) = self.pending.last_mut()
        {
            let plan = &self.plans[object.plan as usize];
            let end = object.end.min(object.next.saturating_add(room));
            room -= end - object.next;
            while object.next < end {
                let offset = match plan.shape {
                    Shape::Array { base, .. } => u64::from(base) + u64::from(object.next) * width,
                    Shape::Instance { .. } => plan.fields[object.next as usize].1.offset.into(),
                };
                let place = object.address.wrapping_add(offset);
                let bits = if width == 4 {
                    fetch.int(place).into()
                } else {
                    fetch.word(place)
                };
                let address = references
                    .in_field(bits, |place| Some(fetch.word(place)))
                    .unwrap_or(0);
                batch[count % BATCH].0 = address;
                count += usize::from(address != 0);
                object.next += 1;
            }
            if object.next == object.end {
                self.pending.pop();
            }
        }
        count
    }

    #[inline(never)]
    fn add_all(&mut self, batch: &mut [(u64, u64)], are_roots: bool) -> Result<()> {
        self.batches = self.batches.wrapping_add(1);
        if self.batches.is_multiple_of(BATCHES_PER_CHECK) {
            self.check_still()?;
        }
        self.pending
            .try_reserve(batch.len())
            .map_err(|_| Failure::NeedsHandles)?;
        for (address, class_word) in batch.iter_mut() {
            *class_word = self.class_word(*address);
        }
        for &(address, class_word) in batch.iter() {
            if self.mark_as_seen(address)? {
                self.add(address, class_word, are_roots)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn class_word(&self, address: u64) -> u64 {
        let word = self.fetch.word(if self.settings.mark.class.is_some() {
            address
        } else {
            address.wrapping_add(8)
        });
        self.settings.class_word(word, || word)
    }

    /// Tells whether the object is new.
    #[inline(always)]
    fn mark_as_seen(&mut self, address: u64) -> Result<bool> {
        let bitmaps = &mut self.bitmaps;
        let add = || {
            bitmaps
                .try_reserve(1)
                .map(|()| bitmaps.push([0; BITMAP_WORDS]))
                .map_err(|_| Failure::NeedsHandles)
        };
        let number = self.bitmap_numbers.of(address >> BITMAP_SPAN_BITS, add)?;
        let (word, bit) = (
            &mut self.bitmaps[number][(address >> 9) as usize % BITMAP_WORDS],
            1 << (address >> 3 & 63),
        );
        let is_new = *word & bit == 0;
        *word |= bit;
        Ok(is_new)
    }

    #[inline(always)]
    fn add(&mut self, address: u64, class_word: u64, is_root: bool) -> Result<()> {
        let number = self.plan_of(class_word)?;
        let plan = &mut self.plans[number];
        if !plan.is_counted(is_root) {
            plan.skipped += 1;
            return Ok(());
        }
        let (bytes, end) = match plan.shape {
            Shape::Instance { .. } if is_root && has_own_size(&plan.name) => {
                return Err(Failure::NeedsHandles);
            }
            Shape::Instance { bytes } => (bytes.into(), plan.fields.len() as u32),
            Shape::Array { base, log2_element } => {
                let length = self
                    .fetch
                    .int(address.wrapping_add(self.settings.header_bytes.into()));
                (
                    self.settings.array_bytes(base, log2_element, length),
                    if plan.has_elements { length } else { 0 },
                )
            }
        };
        plan.objects += 1;
        plan.bytes = plan.bytes.wrapping_add(bytes);
        if end > 0 {
            self.pending.push(Pending {
                address,
                plan: number as u32,
                next: 0,
                end,
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn plan_of(&mut self, class_word: u64) -> Result<usize> {
        let Walk {
            plans,
            classes,
            weakest,
            moves,
            began_at,
            ..
        } = self;
        self.plan_numbers.of(class_word, || {
            moves.check_none_since(*began_at)?;
            let klass = classes.decode(class_word);
            let plan = Plan::of(classes, klass, *weakest).ok_or(Failure::NeedsHandles)?;
            let is_flat =
                plan.fields.iter().any(|(_, field)| field.is_flat) || classes.is_flat_array(klass);
            if is_flat || has_own_size(&plan.name) && plan.is_counted(false) {
                return Err(Failure::NeedsHandles);
            }
            plans.push(plan);
            Ok(())
        })
    }
}
