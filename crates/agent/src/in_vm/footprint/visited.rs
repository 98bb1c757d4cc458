//! A set of objects that neither hashes nor tags them: each is held by a local reference, and found by its address.
//!
//! When the collector moves objects, the set can take one for new that it already has. It looks at every address again
//! now and then, and drops those doubles, so a walk stays linear however often the collector runs.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::in_vm::error::{Error, Result};
use crate::in_vm::moves::{address_of, pauses};
use crate::jvmti::{Jni, Object};

/// `-Xcheck:jni` counts the newest frame's references at every call, so frames are kept small.
const FRAME: usize = 256;

/// Looking at an address again costs about this many times less than a step of a walk.
const RECHECKS_PER_STEP: usize = 32;

const MAX_FINAL_RECHECKS: usize = 1000;

/// The address of an entry that is not in the index.
const UNKNOWN: u64 = 0;

struct Entry<'a, T> {
    /// `None` for a double.
    object: Option<Object<'a>>,
    address: u64,
    value: T,
}

pub struct Visited<'a, T> {
    jni: Jni<'a>,
    entries: Vec<Entry<'a, T>>,
    index: HashMap<u64, u32, BuildHasherDefault<AddressHasher>>,
    /// The count of pauses at which every address was right.
    exact_at: u32,
    steps_since_recheck: usize,
    frames: usize,
}

impl<'a, T> Visited<'a, T> {
    /// # Safety
    /// The set opens frames, so no reference made while it lives is used after it is dropped.
    pub unsafe fn new(jni: Jni<'a>) -> Result<Self> {
        let (entries, index) = (Vec::new(), HashMap::default());
        let mut visited = Visited {
            jni,
            entries,
            index,
            exact_at: pauses(),
            steps_since_recheck: 0,
            frames: 0,
        };
        visited.make_room(0).map(|()| visited)
    }

    /// Opens a frame that also has room for this many references of the caller's own.
    pub fn make_room(&mut self, references: usize) -> Result<()> {
        self.jni.push_frame((FRAME + 1 + references) as i32)?;
        self.frames += 1;
        Ok(())
    }

    /// `object` is a reference that the JVM has just given.
    pub fn contains(&mut self, object: Object) -> bool {
        self.steps_since_recheck += 1;
        if pauses() != self.exact_at
            && self.steps_since_recheck * RECHECKS_PER_STEP > self.entries.len()
        {
            self.recheck();
        }
        self.index
            .get(&address_of(object))
            .is_some_and(|&position| {
                pauses() == self.exact_at
                    || self
                        .jni
                        .same(self.entries[position as usize].object, Some(object))
            })
    }

    /// Gives the position of the new entry.
    pub fn insert(&mut self, object: Object<'a>, value: T) -> Result<u32> {
        let position =
            u32::try_from(self.entries.len()).map_err(|_| Error::OutOfMemory(u32::MAX.into()))?;
        let no_memory = |_| Error::OutOfMemory(position.into());
        self.entries
            .try_reserve(1)
            .and_then(|()| self.index.try_reserve(1))
            .map_err(no_memory)?;
        self.entries.push(Entry {
            object: Some(object),
            address: address_of(object),
            value,
        });
        self.index_entry(position);
        if self.entries.len().is_multiple_of(FRAME) {
            self.make_room(0)?;
        }
        Ok(position)
    }

    /// `None` if the entry has turned out to be a double.
    pub fn get(&self, position: u32) -> Option<(Object<'a>, &T)> {
        let entry = &self.entries[position as usize];
        Some((entry.object?, &entry.value))
    }

    /// The value of each object, once.
    pub fn values(&mut self) -> Result<impl Iterator<Item = &T>> {
        if !(0..MAX_FINAL_RECHECKS).any(|_| pauses() == self.exact_at || !self.recheck()) {
            return Err(Error::KeptMoving);
        }
        Ok(self
            .entries
            .iter()
            .filter(|entry| entry.object.is_some())
            .map(|entry| &entry.value))
    }

    /// Tells whether anything had moved.
    fn recheck(&mut self) -> bool {
        (self.exact_at, self.steps_since_recheck) = (pauses(), 0);
        self.jni.visit_vm();
        let mut moved = Vec::new();
        for (position, entry) in self.entries.iter_mut().enumerate() {
            if let Some(address) = entry
                .object
                .map(address_of)
                .filter(|&address| address != entry.address)
            {
                moved.push((
                    position as u32,
                    std::mem::replace(&mut entry.address, address),
                ));
            }
        }
        for (_, before) in &moved {
            self.index.remove(before);
        }
        moved
            .iter()
            .for_each(|&(position, _)| self.index_entry(position));
        !moved.is_empty()
    }

    /// Another entry under the same address is either a double, of which the later one goes, or out of date.
    fn index_entry(&mut self, position: u32) {
        let address = self.entries[position as usize].address;
        let Some(other) = self.index.insert(address, position) else {
            return;
        };
        if self.jni.same(
            self.entries[other as usize].object,
            self.entries[position as usize].object,
        ) {
            self.index.insert(address, other.min(position));
            self.entries[other.max(position) as usize].object = None;
        } else {
            self.entries[other as usize].address = UNKNOWN;
        }
    }
}

impl<T> Drop for Visited<'_, T> {
    fn drop(&mut self) {
        for _ in 0..self.frames {
            // SAFETY: these are the frames opened above, and the caller of `new` uses none of their references again.
            unsafe { self.jni.pop_frame(None::<Object>) };
        }
    }
}

/// Objects that lie together get slots that lie together, so a walk mostly stays in the cache.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only addresses are hashed");
    }

    fn write_u64(&mut self, address: u64) {
        let mixed = |value: u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (mixed(address >> 10) >> 24) + (address >> 3 & 0x7f);
        self.0 = mixed(address) & !(u64::MAX >> 8) | slot;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
