//! Seeds in pairs: an odd seed gives the reverse of what the even seed before it gives. Two runs then show both orders
//! of two keys, for which unrelated seeds need luck.

use super::seed::Key;

/// Turns round the bucket that a `HashMap` or an `IdentityHashMap` chooses, the parity, and the order as numbers.
const REVERSING: u32 = 0x7f00_80ff;
/// As [`REVERSING`], but a `HashMap` chooses the same bucket, since it folds the upper half onto the lower.
const KEEPING_BUCKETS: u32 = 0x7fff_7fff;

/// One group's seed, and what follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draw {
    seed: i64,
    is_paired: bool,
    is_reversed: bool,
}

impl Draw {
    pub fn of(seed: i64, is_paired: bool) -> Draw {
        let is_reversed = is_paired && seed & 1 == 1;
        Draw {
            seed: seed - i64::from(is_reversed),
            is_paired,
            is_reversed,
        }
    }

    /// Where the walks over maps are reversed, reversing the buckets too would undo that.
    pub fn hash(self, key: Key, mask: u32, reverses_maps: bool) -> u32 {
        let hash = key.hash(self.seed, mask);
        if !self.is_reversed {
            return hash;
        }
        let flipped = if reverses_maps {
            KEEPING_BUCKETS
        } else {
            REVERSING
        };
        ((hash ^ flipped) & mask).max(1)
    }

    /// What to sort by, for the thing that has this key.
    pub fn rank(self, key: Key) -> i64 {
        self.directed(key.long(self.seed))
    }

    /// As [`Draw::rank`], in an order that every JVM keeps. The first pair is that order itself, and its reverse.
    pub fn latent_rank(self, key: Key, position: usize) -> i64 {
        if self.is_paired && self.seed == 0 {
            self.directed(position as i64)
        } else {
            self.rank(key)
        }
    }

    pub fn keeps_latent_order(self) -> bool {
        self == Draw::of(0, true)
    }

    /// Whether a latent order changes when it is asked for again. One pair in five does so.
    pub fn varies_each_time(self) -> bool {
        self.is_paired && self.seed.rem_euclid(10) == 8
    }

    /// What the JDK makes the salt of `Set.of` from.
    pub fn salt(self, key: Key) -> i64 {
        let salt = key.long(self.seed);
        if !self.is_reversed {
            return salt;
        }
        let opposite = directions(salt).map(|is_forward| !is_forward);
        let mut others = (0..1000).map(|attempt| key.number(attempt).long(self.seed));
        others
            .find(|&other| directions(other) == opposite)
            .unwrap_or(salt)
    }

    fn directed(self, rank: i64) -> i64 {
        if self.is_reversed { !rank } else { rank }
    }
}

/// Which way the immutable collections are walked, before JDK 15 and since. A JDK that decides otherwise still gets two
/// unrelated salts.
fn directions(salt: i64) -> [bool; 2] {
    [
        (salt >> 32 ^ salt) as i32 >= 0,
        salt.wrapping_mul(0x243f_6a88_85a3_08d3) >> 16 & 1 == 1,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_seed_mirrors_the_buckets_unless_the_walks_are_reversed() {
        let bucket = |hash: u32| (hash ^ hash >> 16) % 1024;
        for number in 0..1000 {
            let hash = |seed, reverses_maps| {
                Draw::of(seed, true).hash(Key::default().number(number), 0x7fff_ffff, reverses_maps)
            };
            assert_eq!(bucket(hash(-4, false)) + bucket(hash(-3, false)), 1023);
            assert_eq!(bucket(hash(6, true)), bucket(hash(7, true)));
            assert_ne!(hash(6, true) % 2, hash(7, true) % 2);
        }
    }
}
