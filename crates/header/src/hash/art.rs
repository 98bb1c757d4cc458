//! Our model of the one generator that all threads of Android's runtime share.

pub const HASH_BITS: u32 = 28;
pub const MULTIPLIER: u32 = 1_103_515_245;
pub const INCREMENT: u32 = 12_345;

/// The hash after this one. A hash is the low bits of the seed, and those depend on no higher bit.
pub fn next(hash: u32) -> u32 {
    match hash.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT) % (1 << HASH_BITS) {
        0 => next(0),
        next => next,
    }
}
