//! The current Java stack, from the VM or, at a place that hashes again and again, from its last walk.

use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;

use super::{Agent, lock};
use crate::jvmti::{Jni, RawFrame};
use crate::native::landmarks::{Landmarks, StackMap};
use crate::profile::stacks::MAX_DEPTH;

const PLACE_BITS: u32 = 7;
const WALKS_PER_PLACE: usize = 4;

/// Remembering costs as much as walking, so of a place's misses only the first few and then one in so many are kept.
const REMEMBER_EVERY: u32 = 64;

/// One match in so many is checked against the VM's own walk. A wrong one ends all remembering.
const CHECK_EVERY: u32 = 256;

/// The walks made at one depth of one thread's stack, newest first.
struct Place {
    walks: Vec<(Landmarks, Vec<RawFrame>)>,
    misses: u32,
    matches: u32,
}

static PLACES: [Mutex<Place>; 1 << PLACE_BITS] =
    [const { Mutex::new(Place { walks: Vec::new(), misses: 0, matches: 0 }) }; 1 << PLACE_BITS];
static MAP: OnceCell<Option<StackMap>> = OnceCell::new();
static DISPROVED: AtomicBool = AtomicBool::new(false);

/// Calls `take` with the innermost frames, which it must not hand to the JVM. Only from the hook.
pub fn with_frames<T>(agent: &Agent, jni: Jni, take: impl FnOnce(&[RawFrame]) -> T) -> T {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH + 1];
    let map = MAP.get_or_init(|| agent.hotspot.stack_map(jni)).as_ref().filter(|_| !DISPROVED.load(Ordering::Relaxed));
    let Some((map, extent)) = map.and_then(|map| Some((map, map.extent(jni)?))) else {
        return take(agent.jvmti.frames(&mut buffer));
    };
    let slot = &PLACES[(extent.sp.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACE_BITS)) as usize];
    let mut place = lock(slot);
    let known = place.walks.iter().position(|(landmarks, _)| landmarks.hold(extent));
    let count = if known.is_some() { &mut place.matches } else { &mut place.misses };
    *count = count.wrapping_add(1);
    let expected = match known {
        Some(index) if place.matches % CHECK_EVERY != 1 => return take(&place.walks[index].1),
        known => known.map(|index| place.walks[index].1.clone()),
    };
    let is_worth_keeping =
        known.is_none() && (place.misses.is_power_of_two() || place.misses.is_multiple_of(REMEMBER_EVERY));
    drop(place);

    let frames = agent.jvmti.frames(&mut buffer);
    if expected.is_some_and(|expected| expected != frames) && map.extent(jni) == Some(extent) {
        DISPROVED.store(true, Ordering::Relaxed);
    } else if is_worth_keeping
        && !frames.is_empty()
        && is_platform_thread(agent, jni)
        && let Some(landmarks) = map.landmarks(jni)
    {
        let walks = &mut lock(slot).walks;
        walks.truncate(WALKS_PER_PLACE - 1);
        walks.insert(0, (landmarks, frames.to_vec()));
    }
    take(frames)
}

/// A virtual thread's outer frames can be in the heap, where they leave no landmarks.
fn is_platform_thread(agent: &Agent, jni: Jni) -> bool {
    let class = jni.frame(4, |jni| {
        let header = agent.hotspot.read_header(jni, agent.jvmti.current_thread(jni)?).ok()?;
        agent.hotspot.classes.name(header.klass)
    });
    class.ok().flatten().is_some_and(|class| !class.ends_with("VirtualThread"))
}

pub fn were_misremembered() -> bool {
    DISPROVED.load(Ordering::Relaxed)
}

pub fn forget() {
    PLACES.iter().for_each(|place| *lock(place) = Place { walks: Vec::new(), misses: 0, matches: 0 });
}
