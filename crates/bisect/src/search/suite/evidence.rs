//! When a test's results count as following the seeds, though it may also fail at random.
//!
//! Before each trial a coin chooses the seeds under which the test should fail, or those under which it should pass.
//! The result multiplies the odds by a factor whose mean over the coin is 1 for a test that ignores those seeds,
//! however often it fails. So such a test ever reaches odds of N with a probability of at most 1/N (Ville's inequality).

/// The share of random failures that the factors are best for. Any other share takes more trials.
const NOISE: f64 = 0.1;

/// The odds that a first attempt must reach. They double with each further one, so that all attempts together blame
/// a test falsely in at most 1 of 2,000 searches.
pub const FIRST_ODDS: f64 = 4000.0;

/// The odds at which an attempt is given up. A test without random failures never falls below 1.
const HOPELESS: f64 = 0.01;
const MAX_TRIALS: usize = 60;

/// How much of the odds each trial puts at stake.
#[derive(Clone, Copy)]
pub enum Stake {
    /// The quickest way to prove a dependence that has no noise, and to drop a test that has nothing else: each
    /// agreement doubles the odds, and one surprise ends the attempt.
    All,
    /// A seed that failed in the sweep can have done so at random, so either surprise is forgiven now and then.
    Most,
}

/// `agrees` makes a trial, and tells whether the test did what the coin's seeds should make it do.
pub fn reaches<E>(
    wanted: f64,
    stake: Stake,
    mut agrees: impl FnMut() -> Result<bool, E>,
) -> Result<bool, E> {
    let noise = match stake {
        Stake::All => 0.0,
        Stake::Most => NOISE,
    };
    let mut odds = 1.0;
    for _ in 0..MAX_TRIALS {
        odds *= 2.0 * if agrees()? { 1.0 } else { noise } / (1.0 + noise);
        if !(HOPELESS..wanted).contains(&odds) {
            break;
        }
    }
    Ok(odds >= wanted)
}

/// How much better, as a natural logarithm, some predictions explain a test's results than its rate of failure does.
/// Each pair is a prediction, if there is one, and a result.
pub fn fit(pairs: impl Iterator<Item = (Option<bool>, bool)>, rate: f64) -> f64 {
    let gain = |(predicted, failed): (Option<bool>, bool)| {
        let expected =
            predicted.map_or(rate, |fails| if fails { 1.0 - NOISE / 2.0 } else { NOISE });
        if failed {
            expected / rate
        } else {
            (1.0 - expected) / (1.0 - rate)
        }
        .ln()
    };
    pairs.map(gain).sum()
}
