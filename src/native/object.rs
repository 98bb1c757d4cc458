//! Reading an object through its handle while the collector runs, other threads unlock, and monitors are freed.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use super::HotSpot;
use super::memory::{self, load};
use crate::header::State;
use crate::header::mark::Mark;
use crate::jvmti::{Jni, Local, Object, Result};
use crate::model::tables::Tables;
use crate::model::{Klass, Shape};
use crate::report::{self, Word};

static PAUSES: AtomicU32 = AtomicU32::new(0);

/// The VM's own count of collections, once it is known. The collection of a histogram or a heap dump sends no event.
static COLLECTIONS: AtomicPtr<u32> = AtomicPtr::new(PAUSES.as_ptr());

/// Tries before a read gives up on an object that never holds still.
const TRIES: usize = 1000;

/// How often a displaced header must be seen unchanged, with the same word before and after it. An owner can unlock,
/// use the same stack slot for another object, and lock again between two reads; it cannot keep step with this many.
const STEADY_READS: usize = 24;

/// Rises as each of the collector's pauses begins. No object that a thread has a handle to moves until the next does.
#[inline(always)]
pub fn pauses() -> u32 {
    // SAFETY: one of our statics, or a member of the heap, which is never freed.
    PAUSES.load(Ordering::Acquire).wrapping_add(unsafe { load(COLLECTIONS.load(Ordering::Relaxed) as u64) })
}

pub(super) fn find_collection_count(tables: &Tables) {
    let heap = tables.value::<u64>("Universe::_collectedHeap").ok().filter(|&heap| heap != 0);
    let count = heap.zip(tables.offset("CollectedHeap::_total_collections").ok()).map(|(heap, offset)| heap + offset);
    if let Some(count) = count.filter(|&count| memory::read::<u32>(count).is_some()) {
        COLLECTIONS.store(count as *mut u32, Ordering::Relaxed);
    }
}

pub fn note_pause() {
    PAUSES.fetch_add(1, Ordering::SeqCst);
}

/// Where the object was when this thread was last in the VM, or in the last pause.
#[inline(always)]
pub(super) fn address_of(object: Object) -> u64 {
    // SAFETY: a local reference is the address of a slot, owned by this thread, that holds a plain pointer.
    unsafe { load(object.raw() as u64) }
}

/// Runs `read` on the object's address, again and again until the object has not moved meanwhile.
pub(super) fn while_still<T>(jni: Jni, object: Object, mut read: impl FnMut(u64) -> Option<T>) -> Result<T> {
    for _ in 0..TRIES {
        let before = pauses();
        jni.visit_vm();
        let value = read(address_of(object));
        if let Some(value) = value.filter(|_| pauses() == before) {
            return Ok(value);
        }
    }
    Err("the object did not hold still long enough to be read".to_owned())
}

/// An object's header at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// With its displaced header followed, wherever that could be done.
    pub mark: Mark,
    pub class_word: u64,
    pub klass: Klass,
}

impl From<Header> for report::Header {
    fn from(header: Header) -> report::Header {
        report::Header { class_word: Some(Word(header.class_word)), ..header.mark.into() }
    }
}

impl HotSpot {
    pub fn read_header(&self, jni: Jni, object: Object) -> Result<Header> {
        let mut tries = 0;
        while_still(jni, object, |address| {
            let (word, class_word) =
                if self.has_fast_reads() { self.fetch_words(jni, object) } else { self.header_at(address)? };
            let mark = Mark::decode(word, &self.settings.mark);
            let settled = match (mark.displaced_to(), mark.state) {
                (Some(place), _) => self.steady_displaced(address, mark, place),
                (None, State::Inflating | State::Marked | State::SelfForwarded) => None,
                (None, _) => Some(mark),
            };
            tries += 1;
            // What has not settled in all these tries is given as it is, with its hash unknown.
            let mark = settled.or((tries > TRIES / 2).then_some(mark));
            if mark.is_none() && tries > 8 {
                std::thread::yield_now();
            }
            Some(Header { mark: mark?, class_word, klass: self.classes.decode(class_word) })
        })
    }

    /// Where the header is in the stack slot or the monitor that `mark` points at.
    pub(super) fn displaced_header_address(&self, mark: &Mark, place: u64) -> u64 {
        if mark.word & 3 == 0 { place } else { place + self.monitors.header }
    }

    fn steady_displaced(&self, address: u64, mark: Mark, place: u64) -> Option<Mark> {
        let place = self.displaced_header_address(&mark, place);
        let ranges: [_; 2 * STEADY_READS + 1] =
            std::array::from_fn(|turn| (if turn % 2 == 0 { address } else { place }, 8));
        let mut seen = [0_u64; 2 * STEADY_READS + 1];
        let steady =
            memory::gather(&ranges, &mut seen) && seen[0] == mark.word && seen.windows(3).all(|w| w[0] == w[2]);
        mark.with_displaced(seen[1], &self.settings.mark).filter(|_| steady)
    }

    /// The class that a `Class` object stands for; `None` for a primitive type.
    pub fn klass_of_mirror<T>(&self, jni: Jni, mirror: Local<T>) -> Result<Option<Klass>> {
        let klass =
            while_still(jni, mirror.object(), |address| memory::read::<u64>(address + self.classes.mirror_klass))?;
        Ok((klass != 0).then_some(Klass(klass)))
    }

    /// The name of the class that a `Class` object stands for; `None` for a primitive type.
    pub fn name_of_mirror<T>(&self, jni: Jni, mirror: Local<T>) -> Option<String> {
        self.classes.name(self.klass_of_mirror(jni, mirror).ok()??)
    }

    pub fn array_length(&self, jni: Jni, array: Object) -> Result<u32> {
        self.bits_at(jni, array, self.settings.header_bytes, 4).map(|length| length as u32)
    }

    /// Up to eight bytes of an object.
    pub fn bits_at(&self, jni: Jni, object: Object, offset: u32, bytes: u32) -> Result<u64> {
        let bytes =
            while_still(jni, object, |address| memory::read_vec::<u8>(address + u64::from(offset), bytes as usize))?;
        Ok(bytes.into_iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(byte)))
    }

    /// The object's size, from its header alone. `None` for a virtual thread's stack chunk.
    pub fn size_of(&self, jni: Jni, object: Object, klass: Klass) -> Option<u64> {
        let int_at = |offset: u64| while_still(jni, object, |address| memory::read::<u32>(address + offset)).ok();
        match (self.classes.shape(klass)?, self.classes.internal_name(klass)?.as_str()) {
            (Shape::Array { base, log2_element }, _) => {
                Some(self.settings.array_bytes(base, log2_element, int_at(self.settings.header_bytes.into())?))
            }
            (_, "java/lang/Class") => Some(u64::from(int_at(self.classes.mirror_words)?) * 8),
            (_, "jdk/internal/vm/StackChunk") => None,
            (Shape::Instance { bytes }, _) => Some(bytes.into()),
        }
    }
}
