//! The usual call, in few instructions: the default strategy, and a class that the thread has hashed since the last
//! pause. A hash that the thread's xorshift predicts is not compared with the other five models, each of which could
//! match it only by chance, once in 2^31 times.

use super::generator::{Generators, HashFunction, xorshift_at};
use super::moves::{address_of, note_pause, pauses};
use super::objects::ObjectReader;
use super::observe::{Call, Observer};
use super::safe_fetch::SafeFetch;
use crate::jvmti::{Jni, Object};
use crate::profile::tally::{ClassKey, Tally};
use idhash_header::hash::judge::{Matches, Verdict};
use idhash_header::hash::strategy::{Strategy, Xorshift};
use idhash_report::Event;

/// An object that can be biased has these bits of its own: one that says so, and its epoch, where a hash would begin.
const BIAS_AND_EPOCH: u64 = 0x304;

/// Copies of what the hook needs, so that it follows no pointer to them.
pub struct Shortcut {
    objects: &'static ObjectReader,
    generators: &'static Generators,
    safe_fetch: Option<SafeFetch>,
    /// Whether the class is in the upper half of the mark word, and not after it.
    is_compact: bool,
    /// Under this mask, the mark word of an unlocked object without a hash is 1.
    unhashed_mask: u64,
    xorshift_offset: i64,
    hash: HashFunction,
    hash_mask: u32,
}

/// A hash that is not the one predicted.
pub struct Unexpected<'b> {
    hash: u32,
    before: &'b Xorshift,
}

/// Has the compiler lay a branch out of the way. Compact headers can afford the jump, since they save a load.
#[cold]
fn out_of_line() {}

impl Shortcut {
    pub fn new(objects: &'static ObjectReader, generators: &'static Generators) -> Shortcut {
        let settings = &objects.jvm.settings;
        Shortcut {
            objects,
            generators,
            safe_fetch: objects.safe_fetch,
            is_compact: settings.mark.class.is_some(),
            unhashed_mask: settings.unhashed_mask
                & !(if settings.biased_locking {
                    BIAS_AND_EPOCH
                } else {
                    0
                }),
            xorshift_offset: generators.xorshift_offset,
            hash: generators.hash,
            hash_mask: settings.hash_mask,
        }
    }

    /// What [`Shortcut::key`] will give for other fresh objects of this call's class, if they may take the shortcut.
    pub fn key_after(&self, call: &Call) -> Option<ClassKey> {
        let is_usual = (call.event, call.verdict, call.matches)
            == (Event::Assign, Verdict::Matched, Matches::ONLY_XORSHIFT);
        let bits = match self.objects.jvm.settings.mark.class {
            Some(class) => call.class_word << class.shift.checked_sub(32)?,
            None => call.class_word,
        };
        (is_usual && bits as u32 != 0 && self.generators.thread_is_proved)
            .then(|| ClassKey::new(bits as u32, call.pauses))
    }

    /// `None` unless the object is unlocked and has no hash. If the count of pauses is still that of a known key, the
    /// header was not stale.
    #[inline(always)]
    pub fn key(&self, jni: Jni, object: Object) -> Option<ClassKey> {
        let bits = match self.safe_fetch {
            // A wider read of the class would wait for the allocation's stores.
            Some(fetch) => self.class_bits(fetch.word(address_of(object)), || {
                fetch.int(address_of(object) + 8)
            })?,
            None => self.class_bits_by_stub(jni, object)?,
        };
        Some(ClassKey::new(bits, pauses()))
    }

    #[inline(always)]
    fn class_bits(&self, mark: u64, after_the_mark: impl FnOnce() -> u32) -> Option<u32> {
        if mark & self.unhashed_mask != 1 {
            return None;
        }
        if self.is_compact {
            out_of_line();
            return Some((mark >> 32) as u32);
        }
        Some(after_the_mark())
    }

    #[cold]
    #[inline(never)]
    fn class_bits_by_stub(&self, jni: Jni, object: Object) -> Option<u32> {
        let stub = self.objects.field_stub.get()?;
        // SAFETY: the second word is asked for only if the class is not in the first.
        self.class_bits(stub.mark_word(jni, object), || unsafe {
            stub.second_word(jni, object) as u32
        })
    }

    /// The state from which the thread will draw. A copy in memory costs the usual call less than one in registers.
    #[inline(always)]
    pub fn state(&self, jni: Jni) -> Xorshift {
        // SAFETY: the offset is that of the generators.
        unsafe { xorshift_at(jni, self.xorshift_offset) }
    }

    /// Hashes an object whose key is known.
    #[inline(always)]
    pub fn hash<'b>(
        &self,
        jni: Jni,
        object: Object,
        before: &'b Xorshift,
    ) -> Result<u32, Unexpected<'b>> {
        let hash = (self.hash)(jni, Some(object));
        if hash == before.step().w & self.hash_mask {
            Ok(hash)
        } else {
            Err(Unexpected { hash, before })
        }
    }

    #[cold]
    pub fn explain(
        &self,
        observer: &Observer,
        jni: Jni,
        object: Object,
        unexpected: Unexpected,
        tally: &Tally,
    ) -> Call {
        let Unexpected { hash, before } = unexpected;
        let (event, verdict) = if self.generators.strategy() == Strategy::Xorshift {
            observer.judge_xorshift(jni, object, *before, hash, tally)
        } else {
            // The flag was changed, and the state of the shared generators was not read in time. This ends all keys.
            note_pause();
            (Event::Assign, Verdict::Unverifiable)
        };
        let matches = if verdict == Verdict::Matched {
            Matches::ONLY_XORSHIFT
        } else {
            Matches::default()
        };
        let pauses = pauses();
        let class_word = self
            .objects
            .read_header(jni, object)
            .map_or(0, |header| header.class_word);
        Call {
            hash,
            event,
            class_word,
            pauses,
            matches,
            verdict,
        }
    }
}
