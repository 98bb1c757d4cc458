//! ZGC keeps a colour in each reference, which tells whether its object may have moved since it was written.

/// Generational ZGC has four bits for the relocations that a reference has seen, above twelve other bits of colour.
const REMAPPED_SHIFT: u32 = 12;
const REMAPPED: u64 = 0xf << REMAPPED_SHIFT;
const COLOUR_BITS: u32 = 16;
/// Both are set in a reference from an old object to an old one.
const REMEMBERED: u64 = 0b11 << 4;

/// Which generation's forwarding table knows the object of a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moved {
    No,
    /// The only generation, if there is just one.
    Young,
    Old,
    /// The young one if its table has that page.
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    /// Up to JDK 23: the heap is mapped once for each colour, which is in the four bits from this one up.
    Views { shift: u32 },
    /// Generational, on x86-64: one remapped bit is set, and the address begins right above it.
    OneSet,
    /// Generational, on arm64: one remapped bit is clear, and the address begins above all four.
    OneClear,
}

impl Colours {
    /// From the mask and the shift of the good colour. `None` for a scheme that is not one of ours.
    pub fn generational(good: u64, shift: u64) -> Option<Colours> {
        match good.count_ones() {
            _ if good & !REMAPPED != 0 => None,
            1 if shift == u64::from(good.trailing_zeros() + 1) => Some(Colours::OneSet),
            3 if shift == u64::from(COLOUR_BITS) => Some(Colours::OneClear),
            _ => None,
        }
    }

    /// The parity of the young relocations that this colour has seen, and in the next bit that of the old ones.
    #[inline(always)]
    pub fn relocations(self, colour: u64) -> u32 {
        let bits = if self == Colours::OneClear {
            !colour
        } else {
            colour
        };
        (bits >> REMAPPED_SHIFT).trailing_zeros() & 0b11
    }

    /// The address in a reference, perhaps that of an old copy. It has a colour of its own only in a view.
    #[inline(always)]
    pub fn address(self, bits: u64) -> u64 {
        match self {
            Colours::Views { .. } => bits,
            _ if bits >> COLOUR_BITS == 0 => 0,
            Colours::OneSet => bits >> (REMAPPED_SHIFT + 1 + self.relocations(bits)),
            Colours::OneClear => bits >> COLOUR_BITS,
        }
    }

    /// `current` is the good colour's [`Colours::relocations`], or with views a bit for each that is out of date.
    #[inline(always)]
    pub fn moved(self, colour: u64, current: u32) -> Moved {
        if let Colours::Views { shift } = self {
            return if (colour >> shift) as u32 & current == 0 {
                Moved::No
            } else {
                Moved::Young
            };
        }
        match self.relocations(colour) ^ current {
            0b00 => Moved::No,
            0b01 => Moved::Young,
            0b10 => Moved::Old,
            _ if colour & REMEMBERED == REMEMBERED => Moved::Old,
            _ => Moved::Either,
        }
    }
}

/// Whether a word can be the colour that generational ZGC notes for frames.
pub fn is_colour(word: u64) -> bool {
    word >> COLOUR_BITS == 0 && word & REMAPPED != 0 && word & 0xf == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: u64 = 0x400_0123_4568;

    #[test]
    fn each_colour_gives_the_same_address_on_both_processors() {
        for (index, bit) in [0x1000, 0x2000, 0x4000, 0x8000].into_iter().enumerate() {
            let shift = 13 + index as u64;
            assert_eq!(Colours::generational(bit, shift), Some(Colours::OneSet));
            assert_eq!(
                Colours::generational(0xf000 ^ bit, 16),
                Some(Colours::OneClear)
            );
            for (colours, colour, shift) in [
                (Colours::OneSet, bit, shift),
                (Colours::OneClear, 0xf000 ^ bit, 16),
            ] {
                assert_eq!(colours.address(ADDRESS << shift | colour | 0x510), ADDRESS);
                assert_eq!(colours.address(colour | 0x510), 0);
                assert_eq!(colours.relocations(colour), index as u32);
            }
        }
    }

    #[test]
    fn a_colour_names_the_generation_that_has_relocated_since() {
        let moved = |colour| Colours::OneSet.moved(colour, 0);
        assert_eq!(
            [0x1510, 0x2510, 0x4510].map(moved),
            [Moved::No, Moved::Young, Moved::Old]
        );
        assert_eq!([0x8510, 0x8530].map(moved), [Moved::Either, Moved::Old]);
    }

    #[test]
    fn other_schemes_are_refused() {
        for (good, shift) in [
            (0x1000, 16),
            (0x3000, 16),
            (0xe000, 13),
            (0x10000, 17),
            (0, 24),
        ] {
            assert_eq!(Colours::generational(good, shift), None);
        }
    }
}
