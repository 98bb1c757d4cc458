//! The usual call, in few instructions: the default strategy, a fresh object, a class that the thread has met since the
//! last pause. It makes the same six comparisons as `observe`, and hands over to it on any doubt.

use super::HotSpot;
use super::object::{address_of, pauses};
use super::observe::{Before, Call};
use crate::hash::judge::Inputs;
use crate::hash::strategy::{Strategy, Xorshift};
use crate::jvmti::{Jni, Object};
use crate::profile::tally::Likeness;

/// A call that did not go the usual way.
pub struct Doubt {
    hash: u32,
    address: u64,
    w: u32,
    x: u32,
}

impl HotSpot {
    /// What fresh objects of this class look like to [`HotSpot::glimpse`].
    pub fn likeness(&self, call: &Call) -> Likeness {
        let bits = self.settings.mark.class.map_or(call.class_word << 32, |class| call.class_word << class.shift | 1);
        Likeness { bits, pauses: call.pauses }
    }

    /// One read that shows the class, and whether the object can be fresh. `None` where the shortcut is closed.
    #[inline(always)]
    pub fn glimpse(&self, jni: Jni, object: Object) -> Option<Likeness> {
        let is_default = self.generators.flag() == Strategy::Xorshift as i64;
        // If the count of pauses is then still that of a known likeness, the bits were not stale.
        is_default.then(|| self.fetch_glimpse(jni, object))?.map(|bits| Likeness { bits, pauses: pauses() })
    }

    /// Hashes an object that has passed a glimpse. `Ok` if the xorshift predicted the hash and no other model did.
    #[inline(always)]
    pub fn observe_fresh(&self, jni: Jni, object: Object) -> Result<u32, Doubt> {
        // SAFETY: a glimpse succeeds only once the thread's state has been proved.
        let (address, thread) = (address_of(object), unsafe { self.generators.proved_thread(jni) });
        let hash = (self.generators.hash)(jni, Some(object));
        // A draw from the thread's generator leaves the shared ones alone, so they can be read afterwards.
        let inputs = Inputs { address: address as i64, thread, shared: self.generators.shared() };
        if inputs.only_xorshift_predicts(hash, self.settings.hash_mask) {
            return Ok(hash);
        }
        Err(Doubt { hash, address, w: thread.w, x: thread.x })
    }

    #[cold]
    pub fn resolve(&self, jni: Jni, object: Object, glimpse: Likeness, doubt: Doubt, alone: &dyn Fn() -> bool) -> Call {
        let ((word, class_word), now) = (self.fetch_words(jni, object), self.inputs(jni, object));
        let thread = Xorshift { w: doubt.w, x: doubt.x, ..now.thread };
        let inputs = Inputs { address: doubt.address as i64, thread, ..now };
        let before = Before { word, class_word, pauses: glimpse.pauses, inputs };
        if thread == now.thread {
            self.reread(jni, object, &before, doubt.hash)
        } else {
            self.settle(jni, object, before, doubt.hash, alone)
        }
    }
}
