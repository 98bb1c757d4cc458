//! How many threads are blocked on a monitor, and how many wait in it, as `Thread.getState()` has them.
//!
//! The monitor's own counts differ from that. A thread is one of its waiters until it has the lock again, and whether
//! it is a contender meanwhile depends on how its wait ended, and on the release.

use super::threads::ThreadFields;
use crate::jvmti::{Jni, Jvmti};
use idhash_hotspot::runtime::monitors::{Monitor, Monitors};

/// In a JVMTI thread state, which is what `Thread` keeps too.
const WAITING: u32 = 0x80;

#[derive(Clone, Copy, Default)]
pub struct Queued {
    pub blocked: u32,
    pub waiting: u32,
}

impl Queued {
    fn add(&mut self, state: Option<u32>) {
        *if state.is_some_and(|state| state & WAITING != 0) {
            &mut self.waiting
        } else {
            &mut self.blocked
        } += 1;
    }
}

/// `None` if some of the threads were not found.
pub fn count(
    threads: &ThreadFields,
    monitors: &Monitors,
    jni: Jni,
    jvmti: Jvmti,
    monitor: &Monitor,
) -> Option<Queued> {
    let (mut queued, mut waiters, mut contenders) = (Queued::default(), 0, 0);
    jvmti.find_thread(jni, |jni, thread| {
        let Some(record) = threads.record(jni, thread) else {
            return false;
        };
        let [waits, contends] =
            [record.waiting_monitor, record.pending_monitor].map(|it| it == monitor.address);
        if waits || contends {
            queued.add(threads.status(jni, thread).filter(|_| !contends));
        }
        (waiters, contenders) = (waiters + u32::from(waits), contenders + u32::from(contends));
        false
    });
    // Until JDK 24 a virtual thread stays on its carrier for either.
    if !monitors.owner_is_thread_id
        || waiters >= monitor.waiters && contenders >= monitor.contentions
    {
        return Some(queued);
    }
    jni.find_contained_thread(|jni, thread| {
        if threads.is_queued_at(jni, thread, monitor.address) {
            queued.add(jvmti.thread_state(thread));
        }
        false
    });
    let least = |monitor: &Monitor| monitor.waiters.max(monitor.contentions);
    (queued.blocked + queued.waiting >= least(monitor).min(least(&monitors.at(monitor.address)?)))
        .then_some(queued)
}
