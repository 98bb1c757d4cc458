//! Who can never go on, in a graph where a wait needs all of several threads, or any one of them.

use std::collections::VecDeque;

/// What must happen before a thread can go on. Threads are indexes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Need {
    /// Nothing that is known: it runs, its wait has a limit, or any thread could end it.
    #[default]
    Nothing,
    All(Vec<usize>),
    Any(Vec<usize>),
    /// It waits for a thread that has ended.
    Never,
}

impl Need {
    pub fn threads(&self) -> &[usize] {
        match self {
            Need::All(threads) | Need::Any(threads) => threads,
            Need::Nothing | Need::Never => &[],
        }
    }
}

/// Threads that keep each other waiting for ever.
#[derive(Clone, Debug, PartialEq)]
pub struct Knot {
    pub members: Vec<usize>,
    /// The threads that wait for a member, directly or not.
    pub queued: Vec<usize>,
}

pub fn knots(needs: &[Need]) -> Vec<Knot> {
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (thread, need) in needs.iter().enumerate() {
        for &other in need.threads() {
            needed_by[other].push(thread);
        }
    }
    let is_stuck = stuck(needs, &needed_by);
    let is_knot = |members: &Vec<usize>| match members[..] {
        [only] => needs[only] == Need::Never || needs[only].threads().contains(&only),
        _ => true,
    };
    let cycles = components(needs, &needed_by, &is_stuck)
        .into_iter()
        .filter(is_knot);
    let mut knots: Vec<Knot> = cycles
        .map(|members| Knot {
            members,
            queued: Vec::new(),
        })
        .collect();

    let mut is_placed = vec![false; needs.len()];
    let mut next = VecDeque::new();
    for (number, knot) in knots.iter().enumerate() {
        for &member in &knot.members {
            is_placed[member] = true;
            next.push_back((member, number));
        }
    }
    while let Some((thread, number)) = next.pop_front() {
        for &waiter in &needed_by[thread] {
            if is_stuck[waiter] && !std::mem::replace(&mut is_placed[waiter], true) {
                knots[number].queued.push(waiter);
                next.push_back((waiter, number));
            }
        }
    }
    knots
}

/// Lets each thread go on that can, and sees who is left.
fn stuck(needs: &[Need], needed_by: &[Vec<usize>]) -> Vec<bool> {
    let lacks = |need: &Need| match need {
        Need::Nothing => 0,
        Need::All(threads) => threads.len(),
        Need::Any(threads) => threads.len().min(1),
        Need::Never => 1,
    };
    let mut lacking: Vec<usize> = needs.iter().map(lacks).collect();
    let mut free: Vec<usize> = (0..needs.len())
        .filter(|&thread| lacking[thread] == 0)
        .collect();
    while let Some(thread) = free.pop() {
        for &waiter in &needed_by[thread] {
            if lacking[waiter] == 1 {
                free.push(waiter);
            }
            lacking[waiter] = lacking[waiter].saturating_sub(1);
        }
    }
    lacking.into_iter().map(|count| count > 0).collect()
}

/// The strongly connected parts among the stuck threads, by Kosaraju's two searches, without recursion.
fn components(needs: &[Need], needed_by: &[Vec<usize>], is_stuck: &[bool]) -> Vec<Vec<usize>> {
    let (mut is_new, mut finished) = (is_stuck.to_vec(), Vec::new());
    for first in 0..needs.len() {
        if !std::mem::take(&mut is_new[first]) {
            continue;
        }
        let mut path = vec![(first, needs[first].threads().iter())];
        while let Some((thread, others)) = path.last_mut() {
            match others.find(|&&other| std::mem::take(&mut is_new[other])) {
                Some(&other) => path.push((other, needs[other].threads().iter())),
                None => {
                    finished.push(*thread);
                    path.pop();
                }
            }
        }
    }
    let (mut is_new, mut components) = (is_stuck.to_vec(), Vec::new());
    for first in finished.into_iter().rev() {
        if !std::mem::take(&mut is_new[first]) {
            continue;
        }
        let (mut members, mut done) = (vec![first], 0);
        while let Some(&member) = members.get(done) {
            members.extend(
                needed_by[member]
                    .iter()
                    .filter(|&&waiter| std::mem::take(&mut is_new[waiter])),
            );
            done += 1;
        }
        components.push(members);
    }
    components
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const THREADS: usize = 10;

    fn need() -> impl Strategy<Value = Need> {
        let threads = || prop::collection::vec(0..THREADS, 1..3);
        prop_oneof![
            6 => Just(Need::Nothing),
            12 => threads().prop_map(Need::All),
            8 => threads().prop_map(Need::Any),
            1 => Just(Need::Never),
        ]
    }

    /// Runs the program, round by round.
    fn never_finish(needs: &[Need]) -> Vec<bool> {
        let mut is_done = [false; THREADS];
        for thread in (0..THREADS).cycle().take(THREADS * THREADS) {
            is_done[thread] = match &needs[thread] {
                Need::Nothing => true,
                Need::All(others) => others.iter().all(|&other| is_done[other]),
                Need::Any(others) => others.iter().any(|&other| is_done[other]),
                Need::Never => false,
            };
        }
        is_done.iter().map(|is_done| !is_done).collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(1000) })]

        #[test]
        fn a_thread_that_never_finishes_is_in_a_knot_if_it_waits_for_itself_and_else_behind_one(
            needs in prop::collection::vec(need(), THREADS),
        ) {
            let (knots, is_stuck) = (knots(&needs), never_finish(&needs));
            for thread in 0..THREADS {
                let mut awaited = needs[thread].threads().to_vec();
                for _ in 0..THREADS {
                    let further = awaited.iter().filter(|&&it| is_stuck[it]).flat_map(|&it| needs[it].threads());
                    awaited.extend(further.copied().collect::<Vec<_>>());
                    awaited.sort_unstable();
                    awaited.dedup();
                }
                let is_member = is_stuck[thread] && (awaited.contains(&thread) || needs[thread] == Need::Never);
                let inside = knots.iter().flat_map(|it| &it.members).filter(|&&it| it == thread).count();
                let behind = knots.iter().flat_map(|it| &it.queued).filter(|&&it| it == thread).count();
                prop_assert_eq!([inside, behind], [is_member, is_stuck[thread] && !is_member].map(usize::from));
            }
        }
    }
}
