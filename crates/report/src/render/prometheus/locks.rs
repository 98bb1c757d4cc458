//! The series of `locks`.

use std::collections::BTreeMap;

use super::Metrics;
use crate::{Locks, ThreadActivity, ThreadState};
use idhash_header::vm::class_name;

const MOST_CLASSES: usize = 50;

pub fn metrics(locks: &Locks) -> Metrics {
    let mut metrics = Metrics::new("locks", &locks.vm, &locks.origin, locks.pause_ms);
    let deadlocks = locks.deadlocks.as_deref();
    let queued = || {
        deadlocks
            .into_iter()
            .flatten()
            .flat_map(|deadlock| &deadlock.queued)
    };
    let stuck = || {
        deadlocks
            .into_iter()
            .flatten()
            .flat_map(|deadlock| &deadlock.threads)
    };
    let sum = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::saturating_add);
    let those = |test: fn(&ThreadActivity) -> bool| locks.thread_count.map(|_| locks.count(test));
    for (name, help, value) in [
        (
            "deadlocks",
            "Cycles of threads that wait for each other. Absent if that is unknown.",
            deadlocks.map(|all| all.len() as u64),
        ),
        (
            "deadlocks_known",
            "1 if every deadlock could be seen, else 0.",
            Some((deadlocks.is_some() && locks.deadlocks_unknown.is_none()).into()),
        ),
        (
            "deadlocked_threads",
            "Threads in those cycles.",
            deadlocks.map(|_| stuck().count() as u64),
        ),
        (
            "queued_threads",
            "Threads that wait behind those cycles.",
            deadlocks.map(|_| sum(&mut queued().map(|group| group.count))),
        ),
        (
            "threads",
            "Platform and virtual threads.",
            locks.thread_count,
        ),
        (
            "blocked_threads",
            "Threads that are blocked on a monitor.",
            those(|it| it.state == ThreadState::Blocked),
        ),
        (
            "held_up_threads",
            "Threads that wait for a lock of any kind, or pin a carrier.",
            those(ThreadActivity::is_held_up),
        ),
        (
            "waiting_threads",
            "Threads that have work to do, and wait for anything.",
            those(ThreadActivity::is_waiting),
        ),
        (
            "pinned_carriers",
            "Carriers that a waiting virtual thread occupies.",
            those(|it| it.pins_carrier),
        ),
        (
            "objects",
            "Objects that are held or have a monitor.",
            Some(locks.found),
        ),
        (
            "busy_monitors",
            "Monitors that are held, wanted or waited on.",
            Some(sum(&mut locks.monitors.iter().map(|it| it.busy))),
        ),
        (
            "idle_monitors",
            "Monitors that the JVM has yet to free.",
            Some(sum(&mut locks.monitors.iter().map(|it| it.idle))),
        ),
    ] {
        metrics.gauge(name, help, value);
    }
    let mut by_class: BTreeMap<String, u64> = BTreeMap::new();
    for (count, class) in locks
        .activities()
        .filter(|it| it.1.is_held_up())
        .filter_map(|(count, it)| Some((count, it.waits_for.as_ref()?)))
    {
        let name = class_name::stable(class);
        if by_class.len() < MOST_CLASSES || by_class.contains_key(&name) {
            let threads = by_class.entry(name).or_default();
            *threads = threads.saturating_add(count);
        }
    }
    metrics.gauges(
        "class_held_up_threads",
        "Threads that wait for a lock of a class.",
        "class",
        by_class,
    );
    metrics
}
