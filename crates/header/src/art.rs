//! The lock word of Android's runtime, ART.

use super::State;
use crate::vm::Bits;

const STATE: Bits = Bits {
    shift: 30,
    width: 2,
};
const GC_MARK: Bits = Bits {
    shift: 29,
    width: 1,
};
const READ_BARRIER: Bits = Bits {
    shift: 28,
    width: 1,
};
const PAYLOAD: Bits = Bits {
    shift: 0,
    width: 28,
};
const RECURSIONS: Bits = Bits {
    shift: 16,
    width: 12,
};
const OWNER: Bits = Bits {
    shift: 0,
    width: 16,
};
/// An address without its three zero bits of alignment.
const FORWARDING: Bits = Bits {
    shift: 0,
    width: 29,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockWord {
    Unlocked,
    Thin { owner: u16, recursions: u16 },
    Fat { monitor: u32 },
    Hashed { hash: u32 },
    Forwarded { address: u32 },
}

impl LockWord {
    pub fn decode(word: u32) -> LockWord {
        let part = |bits: Bits| bits.of(word.into()) as u32;
        match (part(STATE), part(PAYLOAD)) {
            (0, 0) => LockWord::Unlocked,
            (0, _) => LockWord::Thin {
                owner: part(OWNER) as u16,
                recursions: part(RECURSIONS) as u16,
            },
            (1, monitor) => LockWord::Fat { monitor },
            (2, hash) => LockWord::Hashed { hash },
            _ => LockWord::Forwarded {
                address: part(FORWARDING) << 3,
            },
        }
    }

    pub fn state(self) -> State {
        match self {
            LockWord::Unlocked => State::Unlocked,
            LockWord::Thin { .. } => State::Thin,
            LockWord::Fat { .. } => State::Fat,
            LockWord::Hashed { .. } => State::Hashed,
            LockWord::Forwarded { .. } => State::Forwarded,
        }
    }

    /// The named runs of bits in this word, highest first.
    pub fn fields(self) -> Vec<(&'static str, Bits)> {
        let payload = match self {
            LockWord::Unlocked => vec![("unused", PAYLOAD)],
            LockWord::Thin { .. } => vec![("recursions", RECURSIONS), ("owner", OWNER)],
            LockWord::Fat { .. } => vec![("monitor id", PAYLOAD)],
            LockWord::Hashed { .. } => vec![("hash", PAYLOAD)],
            LockWord::Forwarded { .. } => {
                return vec![
                    ("state", STATE),
                    ("unused", GC_MARK),
                    ("address", FORWARDING),
                ];
            }
        };
        [
            vec![
                ("state", STATE),
                ("GC mark", GC_MARK),
                ("read barrier", READ_BARRIER),
            ],
            payload,
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_is_decoded_whatever_the_collector_bits_are() {
        for collector in [0, 1 << 28, 1 << 29, 3 << 28] {
            assert_eq!(LockWord::decode(collector), LockWord::Unlocked);
            assert_eq!(
                LockWord::decode(collector | 0x0002_0011),
                LockWord::Thin {
                    owner: 17,
                    recursions: 2
                }
            );
            assert_eq!(
                LockWord::decode(collector | 0x4000_0123),
                LockWord::Fat { monitor: 0x123 }
            );
            assert_eq!(
                LockWord::decode(collector | 0x8abc_def1),
                LockWord::Hashed { hash: 0x0abc_def1 }
            );
        }
        assert_eq!(
            LockWord::decode(0xc000_0000 | (0xf2c0_0048 >> 3)),
            LockWord::Forwarded {
                address: 0xf2c0_0048
            }
        );
    }
}
