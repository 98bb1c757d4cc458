//! Compares an observed hash with what each of the six models predicts.

use super::strategy::{self, Strategy, Xorshift};

/// How far a shared generator is followed between its states before and after a call.
const RACE_DRAWS: u32 = 1 << 12;

/// How many draws the VM may have taken for itself since the last observed value. Loading a class takes hundreds.
const UNSEEN_DRAWS: u32 = 1 << 16;

/// A second draw, or one that the VM takes for itself, makes the counter skip now and then, but not this often in a row.
const SKIPS_IN_A_ROW: u32 = 16;

/// All that the six generators depend on, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inputs {
    pub address: i64,
    pub thread: Xorshift,
    pub shared: Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shared {
    pub seed: u32,
    pub random_word: u32,
    pub counter: u32,
}

impl Shared {
    /// The state that each shared generator would be in if it had just yielded `hash`.
    pub fn recovered_from(hash: u32, address: i64) -> Shared {
        Shared {
            seed: hash,
            random_word: strategy::mixed_address(address, hash),
            counter: hash,
        }
    }
}

/// A value, compared with the model of the strategy that the flag names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Matched,
    Mismatched,
    Unverifiable,
}

/// The models that predicted a value, a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matches(pub u8);

impl Matches {
    pub const COMBINATIONS: usize = 64;
    pub const ONLY_XORSHIFT: Matches = Matches(1 << Strategy::Xorshift as u8);

    #[inline(always)]
    pub fn has(self, strategy: Strategy) -> bool {
        self.0 >> strategy.number() & 1 == 1
    }

    #[inline(always)]
    pub fn without(self, strategy: Strategy) -> Matches {
        Matches(self.0 & !(1 << strategy.number()))
    }

    #[inline(always)]
    fn with(self, strategy: Strategy, matched: bool) -> Matches {
        Matches(self.0 | u8::from(matched) << strategy.number())
    }
}

impl Inputs {
    /// The next value of one generator, before it is cut to a hash.
    #[inline(always)]
    pub fn next(&self, strategy: Strategy) -> u32 {
        match strategy {
            Strategy::ParkMiller => strategy::park_miller(self.shared.seed),
            Strategy::MixedAddress => {
                strategy::mixed_address(self.address, self.shared.random_word)
            }
            Strategy::Constant => strategy::CONSTANT,
            Strategy::Sequence => strategy::sequence(self.shared.counter),
            Strategy::Address => strategy::address(self.address),
            Strategy::Xorshift => self.thread.step().w,
        }
    }

    #[inline(always)]
    pub fn matches(&self, hash: u32, mask: u32) -> Matches {
        let predicts = |strategy| strategy::finish(self.next(strategy), mask) == hash;
        Strategy::ALL
            .into_iter()
            .fold(Matches::default(), |matches, strategy| {
                matches.with(strategy, predicts(strategy))
            })
    }
}

/// A first hash that the state before the call does not explain.
pub struct Surprise {
    pub hash: u32,
    pub mask: u32,
    pub before: Inputs,
    pub after: Inputs,
    /// The shared state is the VM's own, not one recovered from earlier values.
    pub shared_is_exact: bool,
    /// The collector paused during the call.
    pub collected: bool,
    /// The last hash that no model explained.
    pub last_miss: u32,
    /// How many hashes before this one went unexplained, with none between them that was predicted.
    pub misses_in_a_row: u32,
}

impl Surprise {
    /// The models that yield the value from the state before the call, at once or after the draws of others.
    ///
    /// Only Park-Miller's value shows such draws. A counter that skips looks the same whatever made it skip.
    pub fn matches(&self) -> Matches {
        let direct = self.before.matches(self.hash, self.mask);
        if direct != Matches::default() {
            return direct;
        }
        direct.with(Strategy::ParkMiller, self.follows_from_the_seed())
    }

    fn is_hash(&self, value: u32) -> bool {
        strategy::finish(value, self.mask) == self.hash
    }

    /// Whether Park-Miller yields the hash on its way from the seed before the call to the seed after it.
    fn follows_from_the_seed(&self) -> bool {
        let mut seed = self.before.shared.seed;
        let limit = if self.shared_is_exact {
            RACE_DRAWS
        } else {
            UNSEEN_DRAWS
        };
        for _ in 0..limit {
            if self.shared_is_exact && seed == self.after.shared.seed {
                break;
            }
            seed = strategy::park_miller(seed);
            if self.is_hash(seed) {
                return true;
            }
        }
        false
    }

    /// Whether all that this model depends on is known for the moment of the draw, so that its miss is a mismatch.
    pub fn is_conclusive_for(&self, strategy: Strategy) -> bool {
        let (before, after) = (self.before.shared, self.after.shared);
        let still = !self.collected && self.before.address == self.after.address;
        // Between one miss and the next the state was only ever the value itself, which is a generator of another kind.
        let is_other_generator =
            |before, after| before & self.mask == self.last_miss && self.is_hash(after);
        let at_most_one_draw =
            |before, after, step: fn(u32) -> u32| after == before || after == step(before);
        match strategy {
            Strategy::Constant | Strategy::Xorshift => true,
            Strategy::Address => still,
            _ if !self.shared_is_exact => false,
            Strategy::MixedAddress => still && before.random_word == after.random_word,
            Strategy::ParkMiller => {
                at_most_one_draw(before.seed, after.seed, strategy::park_miller)
                    || is_other_generator(before.seed, after.seed)
            }
            Strategy::Sequence => {
                at_most_one_draw(before.counter, after.counter, strategy::sequence)
                    || is_other_generator(before.counter, after.counter)
                        && self.misses_in_a_row >= SKIPS_IN_A_ROW
            }
        }
    }
}

/// The one model that explains more of the values than any other, and more than half of those that could be checked.
pub fn identify(matched: [u64; 6], checkable: u64) -> Option<Strategy> {
    let most = *matched.iter().max()?;
    let mut leaders = Strategy::ALL
        .into_iter()
        .filter(|strategy| matched[*strategy as usize] == most);
    leaders
        .next()
        .filter(|_| leaders.next().is_none() && most * 2 > checkable)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MASK: u32 = 0x7fff_ffff;

    // From a JVM: strategy 0 yielded these three in a row.
    const DRAWS: [u32; 3] = [1_203_696_207, 1_226_196_309, 1_428_288_751];

    fn surprise(hash: u32, change: impl FnOnce(&mut Surprise)) -> Surprise {
        let shared = Shared {
            seed: DRAWS[0],
            random_word: 0,
            counter: 40,
        };
        let before = Inputs {
            address: 0xf005_db98,
            thread: Xorshift::of_main_thread(),
            shared,
        };
        let mut surprise = Surprise {
            hash,
            mask: MASK,
            before,
            after: before,
            shared_is_exact: true,
            collected: false,
            last_miss: 0,
            misses_in_a_row: 0,
        };
        change(&mut surprise);
        surprise
    }

    #[test]
    fn only_the_state_before_the_call_predicts() {
        assert!(
            surprise(DRAWS[2], |s| s.after.shared.seed = DRAWS[2])
                .matches()
                .has(Strategy::ParkMiller)
        );
        assert_eq!(
            surprise(43, |s| s.after.shared.counter = 44).matches(),
            Matches::default()
        );
        assert_eq!(
            surprise(0x1000, |s| s.after.address = 0x1000).matches(),
            Matches::default()
        );
    }

    #[test]
    fn a_counter_that_always_skips_is_another_generator() {
        let skip = |in_a_row| {
            surprise(42, |s| {
                (s.after.shared.counter, s.last_miss, s.misses_in_a_row) = (42, 40, in_a_row)
            })
        };
        assert!(!skip(2).is_conclusive_for(Strategy::Sequence));
        assert!(skip(100).is_conclusive_for(Strategy::Sequence));
    }

    #[test]
    fn a_value_beyond_the_state_after_is_a_mismatch() {
        let beyond = surprise(DRAWS[2], |s| s.after.shared.seed = DRAWS[1]);
        assert_eq!(beyond.matches(), Matches::default());
        assert!(
            Strategy::ALL
                .iter()
                .all(|&strategy| beyond.is_conclusive_for(strategy))
        );
    }

    #[test]
    fn what_a_race_hides_is_not_conclusive() {
        assert!(!surprise(7, |s| s.collected = true).is_conclusive_for(Strategy::Address));
        assert!(
            !surprise(7, |s| s.after.shared.counter = 39).is_conclusive_for(Strategy::Sequence)
        );
        assert!(
            !surprise(7, |s| s.shared_is_exact = false).is_conclusive_for(Strategy::ParkMiller)
        );
    }

    #[test]
    fn a_recovered_state_is_followed_across_a_gap() {
        assert!(
            surprise(DRAWS[2], |s| s.shared_is_exact = false)
                .matches()
                .has(Strategy::ParkMiller)
        );
    }

    #[test]
    fn only_a_clear_leader_is_identified() {
        assert_eq!(identify([0, 0, 1, 99, 0, 0], 100), Some(Strategy::Sequence));
        assert_eq!(identify([0, 0, 1, 1, 0, 0], 1), None);
        assert_eq!(identify([0, 0, 0, 0, 0, 10], 100), None);
        assert_eq!(identify([0; 6], 0), None);
    }
}
