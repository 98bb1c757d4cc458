//! Which bits of a header word mean what, given its state.

use super::{BitField, Header};
use idhash_header::State;
use idhash_header::vm::Bits;

impl BitField {
    pub fn new(name: &str, bits: Bits) -> BitField {
        BitField {
            name: name.to_owned(),
            shift: bits.shift,
            width: bits.width,
        }
    }

    /// Its bits of `word`. A saved report can claim any shift and width.
    pub fn of(&self, word: u64) -> u64 {
        word.checked_shr(self.shift).unwrap_or(0)
            & u64::MAX.checked_shr(64 - self.width.min(64)).unwrap_or(0)
    }

    /// The highest bit.
    pub fn top(&self) -> u32 {
        self.shift.saturating_add(self.width).saturating_sub(1)
    }
}

impl Header {
    /// The fields of this mark word, highest first, given those of an unlocked one.
    pub fn fields(&self, unlocked: &[BitField]) -> Vec<BitField> {
        let word_bits = unlocked.first().map_or(64, |field| field.top().min(63) + 1);
        let above = |name, shift: u32| {
            BitField::new(
                name,
                Bits {
                    shift,
                    width: word_bits.saturating_sub(shift),
                },
            )
        };
        let below = |end| {
            unlocked
                .iter()
                .filter(move |field| field.shift < end)
                .cloned()
        };
        let over = |name, shift| {
            [above(name, shift)]
                .into_iter()
                .chain(below(shift))
                .collect()
        };
        match self.state {
            State::Biasable | State::Biased => {
                let shift = unlocked
                    .iter()
                    .find(|field| field.name == "hash")
                    .map_or(8, |hash| hash.shift.min(61));
                let epoch = BitField::new("epoch", Bits { shift, width: 2 });
                [above("thread", shift + 2), epoch]
                    .into_iter()
                    .chain(below(shift))
                    .collect()
            }
            State::StackLocked => over("stack address", 2),
            State::Inflated if self.pointer.is_some() => over("monitor address", 2),
            State::SelfForwarded if self.pointer.is_some() => over("address", 3),
            State::Inflating => over("zero", 2),
            State::Marked => over("collector's", 2),
            _ => unlocked.to_vec(),
        }
    }
}
