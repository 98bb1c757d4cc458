//! Telling that a thread is at the same Java stack as before, far faster than the VM can walk it.
//!
//! The frames of a stack follow from its return addresses, the pointers that link its frames, and the method and
//! bytecode of each interpreted frame. While all those words are as they were, so is the stack trace.

use std::ops::Range;

use super::memory::load;
use super::moves::pauses;
use crate::jvmti::Jni;
use idhash_hotspot::runtime;
use idhash_hotspot::runtime::tables::Tables;

/// More than lie between the start of a `JavaThread` and its `JNIEnv`.
const SEARCH_BYTES: u64 = 4096;

/// The words below its frame pointer in which an interpreted frame has its method and bytecode, on x86-64.
const INTERPRETED_WORDS: u64 = 9;

const MAX_STACK_BYTES: u64 = 64 << 10;
const MAX_WORDS: usize = 1024;

/// Where a thread's `JNIEnv` leads to its stack, and where the VM keeps the code that it generates.
pub struct StackMap {
    base: i64,
    last_sp: i64,
    last_fp: i64,
    code: Range<u64>,
    interpreter: Range<u64>,
}

/// The part of the current thread's stack that holds its Java frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub sp: u64,
    fp: u64,
    base: u64,
    /// After a pause, code and methods may have been freed, and their addresses used again.
    pauses: u32,
}

/// The places in a stack that decide its trace, and what they held.
pub struct StackWords {
    extent: Extent,
    words: Vec<(u64, u64)>,
}

pub(super) fn code_cache(tables: &Tables) -> runtime::Result<Range<u64>> {
    if tables.has("CodeCache::_low_bound") {
        return Ok(tables.value("CodeCache::_low_bound")?..tables.value("CodeCache::_high_bound")?);
    }
    let space = tables.pointer("CodeCache::_heap")? + tables.offset("CodeHeap::_memory")?;
    Ok(tables.get(space, "VirtualSpace::_low_boundary")?
        ..tables.get(space, "VirtualSpace::_high_boundary")?)
}

impl StackMap {
    /// Only from a native method. `None` if its thread cannot be told from the stack that this call is on.
    pub fn find(tables: &Tables, jni: Jni) -> Option<StackMap> {
        let member = |name: &str| {
            tables
                .offset(&format!("JavaThread::{name}|Thread::{name}"))
                .ok()
        };
        let anchored = |name: &str| {
            Some(member("_anchor")? + tables.offset(&format!("JavaFrameAnchor::{name}")).ok()?)
        };
        let (base, size) = (member("_stack_base")?, member("_stack_size")?);
        let (last_sp, last_fp) = (anchored("_last_Java_sp")?, anchored("_last_Java_fp")?);
        let (env, here) = (jni.raw() as u64, std::ptr::from_ref(&jni) as u64);
        let is_thread = |thread: &u64| {
            let [base, size, sp] =
                [base, size, last_sp].map(|at| tables.memory.get::<u64>(thread + at).unwrap_or(0));
            here < sp
                && sp < base
                && base - here < size
                && size < 1 << 32
                && (base | size) % 4096 == 0
        };
        let thread = (0..SEARCH_BYTES)
            .step_by(8)
            .map(|back| env - back)
            .find(is_thread)?;
        let [base, last_sp, last_fp] =
            [base, last_sp, last_fp].map(|at| (thread + at).wrapping_sub(env) as i64);
        let templates = tables.value("AbstractInterpreter::_code").ok()?;
        let start: u64 = tables.get(templates, "StubQueue::_stub_buffer").ok()?;
        let interpreter = start
            ..start
                + u64::from(
                    tables
                        .get::<u32>(templates, "StubQueue::_buffer_limit")
                        .ok()?,
                );
        cfg!(target_arch = "x86_64").then_some(StackMap {
            base,
            last_sp,
            last_fp,
            code: code_cache(tables).ok()?,
            interpreter,
        })
    }

    /// `None` if the stack is too deep, or not where this call is.
    #[inline]
    pub fn extent(&self, jni: Jni) -> Option<Extent> {
        // SAFETY: members of the current thread's `JavaThread`, as `find` has proved.
        let member =
            |offset: i64| unsafe { load::<u64>((jni.raw() as u64).wrapping_add_signed(offset)) };
        let extent = Extent {
            sp: member(self.last_sp),
            fp: member(self.last_fp),
            base: member(self.base),
            pauses: pauses(),
        };
        let here = std::ptr::from_ref(&extent) as u64;
        let is_above = here < extent.sp && extent.sp < extent.base && extent.sp.is_multiple_of(8);
        (is_above && extent.base - here < MAX_STACK_BYTES).then_some(extent)
    }

    /// Words that only look like return addresses are taken too, which can cost a match but never makes a wrong one.
    pub fn words(&self, jni: Jni) -> Option<StackWords> {
        let extent = self.extent(jni)?;
        let stack = extent.sp - 8..extent.base;
        // SAFETY: an aligned place in the current thread's stack, above this frame.
        let word = |place: u64| unsafe { load::<u64>(place) };
        let is_frame = |fp: u64| {
            fp.is_multiple_of(8)
                && (stack.start..stack.end - 8).contains(&fp)
                && self.code.contains(&word(fp + 8))
        };
        let mut places = Vec::new();
        for place in stack
            .clone()
            .step_by(8)
            .filter(|&place| self.code.contains(&word(place)))
        {
            places.push(place);
            // Below a return address lies the caller's frame pointer.
            let fp = if place == stack.start {
                extent.fp
            } else {
                word(place - 8)
            };
            if self.interpreter.contains(&word(place)) && fp > place && is_frame(fp) {
                places.extend(
                    (1..=INTERPRETED_WORDS)
                        .map(|index| fp - 8 * index)
                        .chain([place - 8]),
                );
            }
        }
        places.retain(|place| stack.contains(place));
        places.sort_unstable();
        places.dedup();
        let words = places
            .into_iter()
            .map(|place| (place, word(place)))
            .collect::<Vec<_>>();
        (words.len() <= MAX_WORDS).then_some(StackWords { extent, words })
    }
}

impl StackWords {
    /// `now` is the current thread's, from this same call of the native method.
    #[inline]
    pub fn are_unchanged(&self, now: Extent) -> bool {
        // SAFETY: each place is within the extent, which is that of the current thread's stack.
        self.extent == now
            && self
                .words
                .iter()
                .all(|&(place, word)| unsafe { load::<u64>(place) } == word)
    }
}
