//! Rows of numbers that are written once and read in order, in a byte or two for each number.

use std::rc::Rc;

use crate::space::{Region, Space};

const SMALLEST_PART: usize = if cfg!(test) { 256 } else { 1 << 18 };
const LARGEST_PART: usize = 1 << 26;
const MAX_NUMBER_BYTES: usize = 10;

/// Each number is written as its distance from the one above it, with the sign in the lowest bit, seven bits to a byte.
pub struct Log<const WIDTH: usize> {
    space: Rc<Space>,
    /// With how many of their bytes are written.
    parts: Vec<(Region, usize)>,
    last: [u64; WIDTH],
    rows: u64,
}

impl<const WIDTH: usize> Log<WIDTH> {
    pub fn new(space: &Rc<Space>) -> Log<WIDTH> {
        Log {
            space: space.clone(),
            parts: Vec::new(),
            last: [0; WIDTH],
            rows: 0,
        }
    }

    pub fn len(&self) -> u64 {
        self.rows
    }

    pub fn clear(&mut self) {
        *self = Log::new(&self.space);
    }

    /// Without room the row is lost, which [`Space::check`] tells.
    #[inline(always)]
    pub fn push(&mut self, row: [u64; WIDTH]) {
        let is_full = self
            .parts
            .last()
            .is_none_or(|(part, end)| end + WIDTH * MAX_NUMBER_BYTES > part.map.len());
        if is_full && !self.grow() {
            return;
        }
        let Some((part, end)) = self.parts.last_mut() else {
            return;
        };
        let (bytes, mut at) = (&mut part.map[..], *end);
        for (number, last) in row.into_iter().zip(self.last) {
            let change = number.wrapping_sub(last) as i64;
            let mut rest = (change << 1 ^ change >> 63) as u64;
            while rest >= 0x80 {
                bytes[at] = rest as u8 | 0x80;
                (at, rest) = (at + 1, rest >> 7);
            }
            bytes[at] = rest as u8;
            at += 1;
        }
        (*end, self.last) = (at, row);
        self.rows += 1;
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
            last: [0; WIDTH],
        }
    }
}

pub struct Rows<'l, const WIDTH: usize> {
    parts: std::slice::Iter<'l, (Region, usize)>,
    bytes: &'l [u8],
    last: [u64; WIDTH],
}

impl<const WIDTH: usize> Iterator for Rows<'_, WIDTH> {
    type Item = [u64; WIDTH];

    #[inline(always)]
    fn next(&mut self) -> Option<[u64; WIDTH]> {
        while self.bytes.is_empty() {
            let (part, end) = self.parts.next()?;
            self.bytes = &part.map[..*end];
        }
        for last in &mut self.last {
            let (mut change, mut shift) = (0, 0);
            while let Some(&byte) = self.bytes.split_off_first() {
                change |= u64::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    break;
                }
                shift += 7;
            }
            *last = last.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
        }
        Some(self.last)
    }
}
