//! Adding up the time waited for each lock, by the stacks of its waiters and of its holders.
//!
//! An object has no lasting identity. So the locks of one class count as one if threads wait for them at the same stack.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;
use std::time::Duration;

use idhash_report::Thread;
use idhash_report::render::caveats::Unknown;

use super::glimpse::{Glimpse, Wanted, Whereabouts};
use super::holders::Holder;

/// Enough to tell a pool's pattern from.
const NAMES_KEPT: usize = 32;

pub struct LockSample {
    pub wanted: Wanted,
    pub class: String,
    pub collections: u32,
    pub holder: Holder,
    /// Each with the number of threads that it stands for.
    pub waiters: Vec<(Glimpse, f64)>,
}

/// The part of the time waited that falls to one stack.
#[derive(Default)]
pub struct Share {
    pub waited: Duration,
    /// Some of its threads, by their id.
    pub threads: BTreeMap<Option<i64>, Rc<Thread>>,
}

impl Share {
    fn add<'t>(&mut self, waited: Duration, threads: impl IntoIterator<Item = &'t Rc<Thread>>) {
        self.waited += waited;
        for thread in threads {
            if self.threads.len() < NAMES_KEPT {
                self.threads.insert(thread.id, thread.clone());
            }
        }
    }
}

#[derive(Default)]
pub struct ContendedLock {
    pub class: String,
    /// The most objects that were wanted in one sample.
    pub instances: u64,
    pub waiters: HashMap<Whereabouts, Share>,
    pub holders: HashMap<Result<Whereabouts, Unknown>, Share>,
}

impl ContendedLock {
    pub fn waited(&self) -> Duration {
        self.waiters.values().map(|share| share.waited).sum()
    }

    fn shares_a_stack(&self, class: &str, stacks: &mut dyn Iterator<Item = &Whereabouts>) -> bool {
        self.class == class
            && stacks
                .filter(|it| !it.frames.is_empty())
                .any(|it| self.waiters.contains_key(it))
    }

    fn absorb(&mut self, other: ContendedLock) {
        fn merge<K: Eq + Hash>(into: &mut HashMap<K, Share>, from: HashMap<K, Share>) {
            for (stack, share) in from {
                into.entry(stack)
                    .or_default()
                    .add(share.waited, share.threads.values());
            }
        }
        self.instances = self.instances.max(other.instances);
        merge(&mut self.waiters, other.waiters);
        merge(&mut self.holders, other.holders);
    }
}

#[derive(Default)]
pub struct Tally {
    locks: Vec<ContendedLock>,
    /// The index of each lock that has been seen since the last collection.
    known: HashMap<Wanted, usize>,
    collections: u32,
}

impl Tally {
    /// A sample stands for the time since the one before.
    pub fn add(&mut self, sample: Vec<LockSample>, interval: Duration) {
        let mut instances = HashMap::<usize, HashSet<Wanted>>::new();
        for seen in sample {
            let index = self.index_of(&seen);
            let (lock, mut waited) = (&mut self.locks[index], Duration::ZERO);
            for (waiter, threads) in seen.waiters {
                waited += interval.mul_f64(threads);
                lock.waiters
                    .entry(waiter.whereabouts)
                    .or_default()
                    .add(interval.mul_f64(threads), [&waiter.name]);
            }
            let name = seen.holder.as_ref().ok().map(|holder| holder.name.clone());
            lock.holders
                .entry(seen.holder.map(|holder| holder.whereabouts))
                .or_default()
                .add(waited, &name);
            let objects = instances.entry(index).or_default();
            objects.insert(seen.wanted);
            lock.instances = lock.instances.max(objects.len() as u64);
        }
    }

    fn index_of(&mut self, seen: &LockSample) -> usize {
        if std::mem::replace(&mut self.collections, seen.collections) != seen.collections {
            self.known.clear();
        }
        if let Some(&index) = self
            .known
            .get(&seen.wanted)
            .filter(|&&index| self.locks[index].class == seen.class)
        {
            return index;
        }
        let stacks = || seen.waiters.iter().map(|(waiter, _)| &waiter.whereabouts);
        let index = self
            .locks
            .iter()
            .position(|lock| lock.shares_a_stack(&seen.class, &mut stacks()));
        let index = index.unwrap_or_else(|| {
            self.locks.push(ContendedLock {
                class: seen.class.clone(),
                ..ContendedLock::default()
            });
            self.locks.len() - 1
        });
        self.known.insert(seen.wanted, index);
        index
    }

    /// The most waited for first.
    pub fn finish(self) -> Vec<ContendedLock> {
        let mut merged = Vec::<ContendedLock>::new();
        for mut lock in self.locks {
            while let Some(twin) = merged
                .iter()
                .position(|it| it.shares_a_stack(&lock.class, &mut lock.waiters.keys()))
            {
                lock.absorb(merged.swap_remove(twin));
            }
            merged.push(lock);
        }
        merged.sort_by_cached_key(|lock| Reverse(lock.waited()));
        merged
    }
}
