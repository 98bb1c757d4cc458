//! Who waits for whom, and the cycles in that.

use std::collections::HashMap;

use super::threads::Wait;
use super::{Owners, Snapshot};
use idhash_report::ThreadState;

/// Threads are indexes into a snapshot's.
pub struct WaitGraph {
    /// For each thread, the holder of the lock that it wants.
    pub holders: Vec<Option<usize>>,
    /// For each thread, the synchronizer in whose queue it is.
    pub queues: Vec<Option<usize>>,
    /// Blocked threads of which it is not known whom they wait for.
    pub unresolved: Vec<usize>,
}

impl WaitGraph {
    pub fn of(snapshot: &Snapshot, owners: &Owners) -> WaitGraph {
        let queued = snapshot
            .synchronizers
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.queue.iter().map(move |it| (it.id, index)));
        let queued: HashMap<Option<i64>, usize> = queued.collect();
        let mut graph = WaitGraph { holders: Vec::new(), queues: Vec::new(), unresolved: Vec::new() };
        for (index, thread) in snapshot.threads.iter().enumerate() {
            let is_parked = thread.state != ThreadState::Runnable && matches!(thread.wait, Wait::Parked(_));
            let queue = queued.get(&thread.name.id).copied().filter(|_| is_parked);
            let holder = match thread.wait {
                Wait::Entry(address) => {
                    let monitor = owners.monitor_indexes.get(&address).copied();
                    let owner = monitor.and_then(|monitor| owners.of_monitors[monitor]).map(|(owner, _)| owner);
                    let is_free = monitor.is_some_and(|monitor| !snapshot.monitors[monitor].monitor.is_held());
                    graph.unresolved.extend((owner.is_none() && !is_free).then_some(index));
                    // It has just got the monitor.
                    owner.filter(|&owner| owner != index)
                }
                Wait::Unknown => {
                    graph.unresolved.push(index);
                    None
                }
                _ => queue
                    .and_then(|queue| owners.by_id.get(&snapshot.synchronizers[queue].owner.as_ref()?.id?).copied()),
            };
            graph.holders.push(holder);
            graph.queues.push(queue);
        }
        graph
    }

    /// Each cycle in the order of waiting, with the threads that are only queued behind it.
    pub fn cycles(&self) -> Vec<(Vec<usize>, Vec<usize>)> {
        #[derive(Clone, Copy)]
        enum Fate {
            Unseen,
            /// At this position of the chain that is being followed.
            OnChain(usize),
            Behind(Option<usize>),
        }
        let (mut fates, mut cycles) = (vec![Fate::Unseen; self.holders.len()], Vec::<(Vec<usize>, Vec<usize>)>::new());
        for first in 0..fates.len() {
            let (mut chain, mut next) = (Vec::new(), Some(first));
            while let Some(thread) = next.filter(|&thread| matches!(fates[thread], Fate::Unseen)) {
                fates[thread] = Fate::OnChain(chain.len());
                chain.push(thread);
                next = self.holders[thread];
            }
            let mut queued = chain.len();
            let cycle = match next.map(|thread| fates[thread]) {
                Some(Fate::OnChain(position)) => {
                    cycles.push((chain[position..].to_vec(), Vec::new()));
                    queued = position;
                    Some(cycles.len() - 1)
                }
                Some(Fate::Behind(cycle)) => cycle,
                _ => None,
            };
            chain.iter().for_each(|&thread| fates[thread] = Fate::Behind(cycle));
            cycle.into_iter().for_each(|cycle| cycles[cycle].1.extend(&chain[..queued]));
        }
        cycles
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(500) })]

        #[test]
        fn a_thread_is_in_a_cycle_if_it_waits_for_itself_and_behind_one_if_its_wait_never_ends(
            holders in prop::collection::vec(prop::option::weighted(0.8, 0..12_usize), 12),
        ) {
            let cycles = WaitGraph { holders: holders.clone(), queues: Vec::new(), unresolved: Vec::new() }.cycles();
            for thread in 0..12 {
                let awaited: Vec<usize> = std::iter::successors(holders[thread], |&it| holders[it]).take(13).collect();
                let in_cycles = cycles.iter().flat_map(|it| &it.0).filter(|&&it| it == thread).count();
                let behind = cycles.iter().flat_map(|it| &it.1).filter(|&&it| it == thread).count();
                let is_in_cycle = awaited.contains(&thread);
                prop_assert_eq!([in_cycles, behind], [is_in_cycle, !is_in_cycle && awaited.len() == 13].map(usize::from));
            }
        }
    }
}
