//! The classes of the objects in a heap. A class pointer is checked before it is followed, and each is read once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::memory::is_pointer;
use crate::runtime::classes::Identity;
use crate::runtime::settings::Settings;
use crate::runtime::{Jvm, Klass, Shape};
use idhash_header::layout::{Class, Field};

pub const MIRROR: &str = "java.lang.Class";
pub const STACK_CHUNK: &str = "jdk.internal.vm.StackChunk";
pub const VIRTUAL_THREAD: &str = "java.lang.VirtualThread";

const CACHE_BITS: u32 = 11;
/// Garbage can hold any number of different words that are no class.
const MAX_REJECTED: usize = 1 << 16;

/// How an object's size follows from its first words.
#[derive(Clone, Copy, Debug)]
pub enum Sizing {
    Fixed(u32),
    Array {
        base: u32,
        log2_element: u32,
    },
    /// A `Class` object, which holds static fields too and records its own size.
    Mirror {
        words_at: u32,
    },
    /// A virtual thread's frames, followed by a bit for each reference that could fit in them.
    Chunk {
        fixed: u32,
        words_at: u32,
    },
}

impl Sizing {
    /// The bytes of an object, and its length if it is an array. `int_at` reads at an offset in it.
    #[inline(always)]
    pub fn measure(
        &self,
        settings: &Settings,
        int_at: impl FnOnce(u64) -> Option<u32>,
    ) -> Option<(u64, u32)> {
        if let Sizing::Fixed(bytes) = *self {
            Some((bytes.into(), 0))
        } else if let Sizing::Array { base, log2_element } = *self {
            let length = int_at(settings.header_bytes.into())?;
            Some((settings.array_bytes(base, log2_element, length), length))
        } else {
            self.measure_special(settings, int_at)
                .map(|bytes| (bytes, 0))
        }
    }

    /// Out of line, which spares every other object a jump through a table.
    #[cold]
    #[inline(never)]
    fn measure_special(
        &self,
        settings: &Settings,
        int_at: impl FnOnce(u64) -> Option<u32>,
    ) -> Option<u64> {
        match *self {
            Sizing::Mirror { words_at } => Some(u64::from(int_at(words_at.into())?) * 8),
            Sizing::Chunk { fixed, words_at } => {
                let words = int_at(words_at.into())?;
                let bitmap_words = words.div_ceil(if settings.compressed_oops { 32 } else { 64 });
                Some(settings.array_bytes(fixed, 3, words.checked_add(bitmap_words)?))
            }
            Sizing::Fixed(_) | Sizing::Array { .. } => None,
        }
    }
}

pub struct HeapClass {
    pub klass: Klass,
    pub class_word: u64,
    pub name: String,
    pub sizing: Sizing,
    /// Of an instance, without what a `Class` object or a stack chunk has behind its fields.
    pub fixed_bytes: u32,
    identity: Identity,
    hierarchy: OnceLock<Vec<Class>>,
    ancestors: OnceLock<Vec<String>>,
}

impl HeapClass {
    /// The offset of an array's first element, and the bytes of each.
    pub fn elements(&self) -> Option<(u64, u64)> {
        match self.sizing {
            Sizing::Array { base, log2_element } => Some((base.into(), 1 << log2_element)),
            _ => None,
        }
    }

    pub fn loader_data(&self) -> u64 {
        self.identity.loader_data
    }

    /// From `java.lang.Object` down; empty for an array, or if it cannot be read.
    pub fn hierarchy(&self, jvm: &Jvm) -> &[Class] {
        self.hierarchy
            .get_or_init(|| jvm.classes.hierarchy(self.klass).unwrap_or_default())
    }

    /// Whether it is the class of this name, or extends it.
    pub fn is_a(&self, jvm: &Jvm, name: &str) -> bool {
        self.name == name || self.ancestors(jvm).iter().any(|ancestor| ancestor == name)
    }

    fn ancestors(&self, jvm: &Jvm) -> &[String] {
        let names = || {
            jvm.classes
                .ancestry(self.klass)
                .skip(1)
                .map_while(|klass| jvm.classes.name(klass))
                .collect()
        };
        self.ancestors.get_or_init(names)
    }

    /// As a graph of objects has it.
    pub fn described(&self, jvm: &Jvm) -> idhash_graph::Class {
        let ancestors = if self.elements().is_some() {
            &[]
        } else {
            self.ancestors(jvm)
        };
        idhash_graph::Class::new(self.name.clone(), ancestors.to_vec())
    }

    /// An instance field: of two with one name the superclass's, unless the name is given as `Class.field`.
    pub fn field(&self, jvm: &Jvm, name: &str) -> Option<&Field> {
        let (declarer, name) = name.rsplit_once('.').unwrap_or(("", name));
        let classes = self
            .hierarchy(jvm)
            .iter()
            .filter(|class| class.name.ends_with(declarer));
        classes
            .flat_map(Class::instance_fields)
            .find(|field| field.name == name)
    }
}

/// Reading a class takes many system calls, so all threads share what they have read.
pub struct HeapClasses<'h> {
    jvm: &'h Jvm<'h>,
    /// ZGC and Shenandoah may be moving a class's `Class` object, so that cannot vouch for it.
    mirrors_move: bool,
    known: Mutex<HashMap<u64, Arc<HeapClass>>>,
}

impl<'h> HeapClasses<'h> {
    pub(super) fn new(jvm: &'h Jvm<'h>, mirrors_move: bool) -> HeapClasses<'h> {
        HeapClasses {
            jvm,
            mirrors_move,
            known: Mutex::default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<u64, Arc<HeapClass>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` for garbage, and for a class that has been unloaded.
    pub fn get(&self, class_word: u64) -> Option<Arc<HeapClass>> {
        let known = self.known().get(&class_word).cloned();
        known.or_else(|| {
            self.read(class_word)
                .map(|new| self.known().entry(class_word).or_insert(new).clone())
        })
    }

    /// Forgets the classes whose memory has gone to others, and gives them.
    pub(super) fn forget_replaced(&self) -> Vec<Arc<HeapClass>> {
        let is_replaced =
            |class: &HeapClass| self.jvm.classes.identity(class.klass) != Some(class.identity);
        self.known()
            .extract_if(|_, class| is_replaced(class))
            .map(|(_, class)| class)
            .collect()
    }

    fn read(&self, class_word: u64) -> Option<Arc<HeapClass>> {
        let classes = &self.jvm.classes;
        let klass = Some(classes.decode(class_word)).filter(|klass| klass.0.is_multiple_of(8))?;
        let identity = classes.identity(klass).filter(|_| self.is_loaded(klass))?;
        let name = classes.name(klass)?;
        let shape = classes.shape(klass)?;
        let fixed_bytes = if let Shape::Instance { bytes } = shape {
            bytes
        } else {
            0
        };
        let sizing = match (shape, name.as_str()) {
            (Shape::Array { base, log2_element }, _) => Sizing::Array { base, log2_element },
            (_, MIRROR) => Sizing::Mirror {
                words_at: classes.mirror_words as u32,
            },
            (Shape::Instance { bytes }, STACK_CHUNK) => {
                let size = classes
                    .declared(klass)?
                    .fields
                    .into_iter()
                    .find(|field| field.name == "size")?;
                Sizing::Chunk {
                    fixed: bytes,
                    words_at: size.offset,
                }
            }
            (Shape::Instance { bytes }, _) => Sizing::Fixed(bytes),
        };
        let (hierarchy, ancestors) = Default::default();
        Some(Arc::new(HeapClass {
            klass,
            class_word,
            name,
            sizing,
            fixed_bytes,
            identity,
            hierarchy,
            ancestors,
        }))
    }

    /// A loaded class and its `Class` object point at each other.
    fn is_loaded(&self, klass: Klass) -> bool {
        let (classes, memory) = (&self.jvm.classes, self.jvm.memory);
        let extends_object = || classes.ancestry(klass).last() == classes.object_class().ok();
        if self.mirrors_move {
            return extends_object();
        }
        let mirror = classes
            .mirror_slot(klass)
            .and_then(|slot| memory.pointer(slot));
        match mirror.map(|mirror| memory.get::<u64>(mirror + classes.mirror_klass)) {
            Some(Some(back)) => is_pointer(&back) && classes.is_mirrored_as(klass, Klass(back)),
            // A truncated core file can lack that part of the heap.
            Some(None) => extends_object(),
            None => false,
        }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    class_word: u64,
    sizing: Sizing,
    index: u32,
}

/// The classes that one thread has met, numbered from 0, behind a cache that is fast enough for every object.
pub struct MetClasses {
    pub all: Vec<Arc<HeapClass>>,
    indexes: HashMap<u64, Option<u32>>,
    cache: Box<[Entry; 1 << CACHE_BITS]>,
}

impl Default for MetClasses {
    fn default() -> MetClasses {
        // No class word has all its bits set, unless it is garbage, and then no object fits this size.
        let empty = Entry {
            class_word: u64::MAX,
            sizing: Sizing::Fixed(0),
            index: 0,
        };
        MetClasses {
            all: Vec::new(),
            indexes: HashMap::new(),
            cache: Box::new([empty; 1 << CACHE_BITS]),
        }
    }
}

#[inline(always)]
fn slot_of(class_word: u64) -> usize {
    ((class_word as u32).wrapping_mul(0x9e37_79b9) >> (32 - CACHE_BITS)) as usize
}

impl MetClasses {
    /// The number of the class, and its sizing. A size of 0 is that of no object.
    #[inline(always)]
    pub fn look_up(&mut self, classes: &HeapClasses, class_word: u64) -> Option<(usize, &Sizing)> {
        let slot = slot_of(class_word);
        if self.cache[slot].class_word != class_word {
            self.cache[slot] = self.entry(classes, class_word)?;
        }
        Some((self.cache[slot].index as usize, &self.cache[slot].sizing))
    }

    /// The same, if it is at hand.
    #[inline(always)]
    pub fn cached(&self, class_word: u64) -> Option<(usize, &Sizing)> {
        let entry = &self.cache[slot_of(class_word)];
        (entry.class_word == class_word).then_some((entry.index as usize, &entry.sizing))
    }

    #[cold]
    #[inline(never)]
    fn entry(&mut self, classes: &HeapClasses, class_word: u64) -> Option<Entry> {
        if self.indexes.len() > self.all.len() + MAX_REJECTED {
            self.indexes.retain(|_, index| index.is_some());
        }
        let index = (*self.indexes.entry(class_word).or_insert_with(|| {
            self.all.push(classes.get(class_word)?);
            Some(self.all.len() as u32 - 1)
        }))?;
        Some(Entry {
            class_word,
            sizing: self.all[index as usize].sizing,
            index,
        })
    }
}
