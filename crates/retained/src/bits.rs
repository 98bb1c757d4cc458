//! A set of numbers, as a bit for each.

use std::rc::Rc;

use crate::space::{Column, NoRoom, Space};

pub struct Bits(Column);

impl Bits {
    /// For the numbers below `end`.
    pub fn new(space: &Rc<Space>, end: usize) -> Result<Bits, NoRoom> {
        space.column(end.div_ceil(32)).map(Bits)
    }

    #[inline(always)]
    pub fn add(&mut self, number: usize) {
        self.0[number / 32] |= 1 << (number % 32);
    }

    #[inline(always)]
    pub fn has(&self, number: usize) -> bool {
        self.0[number / 32] >> (number % 32) & 1 == 1
    }

    /// In ascending order.
    pub fn members(&self) -> impl Iterator<Item = u32> {
        let of_word = |(index, &word): (u32, &u32)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| 32 * index + rest.trailing_zeros())
        };
        (0..).zip(self.0.iter()).flat_map(of_word)
    }

    pub fn ranked(self, space: &Rc<Space>) -> Result<Ranked, NoRoom> {
        let (mut before, mut count) = (space.column(self.0.len())?, 0);
        for (before, word) in before.iter_mut().zip(self.0.iter()) {
            *before = count;
            count += word.count_ones();
        }
        Ok(Ranked {
            bits: self,
            before,
            count: count as usize,
        })
    }
}

/// The same, with its members counted from 0.
pub struct Ranked {
    pub bits: Bits,
    /// How many members lie before each word.
    before: Column,
    pub count: usize,
}

impl Ranked {
    /// How many members are smaller.
    #[inline(always)]
    pub fn rank(&self, number: usize) -> u32 {
        self.before[number / 32]
            + (self.bits.0[number / 32] & ((1 << (number % 32)) - 1)).count_ones()
    }

    /// The member of this rank.
    pub fn member(&self, rank: u32) -> u32 {
        let index = self.before.partition_point(|&before| before <= rank) - 1;
        let word = (self.before[index]..rank).fold(self.bits.0[index], |word, _| word & (word - 1));
        32 * index as u32 + word.trailing_zeros()
    }
}
