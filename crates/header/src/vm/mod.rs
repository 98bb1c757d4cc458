//! Facts about a VM as plain values. The agent learns them from the running JVM; offline commands derive them from a
//! release number and flags, and only this module compares release numbers.

pub mod class_file;
pub mod class_name;
pub mod flags;
mod objects;
pub mod release;
pub mod roles;

pub use objects::{ObjectFormat, PACKINGS};

use serde::{Deserialize, Serialize};

/// How an uncontended lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Locking {
    /// The mark word points at the owner's stack.
    Stack,
    /// The mark word stays in place, and the owner lists the object in its lock stack.
    Fast,
    /// Every lock is a monitor.
    Monitor,
}

/// A run of bits in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub shift: u32,
    pub width: u32,
}

impl Bits {
    /// The largest value that fits.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    pub const fn of(self, word: u64) -> u64 {
        (word >> self.shift) & self.mask()
    }
}

/// What bit 2 of a mark word means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThirdBit {
    /// The word is in the biased format, with its epoch in these bits and the thread above them.
    Biased {
        epoch: Bits,
    },
    SelfForwarded,
    Unused,
}

/// All that is needed to decode a mark word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MarkFormat {
    /// 32 or 64.
    pub word_bits: u32,
    pub hash: Bits,
    pub age: Bits,
    pub third_bit: ThirdBit,
    /// Where the class pointer is, with compact headers.
    pub class: Option<Bits>,
    pub locking: Locking,
    /// Monitors are found through a table, and an inflated word holds no pointer.
    pub monitor_table: bool,
}
