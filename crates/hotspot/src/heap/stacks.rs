//! The frames of a platform thread, and those that a virtual thread has left in the heap.

use std::ops::Range;

use super::classes::Sizing;
use super::objects::{Instance, Objects};
use crate::model::frames::{Frames, Stack, StackCopy};
use crate::model::threads::{Anchor, JavaThread, Threads};

/// A stack chunk's flag: the collector has made its references like fields, and marked each in a bitmap.
const HAS_BITMAP: u8 = 1 << 4;
/// The return address and the frame pointer, which lie below a frame.
const LINK_BYTES: u64 = 16;
const MAX_CHUNKS: usize = 1 << 12;
/// How often a thread is looked at before it counts as running.
const TRIES: usize = 4;

/// The frames of a thread that is outside Java code, and stays there while they are copied. `None` if it runs.
pub fn of_thread(
    objects: Objects,
    threads: &Threads,
    frames: &Frames,
    thread: &JavaThread,
    wants_references: bool,
) -> Option<Stack> {
    let (memory, is_frozen) = (objects.heap.means.memory, objects.heap.collections.is_frozen());
    let mut thread = thread.clone();
    for _ in 0..TRIES {
        let (anchor, was_in_java) = (thread.anchor, thread.is_in_java);
        let start = anchor.sp.saturating_sub(LINK_BYTES);
        let bytes = thread.stack.contains(&start).then(|| memory.bytes(start, thread.stack.end - start)).flatten();
        if !is_frozen {
            thread = threads.at(thread.address)?;
        }
        if !was_in_java && !thread.is_in_java && thread.anchor == anchor {
            return match bytes {
                Some(bytes) => {
                    Some(frames.walk(&StackCopy { start, bytes, is_chunk: false }, anchor, wants_references))
                }
                None => (anchor.sp == 0).then(|| Stack { is_complete: true, ..Stack::default() }),
            };
        }
    }
    None
}

/// A part of a virtual thread's stack.
pub struct Chunk {
    /// The words that hold frames.
    pub frames: Range<u64>,
    /// All its words. The bitmap follows them.
    pub words: Range<u64>,
    pub has_bitmap: bool,
    sp: u64,
    /// Where the oldest frame ends, without the arguments that it was passed.
    bottom: u64,
    lock_stack_entries: u8,
}

impl Chunk {
    pub fn read(objects: Objects, chunk: &Instance) -> Option<Chunk> {
        let Sizing::Chunk { fixed, .. } = chunk.class.sizing else { return None };
        let start = chunk.address + u64::from(fixed);
        let number = |field| objects.get::<u32>(chunk, field).map(u64::from);
        let (size, sp) = (number("size")?, number("sp")?);
        let bottom = number("bottom").or_else(|| size.checked_sub(number("argsize")?))?;
        let [end, sp, bottom] = [size, sp.min(size), bottom.min(size)].map(|words| start + 8 * words);
        Some(Chunk {
            frames: if sp < bottom { sp.saturating_sub(LINK_BYTES).max(start)..end } else { end..end },
            words: start..end,
            has_bitmap: objects.get::<u8>(chunk, "flags")? & HAS_BITMAP != 0,
            sp,
            bottom,
            lock_stack_entries: objects.get(chunk, "lockStackSize").unwrap_or(0),
        })
    }

    /// The chunks of a virtual thread, newest first.
    pub fn all_of(objects: Objects, thread: &Instance) -> Vec<Chunk> {
        let newest = objects.follow(thread, "VirtualThread.cont").and_then(|it| objects.follow(&it, "tail"));
        let chunks = std::iter::successors(newest, |chunk| objects.follow(chunk, "parent")).take(MAX_CHUNKS);
        chunks.map_while(|chunk| Chunk::read(objects, &chunk)).collect()
    }

    pub fn walk(&self, objects: Objects, frames: &Frames, wants_references: bool) -> Stack {
        let start = self.frames.start;
        match objects.memory.bytes(start, self.bottom.saturating_sub(start)) {
            _ if self.frames.is_empty() => Stack { is_complete: true, ..Stack::default() },
            Some(bytes) => {
                let anchor = Anchor { sp: self.sp, ..Anchor::default() };
                frames.walk(&StackCopy { start, bytes, is_chunk: true }, anchor, wants_references)
            }
            None => Stack::default(),
        }
    }

    /// Where it has the objects that its thread has fast-locked, once for each entry.
    pub fn lock_stack(&self) -> impl Iterator<Item = u64> {
        self.words.clone().step_by(8).take(self.lock_stack_entries.into())
    }

    /// The objects that a slot may hold. ZGC leaves it open whether that is still a plain address.
    pub fn objects_in(&self, objects: Objects, place: u64, is_narrow: bool) -> [Option<u64>; 2] {
        let references = &objects.heap.references;
        let as_field = is_narrow || self.has_bitmap || references.are_lazy() && !references.are_narrow();
        let as_address = !is_narrow && !self.has_bitmap;
        [
            as_field.then(|| objects.in_field(place)).flatten(),
            as_address.then(|| objects.in_frame(place, false)).flatten(),
        ]
    }
}
