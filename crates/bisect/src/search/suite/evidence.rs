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
pub const HOPELESS: f64 = 0.01;
/// The same, where other runs have already spoken against a dependence.
pub const UNPROMISING: f64 = 0.2;
const MAX_TRIALS: usize = 60;

pub struct Trial {
    /// Whether the test did what the coin's seeds should make it do.
    pub agrees: bool,
    pub give_up_at: f64,
}

pub fn reaches<E>(wanted: f64, mut trial: impl FnMut() -> Result<Trial, E>) -> Result<bool, E> {
    let mut odds = 1.0;
    for _ in 0..MAX_TRIALS {
        // A seed that failed in the sweep can have done so at random, so either surprise is forgiven now and then.
        let Trial { agrees, give_up_at } = trial()?;
        odds *= 2.0 * if agrees { 1.0 } else { NOISE } / (1.0 + NOISE);
        if !(give_up_at..wanted).contains(&odds) {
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
