//! Reading an object through its handle while the collector runs, other threads unlock, and monitors are freed.

use once_cell::sync::OnceCell;

use super::error::Result;
use super::field_stub::FieldStub;
use super::library::Library;
use super::moves::{self, address_of, while_still};
use super::safe_fetch::SafeFetch;
use crate::jvmti::{Jni, Jvmti, Local, Object};
use idhash_header::State;
use idhash_header::mark::Mark;
use idhash_hotspot::heap::collectors::Concurrent;
use idhash_hotspot::runtime::{self, Jvm, Klass, Shape};
use idhash_report::{self as report, Word};

/// How often a displaced header must be seen unchanged, with the same word before and after it. An owner can unlock,
/// use the same stack slot for another object, and lock again between two reads; it cannot keep step with this many.
const STEADY_READS: usize = 24;

/// An object's header at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// With its displaced header followed, wherever that could be done.
    pub mark: Mark,
    pub class_word: u64,
    pub klass: Klass,
}

impl From<Header> for report::Header {
    fn from(header: Header) -> report::Header {
        report::Header {
            class_word: Some(Word(header.class_word)),
            ..header.mark.into()
        }
    }
}

pub struct ObjectReader {
    pub jvm: &'static Jvm<'static>,
    pub(super) safe_fetch: Option<SafeFetch>,
    /// The second choice. With neither, each read is a system call.
    pub(super) field_stub: OnceCell<FieldStub>,
    /// The tables of ZGC or Shenandoah, once `footprint` has needed them.
    pub(super) concurrent: OnceCell<runtime::Result<Option<Concurrent>>>,
}

impl ObjectReader {
    pub fn new(jvm: &'static Jvm<'static>, library: &Library) -> ObjectReader {
        moves::find_collection_count(jvm.tables);
        ObjectReader {
            jvm,
            safe_fetch: SafeFetch::find(library, jvm.memory),
            field_stub: OnceCell::new(),
            concurrent: OnceCell::new(),
        }
    }

    /// Once the JVM has started.
    pub fn find_fast_reads(&self, jni: Jni, jvmti: Jvmti) {
        if !self.has_fast_reads() {
            let _ =
                FieldStub::prove(jni, jvmti, self.jvm.tables).map(|stub| self.field_stub.set(stub));
        }
    }

    pub fn has_fast_reads(&self) -> bool {
        self.safe_fetch.is_some() || self.field_stub.get().is_some()
    }

    /// The object's mark word and class word. They can be stale, or zero, if another pause begins meanwhile.
    #[inline(always)]
    pub(super) fn words(&self, jni: Jni, object: Object) -> (u64, u64) {
        moves::await_end_of_pause(jni);
        self.quick_words(jni, object)
            .unwrap_or_else(|| self.words_by_system_call(jni, object))
    }

    #[inline(always)]
    fn quick_words(&self, jni: Jni, object: Object) -> Option<(u64, u64)> {
        let settings = &self.jvm.settings;
        if let Some(fetch) = self.safe_fetch {
            let address = address_of(object);
            let mark = fetch.word(address);
            return Some((mark, settings.class_word(mark, || fetch.word(address + 8))));
        }
        let stub = self.field_stub.get()?;
        let mark = stub.mark_word(jni, object);
        // SAFETY: the second word is asked for only if the class is not in the first.
        Some((
            mark,
            settings.class_word(mark, || unsafe { stub.second_word(jni, object) }),
        ))
    }

    #[cold]
    fn words_by_system_call(&self, jni: Jni, object: Object) -> (u64, u64) {
        while_still(jni, object, |address| self.jvm.header_at(address)).unwrap_or_default()
    }

    pub fn read_header(&self, jni: Jni, object: Object) -> Result<Header> {
        let mut tries = 0;
        while_still(jni, object, |address| {
            let (word, class_word) = self
                .quick_words(jni, object)
                .or_else(|| self.jvm.header_at(address))?;
            let mark = Mark::decode(word, &self.jvm.settings.mark);
            let settled = match (mark.displaced_to(), mark.state) {
                (Some(place), _) => self.steady_displaced(address, mark, place),
                (None, State::Inflating | State::Marked | State::SelfForwarded) => None,
                (None, _) => Some(mark),
            };
            tries += 1;
            // What has not settled in all these tries is given as it is, with its hash unknown.
            let mark = settled.or((tries > moves::TRIES / 2).then_some(mark));
            if mark.is_none() && tries > 8 {
                std::thread::yield_now();
            }
            Some(Header {
                mark: mark?,
                class_word,
                klass: self.jvm.classes.decode(class_word),
            })
        })
    }

    /// Where the header is in the stack slot or the monitor that `mark` points at.
    pub(super) fn displaced_header_address(&self, mark: &Mark, place: u64) -> u64 {
        if mark.word & 3 == 0 {
            place
        } else {
            place + self.jvm.monitors.header
        }
    }

    fn steady_displaced(&self, address: u64, mark: Mark, place: u64) -> Option<Mark> {
        const READS: usize = 2 * STEADY_READS + 1;
        let places = [address, self.displaced_header_address(&mark, place)];
        let mut seen = [[0_u8; 8]; READS];
        let in_turns: [u64; READS] = std::array::from_fn(|turn| places[turn % 2]);
        let is_read = self
            .jvm
            .memory
            .read_each(&in_turns, seen.as_flattened_mut());
        let seen = seen.map(u64::from_le_bytes);
        let is_steady = is_read && seen[0] == mark.word && seen.windows(3).all(|it| it[0] == it[2]);
        mark.with_displaced(seen[1], &self.jvm.settings.mark)
            .filter(|_| is_steady)
    }

    /// The class that a `Class` object stands for; `None` for a primitive type.
    pub fn klass_of_mirror<T>(&self, jni: Jni, mirror: Local<T>) -> Result<Option<Klass>> {
        let klass = self.bits_at(
            jni,
            mirror.object(),
            self.jvm.classes.mirror_klass as u32,
            8,
        )?;
        Ok((klass != 0).then_some(Klass(klass)))
    }

    /// The name of the class that a `Class` object stands for; `None` for a primitive type.
    pub fn name_of_mirror<T>(&self, jni: Jni, mirror: Local<T>) -> Option<String> {
        self.jvm
            .classes
            .name(self.klass_of_mirror(jni, mirror).ok()??)
    }

    pub fn array_length(&self, jni: Jni, array: Object) -> Result<u32> {
        self.bits_at(jni, array, self.jvm.settings.header_bytes, 4)
            .map(|length| length as u32)
    }

    /// Up to eight bytes of an object.
    pub fn bits_at(&self, jni: Jni, object: Object, offset: u32, bytes: u32) -> Result<u64> {
        while_still(jni, object, |address| {
            let mut bits = [0; 8];
            let is_read = self
                .jvm
                .memory
                .read(address + u64::from(offset), bits.get_mut(..bytes as usize)?);
            is_read.then_some(u64::from_le_bytes(bits))
        })
    }

    /// The object's size, from its header alone. `None` for a virtual thread's stack chunk.
    pub fn size_of(&self, jni: Jni, object: Object, klass: Klass) -> Option<u64> {
        let classes = &self.jvm.classes;
        match (
            classes.shape(klass)?,
            classes.internal_name(klass)?.as_str(),
        ) {
            (Shape::Array { base, log2_element }, _) => Some(self.jvm.settings.array_bytes(
                base,
                log2_element,
                self.array_length(jni, object).ok()?,
            )),
            (_, "java/lang/Class") => Some(
                self.bits_at(jni, object, classes.mirror_words as u32, 4)
                    .ok()?
                    * 8,
            ),
            (_, "jdk/internal/vm/StackChunk") => None,
            (Shape::Instance { bytes }, _) => Some(bytes.into()),
        }
    }
}
