//! Strategy 5: each thread has a stream of its own. The main thread's is the same in every JVM; another thread's is
//! recovered from its hashes.

use std::collections::HashMap;
use std::iter::successors;

use super::recover::{Solver, WINDOWS};
use super::{Fit, NARROW, PREDICTED, mask};
use crate::hash::strategy::{self, Strategy, Xorshift};

/// How far a stream is followed past the last hash that was found in it.
const LONGEST_GAP: u64 = 1 << 20;
const LONGEST_STRIDE: usize = 32;
const THREADS: usize = 16;
/// A hash is trusted to belong to a stream if a random one would lie as near at most once in 2^14 lists.
const TRUST: u32 = 14;

/// The observed hashes that a stream holds.
struct Stream {
    /// For each: its index in the list, and its number in the stream.
    found: Vec<(usize, u64)>,
    /// The state that drew the last of them.
    last: Xorshift,
}

impl Stream {
    fn next(&self, bits: u32) -> Vec<u32> {
        let states = successors(Some(self.last), |state| Some(state.step())).skip(1);
        states
            .map(|state| strategy::finish(state.w, mask(bits)))
            .take(PREDICTED)
            .collect()
    }
}

pub fn fit(hashes: &[u32], bits: u32) -> Option<Fit> {
    let mut fit = Fit {
        bits: Some(bits),
        ..Fit::new(Strategy::Xorshift, 0)
    };
    let mut unexplained: Vec<(usize, u32)> = hashes.iter().copied().enumerate().collect();
    let (mut threads, mut latest) = (0, None);

    let main = follow(Xorshift::of_main_thread(), &unexplained, bits, LONGEST_GAP);
    let at_the_start = main
        .found
        .first()
        .is_some_and(|&(_, number)| number <= reach(bits, hashes.len()));
    let mut candidates = if at_the_start || main.found.len() >= 3 {
        vec![main]
    } else {
        vec![]
    };
    let first = candidates.first().and_then(|main| main.found.iter().min());
    fit.main_thread = first.map(|&(index, number)| (hashes[index], number));

    while threads < THREADS {
        if candidates.is_empty() {
            candidates = recover(&unexplained, bits);
        }
        let Some(stream) = candidates.pop() else {
            break;
        };
        let newest = stream.found.iter().map(|&(index, _)| index).max();
        if newest > latest {
            latest = newest;
            fit.next = stream.next(bits);
            for rival in candidates.iter().map(|rival| rival.next(bits)) {
                fit.next.truncate(
                    fit.next
                        .iter()
                        .zip(&rival)
                        .take_while(|(ours, theirs)| ours == theirs)
                        .count(),
                );
            }
        }
        candidates.clear();
        threads += 1;
        fit.explained += stream.found.len();
        unexplained.retain(|(index, _)| stream.found.iter().all(|(found, _)| found != index));
    }

    if threads > 1 {
        fit.notes.push(format!(
            "The hashes come from {threads} threads or runs; the prediction is for the one that was seen last."
        ));
    }
    if fit.next.is_empty() {
        fit.notes.push(
            "A hash shows only part of the generator's state; seven in a row are enough to predict the next."
                .to_owned(),
        );
    }
    (threads > 0).then_some(fit)
}

/// The number of draws among which one of so many random hashes is unlikely to turn up.
fn reach(bits: u32, hashes: usize) -> u64 {
    ((1 << (bits - TRUST)) / hashes.max(1) as u64).max(4)
}

/// Looks for the hashes in the stream that begins at `start`. One that lies far from all others is taken for chance.
fn follow(start: Xorshift, hashes: &[(usize, u32)], bits: u32, longest_gap: u64) -> Stream {
    let mut wanted: HashMap<u32, usize> =
        hashes.iter().map(|&(index, hash)| (hash, index)).collect();
    let mut sieve = vec![false; 1 << 16];
    wanted
        .keys()
        .for_each(|&hash| sieve[hash as u16 as usize] = true);

    let mut stream = Stream {
        found: Vec::new(),
        last: start,
    };
    let (mut state, mut number, mut trusted) = (start, 0, 0);
    let mut doubtful: Option<(usize, u64)> = None;
    while !wanted.is_empty() && number - trusted < longest_gap {
        (state, number) = (state.step(), number + 1);
        let hash = strategy::finish(state.w, mask(bits));
        if !sieve[hash as u16 as usize] {
            continue;
        }
        let Some(&index) = wanted.get(&hash) else {
            continue;
        };
        let near = |earlier: u64| number - earlier <= reach(bits, wanted.len());
        doubtful = doubtful.filter(|&(other, earlier)| other != index && near(earlier));
        if near(trusted) || doubtful.is_some() {
            stream
                .found
                .extend(doubtful.take().into_iter().chain([(index, number)]));
            wanted.retain(|_, index| {
                stream
                    .found
                    .iter()
                    .rev()
                    .take(2)
                    .all(|(found, _)| found != index)
            });
            (stream.last, trusted) = (state, number);
        } else {
            doubtful = Some((index, number));
        }
    }
    stream
}

/// The first stream that can be recovered, in every version that the hidden bits still allow.
fn recover(hashes: &[(usize, u32)], bits: u32) -> Vec<Stream> {
    // Enough hashes to hold the 128 bits of a state, and a good many more to check them.
    let (window, widest_gap) = if bits == NARROW { (7, 2) } else { (5, 4) };
    if hashes.len() < window {
        return Vec::new();
    }
    let values: Vec<u32> = hashes.iter().map(|&(_, hash)| hash).collect();
    let solver = Solver::new(window * LONGEST_STRIDE, bits);
    for (nth, offsets) in spacings(window, widest_gap).enumerate() {
        // Among many guesses one can fit by chance, so further hashes must bear it out.
        let needed = if nth == 0 {
            hashes.len().min(window + 2)
        } else {
            window + 2
        };
        for first in (0..values.len()).step_by(WINDOWS) {
            for states in solver.solve(
                &values[first..values.len().min(first + WINDOWS + window - 1)],
                &offsets,
            ) {
                if states
                    .iter()
                    .any(|&state| follow(state, hashes, bits, 1024).found.len() >= needed)
                {
                    let mut streams: Vec<Stream> = states
                        .iter()
                        .map(|&state| follow(rewind(state), hashes, bits, LONGEST_GAP))
                        .collect();
                    let most = streams.iter().map(|stream| stream.found.len()).max();
                    streams.retain(|stream| Some(stream.found.len()) == most);
                    return streams;
                }
            }
        }
    }
    Vec::new()
}

/// Guesses at the numbers of the draws that a window of hashes came from, the likeliest first.
fn spacings(window: usize, widest_gap: usize) -> impl Iterator<Item = Vec<usize>> {
    let uneven = (0..widest_gap.pow(window as u32 - 1)).map(move |code| {
        let gap = |nth: usize| 1 + code / widest_gap.pow(nth as u32) % widest_gap;
        (0..window).map(|nth| (0..nth).map(gap).sum()).collect()
    });
    uneven.chain(
        (widest_gap + 1..=LONGEST_STRIDE)
            .map(move |stride| (0..window).map(|nth| nth * stride).collect()),
    )
}

/// An earlier state, so that hashes before the window that was solved are found too.
fn rewind(state: Xorshift) -> Xorshift {
    (0..4096).fold(state, |state, _| state.step_back())
}
