//! The frames of a platform thread, and those that a virtual thread has left in the heap.

use std::ops::Range;
use std::time::Duration;

use super::classes::Sizing;
use super::collectors::zgc::{FrameColours, Zgc};
use super::objects::{Instance, Objects};
use crate::memory::Memory;
use crate::runtime::frames::{Frames, Slot, Stack, StackCopy};
use crate::runtime::threads::{Anchor, JavaThread, Threads};

/// A stack chunk's flag: the collector has made its references like fields, and marked each in a bitmap.
const HAS_BITMAP: u8 = 1 << 4;
/// The return address and the frame pointer, which lie below a frame.
const LINK_BYTES: u64 = 16;
const MAX_CHUNKS: usize = 1 << 12;
/// How often a thread is looked at before it counts as running.
const TRIES: usize = 4;
const COLOUR_TRIES: usize = 200;
const COLOUR_POLL: Duration = Duration::from_micros(100);

/// The frames of a thread that is outside Java code, and stays there while they are copied. `None` if it runs.
pub fn of_thread(
    objects: Objects,
    threads: &Threads,
    frames: &Frames,
    thread: &JavaThread,
    wants_references: bool,
) -> Option<Stack> {
    let (memory, is_frozen) = (
        objects.heap.access.memory,
        objects.heap.collections.is_frozen(),
    );
    let mut thread = thread.clone();
    for _ in 0..TRIES {
        let (anchor, was_in_java) = (thread.anchor, thread.is_in_java);
        let start = anchor.sp.saturating_sub(LINK_BYTES);
        let bytes = thread
            .stack
            .contains(&start)
            .then(|| memory.bytes(start, thread.stack.end - start))
            .flatten();
        if !is_frozen {
            thread = threads.at(thread.address)?;
        }
        if !was_in_java && !thread.is_in_java && thread.anchor == anchor {
            return match bytes {
                Some(bytes) => Some(frames.walk(
                    &StackCopy {
                        start,
                        bytes,
                        is_chunk: false,
                    },
                    anchor,
                    wants_references,
                )),
                None => (anchor.sp == 0).then(|| Stack {
                    is_complete: true,
                    ..Stack::default()
                }),
            };
        }
    }
    None
}

/// The object in each of these slots of a thread, or 0.
pub fn objects_in(objects: Objects, thread: u64, slots: &[Slot]) -> Vec<Option<u64>> {
    let Some(zgc) = objects
        .heap
        .references
        .zgc()
        .filter(|zgc| zgc.is_generational() && !slots.is_empty())
    else {
        return slots
            .iter()
            .map(|slot| objects.in_frame(slot.address, slot.is_narrow))
            .collect();
    };
    let Some((words, colours)) = coloured_words(objects.heap.access.memory, zgc, thread, slots)
    else {
        return vec![None; slots.len()];
    };
    let object = |(slot, word): (&Slot, [u8; 8])| {
        let address = u64::from_le_bytes(word);
        // Compiled code is corrected when any thread enters it, whatever the colour of this frame.
        if slot.is_constant {
            return objects.locked(address);
        }
        zgc.in_frame(address, colours.above(slot.callee_sp), |address| {
            objects.memory.get(address)
        })
    };
    slots.iter().zip(words).map(object).collect()
}

/// The words in the slots, and the colours that they stand for. `None` if the collector keeps correcting the frames.
fn coloured_words(
    memory: &dyn Memory,
    zgc: &Zgc,
    thread: u64,
    slots: &[Slot],
) -> Option<(Vec<[u8; 8]>, FrameColours)> {
    let places: Vec<u64> = slots.iter().map(|slot| slot.address).collect();
    let mut words = vec![[0; 8]; slots.len()];
    for _ in 0..COLOUR_TRIES {
        let colours = zgc.frame_colours(memory, thread);
        if !memory.read_each(&places, words.as_flattened_mut()) {
            return None;
        } else if colours.is_some() && colours == zgc.frame_colours(memory, thread) {
            return Some((words, colours?));
        }
        std::thread::sleep(COLOUR_POLL);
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
        let Sizing::Chunk { fixed, .. } = chunk.class.sizing else {
            return None;
        };
        let start = chunk.address + u64::from(fixed);
        let number = |field| objects.get::<u32>(chunk, field).map(u64::from);
        let (size, sp) = (number("size")?, number("sp")?);
        let bottom = number("bottom").or_else(|| size.checked_sub(number("argsize")?))?;
        let [end, sp, bottom] =
            [size, sp.min(size), bottom.min(size)].map(|words| start + 8 * words);
        Some(Chunk {
            frames: if sp < bottom {
                sp.saturating_sub(LINK_BYTES).max(start)..end
            } else {
                end..end
            },
            words: start..end,
            has_bitmap: objects.get::<u8>(chunk, "flags")? & HAS_BITMAP != 0,
            sp,
            bottom,
            lock_stack_entries: objects.get(chunk, "lockStackSize").unwrap_or(0),
        })
    }

    /// The chunks of a virtual thread, newest first.
    pub fn all_of(objects: Objects, thread: &Instance) -> Vec<Chunk> {
        let newest = objects
            .follow(thread, "VirtualThread.cont")
            .and_then(|it| objects.follow(&it, "tail"));
        let chunks =
            std::iter::successors(newest, |chunk| objects.follow(chunk, "parent")).take(MAX_CHUNKS);
        chunks
            .map_while(|chunk| Chunk::read(objects, &chunk))
            .collect()
    }

    pub fn walk(&self, objects: Objects, frames: &Frames, wants_references: bool) -> Stack {
        let start = self.frames.start;
        match objects
            .memory
            .bytes(start, self.bottom.saturating_sub(start))
        {
            _ if self.frames.is_empty() => Stack {
                is_complete: true,
                ..Stack::default()
            },
            Some(bytes) => {
                let anchor = Anchor {
                    sp: self.sp,
                    ..Anchor::default()
                };
                frames.walk(
                    &StackCopy {
                        start,
                        bytes,
                        is_chunk: true,
                    },
                    anchor,
                    wants_references,
                )
            }
            None => Stack::default(),
        }
    }

    /// Where it has the objects that its thread has fast-locked, once for each entry.
    pub fn lock_stack(&self) -> impl Iterator<Item = u64> {
        self.words
            .clone()
            .step_by(8)
            .take(self.lock_stack_entries.into())
    }

    /// The object in one of its slots, or 0.
    pub fn object_in(&self, objects: Objects, place: u64, is_narrow: bool) -> Option<u64> {
        if is_narrow || self.has_bitmap {
            return objects.in_field(place);
        }
        let (references, memory) = (&objects.heap.references, objects.memory);
        // Where other collectors have their bitmap, generational ZGC notes the colour of the frames.
        let is_coloured = references.zgc().is_some_and(Zgc::is_generational);
        let colour = if is_coloured {
            Some(memory.get(self.words.end)?)
        } else {
            None
        };
        references.in_frame(memory.get(place)?, colour, |address| memory.get(address))
    }
}
