//! Generational ZGC corrects a thread's frames only as the thread returns into them, or at the next marking. A record
//! beside the thread, its stack watermark, tells which colour the addresses in each frame stand for.

use super::colours::is_colour;
use crate::memory::{Memory, Record, is_pointer};
use crate::runtime::tables::Tables;
use crate::runtime::{Error, Result};

/// The members of a watermark, behind its table of virtual functions.
const STATE: u64 = 8;
const THREAD: u64 = 32;
const ITERATOR: u64 = 40;
const LOCK_OWNER: u64 = 48;
/// Somewhere before this, it has three pairs of an earlier colour and a mark, and then the index of the newest pair.
const RECORD_BYTES: u64 = 256;
const EARLIER: u64 = 3;

/// Where a thread has its watermark, and where that has its earlier colours.
#[derive(Clone, Copy)]
pub struct Watermarks {
    in_thread: u64,
    earlier: u64,
}

/// From the top of a stack down: a colour, and the stack pointer of the last frame that has it. 0 stands for all the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameColours(Vec<(u64, u64)>);

impl FrameColours {
    /// The colour of the frame that called the one at this stack pointer. 0 gives that of the thread's own references.
    pub fn above(&self, callee_sp: u64) -> Option<u64> {
        self.0
            .iter()
            .find(|&&(_, last)| last == 0 || callee_sp < last)
            .map(|&(colour, _)| colour)
    }
}

impl Watermarks {
    pub fn find(tables: &Tables, threads: &[u64]) -> Result<Watermarks> {
        let (memory, words) = (tables.memory, tables.size_of("JavaThread")? / 8);
        let find_in = |&thread: &u64| {
            let pointers = (0..).step_by(8).zip(memory.array::<u64>(thread, words)?);
            pointers
                .filter(|(_, word)| is_pointer(word))
                .find_map(|(in_thread, watermark)| {
                    let record = own_record(memory, thread, watermark)?;
                    let mut places = (LOCK_OWNER + 8..RECORD_BYTES - 16 * EARLIER).step_by(8);
                    Some(Watermarks {
                        in_thread,
                        earlier: places.find(|&place| earlier_at(&record, place).is_some())?,
                    })
                })
        };
        threads
            .iter()
            .find_map(find_in)
            .ok_or_else(|| Error::Missing("JavaThread::_stack_watermarks".to_owned()))
    }

    /// `None` while the frames are being corrected.
    pub fn of(&self, memory: &dyn Memory, thread: u64) -> Option<FrameColours> {
        let record = own_record(memory, thread, memory.pointer(thread + self.in_thread)?)?;
        let state = u64::from(record.get::<u32>(STATE));
        let (colour, is_done) = (state >> 1, state & 1 == 1);
        if record.get::<u64>(LOCK_OWNER) != 0 {
            return None;
        } else if is_done {
            return Some(FrameColours(vec![(colour, 0)]));
        }
        let [owner, last] = memory.array::<u64>(record.pointer(ITERATOR), 2)?[..] else {
            return None;
        };
        let earlier = earlier_at(&record, self.earlier).filter(|_| owner == thread && last != 0)?;
        Some(FrameColours(
            [(colour, last)].into_iter().chain(earlier).collect(),
        ))
    }
}

fn own_record(memory: &dyn Memory, thread: u64, watermark: u64) -> Option<Record> {
    let record = memory.record(watermark, RECORD_BYTES)?;
    let is_its_own =
        record.get::<u64>(THREAD) == thread && is_colour(u64::from(record.get::<u32>(STATE) >> 1));
    is_its_own.then_some(record)
}

/// Newest first.
fn earlier_at(record: &Record, place: u64) -> Option<Vec<(u64, u64)>> {
    let newest = Some(u64::from(record.get::<u32>(place + 16 * EARLIER)))
        .filter(|&index| index < EARLIER)?;
    let pair = |index: u64| {
        (
            record.get(place + 16 * index),
            record.get(place + 16 * index + 8),
        )
    };
    let pairs: Vec<(u64, u64)> = (0..=newest).rev().map(pair).collect();
    pairs
        .iter()
        .all(|&(colour, _)| is_colour(colour))
        .then_some(pairs)
}
