//! Reading a header quickly where libjvm is stripped, so that `SafeFetch` cannot be found.
//!
//! HotSpot generates a stub for JNI's `GetLongField` that recovers from a fault and from a pause. A field id is little
//! more than an offset, so that stub can read a header too.

use super::moves::while_still;
use super::stack_words::code_cache;
use crate::jvmti::{Capability, Jni, Jvmti, Object};
use idhash_hotspot::runtime::tables::Tables;

type GetLong = for<'a> unsafe extern "system" fn(Jni<'a>, Object<'a>, usize) -> u64;

/// The bit of a field id that marks an instance field. Alone, it is the id for offset 0.
const INSTANCE: usize = 0b10;

const MAX_OPTION_BYTES: usize = 8192;

#[derive(Clone, Copy)]
pub struct FieldStub {
    get_long: GetLong,
    second_word_id: usize,
}

impl FieldStub {
    /// `None` unless it is safe, and gives what a slow read gives. The JVM must have started.
    pub fn prove(jni: Jni, jvmti: Jvmti, tables: &Tables) -> Option<FieldStub> {
        // SAFETY: the function table of a live environment.
        let stub = unsafe { (**jni.raw()).v1_6.GetLongField } as *const () as usize;
        // `-Xcheck:jni` and other agents put functions of their own there, which would look our ids up.
        if !code_cache(tables).ok()?.contains(&(stub as u64)) || may_watch_fields(jvmti, tables) {
            return None;
        }
        let values: [i64; 64] = std::array::from_fn(|index| 0x1d_0000_0000 + index as i64);
        let probe = jni.new_longs(&values).ok()?.object();
        let words =
            while_still(jni, probe, |address| tables.memory.array::<u64>(address, 5)).ok()?;
        // SAFETY: it stands in the table as `GetLongField`.
        let get_long = unsafe { std::mem::transmute::<usize, GetLong>(stub) };
        // SAFETY: the stub loads from the offset in the id, and each id tried stays inside the probe under any shift.
        let read = |id| unsafe { get_long(jni, probe, id) };
        let id = |offset: usize, shift: usize| offset << shift | INSTANCE;
        let second_word_id = id(8, (2..=4).find(|&shift| read(id(32, shift)) == words[4])?);
        ([read(INSTANCE), read(second_word_id)] == words[..2]).then_some(FieldStub {
            get_long,
            second_word_id,
        })
    }

    #[inline(always)]
    pub fn mark_word(self, jni: Jni, object: Object) -> u64 {
        // SAFETY: proved above, and every object has this word.
        unsafe { (self.get_long)(jni, object, INSTANCE) }
    }

    /// # Safety
    /// Headers are not compact, so every object has a second word.
    #[inline(always)]
    pub unsafe fn second_word(self, jni: Jni, object: Object) -> u64 {
        // SAFETY: proved above, and by the contract.
        unsafe { (self.get_long)(jni, object, self.second_word_id) }
    }
}

/// Whether an agent can set a watchpoint on a field. The JVM then looks up every id that the stub is given.
///
/// Only one agent can hold that capability, and only from the JVM's start. So JVMTI offers it to us neither when a
/// debugger has it nor when nobody does, but only when an agent has given it back.
fn may_watch_fields(jvmti: Jvmti, tables: &Tables) -> bool {
    let options = || {
        let count = tables.value::<u32>("Arguments::_num_jvm_args").ok()?;
        let texts = tables.memory.array::<u64>(
            tables.value("Arguments::_jvm_args_array").ok()?,
            count.into(),
        )?;
        texts
            .into_iter()
            .map(|text| tables.memory.c_string(text, MAX_OPTION_BYTES))
            .collect::<Option<Vec<_>>>()
    };
    jvmti.could_add(Capability::FieldAccessEvents)
        || options().is_none_or(|all| all.iter().any(|it| loads_other_agent(it)))
}

fn loads_other_agent(option: &str) -> bool {
    let library = ["-agentpath:", "-agentlib:", "-Xrun"]
        .iter()
        .find_map(|prefix| option.strip_prefix(prefix));
    let file = library.and_then(|library| library.split('=').next()?.rsplit('/').next());
    file.is_some_and(|file| !file.trim_start_matches("lib").starts_with("idhash"))
}
