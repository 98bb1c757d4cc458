//! The current Java stack, from the VM or, at a place that hashes again and again, from its last walk.

use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;

use super::sync::lock;
use crate::in_vm::objects::ObjectReader;
use crate::in_vm::stack_words::{StackMap, StackWords};
use crate::jvmti::{Jni, Jvmti, RawFrame};
use crate::profile::stacks::MAX_DEPTH;

const PLACE_BITS: u32 = 7;
const WALKS_PER_PLACE: usize = 4;

/// Remembering costs as much as walking, so of a place's misses only the first few and then one in so many are kept.
const REMEMBER_EVERY: u32 = 64;

/// One match in so many is checked against the VM's own walk. A wrong one ends all remembering.
const CHECK_EVERY: u32 = 256;

/// The walks made at one depth of one thread's stack, newest first.
#[derive(Default)]
struct Place {
    walks: Vec<(StackWords, Vec<RawFrame>)>,
    misses: u32,
    matches: u32,
}

pub struct StackCache {
    objects: &'static ObjectReader,
    jvmti: Jvmti,
    places: [Mutex<Place>; 1 << PLACE_BITS],
    map: OnceCell<Option<StackMap>>,
    was_wrong: AtomicBool,
}

impl StackCache {
    pub fn new(objects: &'static ObjectReader, jvmti: Jvmti) -> StackCache {
        let places = std::array::from_fn(|_| Mutex::default());
        StackCache {
            objects,
            jvmti,
            places,
            map: OnceCell::new(),
            was_wrong: AtomicBool::new(false),
        }
    }

    /// Calls `take` with the innermost frames, which it must not hand to the JVM. Only from the hook.
    pub fn with_frames<T>(&self, jni: Jni, take: impl FnOnce(&[RawFrame]) -> T) -> T {
        let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH + 1];
        let map = self
            .map
            .get_or_init(|| StackMap::find(self.objects.jvm.tables, jni))
            .as_ref()
            .filter(|_| !self.was_wrong.load(Ordering::Relaxed));
        let Some((map, extent)) = map.and_then(|map| Some((map, map.extent(jni)?))) else {
            return take(self.jvmti.frames(&mut buffer));
        };
        let slot = &self.places
            [(extent.sp.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACE_BITS)) as usize];
        let mut place = lock(slot);
        let known = place
            .walks
            .iter()
            .position(|(words, _)| words.are_unchanged(extent));
        let count = if known.is_some() {
            &mut place.matches
        } else {
            &mut place.misses
        };
        *count = count.wrapping_add(1);
        let expected = match known {
            Some(index) if place.matches % CHECK_EVERY != 1 => return take(&place.walks[index].1),
            known => known.map(|index| place.walks[index].1.clone()),
        };
        let is_worth_keeping = known.is_none()
            && (place.misses.is_power_of_two() || place.misses.is_multiple_of(REMEMBER_EVERY));
        drop(place);

        let frames = self.jvmti.frames(&mut buffer);
        if expected.is_some_and(|expected| expected != frames) && map.extent(jni) == Some(extent) {
            self.was_wrong.store(true, Ordering::Relaxed);
        } else if is_worth_keeping
            && !frames.is_empty()
            && self.is_platform_thread(jni)
            && let Some(words) = map.words(jni)
        {
            let walks = &mut lock(slot).walks;
            walks.truncate(WALKS_PER_PLACE - 1);
            walks.insert(0, (words, frames.to_vec()));
        }
        take(frames)
    }

    /// A virtual thread's outer frames can be in the heap, where they leave no words on the stack.
    fn is_platform_thread(&self, jni: Jni) -> bool {
        let class = jni.frame(4, |jni| {
            let header = self
                .objects
                .read_header(jni, self.jvmti.current_thread(jni)?)
                .ok()?;
            self.objects.jvm.classes.name(header.klass)
        });
        class
            .ok()
            .flatten()
            .is_some_and(|class| !class.ends_with("VirtualThread"))
    }

    pub fn was_wrong(&self) -> bool {
        self.was_wrong.load(Ordering::Relaxed)
    }

    pub fn clear(&self) {
        self.places
            .iter()
            .for_each(|place| *lock(place) = Place::default());
    }
}
