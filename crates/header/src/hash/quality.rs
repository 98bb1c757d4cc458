//! Do observed hashes behave like random numbers, as far as a hash table cares?

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use statrs::function::gamma;

/// Fewer hashes than this are not judged.
pub const FEWEST: usize = 100;
/// A test fails when random hashes would do as badly less often than this.
const IMPROBABLE: f64 = 1e-7;
const MOST_BUCKETS: usize = 256;
/// The chi-square distribution holds only for buckets that are not nearly empty.
const FEWEST_PER_BUCKET: usize = 12;

/// Three tests on a sample of the observed hashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Quality {
    pub passed: bool,
    /// The result in one line.
    pub verdict: String,
    pub sampled: u64,
    pub buckets: Buckets,
    pub bits: BitBias,
    pub duplicates: EqualPairs,
}

/// How evenly the hashes fill a `HashMap`'s table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Buckets {
    pub counts: Vec<u64>,
    pub chi_square: f64,
    /// The chance that random hashes are at least as uneven.
    pub p_value: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BitBias {
    /// For each bit of the hash, lowest first, how many hashes have it set.
    pub ones: Vec<u64>,
    /// Bits that never change.
    pub dead: Vec<u32>,
    /// Other bits that are set too often or too seldom for chance.
    pub biased: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EqualPairs {
    pub pairs: u64,
    /// The pairs that as many random hashes would form.
    pub expected_pairs: f64,
    /// The chance that random hashes form at least as many.
    pub p_value: f64,
}

impl Quality {
    /// Judges hashes of `width` bits, unless they are fewer than [`FEWEST`].
    pub fn of(hashes: &[u32], width: u32) -> Option<Quality> {
        if hashes.len() < FEWEST {
            return None;
        }
        let (buckets, bits, duplicates) = (
            buckets(hashes),
            bit_bias(hashes, width),
            equal_pairs(hashes, width),
        );
        let mut flaws = Vec::new();
        if !bits.dead.is_empty() {
            flaws.push(format!("dead bits {}", ranges(&bits.dead)));
        }
        if !bits.biased.is_empty() {
            flaws.push(format!("biased bits {}", ranges(&bits.biased)));
        }
        if buckets.p_value < IMPROBABLE {
            flaws.push("uneven HashMap buckets".to_owned());
        }
        if duplicates.p_value < IMPROBABLE {
            flaws.push("more duplicates than chance".to_owned());
        }
        let passed = flaws.is_empty();
        let verdict = match passed {
            true => "good: even HashMap buckets, no biased bit, no more duplicates than chance"
                .to_owned(),
            false => format!("poor: {}", flaws.join("; ")),
        };
        Some(Quality {
            passed,
            verdict,
            sampled: hashes.len() as u64,
            buckets,
            bits,
            duplicates,
        })
    }
}

fn buckets(hashes: &[u32]) -> Buckets {
    let size = MOST_BUCKETS.min(1 << (hashes.len() / FEWEST_PER_BUCKET).ilog2());
    let mut counts = vec![0u64; size];
    for hash in hashes {
        // HashMap folds the high half into the low one before it takes the index.
        counts[(hash ^ (hash >> 16)) as usize % size] += 1;
    }
    let expected = hashes.len() as f64 / size as f64;
    let chi_square = counts
        .iter()
        .map(|&count| (count as f64 - expected).powi(2) / expected)
        .sum();
    Buckets {
        counts,
        chi_square,
        p_value: chi_square_tail(chi_square, size - 1),
    }
}

fn bit_bias(hashes: &[u32], width: u32) -> BitBias {
    let total = hashes.len() as u64;
    let ones: Vec<u64> = (0..width)
        .map(|bit| hashes.iter().filter(|&hash| hash >> bit & 1 == 1).count() as u64)
        .collect();
    let suspect = |&bit: &u32| {
        let excess = (2 * ones[bit as usize]).abs_diff(total) as f64;
        chi_square_tail(excess * excess / total as f64, 1) * f64::from(width) < IMPROBABLE
    };
    let (dead, biased) = (0..width)
        .filter(suspect)
        .partition(|&bit| [0, total].contains(&ones[bit as usize]));
    BitBias { ones, dead, biased }
}

fn equal_pairs(hashes: &[u32], width: u32) -> EqualPairs {
    let mut seen = HashMap::<u32, u64>::with_capacity(hashes.len());
    hashes
        .iter()
        .for_each(|&hash| *seen.entry(hash).or_default() += 1);
    let pairs_among = |count: u64| count * (count - 1) / 2;
    let pairs = seen.into_values().map(pairs_among).sum();
    let expected_pairs = pairs_among(hashes.len() as u64) as f64 / f64::from(width).exp2();
    // The number of pairs follows a Poisson distribution.
    let p_value = gamma::checked_gamma_lr(pairs as f64, expected_pairs).unwrap_or(1.0);
    EqualPairs {
        pairs,
        expected_pairs,
        p_value,
    }
}

fn chi_square_tail(statistic: f64, freedom: usize) -> f64 {
    gamma::checked_gamma_ur(freedom as f64 / 2.0, statistic / 2.0).unwrap_or(1.0)
}

/// `0-2, 7, 20-30`.
fn ranges(bits: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    bits.chunk_by(|low, high| low + 1 == *high)
        .map(range)
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_agree_with_printed_tables() {
        for (statistic, freedom, tail) in [
            (3.841, 1, 0.05),
            (18.475, 7, 0.01),
            (149.449, 100, 0.001),
            (0.0, 255, 1.0),
        ] {
            assert!(
                (chi_square_tail(statistic, freedom) / tail - 1.0).abs() < 0.001,
                "{statistic} of {freedom}"
            );
        }
    }

    #[test]
    fn a_stream_that_two_threads_share_is_flagged_for_its_duplicates_alone() {
        let scramble = |n: u64| {
            (n.wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
                .wrapping_mul(0xbf58_476d_1ce4_e5b9)
                >> 33) as u32
        };
        let mut hashes: Vec<u32> = (1..=5000).map(scramble).collect();
        assert!(Quality::of(&hashes, 31).unwrap().passed);
        hashes.extend((1..=20).map(scramble));
        let quality = Quality::of(&hashes, 31).unwrap();
        assert_eq!(
            (quality.verdict.as_str(), quality.duplicates.pairs),
            ("poor: more duplicates than chance", 20)
        );
    }

    #[test]
    fn dead_bits_are_named_and_a_small_sample_is_not_judged() {
        let addresses: Vec<u32> = (0..4096).map(|n| 0x7000_0000 + 16 * n).collect();
        assert_eq!(
            Quality::of(&addresses, 31).unwrap().verdict,
            "poor: dead bits 0-3, 16-30; uneven HashMap buckets"
        );
        assert_eq!(Quality::of(&addresses[..FEWEST - 1], 31), None);
    }
}
