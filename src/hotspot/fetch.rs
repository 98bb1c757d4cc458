//! Reading a header in a few nanoseconds, for the hook.
//!
//! A plain load can fault: the collector may move the object and give its page back while this thread is descheduled.
//! HotSpot has the same problem in JNI's `GetLongField`, and generates a stub for it that recovers from such a fault
//! and from a pause. A field id is little more than an offset, so that stub can read a header too.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::library::Library;
use super::object::while_still;
use super::{HotSpot, memory};
use crate::jvmti::{Capability, Jni, Jvmti, Object};

type GetLong = for<'a> unsafe extern "system" fn(Jni<'a>, Object<'a>, usize) -> u64;

/// The bit of a field id that marks an instance field. Alone, it is the id for offset 0.
const INSTANCE: usize = 0b10;

#[derive(Default)]
pub struct Fetch {
    /// The stub, once it has been proved.
    stub: AtomicUsize,
    second_word_id: AtomicUsize,
}

impl HotSpot {
    /// Turns the fast read on, if it is safe and gives what a slow read gives. The JVM must have started.
    pub fn prove_fast_reads(&self, jni: Jni, jvmti: Jvmti) {
        // SAFETY: the function table of a live environment.
        let stub = unsafe { (**jni.raw()).v1_6.GetLongField } as *const () as usize;
        // `-Xcheck:jni` and other agents put functions of their own there, which would look our ids up. So would the
        // stub, for a debugger's watchpoint; that capability stays available only if some agent has taken it.
        if Library::holding(stub as u64).is_some() || jvmti.could_add(Capability::FieldAccessEvents) {
            return;
        }
        let values: [i64; 64] = std::array::from_fn(|index| 0x1d_0000_0000 + index as i64);
        let Ok(probe) = jni.new_longs(&values) else { return };
        let Ok(words) = while_still(jni, probe, memory::read::<[u64; 5]>) else { return };
        // SAFETY: the stub loads from the offset in the id, and each id tried stays inside the probe under any shift.
        let read = |id| unsafe { std::mem::transmute::<usize, GetLong>(stub)(jni, probe, id) };
        let id = |word: usize, shift: usize| (word * 8) << shift | INSTANCE;
        if let Some(shift) = (2..=4).find(|&shift| read(id(4, shift)) == words[4])
            && [read(INSTANCE), read(id(1, shift))] == words[..2]
        {
            self.fetch.second_word_id.store(id(1, shift), Ordering::Relaxed);
            self.fetch.stub.store(stub, Ordering::Release);
        }
    }

    pub fn has_fast_reads(&self) -> bool {
        self.fetch.stub.load(Ordering::Relaxed) != 0
    }

    /// The object's mark word and class word. They can be stale, or zero, if the object has just moved.
    #[inline(always)]
    pub(super) fn fetch_words(&self, jni: Jni, object: Object) -> (u64, u64) {
        let stub = self.fetch.stub.load(Ordering::Acquire);
        if stub == 0 {
            return self.fetch_words_slowly(jni, object);
        }
        // SAFETY: proved above. The second word is read only where every object has one.
        let read = |id| unsafe { std::mem::transmute::<usize, GetLong>(stub)(jni, object, id) };
        let mark = read(INSTANCE);
        (mark, self.class_word(mark, || read(self.fetch.second_word_id.load(Ordering::Relaxed))))
    }

    #[cold]
    fn fetch_words_slowly(&self, jni: Jni, object: Object) -> (u64, u64) {
        while_still(jni, object, |address| self.words_at(address)).unwrap_or_default()
    }
}
