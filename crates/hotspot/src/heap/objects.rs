//! Single objects and their fields. A dead or moved object can point anywhere, so everything here can fail.

use std::sync::Arc;

use super::Heap;
use super::classes::HeapClass;
use crate::memory::{Integer, Memory, is_pointer};
use crate::runtime::Klass;
use crate::runtime::monitors::Monitor;
use crate::runtime::threads::Held;
use idhash_header::State;
use idhash_header::mark::{Mark, TAG_MASK, TAG_UNLOCKED};

const MAX_CHARS: u64 = 200;
/// How often a lock may change hands before its object's hash and age are given up as unknown.
const HEADER_TRIES: usize = 8;

#[derive(Clone)]
pub struct Instance {
    pub address: u64,
    pub word: u64,
    pub class: Arc<HeapClass>,
}

#[derive(Clone, Copy)]
pub struct Objects<'o> {
    pub heap: &'o Heap<'o>,
    pub memory: &'o dyn Memory,
}

impl<'o> Objects<'o> {
    /// `None` if no object is there, or only the old copy of one.
    pub fn at(&self, address: u64) -> Option<Instance> {
        let word = self
            .memory
            .get::<u64>(Some(address).filter(|it| is_pointer(it) && it.is_multiple_of(8))?)?;
        if word & TAG_MASK == TAG_MASK && !self.heap.collections.is_frozen() {
            return None;
        }
        let class_word = self
            .heap
            .jvm
            .settings
            .class_word(word, || self.memory.get(address + 8).unwrap_or(0));
        Some(Instance {
            address,
            word,
            class: self.heap.classes.get(class_word)?,
        })
    }

    /// Its size, and its length if it is an array.
    pub fn measure(&self, object: &Instance) -> Option<(u64, u32)> {
        object
            .class
            .sizing
            .measure(&self.heap.jvm.settings, |offset| {
                self.memory.get(object.address + offset)
            })
    }

    /// The object in the field at `place`, or 0.
    pub fn in_field(&self, place: u64) -> Option<u64> {
        let references = &self.heap.references;
        let bits = if references.are_narrow() {
            self.memory.get::<u32>(place)?.into()
        } else {
            self.memory.get(place)?
        };
        references.in_field(bits, |address| self.memory.get(address))
    }

    /// The object in one of the VM's own handles, or 0.
    pub fn in_handle(&self, slot: u64) -> Option<u64> {
        self.heap
            .references
            .in_handle(self.memory.get(slot)?, |address| self.memory.get(address))
    }

    /// The object behind a plain address, as threads hold them.
    pub fn plain(&self, address: u64) -> u64 {
        self.heap
            .references
            .in_frame(address, None, |address| self.memory.get(address))
            .unwrap_or(0)
    }

    /// The same for an object that is locked, which tells it from another that the address can stand for.
    pub fn locked(&self, address: u64) -> Option<u64> {
        let is_locked = |&it: &u64| {
            self.memory
                .get::<u64>(it)
                .is_some_and(|mark| mark & TAG_MASK != TAG_UNLOCKED)
        };
        match self
            .heap
            .references
            .readings(address, |address| self.memory.get(address))[..]
        {
            [only] => Some(only),
            ref readings => readings.iter().copied().find(is_locked),
        }
    }

    /// The object in a frame's slot, or 0, unless the collector notes the colours of frames apart from them.
    pub(super) fn in_frame(&self, place: u64, is_narrow: bool) -> Option<u64> {
        if is_narrow {
            self.in_field(place)
        } else {
            Some(self.plain(self.memory.get(place)?))
        }
    }

    pub fn address_of(&self, held: Held) -> Option<u64> {
        match held {
            Held::Directly(address) => Some(self.plain(address)),
            Held::InHandle(slot) => self.in_handle(slot),
        }
    }

    pub fn held(&self, held: Held) -> Option<Instance> {
        self.at(self.address_of(held)?)
    }

    /// An element of an array of objects. `None` for null, too.
    pub fn element(&self, array: &Instance, index: u32) -> Option<Instance> {
        let (base, element_bytes) = array.class.elements()?;
        self.at(self.in_field(array.address + base + u64::from(index) * element_bytes)?)
    }

    /// The elements of an array of objects that are not null.
    pub fn elements(self, array: &Instance) -> impl Iterator<Item = Instance> + use<'o> {
        let (array, length) = (
            array.clone(),
            self.measure(array).map_or(0, |(_, length)| length),
        );
        (0..length).filter_map(move |index| self.element(&array, index))
    }

    pub fn place(&self, object: &Instance, field: &str) -> Option<u64> {
        Some(object.address + u64::from(object.class.field(self.heap.jvm, field)?.offset))
    }

    pub fn get<T: Integer>(&self, object: &Instance, field: &str) -> Option<T> {
        self.memory.get(self.place(object, field)?)
    }

    /// `None` for null, too.
    pub fn follow(&self, object: &Instance, field: &str) -> Option<Instance> {
        self.at(self.in_field(self.place(object, field)?)?)
    }

    pub fn is_a(&self, object: &Instance, class: &str) -> bool {
        object.class.is_a(self.heap.jvm, class)
    }

    /// The text of a `String`, cut if it is long.
    pub fn string(&self, string: &Instance) -> Option<String> {
        let array = self.follow(string, "value")?;
        let (base, element_bytes) = array.class.elements()?;
        let bytes = u64::from(self.measure(&array)?.1) * element_bytes;
        let is_latin1 = self.get::<u8>(string, "coder") == Some(0);
        let (start, length) = (
            array.address + base,
            if is_latin1 { bytes } else { bytes / 2 },
        );
        let text: String = match is_latin1 {
            true => self
                .memory
                .bytes(start, length.min(MAX_CHARS))?
                .into_iter()
                .map(char::from)
                .collect(),
            false => String::from_utf16_lossy(&self.memory.array(start, length.min(MAX_CHARS))?),
        };
        Some(if length > MAX_CHARS {
            format!("{text}... ({length} chars)")
        } else {
            text
        })
    }

    /// The text of the `String` in a field.
    pub fn text(&self, object: &Instance, field: &str) -> Option<String> {
        self.string(&self.follow(object, field)?)
    }

    /// The class that a `Class` object stands for; `None` for a primitive type.
    pub fn mirrored(&self, mirror: u64) -> Option<Klass> {
        self.memory
            .pointer(mirror + self.heap.jvm.classes.mirror_klass)
            .map(Klass)
    }

    pub fn mirror_of(&self, klass: Klass) -> Option<u64> {
        self.in_handle(
            self.heap
                .jvm
                .classes
                .through(self.memory)
                .mirror_slot(klass)?,
        )
        .filter(is_pointer)
    }

    /// The object that a monitor belongs to.
    pub fn of_monitor(&self, monitor: &Monitor) -> Option<u64> {
        let is_handle = self.heap.jvm.monitors.object_is_handle;
        if is_handle {
            self.in_handle(monitor.object)
        } else {
            Some(self.plain(monitor.object))
        }
        .filter(is_pointer)
    }

    /// The mark of the object whose header held `word`, with its displaced header followed.
    pub fn mark(&self, address: u64, mut word: u64) -> Mark {
        let (jvm, memory) = (self.heap.jvm, self.heap.access.memory);
        let format = &jvm.settings.mark;
        for _ in 0..HEADER_TRIES {
            let mark = Mark::decode(word, format);
            let Some(place) = mark.displaced_to() else {
                return mark;
            };
            let displaced = if mark.state == State::StackLocked {
                memory.get(place)
            } else {
                // A dead object keeps pointing at a monitor that has since gone to another.
                let is_its_own = |monitor: &Monitor| {
                    self.of_monitor(monitor)
                        .is_none_or(|object| object == address)
                };
                jvm.monitors
                    .at(place)
                    .filter(is_its_own)
                    .map(|monitor| monitor.header)
            };
            match memory
                .get::<u64>(address)
                .filter(|&now| now != word && now & TAG_MASK != TAG_MASK)
            {
                Some(changed) => word = changed,
                None => {
                    return displaced
                        .and_then(|header| mark.with_displaced(header, format))
                        .unwrap_or(mark);
                }
            }
        }
        Mark::decode(word, format)
    }
}
