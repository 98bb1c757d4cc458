//! HotSpot's mark word.

use super::State;
use crate::vm::{Bits, Locking, MarkFormat, ThirdBit};

pub const TAG_MASK: u64 = 0b11;
pub const TAG_LOCKED: u64 = 0b00;
pub const TAG_UNLOCKED: u64 = 0b01;
pub const TAG_INFLATED: u64 = 0b10;
const THIRD_BIT: u64 = 0b100;

/// What a header knows about the identity hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    Absent,
    Present(u32),
    /// The word holds something else; the hash, if any, is elsewhere.
    Unknown,
}

impl Hash {
    pub fn value(self) -> Option<u32> {
        match self {
            Hash::Present(value) => Some(value),
            Hash::Absent | Hash::Unknown => None,
        }
    }
}

/// A decoded mark word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub word: u64,
    pub state: State,
    pub hash: Hash,
    pub age: Option<u8>,
    /// The stack slot or monitor that holds the displaced header, or the thread of a bias.
    pub pointer: Option<u64>,
    pub epoch: Option<u8>,
    /// The narrow class pointer of a compact header.
    pub class: Option<u32>,
    /// The displaced header, once it has been followed.
    pub displaced: Option<u64>,
}

impl Mark {
    #[inline]
    pub fn decode(word: u64, format: &MarkFormat) -> Mark {
        let in_place = |state| Mark {
            word,
            state,
            hash: hash_in(word, format),
            age: Some(format.age.of(word) as u8),
            pointer: None,
            epoch: None,
            class: format.class.map(|bits| bits.of(word) as u32),
            displaced: None,
        };
        let overwritten = |state, pointer| Mark {
            hash: Hash::Unknown,
            age: None,
            pointer,
            class: None,
            ..in_place(state)
        };
        let third_bit = word & THIRD_BIT != 0;

        let mark = match word & TAG_MASK {
            TAG_UNLOCKED => match format.third_bit {
                ThirdBit::Biased { epoch } if third_bit => biased(in_place(State::Biasable), epoch),
                _ => in_place(State::Unlocked),
            },
            TAG_LOCKED if format.locking == Locking::Fast => in_place(State::FastLocked),
            TAG_LOCKED if word == 0 => overwritten(State::Inflating, None),
            TAG_LOCKED => overwritten(State::StackLocked, Some(word & !spare_bit(format))),
            TAG_INFLATED if format.monitor_table => in_place(State::Inflated),
            TAG_INFLATED => overwritten(
                State::Inflated,
                Some(word & !(TAG_MASK | spare_bit(format))),
            ),
            _ => return overwritten(State::Marked, None),
        };
        if third_bit && format.third_bit == ThirdBit::SelfForwarded {
            return Mark {
                state: State::SelfForwarded,
                ..mark
            };
        }
        mark
    }

    /// Where the hash and age have gone, if they are behind a pointer.
    #[inline]
    pub fn displaced_to(&self) -> Option<u64> {
        self.pointer.filter(|_| self.hash == Hash::Unknown)
    }

    /// Takes the hash and age from the header found at [`Mark::displaced_to`], unless that is no header.
    pub fn with_displaced(self, header: u64, format: &MarkFormat) -> Option<Mark> {
        (header & (TAG_MASK | THIRD_BIT) == TAG_UNLOCKED).then(|| Mark {
            hash: hash_in(header, format),
            age: Some(format.age.of(header) as u8),
            displaced: Some(header),
            ..self
        })
    }

    /// Why the hash and age are unknown, if they are.
    pub fn why_unknown(&self) -> Option<&'static str> {
        (self.hash == Hash::Unknown).then_some(match self.state {
            State::StackLocked => "the hash and age are in a displaced header on the owner's stack",
            State::Inflated => "the hash and age are in a displaced header in the monitor",
            State::Inflating => "the hash and age are on their way from a stack to a monitor",
            State::SelfForwarded => "the hash and age are in a displaced header",
            _ => "the collector is using the word, and keeps the hash and age elsewhere",
        })
    }
}

#[inline]
fn hash_in(word: u64, format: &MarkFormat) -> Hash {
    match format.hash.of(word) as u32 {
        0 => Hash::Absent,
        value => Hash::Present(value),
    }
}

/// Bit 2 belongs to a pointer, except where the collector may borrow it.
#[inline]
fn spare_bit(format: &MarkFormat) -> u64 {
    if format.third_bit == ThirdBit::SelfForwarded {
        THIRD_BIT
    } else {
        0
    }
}

#[inline]
fn biased(mark: Mark, epoch: Bits) -> Mark {
    let thread = mark.word & (u64::MAX << (epoch.shift + epoch.width));
    Mark {
        state: if thread == 0 {
            State::Biasable
        } else {
            State::Biased
        },
        hash: Hash::Absent,
        pointer: (thread != 0).then_some(thread),
        epoch: Some(epoch.of(mark.word) as u8),
        ..mark
    }
}

/// The named runs of bits in an unlocked word, highest first, for diagrams.
pub fn fields(format: &MarkFormat) -> Vec<(&'static str, Bits)> {
    let third_bit = match format.third_bit {
        ThirdBit::Biased { .. } => Some("biased"),
        ThirdBit::SelfForwarded => Some("self-fwd"),
        ThirdBit::Unused => None,
    };
    let named = [
        format.class.map(|bits| ("class", bits)),
        Some(("hash", format.hash)),
        Some(("age", format.age)),
        third_bit.map(|name| (name, Bits { shift: 2, width: 1 })),
        Some(("lock", Bits { shift: 0, width: 2 })),
    ];
    let mut fields = Vec::new();
    let mut top = format.word_bits;
    for (name, bits) in named.into_iter().flatten() {
        let end = bits.shift + bits.width;
        if end < top {
            fields.push((
                "unused",
                Bits {
                    shift: end,
                    width: top - end,
                },
            ));
        }
        fields.push((name, bits));
        top = bits.shift;
    }
    fields
}
