//! What a thread keeps so that a race for one object's hash can be shown: where its xorshift was, and where the other
//! threads' were when it last looked.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use idhash_header::hash::strategy::Xorshift;
use idhash_header::hash::stream::{self, Search, Stream};

/// How many threads may end while the loser of a race waits for a processor.
const ENDED_THREADS: usize = 64;

/// What the latest threads to end had noted, since a new thread writes over it.
static ENDED: Mutex<VecDeque<Xorshift>> = Mutex::new(VecDeque::new());

#[derive(Default)]
pub struct Races {
    noted: Mutex<Option<Xorshift>>,
    /// The last value of that state, to pass over one that is noted already.
    noted_value: AtomicU32,
    /// Only the thread itself uses this.
    last_miss: Mutex<Option<Miss>>,
}

/// A hash that no thread was found to have drawn.
struct Miss {
    /// The thread's own state after the call.
    own: Xorshift,
    /// What the other threads had noted by then.
    others: Vec<Option<Xorshift>>,
}

/// A first hash that did not come from the thread's own generator.
pub struct Foreign {
    pub hash: u32,
    pub mask: u32,
    /// The thread's own state after the call.
    pub own: Xorshift,
    pub has_drawn: bool,
}

impl Races {
    /// The hook does not wait for a search. A search looks far enough ahead to do without one note.
    #[inline]
    pub fn note(&self, state: Xorshift) {
        if self.noted_value.load(Relaxed) != state.w
            && let Ok(mut noted) = self.noted.try_lock()
        {
            *noted = Some(state);
            self.noted_value.store(state.w, Relaxed);
        }
    }

    fn noted(&self) -> Option<Xorshift> {
        *self.noted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Called as the thread ends, before another can take its place.
    pub fn retire(&self) {
        // All threads start with the same last value, and the next one's start must not be passed over.
        self.noted_value.store(0, Relaxed);
        let noted = self.noted();
        let mut ended = ENDED.lock().unwrap_or_else(PoisonError::into_inner);
        ended.extend(noted);
        if ended.len() > ENDED_THREADS {
            ended.pop_front();
        }
    }

    /// Looks for the thread that drew a hash. `others` must come in the same order each time.
    ///
    /// The VM's own threads can win a race too, and note nothing. So one miss is never [`Search::Absent`]. A thread
    /// that has not drawn may have waited at a safepoint in which another agent hashed the whole heap, so it has to
    /// miss twice in a row.
    pub fn find_winner<'r>(
        &self,
        others: impl Iterator<Item = &'r Races>,
        foreign: Foreign,
    ) -> Search {
        let mut last_miss = self
            .last_miss
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let others: Vec<Option<Xorshift>> = others.map(Races::noted).collect();
        let earlier = |index: usize| *last_miss.as_ref()?.others.get(index)?;
        let streams = others.iter().enumerate();
        let streams = streams.filter_map(|(index, &noted)| {
            Some(Stream {
                noted: noted?,
                earlier: earlier(index),
            })
        });

        let search = stream::search(streams.collect(), foreign.hash, foreign.mask);
        if search == Search::Found
            || search == Search::Inconclusive && an_ended_thread_drew(&foreign)
        {
            return Search::Found;
        }
        let previous = last_miss.replace(Miss {
            own: foreign.own,
            others,
        });
        let is_repeated =
            previous.is_some_and(|previous| foreign.has_drawn || previous.own == foreign.own);
        if is_repeated {
            search
        } else {
            Search::Inconclusive
        }
    }
}

fn an_ended_thread_drew(foreign: &Foreign) -> bool {
    let ended = ENDED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let streams = ended.into_iter().map(|noted| Stream {
        noted,
        earlier: None,
    });
    stream::search(streams.collect(), foreign.hash, foreign.mask) == Search::Found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_miss_is_no_proof_and_a_thread_that_has_not_drawn_must_miss_twice_in_a_row() {
        let (races, other) = (Races::default(), Races::default());
        let (own, others) = (Xorshift::starting(1), Xorshift::starting(2));
        other.note(others);
        let find = |hash, own, has_drawn| {
            races.find_winner(
                [&other].into_iter(),
                Foreign {
                    hash,
                    mask: u32::MAX,
                    own,
                    has_drawn,
                },
            )
        };
        assert_eq!(find(others.step().w, own, true), Search::Found);
        assert_eq!(find(7, own, true), Search::Inconclusive);
        assert_eq!(find(7, own.step(), true), Search::Absent);
        assert_eq!(find(7, own.step().step(), false), Search::Inconclusive);
        assert_eq!(find(7, own.step().step(), false), Search::Absent);
    }

    #[test]
    fn a_winner_is_found_after_new_threads_have_taken_its_place() {
        let (loser, place) = (Races::default(), Races::default());
        let winner = Xorshift::starting(100);
        let find = || {
            let foreign = Foreign {
                hash: winner.step().w,
                mask: u32::MAX,
                own: Xorshift::starting(1),
                has_drawn: true,
            };
            loser.find_winner([&place].into_iter(), foreign)
        };
        let start_another = |seed: usize| {
            place.retire();
            place.note(Xorshift::starting(seed as u32));
        };
        place.note(winner);
        (200..200 + ENDED_THREADS).for_each(start_another);
        assert_eq!(find(), Search::Found);
        start_another(999);
        assert_eq!(find(), Search::Inconclusive);
    }
}
