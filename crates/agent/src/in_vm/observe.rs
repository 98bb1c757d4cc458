//! One call for an identity hash, watched: the state before, the VM's own function, and the verdict.

use std::sync::atomic::{AtomicU32, Ordering};

use super::generator::Generators;
use super::moves::{address_of, pauses};
use super::objects::ObjectReader;
use crate::jvmti::{Jni, Object};
use crate::profile::races::Foreign;
use crate::profile::tally::Tally;
use idhash_header::State;
use idhash_header::hash::judge::{Inputs, Matches, Shared, Surprise, Verdict};
use idhash_header::hash::strategy::{CONSTANT, Strategy, Xorshift};
use idhash_header::hash::stream::{self, OwnDraw, Search};
use idhash_header::mark::{Hash, Mark};
use idhash_hotspot::runtime::settings::Settings;
use idhash_report::Event;

#[derive(Clone, Copy)]
pub struct Call {
    pub hash: u32,
    pub event: Event,
    pub class_word: u64,
    /// The class word stands for one class as long as the pause count is this.
    pub pauses: u32,
    /// These two mean nothing for a re-read.
    pub matches: Matches,
    pub verdict: Verdict,
}

/// What was seen before the VM's function ran.
#[derive(Clone, Copy)]
struct Before {
    word: u64,
    class_word: u64,
    pauses: u32,
    inputs: Inputs,
}

pub struct Observer {
    objects: &'static ObjectReader,
    generators: &'static Generators,
    settings: Settings,
    /// The last hash that no model explained.
    last_miss: AtomicU32,
    misses_in_a_row: AtomicU32,
}

impl Observer {
    pub fn new(objects: &'static ObjectReader, generators: &'static Generators) -> Observer {
        Observer {
            objects,
            generators,
            settings: objects.jvm.settings,
            last_miss: AtomicU32::new(0),
            misses_in_a_row: AtomicU32::new(0),
        }
    }

    /// Takes the object's identity hash. `tally` is the current thread's.
    #[inline(always)]
    pub fn observe(&self, jni: Jni, object: Object, tally: &Tally) -> Call {
        let (epoch, (word, class_word)) = self.fresh_words(jni, object);
        let before = Before {
            word,
            class_word,
            pauses: epoch,
            inputs: self.generators.inputs(jni, object),
        };
        if word & self.settings.unhashed_mask != 1 {
            return self.observe_unusual(jni, object, before, tally);
        }
        let hash = (self.generators.hash)(jni, Some(object));
        let matches = self.matches(&before, hash);
        if !(matches.has(self.generators.strategy()) && self.held_still(object, &before)) {
            return self.settle(jni, object, before, hash, tally);
        }
        self.learn_from(hash, matches, before.inputs.address);
        if self.misses_in_a_row.load(Ordering::Relaxed) != 0 {
            self.misses_in_a_row.store(0, Ordering::Relaxed);
        }
        Call {
            hash,
            event: Event::Assign,
            class_word,
            pauses: epoch,
            matches,
            verdict: Verdict::Matched,
        }
    }

    /// The count of pauses, and the header as it was while that held.
    #[inline(always)]
    fn fresh_words(&self, jni: Jni, object: Object) -> (u32, (u64, u64)) {
        loop {
            let epoch = pauses();
            let words = self.objects.words(jni, object);
            if pauses() == epoch {
                return (epoch, words);
            }
        }
    }

    #[inline(always)]
    fn matches(&self, before: &Before, hash: u32) -> Matches {
        let matches = before.inputs.matches(hash, self.settings.hash_mask);
        // A counter that is never used stays at 0, and would seem to predict the constant every time.
        if hash == CONSTANT && self.generators.shared().counter == before.inputs.shared.counter {
            return matches.without(Strategy::Sequence);
        }
        matches
    }

    #[inline(always)]
    fn held_still(&self, object: Object, before: &Before) -> bool {
        pauses() == before.pauses && address_of(object) as i64 == before.inputs.address
    }

    /// A value of the thread's own generator says nothing of the shared ones, and writing would only cost contention.
    #[inline(always)]
    fn learn_from(&self, hash: u32, matches: Matches, address: i64) {
        if !self.generators.shared_is_exact && !matches.has(Strategy::Xorshift) {
            self.generators
                .recover(Shared::recovered_from(hash, address));
        }
    }

    /// The object has a hash already, or is locked or biased.
    #[inline(never)]
    fn observe_unusual(&self, jni: Jni, object: Object, before: Before, tally: &Tally) -> Call {
        let mark = Mark::decode(before.word, &self.settings.mark);
        // Under the default strategy a draw shows in the thread's state, which spares a hot lock the system call.
        let draws_show =
            self.generators.thread_is_proved && self.generators.strategy() == Strategy::Xorshift;
        let known = if mark.hash == Hash::Unknown && !draws_show {
            self.hidden_hash(jni, object, mark)
        } else {
            mark.hash
        };
        let hash = (self.generators.hash)(jni, Some(object));
        let reread = match known {
            Hash::Unknown if draws_show => {
                self.generators.thread(jni) == Some(before.inputs.thread)
            }
            known => known == Hash::Present(hash),
        };
        if reread {
            return self.reread(jni, object, &before, hash);
        }
        let call = self.settle(jni, object, before, hash, tally);
        let is_inflated = || self.state_now(jni, object) == State::Inflated;
        let event = match mark.state {
            _ if call.event == Event::Reread => Event::Reread,
            State::StackLocked | State::Biased if is_inflated() => Event::Inflate,
            State::Biased => Event::Revoke,
            _ => Event::Assign,
        };
        Call { event, ..call }
    }

    /// The hash behind a lock. One read will do for a lock that has a hash and stays as it is, which is the hot case.
    fn hidden_hash(&self, jni: Jni, object: Object, mark: Mark) -> Hash {
        let quickly = || {
            let header = self.objects.jvm.memory.get(
                self.objects
                    .displaced_header_address(&mark, mark.displaced_to()?),
            )?;
            let hash = mark
                .with_displaced(header, &self.settings.mark)?
                .hash
                .value()?;
            (self.objects.words(jni, object).0 == mark.word).then_some(Hash::Present(hash))
        };
        quickly().unwrap_or_else(|| {
            self.objects
                .read_header(jni, object)
                .map_or(Hash::Unknown, |header| header.mark.hash)
        })
    }

    fn state_now(&self, jni: Jni, object: Object) -> State {
        Mark::decode(self.objects.words(jni, object).0, &self.settings.mark).state
    }

    #[inline(always)]
    fn reread(&self, jni: Jni, object: Object, before: &Before, hash: u32) -> Call {
        let (class_word, pauses) = match self.held_still(object, before) {
            true => (before.class_word, before.pauses),
            false => (
                self.objects
                    .read_header(jni, object)
                    .map_or(0, |header| header.class_word),
                pauses(),
            ),
        };
        Call {
            hash,
            event: Event::Reread,
            class_word,
            pauses,
            matches: Matches::default(),
            verdict: Verdict::Matched,
        }
    }

    /// The object had no hash when the call began, but something may have happened during it.
    #[cold]
    #[inline(never)]
    fn settle(&self, jni: Jni, object: Object, before: Before, hash: u32, tally: &Tally) -> Call {
        let strategy = self.generators.strategy();
        let surprise = Surprise {
            hash,
            mask: self.settings.hash_mask,
            before: before.inputs,
            after: self.generators.inputs(jni, object),
            shared_is_exact: self.generators.shared_is_exact,
            collected: pauses() != before.pauses,
            last_miss: self.last_miss.load(Ordering::Relaxed),
            misses_in_a_row: self.misses_in_a_row.load(Ordering::Relaxed),
        };
        let direct = self.matches(&before, hash);
        let matches = if direct.has(strategy) {
            direct
        } else {
            surprise.matches()
        };
        self.learn_from(hash, matches, surprise.after.address);
        let call = self.reread(jni, object, &before, hash);
        let assigned = |verdict| Call {
            event: Event::Assign,
            matches,
            verdict,
            ..call
        };
        if matches.has(strategy) {
            return assigned(Verdict::Matched);
        }

        if strategy == Strategy::Xorshift {
            let (event, verdict) =
                self.judge_xorshift(jni, object, before.inputs.thread, hash, tally);
            let matches = if verdict == Verdict::Matched {
                Matches::ONLY_XORSHIFT
            } else {
                matches
            };
            return Call {
                event,
                matches,
                verdict,
                ..call
            };
        }

        self.last_miss.store(hash, Ordering::Relaxed);
        self.misses_in_a_row.store(
            surprise.misses_in_a_row.saturating_add(1),
            Ordering::Relaxed,
        );
        let is_contested = !tally.is_alone()
            || self.was_hashed_by_inflation(jni, object)
            || !self.held_still(object, &before);
        if !is_contested && surprise.is_conclusive_for(strategy) {
            assigned(Verdict::Mismatched)
        } else {
            assigned(Verdict::Unverifiable)
        }
    }

    /// For an object that had no hash, and then got one that is not the next value of the thread's state `before`.
    #[cold]
    pub(super) fn judge_xorshift(
        &self,
        jni: Jni,
        object: Object,
        before: Xorshift,
        hash: u32,
        tally: &Tally,
    ) -> (Event, Verdict) {
        let Some(own) = self.generators.thread(jni) else {
            return (Event::Assign, Verdict::Unverifiable);
        };
        let mask = self.settings.hash_mask;
        let has_drawn = match stream::own_draw(before, own, hash, mask) {
            OwnDraw::TheHash => return (Event::Assign, Verdict::Matched),
            OwnDraw::OffTheModel => return (Event::Assign, Verdict::Mismatched),
            OwnDraw::AnotherValue => true,
            OwnDraw::Nothing => false,
        };

        // The winner of a race has counted the hash, unless that is the VM.
        let lost_race = (Event::Reread, Verdict::Matched);
        let among_chosen = self.generators.find_chosen(hash);
        if among_chosen == Search::Found || self.was_hashed_by_inflation(jni, object) {
            return lost_race;
        }
        match (
            tally.find_winner(Foreign {
                hash,
                mask,
                own,
                has_drawn,
            }),
            among_chosen,
        ) {
            (Search::Found, _) => lost_race,
            (Search::Absent, Search::Absent) => (Event::Assign, Verdict::Mismatched),
            _ => (Event::Assign, Verdict::Unverifiable),
        }
    }

    /// For an object that had no hash. A thread that inflates a lock for the table of monitors hashes its object.
    fn was_hashed_by_inflation(&self, jni: Jni, object: Object) -> bool {
        self.settings.mark.monitor_table && self.state_now(jni, object) == State::Inflated
    }
}
