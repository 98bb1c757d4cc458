//! The objects that led a search to new ones, level by level, in a byte or two each. They are read back last first.

#[derive(Default)]
pub struct Visits {
    /// For each object its distance in words from the one before, with a sign bit and a bit for the start of a level.
    /// A number has seven bits in each byte, highest first, and its first byte has the eighth bit set.
    bytes: Vec<u8>,
    last: u64,
    pub levels: u32,
}

impl Visits {
    pub fn bytes(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// Levels are numbered from 0, and none is left out.
    #[inline(always)]
    pub fn push(&mut self, level: u32, address: u64) {
        let is_first = level == self.levels;
        let number = (address.abs_diff(self.last) / 8) << 2 | u64::from(address < self.last) << 1 | u64::from(is_first);
        if number < 0x80 {
            self.bytes.push(number as u8 | 0x80);
        } else {
            let more = number.ilog2() / 7;
            self.bytes.push((number >> (7 * more)) as u8 | 0x80);
            (0..more).rev().for_each(|rest| self.bytes.push((number >> (7 * rest)) as u8 & 0x7f));
        }
        (self.last, self.levels) = (address, level + 1);
    }

    /// Each address, and whether it is the first of its level.
    pub fn backwards(&self) -> impl Iterator<Item = (u64, bool)> + Clone {
        let (mut bytes, mut address) = (self.bytes.iter().rev(), self.last);
        std::iter::from_fn(move || {
            let (mut number, mut shift, mut byte) = (0, 0, 0);
            while byte & 0x80 == 0 {
                byte = *bytes.next()?;
                number |= u64::from(byte & 0x7f) << shift;
                shift += 7;
            }
            let (this, distance) = (address, (number >> 2) * 8);
            address = if number & 2 == 0 { this - distance } else { this + distance };
            Some((this, number & 1 == 1))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(200) })]

        #[test]
        fn levels_come_back_in_reverse(levels in vec(vec(prop_oneof![0..64u64, 0..1u64 << 53], 1..8), 0..8)) {
            let (mut visits, mut pushed) = (Visits::default(), Vec::new());
            for (level, words) in (0..).zip(&levels) {
                words.iter().for_each(|word| visits.push(level, 8 * word));
                pushed.extend(words.iter().enumerate().map(|(index, word)| (8 * word, index == 0)));
            }
            pushed.reverse();
            prop_assert_eq!(visits.backwards().collect::<Vec<_>>(), pushed);
        }
    }
}
