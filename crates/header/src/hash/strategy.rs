//! Our models of HotSpot's six strategies, the values of `-XX:hashCode`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    ParkMiller,
    MixedAddress,
    Constant,
    Sequence,
    Address,
    Xorshift,
}

impl Strategy {
    pub const ALL: [Strategy; 6] = [
        Strategy::ParkMiller,
        Strategy::MixedAddress,
        Strategy::Constant,
        Strategy::Sequence,
        Strategy::Address,
        Strategy::Xorshift,
    ];

    /// Every value that names no other strategy selects the xorshift.
    #[inline]
    pub fn of_flag(flag: i64) -> Strategy {
        usize::try_from(flag)
            .ok()
            .and_then(|index| Strategy::ALL.get(index).copied())
            .unwrap_or(Strategy::Xorshift)
    }

    /// Whether it keeps state that all threads share.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Strategy::ParkMiller | Strategy::MixedAddress | Strategy::Sequence
        )
    }

    pub fn number(self) -> u8 {
        self as u8
    }

    pub fn name(self) -> &'static str {
        match self {
            Strategy::ParkMiller => "Park-Miller",
            Strategy::MixedAddress => "mixed address",
            Strategy::Constant => "constant",
            Strategy::Sequence => "sequence",
            Strategy::Address => "address",
            Strategy::Xorshift => "xorshift",
        }
    }
}

/// What strategy 2 yields.
pub const CONSTANT: u32 = 1;

/// The modulus of strategy 0, 2^31 - 1.
pub const PARK_MILLER_MODULUS: u32 = 0x7fff_ffff;

/// The shared seed of a JVM that has drawn nothing yet.
pub const FIRST_SEED: u32 = 1_234_567;

/// Turns a generator's value into a hash: it is cut to the header's width, and 0, which means "none", is replaced.
#[inline]
pub fn finish(value: u32, mask: u32) -> u32 {
    match value & mask {
        0 => 0xBAD,
        hash => hash,
    }
}

/// Strategy 0: the seed after this one, which is also the next value.
#[inline]
pub fn park_miller(seed: u32) -> u32 {
    // 2^31 is 1 modulo 2^31 - 1, so the high part of the product is added to the low part.
    let product = u64::from(seed) * 16807;
    let folded = (product as u32 & PARK_MILLER_MODULUS) + (product >> 31) as u32;
    if folded >= PARK_MILLER_MODULUS {
        folded - PARK_MILLER_MODULUS
    } else {
        folded
    }
}

/// Strategy 1. The shifts are signed, so a 32-bit address must come sign-extended.
#[inline]
pub fn mixed_address(address: i64, random_word: u32) -> u32 {
    let bits = address >> 3;
    (bits ^ (bits >> 5)) as u32 ^ random_word
}

/// Strategy 3: the counter after this one, which is also the next value.
#[inline]
pub fn sequence(counter: u32) -> u32 {
    counter.wrapping_add(1)
}

/// Strategy 4.
#[inline]
pub fn address(address: i64) -> u32 {
    address as u32
}

/// Strategy 5: one thread's generator, with its words in the order that HotSpot stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Xorshift {
    pub w: u32,
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl Xorshift {
    /// The state of a new thread, given its draw from the shared generator.
    pub const fn starting(x: u32) -> Xorshift {
        Xorshift {
            w: 273_326_509,
            x,
            y: 842_502_087,
            z: 0x8767,
        }
    }

    /// The main thread gets the very first draw.
    pub fn of_main_thread() -> Xorshift {
        Xorshift::starting(park_miller(FIRST_SEED))
    }

    /// The state after one draw; its `w` is the value drawn.
    #[inline]
    pub fn step(self) -> Xorshift {
        let t = self.x ^ (self.x << 11);
        Xorshift {
            w: self.w ^ (self.w >> 19) ^ t ^ (t >> 8),
            x: self.y,
            y: self.z,
            z: self.w,
        }
    }

    /// The state before the last draw.
    #[inline]
    pub fn step_back(self) -> Xorshift {
        let mixed = self.w ^ self.z ^ (self.z >> 19);
        let t = mixed ^ (mixed >> 8) ^ (mixed >> 16) ^ (mixed >> 24);
        Xorshift {
            w: self.z,
            x: t ^ (t << 11) ^ (t << 22),
            y: self.x,
            z: self.y,
        }
    }

    /// Whether it has drawn nothing yet.
    #[inline]
    pub fn is_starting(self) -> bool {
        self == Xorshift::starting(self.x)
    }

    /// A state whose next draw is `value`.
    pub fn yielding(self, value: u32) -> Xorshift {
        Xorshift {
            x: 0,
            w: value ^ (value >> 19),
            ..self
        }
    }
}
