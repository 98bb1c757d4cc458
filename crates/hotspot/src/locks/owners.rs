//! Which thread holds each lock, and how often. A monitor names its owner in one of four ways.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::monitors::Inflated;
use super::seen::{Entered, SeenThread, StackState};
use super::snapshot::Snapshot;
use crate::runtime::Jvm;
use crate::runtime::monitors::Claim;
use idhash_header::State;
use idhash_header::mark::Mark;
use idhash_header::vm::Locking;

/// A lock's owner, as an index into the threads, and how often it has entered again if that is known.
pub type Held = (usize, Option<u64>);

pub struct Owners<'s> {
    pub by_id: HashMap<i64, usize>,
    /// For each of the snapshot's monitors. `None` if it is free, or its owner is not among the threads.
    pub of_monitors: Vec<Option<Held>>,
    /// The objects that are held without a monitor.
    pub thin: Vec<(&'s Entered, Held)>,
    pub monitor_indexes: HashMap<u64, usize>,
}

/// What an inflated object is known by, wherever it moves: its monitor or, with a table, its hash and class.
/// While a collector has marked its header, only its address is left.
fn key(mark: &Mark, address: u64, class_word: u64) -> (u64, u64) {
    if mark.state == State::Marked {
        return (address, class_word);
    }
    (
        mark.pointer
            .unwrap_or(mark.hash.value().unwrap_or(0).into()),
        class_word,
    )
}

impl<'s> Owners<'s> {
    pub fn of(jvm: &Jvm, snapshot: &'s Snapshot) -> Owners<'s> {
        let threads = &snapshot.threads;
        let natives = || {
            threads
                .iter()
                .enumerate()
                .filter_map(|(index, thread)| Some((thread.native.as_ref()?, index)))
        };
        let by_id: HashMap<i64, usize> = (0..)
            .zip(threads)
            .filter_map(|(index, it)| Some((it.name.id?, index)))
            .collect();
        let by_owner_id: HashMap<u64, usize> = natives()
            .filter_map(|(it, index)| Some((it.owner_id?, index)))
            .collect();
        let by_address: HashMap<u64, usize> =
            natives().map(|(it, index)| (it.address, index)).collect();
        let stacks: BTreeMap<u64, (u64, usize)> = natives()
            .map(|(it, index)| (it.stack.start, (it.stack.end, index)))
            .collect();
        let by_stack = |place: u64| {
            stacks
                .range(..=place)
                .next_back()
                .filter(|(_, (end, _))| place < *end)
                .map(|(_, it)| it.1)
        };

        let (mut thin, mut inflated) = (Vec::new(), HashMap::<_, Vec<(usize, &Entered)>>::new());
        for (index, thread) in threads.iter().enumerate() {
            for entered in &thread.entered {
                let is_owner = match entered.mark.state {
                    State::Inflated | State::Marked => {
                        inflated
                            .entry(key(
                                &entered.mark,
                                entered.address,
                                entered.class.class_word,
                            ))
                            .or_default()
                            .push((index, entered));
                        false
                    }
                    State::FastLocked => entered.in_lock_stack > 0,
                    State::StackLocked => entered.mark.pointer.and_then(by_stack) == Some(index),
                    State::Biased => {
                        entered.mark.pointer.and_then(|it| by_address.get(&it)) == Some(&index)
                    }
                    _ => false,
                };
                if is_owner {
                    let own_count = entered.in_lock_stack.checked_sub(1);
                    thin.push((
                        entered,
                        (index, recursions(thread, Some(entered), own_count)),
                    ));
                }
            }
        }
        // Two threads may each have held the same object when it was read.
        let mut listed = HashSet::new();
        thin.retain(|(entered, _)| listed.insert((entered.address, entered.class.class_word)));
        // The frames of a thread that runs cannot tell what it holds.
        for entered in &snapshot.stack_locked {
            let Some(owner) = entered.mark.pointer.and_then(by_stack) else {
                continue;
            };
            let is_known = threads[owner]
                .entered
                .iter()
                .any(|known| known.mark.word == entered.mark.word);
            let is_certain = threads[owner].stack == StackState::Whole && !snapshot.is_frozen;
            if !is_known && !is_certain {
                thin.push((entered, (owner, None)));
            }
        }

        let mut sharers = HashMap::<_, usize>::new();
        snapshot.monitors.iter().for_each(|it| {
            *sharers
                .entry(key(&it.mark, it.address, it.class.class_word))
                .or_default() += 1
        });
        let owner_of = |Inflated {
                            monitor,
                            address,
                            class,
                            mark,
                            is_unsettled,
                            ..
                        }: &Inflated| {
            let key = key(mark, *address, class.class_word);
            let mut entries = inflated
                .get(&key)
                .into_iter()
                .flatten()
                .filter(|(_, it)| sharers[&key] == 1 || it.address == *address);
            let (owner, own_count) = match monitor.claim {
                _ if *is_unsettled => return None,
                Claim::Nobody => return None,
                Claim::Listed => entries
                    .clone()
                    .find(|(_, it)| it.in_lock_stack > 0)
                    .map(|(owner, it)| (*owner, Some(it.in_lock_stack - 1)))?,
                Claim::Id(id) => (
                    *by_id.get(&id).or(by_owner_id.get(&(id as u64)))?,
                    Some(monitor.recursions),
                ),
                Claim::Address(place) => by_address
                    .get(&place)
                    .map(|&it| (it, Some(monitor.recursions)))
                    .or_else(|| Some((by_stack(place)?, None)))?,
            };
            let entered = entries
                .find(|(index, _)| *index == owner)
                .map(|(_, entered)| *entered);
            // A monitor that began as a stack lock has not counted the entries before it.
            let is_exact = jvm.settings.mark.locking != Locking::Stack
                || threads[owner].stack == StackState::Whole;
            Some((
                owner,
                recursions(&threads[owner], entered, own_count.filter(|_| is_exact)),
            ))
        };
        Owners {
            of_monitors: snapshot.monitors.iter().map(owner_of).collect(),
            monitor_indexes: (0..)
                .zip(&snapshot.monitors)
                .map(|(index, it)| (it.monitor.address, index))
                .collect(),
            by_id,
            thin,
        }
    }
}

/// Frames also have the entries that the compiler has done away with, and the lock those that native code has made.
fn recursions(
    owner: &SeenThread,
    entered: Option<&Entered>,
    own_count: Option<u64>,
) -> Option<u64> {
    let in_frames = entered
        .filter(|_| owner.stack == StackState::Whole)
        .and_then(|it| it.in_frames.checked_sub(1));
    in_frames.max(own_count)
}
