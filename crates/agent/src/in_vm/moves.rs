//! Knowing that no object has moved: the count of the collector's pauses, and the address behind a JNI reference.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering, fence};

use super::error::{Error, Result};
use super::memory::load;
use crate::jvmti::{Jni, Object};
use idhash_hotspot::runtime::tables::Tables;

static EVENTS: AtomicU32 = AtomicU32::new(0);

/// The VM's own count of collections, once it is known. The collection of a histogram or a heap dump sends no event.
static COLLECTIONS: AtomicPtr<u32> = AtomicPtr::new(EVENTS.as_ptr());

/// Tries before a read gives up on an object that never holds still.
pub(super) const TRIES: usize = 1000;

/// Rises as each of the collector's pauses begins. No object that a thread has a handle to moves until the next does.
#[inline(always)]
pub fn pauses() -> u32 {
    // What was read before this must not be read after it.
    fence(Ordering::Acquire);
    // SAFETY: one of our statics, or a member of the heap, which is never freed.
    let collections = unsafe { load(COLLECTIONS.load(Ordering::Relaxed) as u64) };
    let count = EVENTS.load(Ordering::Relaxed).wrapping_add(collections);
    // Nor may what is read after this be read before either count, as arm64 would allow.
    fence(Ordering::Acquire);
    count
}

/// Waits for the end of the last pause that has begun. A thread in native code runs on during a pause, in which the
/// collector may have changed a handle but not yet moved its object.
#[inline(always)]
pub(super) fn await_end_of_pause(jni: Jni) {
    static ENDED: AtomicU32 = AtomicU32::new(0);
    let begun = pauses();
    if ENDED.load(Ordering::Acquire) != begun {
        jni.visit_vm();
        ENDED.store(begun, Ordering::Release);
    }
}

pub(super) fn find_collection_count(tables: &Tables) {
    let heap = tables.pointer("Universe::_collectedHeap");
    let count =
        heap.and_then(|heap| Ok(heap + tables.offset("CollectedHeap::_total_collections")?));
    if let Some(count) = count
        .ok()
        .filter(|&count| tables.memory.get::<u32>(count).is_some())
    {
        COLLECTIONS.store(count as *mut u32, Ordering::Relaxed);
    }
}

pub fn note_pause() {
    EVENTS.fetch_add(1, Ordering::SeqCst);
}

/// Where the object was when this thread was last in the VM, or in the last pause.
#[inline(always)]
pub(super) fn address_of(object: Object) -> u64 {
    // SAFETY: a local reference is the address of a slot that holds a plain pointer.
    unsafe { load(object.raw() as u64) }
}

/// Runs `read` on the object's address, again and again until the object has not moved meanwhile.
pub(super) fn while_still<T>(
    jni: Jni,
    object: Object,
    mut read: impl FnMut(u64) -> Option<T>,
) -> Result<T> {
    for _ in 0..TRIES {
        let before = pauses();
        jni.visit_vm();
        let value = read(address_of(object));
        if let Some(value) = value.filter(|_| pauses() == before) {
            return Ok(value);
        }
    }
    Err(Error::KeptMoving)
}
