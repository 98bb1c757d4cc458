//! Strategies 1 and 4, whose hashes come from addresses.

use super::{Fit, NARROW, Observed, WIDE, mask};
use crate::hash::strategy::{self, Strategy};

const NO_PREDICTION: &str =
    "The next hash depends on the next object's address, so it cannot be predicted.";
const VALUES_ALONE: &str =
    "This rests on the pattern of the values; lines of HASH ADDRESS would prove it.";

fn fit(strategy: Strategy, explained: usize, bits: Option<u32>, note: Option<String>) -> Fit {
    let notes = note.into_iter().chain([NO_PREDICTION.to_owned()]).collect();
    Fit {
        bits,
        notes,
        ..Fit::new(strategy, explained)
    }
}

/// Each hash with its address, which a 32-bit JVM takes as signed.
fn located(observed: &[Observed], bits: u32) -> Vec<(u32, i64)> {
    let signed = |address: u64| {
        if bits == NARROW {
            i64::from(address as i32)
        } else {
            address as i64
        }
    };
    observed
        .iter()
        .filter_map(|it| Some((it.hash, signed(it.address?))))
        .collect()
}

/// Hashes that follow from their addresses alone: strategy 4, and strategy 1 while its random word is still 0.
pub fn exact(observed: &[Observed]) -> Option<Fit> {
    let mut fits = Vec::new();
    for bits in [NARROW, WIDE] {
        let located = located(observed, bits);
        let count = |model: fn(i64) -> u32| {
            located
                .iter()
                .filter(|&&(hash, address)| hash == strategy::finish(model(address), mask(bits)))
                .count()
        };
        fits.push(fit(
            Strategy::Address,
            count(strategy::address),
            Some(bits),
            None,
        ));
        fits.push(fit(
            Strategy::MixedAddress,
            count(|address| strategy::mixed_address(address, 0)),
            Some(bits),
            None,
        ));
    }
    fits.into_iter()
        .filter(|fit| 4 * fit.explained > observed.len())
        .max_by_key(|fit| fit.explained)
}

/// Strategy 1 with any random word, which safepoints can change now and then.
pub fn mixed_with_a_random_word(observed: &[Observed]) -> Option<Fit> {
    let fits = [NARROW, WIDE].into_iter().filter_map(|bits| {
        let located = located(observed, bits)
            .into_iter()
            .filter(|(hash, _)| hash >> bits == 0);
        let words: Vec<u32> = located
            .map(|(hash, address)| strategy::mixed_address(address, hash) & mask(bits))
            .collect();
        let runs: Vec<&[u32]> = words
            .chunk_by(u32::eq)
            .filter(|run| run.len() >= 3)
            .collect();
        let note = format!("The JVM's random word was {} at the end.", runs.last()?[0]);
        Some(fit(
            Strategy::MixedAddress,
            runs.iter().map(|run| run.len()).sum(),
            None,
            Some(note),
        ))
    });
    fits.filter(|fit| 2 * fit.explained > observed.len())
        .max_by_key(|fit| fit.explained)
}

fn median_distance(values: &[u32]) -> Option<u32> {
    let mut distances: Vec<u32> = values
        .windows(2)
        .map(|pair| pair[0].abs_diff(pair[1]))
        .collect();
    distances.sort_unstable();
    distances.get(distances.len() / 2).copied()
}

/// No heap starts this low, and its addresses seldom end in so small a number.
const LOWEST: u32 = 1 << 16;

/// Strategy 4 without addresses: multiples of 8, either as close as objects that were made in a row, or many.
pub fn aligned(hashes: &[u32]) -> Option<Fit> {
    let aligned: Vec<u32> = hashes
        .iter()
        .copied()
        .filter(|hash| hash % 8 == 0 && *hash >= LOWEST)
        .collect();
    let in_a_row = aligned.len() >= 3 && median_distance(&aligned)? <= 4096;
    let evenly_spaced = aligned
        .windows(3)
        .all(|three| three[1].wrapping_sub(three[0]) == three[2].wrapping_sub(three[1]));
    let many = aligned.len() >= 16 && !evenly_spaced;
    ((in_a_row || many) && 5 * aligned.len() >= 4 * hashes.len()).then(|| {
        fit(
            Strategy::Address,
            aligned.len(),
            None,
            Some(VALUES_ALONE.to_owned()),
        )
    })
}

/// Strategy 1 without addresses. Undoing the shift leaves each address XOR one constant, and objects that are made
/// in a row have rising addresses. So wherever two neighbours first differ, that bit always flips the same way.
pub fn mixed_without_addresses(hashes: &[u32]) -> Option<Fit> {
    let unmixed: Vec<u32> = hashes
        .iter()
        .map(|hash| {
            (0..32)
                .step_by(5)
                .fold(0, |all, shift| all ^ (hash >> shift))
        })
        .collect();
    let mut flips = [[0usize; 2]; 32];
    for pair in unmixed.windows(2) {
        flips[(pair[0] ^ pair[1]).ilog2() as usize][usize::from(pair[0] < pair[1])] += 1;
    }
    let agreeing: usize = flips.iter().map(|[down, up]| down.max(up)).sum();
    let dissenting = hashes.len().checked_sub(1)? - agreeing;
    // The first flip of each bit proves nothing.
    let confirmed = agreeing - flips.iter().filter(|ways| **ways != [0, 0]).count();
    let monotonic = hashes.is_sorted() || hashes.iter().rev().is_sorted();
    let close = median_distance(hashes)? <= 512 && hashes.iter().all(|&hash| hash >= LOWEST);
    (close && !monotonic && confirmed >= 24 + 12 * dissenting).then(|| {
        fit(
            Strategy::MixedAddress,
            hashes.len() - dissenting,
            None,
            Some(VALUES_ALONE.to_owned()),
        )
    })
}
