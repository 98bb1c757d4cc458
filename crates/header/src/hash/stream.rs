//! Whose xorshift a hash came from.
//!
//! A first hash can differ from the thread's next value for two good reasons. The VM draws again if the header changes
//! while it installs a hash, and another thread may install its own value first. Both leave a trace in a generator.

use super::strategy::{self, Xorshift};

/// How often the VM may draw again in one call. Each time takes a lock or an unlock by another thread.
const MOST_DRAWS: usize = 1 << 10;

/// A thread notes its state after each hash that has none of these bits, so once in 256 on average.
const CHECKPOINT_BITS: u32 = 255;

/// How many checkpoints a thread may have passed without a note: it is just about to make one, or the VM drew that
/// value for itself.
const CHECKPOINTS_AHEAD: usize = 4;

/// The steps that a search takes in one stream before it turns to the next.
const STEPS_PER_TURN: usize = 256;

/// The turns of one search. They reach further back than threads can get while one of them waits for a processor.
const MOST_TURNS: usize = 1 << 15;

/// What a thread's own generator did during one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnDraw {
    /// It followed the model, and its last value is the hash.
    TheHash,
    /// It followed the model, to another value.
    AnotherValue,
    Nothing,
    /// It is in a state to which the model does not lead.
    OffTheModel,
}

pub fn own_draw(before: Xorshift, after: Xorshift, hash: u32, mask: u32) -> OwnDraw {
    if after == before {
        OwnDraw::Nothing
    } else if !states_after(before)
        .take(MOST_DRAWS)
        .any(|state| state == after)
    {
        OwnDraw::OffTheModel
    } else if strategy::finish(after.w, mask) == hash {
        OwnDraw::TheHash
    } else {
        OwnDraw::AnotherValue
    }
}

fn states_after(state: Xorshift) -> impl Iterator<Item = Xorshift> {
    std::iter::successors(Some(state.step()), |state| Some(state.step()))
}

/// Whether the thread that drew this hash is due to note its state.
#[inline(always)]
pub fn is_checkpoint(hash: u32) -> bool {
    hash & CHECKPOINT_BITS == 0
}

/// The states that a thread can have reached since it noted this one.
fn states_ahead(noted: Xorshift) -> impl Iterator<Item = Xorshift> {
    let mut checkpoints = 0;
    states_after(noted).take_while(move |state| {
        checkpoints += usize::from(is_checkpoint(state.w));
        checkpoints <= CHECKPOINTS_AHEAD
    })
}

/// The values that another thread may have drawn during a call.
#[derive(Clone, Copy)]
pub struct Stream {
    /// The state that it noted last.
    pub noted: Xorshift,
    /// A state that it had before the call began.
    pub earlier: Option<Xorshift>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Found,
    /// Every stream was followed back to before the call.
    Absent,
    Inconclusive,
}

pub fn search(mut streams: Vec<Stream>, hash: u32, mask: u32) -> Search {
    let yielded_it = |state: Xorshift| strategy::finish(state.w, mask) == hash;
    if streams
        .iter()
        .any(|stream| states_ahead(stream.noted).any(yielded_it))
    {
        return Search::Found;
    }

    // The winner is most likely a short way back in some stream, so all are followed in turns.
    let mut without_a_find = Search::Absent;
    let mut index = 0;
    for _ in 0..MOST_TURNS {
        if streams.is_empty() {
            return without_a_find;
        }
        index = (index + 1) % streams.len();
        let Stream {
            noted: mut state,
            earlier,
        } = streams[index];
        let mut steps = 0;
        while steps < STEPS_PER_TURN && Some(state) != earlier && !state.is_starting() {
            if yielded_it(state) {
                return Search::Found;
            }
            state = state.step_back();
            steps += 1;
        }
        streams[index].noted = state;
        if steps < STEPS_PER_TURN {
            // A stream that starts without passing the earlier state took the place of one that cannot be searched.
            if Some(state) != earlier {
                without_a_find = Search::Inconclusive;
            }
            streams.swap_remove(index);
        }
    }
    Search::Inconclusive
}

#[cfg(test)]
mod tests {
    use super::*;

    const MASK: u32 = 0x7fff_ffff;

    fn after(draws: usize, seed: u32) -> Xorshift {
        (0..draws).fold(Xorshift::starting(seed), |state, _| state.step())
    }

    fn hash(draws: usize, seed: u32) -> u32 {
        after(draws, seed).w & MASK
    }

    #[test]
    fn a_second_draw_must_follow_from_the_state_before() {
        let before = after(10, 1);
        assert_eq!(
            own_draw(before, after(12, 1), hash(12, 1), MASK),
            OwnDraw::TheHash
        );
        assert_eq!(
            own_draw(before, after(12, 1), hash(11, 1), MASK),
            OwnDraw::AnotherValue
        );
        assert_eq!(
            own_draw(before, before, hash(11, 2), MASK),
            OwnDraw::Nothing
        );
        let with_another_formula = Xorshift {
            w: 77,
            ..before.step()
        };
        assert_eq!(
            own_draw(before, with_another_formula, 77, MASK),
            OwnDraw::OffTheModel
        );
    }

    #[test]
    fn a_winner_is_found_ahead_of_its_noted_state_and_far_behind_it() {
        let streams = || {
            Vec::from_iter((1..=4).map(|seed| Stream {
                noted: after(50_000, seed),
                earlier: None,
            }))
        };
        for draws in [1, 256, 49_999, 50_000, 50_001, 50_200] {
            assert_eq!(
                search(streams(), hash(draws, 3), MASK),
                Search::Found,
                "{draws}"
            );
        }
        assert_eq!(search(streams(), hash(7, 5), MASK), Search::Inconclusive);
    }

    #[test]
    fn a_value_is_absent_only_if_every_stream_was_followed_back_to_before_the_call() {
        let stream = |seed, earlier| Stream {
            noted: after(3000, seed),
            earlier: Some(earlier),
        };
        let (first, second) = (stream(1, after(1000, 1)), stream(2, after(3000, 2)));
        assert_eq!(
            search(vec![first, second], hash(1001, 1), MASK),
            Search::Found
        );
        assert_eq!(
            search(vec![first, second], hash(1000, 1), MASK),
            Search::Absent
        );
        assert_eq!(search(vec![], 7, MASK), Search::Absent);
        let successor = stream(2, after(10, 3));
        assert_eq!(
            search(vec![first, successor], hash(20, 3), MASK),
            Search::Inconclusive
        );
    }
}
