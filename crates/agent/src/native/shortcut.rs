//! The usual call, in few instructions: the default strategy, and a class that the thread has hashed since the last
//! pause. A hash that the thread's xorshift predicts is not compared with the other five models, each of which could
//! match it only by chance, once in 2^31 times.

use super::generator::{Generators, HashFunction, xorshift_at};
use super::moves::{address_of, note_pause, pauses};
use super::objects::Objects;
use super::observe::Call;
use super::safe_fetch::SafeFetch;
use crate::jvmti::{Jni, Object};
use crate::profile::tally::ClassKey;
use idhash_header::hash::judge::{Matches, Verdict};
use idhash_header::hash::strategy::{self, Strategy};
use idhash_header::vm::Locking;
use idhash_report::Event;

/// Copies of what the hook needs, so that it follows no pointer to them.
pub struct Shortcut {
    objects: &'static Objects,
    generators: &'static Generators,
    safe_fetch: Option<SafeFetch>,
    /// Of the four bytes of a header that hold its class. A wider read would wait for the allocation's stores.
    class_offset: u64,
    /// Whether a first hash can inflate a lock or revoke a bias, which is counted apart.
    affects_locks: bool,
    xorshift_offset: i64,
    hash: HashFunction,
    hash_mask: u32,
}

/// A hash that is not the one predicted.
pub struct Unexpected {
    hash: u32,
    /// Before it was cut to a hash.
    predicted: u32,
}

impl Shortcut {
    pub fn new(objects: &'static Objects, generators: &'static Generators) -> Shortcut {
        let settings = &objects.jvm.settings;
        Shortcut {
            objects,
            generators,
            safe_fetch: objects.safe_fetch,
            class_offset: if settings.mark.class.is_some() { 4 } else { 8 },
            affects_locks: settings.mark.locking == Locking::Stack || settings.biased_locking,
            xorshift_offset: generators.xorshift_offset,
            hash: generators.hash,
            hash_mask: settings.hash_mask,
        }
    }

    /// What [`Shortcut::key`] will give for other fresh objects of this call's class, if they may take the shortcut.
    pub fn key_after(&self, call: &Call) -> Option<ClassKey> {
        let is_usual =
            (call.event, call.verdict, call.matches) == (Event::Assign, Verdict::Matched, Matches::ONLY_XORSHIFT);
        let bits = match self.objects.jvm.settings.mark.class {
            Some(class) => call.class_word << class.shift.checked_sub(32)?,
            None => call.class_word,
        };
        (is_usual && bits as u32 != 0 && self.generators.thread_is_proved)
            .then(|| ClassKey::new(bits as u32, call.pauses))
    }

    /// If the count of pauses is still that of a known key, the bits of the class were not stale.
    #[inline(always)]
    pub fn key(&self, jni: Jni, object: Object) -> Option<ClassKey> {
        // The upper half of a mark word is 0 in a fresh object, and not where the word holds a pointer.
        let bits = match self.safe_fetch {
            Some(fetch) if self.affects_locks && fetch.int(address_of(object) + 4) != 0 => return None,
            Some(fetch) => fetch.int(address_of(object) + self.class_offset),
            None => self.class_bits_by_stub(jni, object),
        };
        Some(ClassKey::new(bits, pauses()))
    }

    /// 0 for an object that must go the long way.
    #[cold]
    #[inline(never)]
    fn class_bits_by_stub(&self, jni: Jni, object: Object) -> u32 {
        let Some(stub) = self.objects.field_stub.get() else { return 0 };
        let upper_half = || (stub.mark_word(jni, object) >> 32) as u32;
        match self.class_offset {
            4 => upper_half(),
            _ if self.affects_locks && upper_half() != 0 => 0,
            // SAFETY: the class is not in the mark word.
            _ => unsafe { stub.second_word(jni, object) as u32 },
        }
    }

    /// Hashes an object whose key is known.
    #[inline(always)]
    pub fn hash(&self, jni: Jni, object: Object) -> Result<u32, Unexpected> {
        // SAFETY: the offset is that of the generators.
        let predicted = unsafe { xorshift_at(jni, self.xorshift_offset) }.step().w;
        let hash = (self.hash)(jni, Some(object));
        if hash == predicted & self.hash_mask { Ok(hash) } else { Err(Unexpected { hash, predicted }) }
    }

    /// `alone` tells whether no other thread can have been hashing at the same time.
    #[cold]
    pub fn explain(
        &self,
        jni: Jni,
        object: Object,
        Unexpected { hash, predicted }: Unexpected,
        alone: impl Fn() -> bool,
    ) -> Call {
        let now = self.generators.inputs(jni, object).thread;
        let (event, matches, verdict) = if self.generators.strategy() != Strategy::Xorshift {
            // The flag was changed, and the state of the shared generators was not read in time. This ends all keys.
            note_pause();
            (Event::Assign, Matches::default(), Verdict::Unverifiable)
        } else if now.step().w == predicted {
            (Event::Reread, Matches::default(), Verdict::Matched)
        } else if hash == strategy::finish(now.w, self.hash_mask) {
            // The VM draws again if the lock bits change while it installs a hash.
            (Event::Assign, Matches::ONLY_XORSHIFT, Verdict::Matched)
        } else if alone() {
            (Event::Assign, Matches::default(), Verdict::Unverifiable)
        } else {
            // Another thread's value was installed first, and that thread has counted it.
            (Event::Reread, Matches::default(), Verdict::Matched)
        };
        let before = pauses();
        let class_word = self.objects.read_header(jni, object).map_or(0, |header| header.class_word);
        Call { hash, event, class_word, pauses: before, matches, verdict }
    }
}
