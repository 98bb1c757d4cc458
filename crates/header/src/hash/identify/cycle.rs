//! Strategy 0 and ART: shared generators that run through one cycle, in which a value's place can be computed.
//! Values from such a generator have places close to each other, whatever the gaps; random values do not.

use std::iter::successors;

use super::{Fit, Generator, PREDICTED, mask};
use crate::hash::art;
use crate::hash::strategy::{self, PARK_MILLER_MODULUS, Strategy};

/// A value is compared with so many before it, so that stray values break no chain.
const LOOK_BACK: usize = 4;
/// The base-2 logarithm of the likelihood ratio that a fit needs. Random values reach it at most once in 2^20 lists.
const EVIDENCE: f64 = 20.0;
/// The ratio at which a single value counts as explained.
const LINKED: f64 = 16.0;

/// A state of the generator that shows as an observed hash.
#[derive(Clone, Copy)]
struct Place {
    state: u32,
    index: u32,
}

pub fn park_miller(hashes: &[u32], bits: u32) -> Option<Fit> {
    let logarithm = Logarithm::new();
    let places = |&hash: &u32| {
        let states = (hash..PARK_MILLER_MODULUS).step_by(1 << bits);
        states
            .map(|state| Place {
                state,
                index: logarithm.of(state),
            })
            .collect()
    };
    let (explained, state) = link(
        &hashes.iter().map(places).collect::<Vec<_>>(),
        PARK_MILLER_MODULUS - 1,
        bits,
    )?;
    let states = successors(Some(state), |&state| Some(strategy::park_miller(state))).skip(1);
    Some(Fit {
        bits: Some(bits),
        next: states.map(|state| strategy::finish(state, mask(bits))).take(PREDICTED).collect(),
        notes: vec![
            "All threads share this generator, and the JVM also draws from it when it loads a class.".to_owned(),
        ],
        ..Fit::new(Strategy::ParkMiller, explained)
    })
}

pub fn art(hashes: &[u32]) -> Option<Fit> {
    let fitting = hashes.iter().filter(|&hash| hash >> art::HASH_BITS == 0);
    let places: Vec<Vec<Place>> = fitting
        .map(|&state| {
            vec![Place {
                state,
                index: art_index(state),
            }]
        })
        .collect();
    let (explained, state) = link(&places, 1 << art::HASH_BITS, art::HASH_BITS)?;
    Some(Fit {
        generator: Generator::Art,
        bits: Some(art::HASH_BITS),
        explained,
        main_thread: None,
        next: successors(Some(state), |&hash| Some(art::next(hash)))
            .skip(1)
            .take(PREDICTED)
            .collect(),
        notes: vec!["All threads share this generator.".to_owned()],
    })
}

/// Given the possible places of each value: how many values are linked to a neighbour, and the furthest state.
fn link(places: &[Vec<Place>], period: u32, bits: u32) -> Option<(usize, u32)> {
    let ahead = |from: Place, to: Place| {
        let forward = (i64::from(to.index) - i64::from(from.index)).rem_euclid(period.into());
        if forward > i64::from(period / 2) {
            forward - i64::from(period)
        } else {
            forward
        }
    };
    let mut linked = vec![false; places.len()];
    let mut furthest: Option<Place> = None;
    let mut evidence = 0.0;
    for (index, here) in places.iter().enumerate().skip(1) {
        let neighbours = index.saturating_sub(LOOK_BACK)..index;
        let choices = (neighbours.len() * places[index - 1].len().max(1)) as f64;
        let pairs = neighbours.flat_map(|earlier| {
            places[earlier]
                .iter()
                .flat_map(move |&from| here.iter().map(move |&to| (earlier, from, to)))
        });
        let Some((earlier, from, to)) = pairs.min_by_key(|&(_, from, to)| ahead(from, to).abs())
        else {
            continue;
        };
        let ratio = chance_of_gap(ahead(from, to)) * f64::from(bits).exp2() / choices;
        // Half of the values may be strays.
        evidence += (0.5 + 0.5 * ratio).log2();
        if ratio >= LINKED {
            (linked[earlier], linked[index]) = (true, true);
            // Two strays can lie close by chance, but not this close.
            if furthest.is_none_or(|furthest| {
                ratio >= LINKED.powi(3) || ahead(furthest, to).abs() <= ahead(from, to).abs()
            }) {
                let later = if ahead(from, to) > 0 { to } else { from };
                let stays =
                    furthest.filter(|&furthest| (0..1 << 20).contains(&ahead(later, furthest)));
                furthest = stays.or(Some(later));
            }
        }
    }
    (evidence >= EVIDENCE).then_some((
        linked.iter().filter(|&&linked| linked).count(),
        furthest?.state,
    ))
}

/// How likely the next value in a list is to lie so many draws ahead. Over all gaps this sums to less than 1.
fn chance_of_gap(gap: i64) -> f64 {
    match gap {
        1 => 0.4,
        2.. => 0.02 / gap as f64,
        _ => 0.005 / gap.abs().max(1) as f64,
    }
}

/// How many steps ART's generator takes from 0 to `hash`. The low k bits have period 2^k, so each bit of the answer
/// decides one bit of the state.
fn art_index(hash: u32) -> u32 {
    let (mut multiplier, mut increment) = (art::MULTIPLIER, art::INCREMENT);
    let (mut state, mut index) = (0u32, 0);
    for bit in (0..art::HASH_BITS).map(|bit| 1 << bit) {
        if (state ^ hash) & bit != 0 {
            state = state.wrapping_mul(multiplier).wrapping_add(increment);
            index |= bit;
        }
        increment = increment.wrapping_mul(multiplier.wrapping_add(1));
        multiplier = multiplier.wrapping_mul(multiplier);
    }
    index
}

/// How many steps Park-Miller takes from 1 to a value, by Pohlig and Hellman's method: the period has only small
/// factors, and the answer modulo each is found in a short table.
struct Logarithm {
    /// For each factor, the powers of an element of that order.
    subgroups: Vec<Vec<u64>>,
}

impl Logarithm {
    const MODULUS: u64 = PARK_MILLER_MODULUS as u64;
    const PERIOD: u64 = Self::MODULUS - 1;
    const FACTORS: [u64; 7] = [2, 9, 7, 11, 31, 151, 331];

    fn new() -> Logarithm {
        let subgroup = |factor: u64| {
            let root = Self::power(strategy::park_miller(1).into(), Self::PERIOD / factor);
            successors(Some(1), |element| Some(element * root % Self::MODULUS))
                .take(factor as usize)
                .collect()
        };
        Logarithm {
            subgroups: Self::FACTORS.map(subgroup).to_vec(),
        }
    }

    fn of(&self, value: u32) -> u32 {
        let (mut answer, mut settled) = (0, 1);
        for (factor, subgroup) in Self::FACTORS.into_iter().zip(&self.subgroups) {
            let projected = Self::power(value.into(), Self::PERIOD / factor);
            let remainder = subgroup
                .iter()
                .position(|&element| element == projected)
                .unwrap_or(0) as u64;
            while answer % factor != remainder {
                answer += settled;
            }
            settled *= factor;
        }
        answer as u32
    }

    fn power(mut base: u64, mut exponent: u64) -> u64 {
        let mut result = 1;
        while exponent > 0 {
            if exponent & 1 == 1 {
                result = result * base % Self::MODULUS;
            }
            base = base * base % Self::MODULUS;
            exponent >>= 1;
        }
        result
    }
}
