//! Reading a header in a few nanoseconds, for the hook.
//!
//! A plain load can fault: the collector may move the object and give its page back while this thread is descheduled.
//! HotSpot has the same problem in JNI's `GetLongField`, and generates a stub for it that recovers from such a fault
//! and from a pause. A field id is little more than an offset, so that stub can read a header too.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::landmarks::code_cache;
use super::library::Kind;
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
    /// The word that a glimpse reads, 0 while there are none, and the bits of it that count.
    glimpse_id: AtomicUsize,
    glimpse_mask: AtomicU64,
}

impl HotSpot {
    /// Turns the fast read on, if it is safe and gives what a slow read gives. The JVM must have started.
    pub fn prove_fast_reads(&self, jni: Jni, jvmti: Jvmti) {
        // SAFETY: the function table of a live environment.
        let stub = unsafe { (**jni.raw()).v1_6.GetLongField } as *const () as usize;
        // `-Xcheck:jni` and other agents put functions of their own there, which would look our ids up.
        let is_generated = code_cache(self.tables).is_some_and(|code| code.contains(&(stub as u64)));
        if !is_generated || self.may_watch_fields(jvmti) {
            return;
        }
        let values: [i64; 64] = std::array::from_fn(|index| 0x1d_0000_0000 + index as i64);
        let Ok(probe) = jni.new_longs(&values).map(|probe| probe.object()) else { return };
        let Ok(words) = while_still(jni, probe, memory::read::<[u64; 5]>) else { return };
        // SAFETY: the stub loads from the offset in the id, and each id tried stays inside the probe under any shift.
        let read = |id| unsafe { std::mem::transmute::<usize, GetLong>(stub)(jni, probe, id) };
        let id = |offset: usize, shift: usize| offset << shift | INSTANCE;
        if let Some(shift) = (2..=4).find(|&shift| read(id(32, shift)) == words[4])
            && [read(INSTANCE), read(id(8, shift))] == words[..2]
        {
            self.fetch.second_word_id.store(id(8, shift), Ordering::Relaxed);
            self.fetch.stub.store(stub, Ordering::Release);
            // Without a compact header, the upper half of the mark word lies next to the class. It is 0 in a fresh
            // object, and not where the word holds a pointer. That a hash was there already shows in the generator.
            let (offset, mask) = match self.settings.mark.class {
                Some(class) => (0, class.mask() << class.shift | self.settings.unhashed_mask),
                None => (4, u64::MAX),
            };
            if self.generators.thread_is_proved
                && (offset == 0 || read(id(4, shift)) == words[0] >> 32 | words[1] << 32)
            {
                self.fetch.glimpse_mask.store(mask, Ordering::Relaxed);
                self.fetch.glimpse_id.store(id(offset, shift), Ordering::Release);
            }
        }
    }

    /// Whether an agent can set a watchpoint on a field. The JVM then looks up every id that the stub is given.
    ///
    /// Only one agent can hold that capability, and only from the JVM's start. So JVMTI offers it to us neither when
    /// a debugger has it nor when nobody does, but only when an agent has given it back.
    fn may_watch_fields(&self, jvmti: Jvmti) -> bool {
        let switch = self.library.symbols(Kind::Variable, ["_ZN11JvmtiExport22_can_post_field_accessE"]);
        let is_on = switch.and_then(|[switch]| memory::read::<u8>(switch?.address)).map(|on| on != 0);
        is_on.unwrap_or_else(|| jvmti.could_add(Capability::FieldAccessEvents) || self.has_other_agent() != Some(false))
    }

    /// Whether the JVM was started with a native agent besides this one.
    fn has_other_agent(&self) -> Option<bool> {
        let array = self.tables.value::<u64>("Arguments::_jvm_args_array").ok()?;
        let count = self.tables.value::<u32>("Arguments::_num_jvm_args").ok()?;
        let options = memory::read_vec::<u64>(array, count as usize)?.into_iter().map(read_text);
        Some(options.collect::<Option<Vec<_>>>()?.iter().any(|option| loads_other_agent(option)))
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
        (mark, self.settings.class_word(mark, || read(self.fetch.second_word_id.load(Ordering::Relaxed))))
    }

    #[inline(always)]
    pub(super) fn fetch_glimpse(&self, jni: Jni, object: Object) -> Option<u64> {
        let id = Some(self.fetch.glimpse_id.load(Ordering::Acquire)).filter(|&id| id != 0)?;
        // SAFETY: proved above, and within the header.
        let bits =
            unsafe { std::mem::transmute::<usize, GetLong>(self.fetch.stub.load(Ordering::Relaxed))(jni, object, id) };
        Some(bits & self.fetch.glimpse_mask.load(Ordering::Relaxed))
    }

    #[cold]
    fn fetch_words_slowly(&self, jni: Jni, object: Object) -> (u64, u64) {
        while_still(jni, object, |address| self.header_at(address)).unwrap_or_default()
    }
}

fn loads_other_agent(option: &str) -> bool {
    let library = ["-agentpath:", "-agentlib:", "-Xrun"].iter().find_map(|prefix| option.strip_prefix(prefix));
    let file = library.and_then(|library| library.split('=').next()?.rsplit('/').next());
    file.is_some_and(|file| !file.trim_start_matches("lib").starts_with("idhash"))
}

/// Enough of a terminated text to hold a path. It is read in pieces that never cross the end of a page.
fn read_text(mut address: u64) -> Option<String> {
    let mut bytes = Vec::new();
    while !bytes.contains(&0) && bytes.len() < 8192 {
        let piece = 256 - address % 256;
        bytes.extend(memory::read_vec::<u8>(address, piece as usize)?);
        address += piece;
    }
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}
