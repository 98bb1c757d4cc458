//! Recovers the state of a xorshift from a few of its hashes, although each hides its top bits.
//!
//! Every bit that the generator yields is the XOR of some of the 128 bits of its state. So hashes at guessed
//! distances give linear equations: a wrong guess contradicts itself, and a right one yields the state.

use crate::hash::strategy::Xorshift;

/// As many windows as a `u128` has bits are solved by one elimination.
pub const WINDOWS: usize = 128;
/// A window that leaves more bits open than this is passed over.
const OPEN_BITS: usize = 4;

fn unpack(bits: u128) -> Xorshift {
    Xorshift {
        w: bits as u32,
        x: (bits >> 32) as u32,
        y: (bits >> 64) as u32,
        z: (bits >> 96) as u32,
    }
}

pub struct Solver {
    /// For each draw and each bit of its value, the bits of the first state that it is the XOR of.
    draws: Vec<[u128; 32]>,
    hash_bits: u32,
}

#[derive(Clone, Copy)]
struct Equation {
    unknowns: u128,
    /// The right-hand side, one bit for each window.
    values: u128,
}

impl Solver {
    pub fn new(draws: usize, hash_bits: u32) -> Solver {
        let mut draws = vec![[0; 32]; draws];
        for unknown in 0..128 {
            let mut state = unpack(1 << unknown);
            for draw in &mut draws {
                state = state.step();
                for (bit, unknowns) in draw.iter_mut().enumerate() {
                    *unknowns |= u128::from(state.w >> bit & 1) << unknown;
                }
            }
        }
        Solver { draws, hash_bits }
    }

    /// Tries each window of neighbours in `hashes`, of which there are [`WINDOWS`] at most, as the draws numbered
    /// `offsets`. Gives, for each window that fits, all states from which those draws follow.
    pub fn solve(&self, hashes: &[u32], offsets: &[usize]) -> Vec<Vec<Xorshift>> {
        let windows = (hashes.len() + 1).saturating_sub(offsets.len());
        let mut pivots: [Option<Equation>; 128] = [None; 128];
        let mut contradicted = 0u128;
        for (nth, &offset) in offsets.iter().enumerate() {
            for bit in 0..self.hash_bits {
                let values = (0..windows).fold(0, |all, window| {
                    all | u128::from(hashes[window + nth] >> bit & 1) << window
                });
                let mut equation = Equation {
                    unknowns: self.draws[offset][bit as usize],
                    values,
                };
                while let Some(pivot) = equation
                    .unknowns
                    .checked_ilog2()
                    .and_then(|top| pivots[top as usize])
                {
                    equation.unknowns ^= pivot.unknowns;
                    equation.values ^= pivot.values;
                }
                match equation.unknowns.checked_ilog2() {
                    Some(top) => pivots[top as usize] = Some(equation),
                    None => contradicted |= equation.values,
                }
            }
        }
        let open = pivots.iter().filter(|pivot| pivot.is_none()).count();
        let fitting =
            (0..windows).filter(|window| open <= OPEN_BITS && contradicted >> window & 1 == 0);
        fitting
            .map(|window| {
                (0..1 << open)
                    .map(|choice| substitute(&pivots, window, choice))
                    .collect()
            })
            .collect()
    }
}

/// The solution whose open bits are those of `choice`.
fn substitute(pivots: &[Option<Equation>; 128], window: usize, mut choice: u128) -> Xorshift {
    let mut state = 0u128;
    for (unknown, pivot) in pivots.iter().enumerate() {
        let bit = match pivot {
            Some(equation) => {
                equation.values >> window ^ u128::from((equation.unknowns & state).count_ones())
            }
            None => choice,
        };
        choice >>= u32::from(pivot.is_none());
        state |= (bit & 1) << unknown;
    }
    unpack(state)
}
