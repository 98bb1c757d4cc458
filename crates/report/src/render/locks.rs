//! What the text and HTML of `locks` say in the same words.

use super::phrases::{self, how_read};
use super::{count, counted};
use crate::{LockedObject, Locks, ThreadActivity, ThreadGroup, ThreadState};

const NAMES: usize = 4;

pub fn verdict(locks: &Locks) -> String {
    let among = locks.thread_count.map(|threads| format!(" among {}", counted(threads, "thread"))).unwrap_or_default();
    let how = how_read(&locks.origin, locks.pause_ms);
    match (locks.deadlocks.as_deref(), &locks.deadlocks_unknown) {
        (Some([]), _) => format!("No deadlock on monitors or exclusive locks{among} ({how})"),
        (Some(found), None) => format!("{}{among} ({how})", counted(found.len() as u64, "deadlock")),
        (Some(found), Some(reason)) => {
            format!("{}{among}, and perhaps more: {reason} ({how})", counted(found.len() as u64, "deadlock"))
        }
        (None, Some(reason)) => format!("Unknown whether there is a deadlock: {reason} ({how})"),
        (None, None) => {
            format!("Deadlocks were not looked for: this report is from the agent of release 0.1.0 ({how})")
        }
    }
}

/// `12 threads ("a" #3, "b" #4 and 10 more)`, or the one thread's name.
pub fn members(group: &ThreadGroup) -> String {
    let (kind, named) =
        (if group.activity.is_virtual { "virtual thread" } else { "thread" }, group.threads.len().min(NAMES));
    let names = group.threads[..named].iter().map(phrases::thread).collect::<Vec<_>>().join(", ");
    match (group.count, group.count.saturating_sub(named as u64)) {
        (1, _) => format!("{kind} {names}"),
        (all, 0) => format!("{} ({names})", counted(all, kind)),
        (all, more) => format!("{} ({names} and {} more)", counted(all, kind), count(more)),
    }
}

/// What a thread does, a line for each fact.
pub fn activity(activity: &ThreadActivity) -> Vec<String> {
    let target = activity.waits_for.as_ref().map(|class| format!(" on a {class}"));
    let doing = match activity.state {
        ThreadState::Runnable => "runnable".to_owned(),
        ThreadState::Blocked => format!("blocked{}", target.as_deref().unwrap_or(" on a monitor that is unknown")),
        ThreadState::Waiting => format!("waiting{}", target.unwrap_or_default()),
        ThreadState::TimedWaiting => format!("waiting with a time limit{}", target.unwrap_or_default()),
    };
    let owner = activity.held_by.as_ref().map(|owner| format!(", held by {}", phrases::thread(owner)));
    let runs = activity.holds.chunk_by(String::eq).map(|same| match same.len() {
        1 => format!("a {}", same[0]),
        locks => format!("{} of {}", count(locks as u64), same[0]),
    });
    let lines = [
        Some(doing + &owner.unwrap_or_default()),
        activity.next_in_line.as_ref().map(|next| format!("next in line: {}", phrases::thread(next))),
        (!activity.holds.is_empty())
            .then(|| format!("holds {}", phrases::few(runs.collect::<Vec<_>>().into_iter(), 8))),
        activity.pins_carrier.then(|| "pins its carrier, which can run no other virtual thread".to_owned()),
    ];
    lines.into_iter().flatten().collect()
}

/// The first `shown` frames, and why there are no more.
pub fn frames(activity: &ThreadActivity, shown: usize) -> Vec<String> {
    let more = Some(activity.frames.len().saturating_sub(shown) as u64).filter(|&more| more > 0);
    let more = more.map(|more| format!("({}; --format json lists them)", counted(more, "more frame")));
    let missing = activity.no_frames.as_ref().map(|reason| format!("({reason})"));
    activity.frames.iter().take(shown).map(|frame| format!("at {frame}")).chain(more).chain(missing).collect()
}

/// As `toString()` shows it, if it has a hash.
pub fn object(object: &LockedObject) -> String {
    object.header.hash.map_or(object.class.clone(), |hash| format!("{}@{hash:x}", object.class))
}
