//! Rows of numbers that are written once and read in order, in a few bits for each number.

use std::rc::Rc;

use crate::space::{Region, Space};

const SMALLEST_PART: usize = if cfg!(test) { 4096 } else { 1 << 18 };
const LARGEST_PART: usize = 1 << 26;
/// So many rows are packed together.
const GROUP: usize = 64;
/// A width, the least change, a word for each change, and the word that is read beyond the last.
const MAX_COLUMN_BYTES: usize = 1 + 8 + 8 * GROUP + 8;
/// A wider number could lie across two words.
const MAX_PACKED_BITS: u32 = 56;

type Group<const WIDTH: usize> = [[u64; WIDTH]; GROUP];

/// A group is written column by column. Each number is its change from the one above it, less the least such change, in
/// as many bits as the largest needs.
pub struct Log<const WIDTH: usize> {
    space: Rc<Space>,
    /// With how many of their bytes are written.
    parts: Vec<(Region, usize)>,
    /// The last row that is packed, and those after it.
    last: [u64; WIDTH],
    newest: Box<Group<WIDTH>>,
    rows: u64,
}

impl<const WIDTH: usize> Log<WIDTH> {
    pub fn new(space: &Rc<Space>) -> Log<WIDTH> {
        Log {
            space: space.clone(),
            parts: Vec::new(),
            last: [0; WIDTH],
            newest: Box::new([[0; WIDTH]; GROUP]),
            rows: 0,
        }
    }

    pub fn len(&self) -> u64 {
        self.rows
    }

    pub fn clear(&mut self) {
        *self = Log::new(&self.space);
    }

    /// Without room rows are lost, which [`Space::check`] tells.
    #[inline(always)]
    pub fn push(&mut self, row: [u64; WIDTH]) {
        self.newest[self.rows as usize % GROUP] = row;
        self.rows += 1;
        if (self.rows as usize).is_multiple_of(GROUP) {
            self.pack();
        }
    }

    #[inline(never)]
    fn pack(&mut self) {
        let is_full =
            |(part, end): &(Region, usize)| end + WIDTH * MAX_COLUMN_BYTES > part.map.len();
        if self.parts.last().is_none_or(is_full) && !self.grow() {
            return;
        }
        let Some((part, end)) = self.parts.last_mut() else {
            return;
        };
        for (column, last) in self.last.iter_mut().enumerate() {
            let changes: [i64; GROUP] = std::array::from_fn(|row| {
                let number = self.newest[row][column];
                number.wrapping_sub(std::mem::replace(last, number)) as i64
            });
            *end += pack_column(&changes, &mut part.map[*end..][..MAX_COLUMN_BYTES]);
        }
    }

    #[cold]
    fn grow(&mut self) -> bool {
        if self.space.has_failed() {
            return false;
        }
        let written: usize = self.parts.iter().map(|(_, end)| end).sum();
        match self
            .space
            .region((written / 8).clamp(SMALLEST_PART, LARGEST_PART))
        {
            Ok(part) => self.parts.push((part, 0)),
            Err(failure) => self.space.fail(failure),
        }
        !self.space.has_failed()
    }

    pub fn rows(&self) -> Rows<'_, WIDTH> {
        Rows {
            parts: self.parts.iter(),
            bytes: &[],
            packed_bytes: 0,
            newest: &self.newest[..self.rows as usize % GROUP],
            group: Box::new([[0; WIDTH]; GROUP]),
            next: GROUP,
        }
    }
}

/// Gives the bytes that it has taken.
#[inline(always)]
fn pack_column(changes: &[i64; GROUP], bytes: &mut [u8]) -> usize {
    let (least, most) = changes
        .iter()
        .fold((i64::MAX, i64::MIN), |(least, most), &it| {
            (least.min(it), most.max(it))
        });
    let bits = match u64::BITS - most.abs_diff(least).leading_zeros() {
        bits @ ..=MAX_PACKED_BITS => bits as usize,
        _ => 64,
    };
    bytes[0] = bits as u8;
    bytes[1..9].copy_from_slice(&least.to_le_bytes());
    let (mut word, mut filled, mut at) = (0_u64, 0, 9);
    for change in changes.iter().take(if bits == 0 { 0 } else { GROUP }) {
        let number = change.wrapping_sub(least) as u64;
        word |= number << filled;
        filled += bits;
        if filled >= 64 {
            bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
            (at, filled) = (at + 8, filled - 64);
            word = number.unbounded_shr((bits - filled) as u32);
        }
    }
    at
}

pub struct Rows<'l, const WIDTH: usize> {
    parts: std::slice::Iter<'l, (Region, usize)>,
    /// The rest of a part, of which so many bytes are written.
    bytes: &'l [u8],
    packed_bytes: usize,
    newest: &'l [[u64; WIDTH]],
    /// The rows from `next` on are yet to be given.
    group: Box<Group<WIDTH>>,
    next: usize,
}

impl<const WIDTH: usize> Rows<'_, WIDTH> {
    #[inline(never)]
    fn unpack(&mut self) -> Option<()> {
        while self.packed_bytes == 0 {
            let Some((part, end)) = self.parts.next() else {
                self.next = GROUP - self.newest.len();
                self.group[self.next..].copy_from_slice(std::mem::take(&mut self.newest));
                return (self.next < GROUP).then_some(());
            };
            (self.bytes, self.packed_bytes) = (&part.map, *end);
        }
        for column in 0..WIDTH {
            let (bits, least) = (usize::from(self.bytes[0]), word_at(self.bytes, 1));
            let (packed, mut number) = (&self.bytes[9..], self.group[GROUP - 1][column]);
            let mut add = |row: &mut [u64; WIDTH], change: u64| {
                number = number.wrapping_add(least).wrapping_add(change);
                row[column] = number;
            };
            let mask = u64::MAX.unbounded_shr(64 - bits as u32);
            if bits <= 8 {
                // Eight numbers lie in one word.
                for (index, rows) in self.group.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    let mut word = word_at(packed, index * bits);
                    for row in rows {
                        add(row, word & mask);
                        word >>= bits;
                    }
                }
            } else if bits <= 28 {
                for (index, [first, second]) in self.group.as_chunks_mut().0.iter_mut().enumerate()
                {
                    let word = word_at(packed, index * bits / 4) >> (index * bits % 4 * 2);
                    add(first, word & mask);
                    add(second, word >> bits & mask);
                }
            } else {
                for (index, row) in self.group.iter_mut().enumerate() {
                    add(
                        row,
                        word_at(packed, index * bits / 8) >> (index * bits % 8) & mask,
                    );
                }
            }
            self.bytes = &packed[GROUP * bits / 8..];
            self.packed_bytes -= 9 + GROUP * bits / 8;
        }
        self.next = 0;
        Some(())
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("these are eight"))
}

impl<const WIDTH: usize> Iterator for Rows<'_, WIDTH> {
    type Item = [u64; WIDTH];

    #[inline(always)]
    fn next(&mut self) -> Option<[u64; WIDTH]> {
        if self.next >= GROUP {
            self.unpack()?;
        }
        self.next += 1;
        Some(self.group[(self.next - 1) % GROUP])
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(300) })]

        #[test]
        fn numbers_of_any_width_come_back(numbers in vec(any::<u64>(), 0..700), shift in 0..=64_u32) {
            let mut log = Log::new(&Space::new(u64::MAX / 2, |_| unreachable!()));
            let rows = Vec::from_iter((0..).zip(numbers).map(|(index, it)| [index, it.unbounded_shr(shift), it]));
            rows.iter().for_each(|&row| log.push(row));
            prop_assert_eq!(Vec::from_iter(log.rows()), rows);
        }
    }
}
