//! Which generator made a list of hashes, from the values alone.
//!
//! Each model is fitted by itself and says how many of the values it explains; the one that explains most wins.

mod address;
mod cycle;
pub mod input;
mod recover;
mod xorshift;

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::strategy::{CONSTANT, Strategy};

/// Only the last so many distinct hashes are examined.
pub const EXAMINED: usize = 500;
/// With fewer distinct hashes, no fit means little.
pub const ENOUGH: usize = 7;
const PREDICTED: usize = 10;
/// The width of HotSpot's hash in a 64-bit and in a 32-bit JVM.
const WIDE: u32 = 31;
const NARROW: u32 = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Observed {
    pub hash: u32,
    pub address: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    HotSpot(Strategy),
    Art,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub generator: Generator,
    /// The width of a hash, where the values show it.
    pub bits: Option<u32>,
    pub explained: usize,
    /// The first hash that is in the main thread's stream, and its number there, from 1.
    pub main_thread: Option<(u32, u64)>,
    pub next: Vec<u32>,
    pub notes: Vec<String>,
}

impl Fit {
    fn new(strategy: Strategy, explained: usize) -> Fit {
        Fit {
            generator: Generator::HotSpot(strategy),
            bits: None,
            explained,
            main_thread: None,
            next: vec![],
            notes: vec![],
        }
    }
}

#[derive(Debug)]
pub struct Identification {
    pub examined: usize,
    pub fit: Option<Fit>,
}

pub fn identify(observed: &[Observed]) -> Identification {
    let ones = observed.iter().filter(|it| it.hash == CONSTANT).count();
    let mut seen = HashSet::new();
    let distinct: Vec<Observed> = observed
        .iter()
        .copied()
        .filter(|it| seen.insert(it.hash))
        .collect();
    // The other values may be overridden hash codes, or come from the CDS archive.
    if ones >= 2 && ones >= distinct.len() {
        let fit = Fit {
            next: vec![CONSTANT; PREDICTED],
            ..Fit::new(Strategy::Constant, ones)
        };
        return Identification {
            examined: ones + distinct.len() - 1,
            fit: Some(fit),
        };
    }
    let examined = &distinct[distinct.len().saturating_sub(EXAMINED)..];
    let hashes: Vec<u32> = examined.iter().map(|it| it.hash).collect();

    let mut best = None;
    let mut consider = |fit: &dyn Fn() -> Option<Fit>| {
        let explained = best.as_ref().map_or(0, |best: &Fit| best.explained);
        if explained < hashes.len() {
            best = fit()
                .filter(|fit| fit.explained > explained)
                .or(best.take());
        }
    };
    // On a tie the earlier model stays, so the surer ones come first.
    consider(&|| address::exact(examined));
    consider(&|| sequence(&hashes));
    consider(&|| address::mixed_with_a_random_word(examined));
    consider(&|| address::aligned(&hashes));
    consider(&|| cycle::art(&hashes));
    for bits in [WIDE, NARROW] {
        let fitting: Vec<u32> = hashes
            .iter()
            .copied()
            .filter(|hash| hash >> bits == 0)
            .collect();
        if 2 * fitting.len() > hashes.len() {
            consider(&|| cycle::park_miller(&fitting, bits));
            consider(&|| xorshift::fit(&fitting, bits));
        }
    }
    consider(&|| address::mixed_without_addresses(&hashes));
    Identification {
        examined: hashes.len(),
        fit: best,
    }
}

fn mask(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}

/// Strategy 3: most values lie a little above the one before.
fn sequence(hashes: &[u32]) -> Option<Fit> {
    const REACH: u32 = 5000;
    // The longest rising chain; stray values between its links are passed over.
    let mut chains: Vec<(usize, Option<usize>)> = Vec::new();
    for (index, &hash) in hashes.iter().enumerate() {
        let below =
            (0..index).filter(|&earlier| (1..=REACH).contains(&hash.wrapping_sub(hashes[earlier])));
        let before = below.max_by_key(|&earlier| chains[earlier].0);
        chains.push((before.map_or(1, |before| chains[before].0 + 1), before));
    }
    let end = (0..hashes.len()).max_by_key(|&index| chains[index].0)?;
    let chain: Vec<u32> = std::iter::successors(Some(end), |&index| chains[index].1)
        .map(|index| hashes[index])
        .collect();
    let mut steps: Vec<u32> = chain.windows(2).map(|pair| pair[0] - pair[1]).collect();
    steps.sort_unstable();
    let median = *steps.get(steps.len() / 2)?;

    // Values near the chain that are not in it are no strays: the list is then just a cluster in some order.
    let range = hashes[end].saturating_sub(steps.iter().sum::<u32>() + REACH)
        ..=hashes[end].saturating_add(REACH);
    let near = hashes.iter().filter(|hash| range.contains(hash)).count();
    let in_order = 10 * chain.len() >= 9 * near && 2 * chain.len() > hashes.len();
    let counts = if median == 1 {
        chain.len() >= 3
    } else {
        median < 8 && chain.len() >= 6 || steps[0] == 1 && chain.len() >= 12 && median < 100
    };
    let next = (1..=PREDICTED as u32)
        .map(|step| super::strategy::finish(hashes[end].wrapping_add(step), mask(WIDE)));
    (in_order && counts).then(|| Fit {
        next: next.collect(),
        ..Fit::new(Strategy::Sequence, chain.len())
    })
}
