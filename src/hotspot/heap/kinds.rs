//! The classes met in a walk. A class pointer is checked before it is followed, and each is checked once.

use std::collections::HashMap;
use std::sync::PoisonError;

use super::Paused;
use crate::hotspot::klass::{Klass, Shape};
use crate::hotspot::memory::{self, load, read_pointer};

const CACHE_BITS: u32 = 11;

#[derive(Clone, Copy)]
enum Sizing {
    Fixed(u32),
    Array {
        base: u32,
        log2_element: u32,
    },
    /// A `Class` object, which holds static fields too and records its own size.
    Mirror,
    /// A virtual thread's frames, followed by a bit for each reference that could fit in them.
    Chunk {
        fixed: u32,
        words_at: u32,
    },
}

impl Sizing {
    /// Out of line, which spares every other object a jump through a table.
    ///
    /// # Safety
    /// As for [`Kinds::parse`], with `room` bytes up to the limit.
    #[cold]
    #[inline(never)]
    unsafe fn of_special(self, paused: &Paused, address: u64, room: u64) -> Option<u64> {
        let hotspot = paused.hotspot;
        // SAFETY: by the contract above.
        let int_at = |offset: u64| (offset + 4 <= room).then(|| unsafe { load::<u32>(address + offset) });
        let Sizing::Chunk { fixed, words_at } = self else {
            return Some(u64::from(int_at(hotspot.classes.mirror_words)?) * 8);
        };
        let words = int_at(words_at.into())?;
        let bitmap_words = words.div_ceil(if hotspot.settings.compressed_oops { 32 } else { 64 });
        Some(hotspot.array_bytes(fixed, 3, words.checked_add(bitmap_words)?))
    }
}

#[derive(Clone)]
pub struct Kind {
    pub klass: Klass,
    pub class_word: u64,
    pub name: String,
    sizing: Sizing,
}

impl Kind {
    /// The offset of an array's first element, and the bytes of each.
    pub fn elements(&self) -> Option<(u64, u64)> {
        match self.sizing {
            Sizing::Array { base, log2_element } => Some((base.into(), 1 << log2_element)),
            _ => None,
        }
    }
}

/// An object, as a walk meets it.
#[derive(Clone, Copy)]
pub struct Seen {
    pub address: u64,
    pub word: u64,
    /// An index into the walk's kinds.
    pub kind: usize,
    pub size: u64,
    /// 0 unless it is an array.
    pub length: u32,
}

#[derive(Clone, Copy)]
struct Cached {
    class_word: u64,
    sizing: Sizing,
    index: u32,
}

pub struct Kinds {
    pub all: Vec<Kind>,
    known: HashMap<u64, Option<u32>>,
    cache: Box<[Cached; 1 << CACHE_BITS]>,
}

impl Kinds {
    pub fn new() -> Kinds {
        // No class word has all its bits set, unless it is garbage, and then no object fits this size.
        let empty = Cached { class_word: u64::MAX, sizing: Sizing::Fixed(0), index: 0 };
        Kinds { all: Vec::new(), known: HashMap::new(), cache: Box::new([empty; 1 << CACHE_BITS]) }
    }

    /// The object at `address`, unless its class pointer leads to no class or it would reach beyond `limit`.
    ///
    /// # Safety
    /// `address` is aligned, and the memory from there is mapped up to `limit` or to the end of a real object.
    #[inline(always)]
    pub unsafe fn parse(&mut self, paused: &Paused, address: u64, limit: u64) -> Option<Seen> {
        let hotspot = paused.hotspot;
        let room = limit - address;
        // SAFETY: by the contract above, and nothing is read beyond `room`.
        let int_at = |offset: u64| (offset + 4 <= room).then(|| unsafe { load::<u32>(address + offset) });
        // SAFETY: as above.
        let word_at = |offset: u64| if offset + 8 <= room { unsafe { load::<u64>(address + offset) } } else { 0 };
        let word = word_at(0);
        let class_word = hotspot.class_word(word, || word_at(8));

        let slot = ((class_word as u32).wrapping_mul(0x9e37_79b9) >> (32 - CACHE_BITS)) as usize;
        if self.cache[slot].class_word != class_word {
            let index = self.index_of(paused, class_word)?;
            self.cache[slot] = Cached { class_word, sizing: self.all[index as usize].sizing, index };
        }
        let Cached { sizing, index, .. } = self.cache[slot];
        let (size, length) = match sizing {
            Sizing::Fixed(bytes) => (bytes.into(), 0),
            Sizing::Array { base, log2_element } => {
                let length = int_at(hotspot.settings.header_bytes.into())?;
                (hotspot.array_bytes(base, log2_element, length), length)
            }
            // SAFETY: by the contract above.
            _ => (unsafe { sizing.of_special(paused, address, room) }?, 0),
        };
        (size != 0 && size <= room).then_some(Seen { address, word, kind: index as usize, size, length })
    }

    #[cold]
    #[inline(never)]
    fn index_of(&mut self, paused: &Paused, class_word: u64) -> Option<u32> {
        *self.known.entry(class_word).or_insert_with(|| {
            self.all.push(paused.kind_of(class_word)?);
            Some(self.all.len() as u32 - 1)
        })
    }
}

impl Paused<'_> {
    /// `None` for garbage, and for a class that has been unloaded.
    pub(super) fn kind_of(&self, class_word: u64) -> Option<Kind> {
        let shared = || self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        let known = shared().get(&class_word).cloned();
        known.or_else(|| self.read_kind(class_word).inspect(|kind| drop(shared().insert(class_word, kind.clone()))))
    }

    fn read_kind(&self, class_word: u64) -> Option<Kind> {
        let classes = &self.hotspot.classes;
        let klass = classes.decode(class_word);
        if !self.is_loaded(klass) {
            return None;
        }
        let name = classes.name(klass)?;
        let sizing = match (classes.shape(klass)?, name.as_str()) {
            (Shape::Array { base, log2_element }, _) => Sizing::Array { base, log2_element },
            (_, "java.lang.Class") => Sizing::Mirror,
            (Shape::Instance { bytes }, "jdk.internal.vm.StackChunk") => {
                Sizing::Chunk { fixed: bytes, words_at: self.field(klass, "size")?.offset }
            }
            (Shape::Instance { bytes }, _) => Sizing::Fixed(bytes),
        };
        Some(Kind { klass, class_word, name, sizing })
    }

    /// A loaded class and its `Class` object point at each other.
    fn is_loaded(&self, klass: Klass) -> bool {
        // These collectors show only reachable objects, and may not have brought the pointer up to date.
        if self.references.are_lazy() {
            return true;
        }
        let tables = self.hotspot.tables;
        let back = || {
            let held = tables.get::<u64>(klass.0, "Klass::_java_mirror")?;
            let mirror = if tables.type_of("Klass::_java_mirror") == Some("oop") { held } else { read_pointer(held)? };
            memory::read::<u64>(mirror.checked_add(self.hotspot.classes.mirror_klass)?)
        };
        klass.0.is_multiple_of(8) && back().is_some_and(|back| self.hotspot.classes.is_mirrored_as(klass, Klass(back)))
    }

    /// The kind of any object, by reads that cannot fault.
    pub(super) fn kind_at(&self, address: u64) -> Option<Kind> {
        self.kind_of(self.hotspot.words_at(address)?.1)
    }
}
