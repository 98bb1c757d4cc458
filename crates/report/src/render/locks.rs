//! What the text and HTML of `locks` say in the same words.

use super::phrases::{self, how_read};
use super::{count, counted, name_patterns, sites};
use crate::{
    Deadlock, DeadlockKind, Doing, LockedObject, Locks, Thread, ThreadActivity, ThreadGroup,
    ThreadState,
};

const NAMES: usize = 4;
/// Each busy worker of an executor holds one of these, and nobody ever waits for it.
const WORKERS_OWN_LOCK: &str = "ThreadPoolExecutor$Worker";

pub fn verdict(locks: &Locks) -> String {
    let among = locks
        .thread_count
        .map(|threads| format!(" among {}", counted(threads, "thread")))
        .unwrap_or_default();
    let (waiting, how) = (
        how_many_wait(locks),
        how_read(&locks.origin, locks.pause_ms),
    );
    match (locks.deadlocks.as_deref(), &locks.deadlocks_unknown) {
        (Some([]), _) if unexplained(locks) > 0 => {
            format!("No deadlock found{among}{waiting} ({how})")
        }
        (Some([]), _) => format!("No deadlock{among}{waiting} ({how})"),
        (Some(found), None) => format!(
            "{}{among}{waiting} ({how})",
            counted(found.len() as u64, "deadlock")
        ),
        (Some(found), Some(reason)) => {
            format!(
                "{}{among}, and perhaps more: {reason}{waiting} ({how})",
                counted(found.len() as u64, "deadlock")
            )
        }
        (None, Some(reason)) => {
            format!("Unknown whether there is a deadlock: {reason}{waiting} ({how})")
        }
        (None, None) => {
            format!(
                "Deadlocks were not looked for: this report is from the agent of release 0.1.0 ({how})"
            )
        }
    }
}

fn unexplained(locks: &Locks) -> u64 {
    locks.count(|activity| activity.is_waiting() && !activity.has_known_cause())
}

fn how_many_wait(locks: &Locks) -> String {
    match (locks.count(ThreadActivity::is_waiting), unexplained(locks)) {
        (0, _) => "; none waits".to_owned(),
        (1, 0) => "; 1 waits, for a known cause".to_owned(),
        (1, _) => "; 1 waits, and the cause is unknown".to_owned(),
        (all, 0) => format!("; {} wait, each for a known cause", count(all)),
        (all, unknown) => format!(
            "; {} wait, and for {} the cause is unknown",
            count(all),
            count(unknown)
        ),
    }
}

/// Good only if nothing is left to explain.
pub fn is_good(locks: &Locks) -> Option<bool> {
    match locks.deadlocks.as_deref()? {
        [] if locks.count(ThreadActivity::is_waiting) == 0 => Some(true),
        [] => None,
        _ => Some(false),
    }
}

pub fn title(number: usize, deadlock: &Deadlock) -> String {
    let what = match deadlock.kind {
        DeadlockKind::Locks => "each wants a lock that the next one holds",
        DeadlockKind::ReadLock => "a writer waits for a read lock that is never released",
        DeadlockKind::ClassInit => "a class cannot finish its initialisation",
        DeadlockKind::Join => "a thread joins one that waits for it",
        DeadlockKind::Future => "a thread waits for a task that waits for it",
        DeadlockKind::EndedOwner => "the lock's owner has ended",
        DeadlockKind::Pool => "every worker waits, and the task that would free them is queued",
        DeadlockKind::Carriers => "every carrier is pinned",
    };
    format!(
        "Deadlock {number}, of {}: {what}",
        counted(deadlock.threads.len() as u64, "thread")
    )
}

pub fn remedy(kind: DeadlockKind) -> &'static str {
    match kind {
        DeadlockKind::Locks => "Remedy: take these locks in one order everywhere.",
        DeadlockKind::ReadLock => {
            "Remedy: release the read lock before taking the write lock, or any lock whose holder may want to read."
        }
        DeadlockKind::ClassInit => {
            "Remedy: let no static initialiser wait for a thread that needs its class, or initialise these classes on \
             one thread at start."
        }
        DeadlockKind::Join => {
            "Remedy: release what the other thread needs before joining it, or before System.exit."
        }
        DeadlockKind::Future => {
            "Remedy: release what the task needs before waiting for its result."
        }
        DeadlockKind::EndedOwner => {
            "Remedy: unlock in a finally block, on every path of the thread that locks."
        }
        DeadlockKind::Pool => {
            "Remedy: run the awaited task in another pool, or chain it instead of waiting for it."
        }
        DeadlockKind::Carriers => {
            "Remedy: do not wait inside synchronized or native code on a virtual thread; from JDK 24 on, synchronized \
             does not pin."
        }
    }
}

/// The members of a deadlock, with those that do the same at the same place as one group.
pub fn alike(deadlock: &Deadlock) -> Vec<ThreadGroup> {
    let mut groups = Vec::<ThreadGroup>::new();
    for member in &deadlock.threads {
        let (listed, activity) = (member.listed.clone(), member.activity.clone());
        match groups.iter_mut().find(|group| group.activity == activity) {
            Some(group) => {
                group.count += 1;
                group.threads.push(listed);
            }
            None => groups.push(ThreadGroup {
                count: 1,
                names: Vec::new(),
                threads: vec![listed],
                activity,
            }),
        }
    }
    groups
}

/// The threads outside deadlocks, by how much they matter.
#[derive(Default)]
pub struct Sections<'s> {
    pub waiting: Vec<&'s ThreadGroup>,
    /// They do not wait themselves, and others wait for them.
    pub awaited: Vec<&'s ThreadGroup>,
    pub active: Vec<&'s ThreadGroup>,
    pub idle: Vec<&'s ThreadGroup>,
}

impl<'s> Sections<'s> {
    pub fn of(groups: &'s [ThreadGroup]) -> Sections<'s> {
        let awaited = groups
            .iter()
            .flat_map(|group| group.activity.held_by.iter().chain(&group.activity.awaits));
        let awaited: std::collections::HashSet<&Thread> = awaited.collect();
        let mut sections = Sections::default();
        for group in groups {
            let is_awaited = group
                .threads
                .iter()
                .any(|listed| awaited.contains(&listed.thread));
            let section = match &group.activity {
                activity if activity.is_held_up() => &mut sections.waiting,
                _ if is_awaited => &mut sections.awaited,
                activity if activity.is_waiting() => &mut sections.waiting,
                activity if activity.is_idle() => &mut sections.idle,
                _ => &mut sections.active,
            };
            section.push(group);
        }
        sections
    }

    /// All but the idle ones, each under its title.
    pub fn titled(&self) -> [(&'static str, &[&'s ThreadGroup]); 3] {
        [
            ("Threads that wait", &self.waiting),
            ("The threads that those wait for", &self.awaited),
            ("Threads that run or sleep", &self.active),
        ]
    }
}

/// One line for all that needs no attention.
pub fn the_rest(locks: &Locks, idle: &[&ThreadGroup]) -> Option<String> {
    let (own, workers): (Vec<&ThreadGroup>, Vec<_>) = idle
        .iter()
        .partition(|it| it.activity.doing == Some(Doing::Jvm));
    let sum = |groups: &[&ThreadGroup]| {
        groups
            .iter()
            .fold(0, |sum: u64, group| sum.saturating_add(group.count))
    };
    let wanted = locks
        .objects
        .iter()
        .filter(|it| !it.blocked.is_empty())
        .count() as u64;
    let unwanted = locks
        .synchronizers
        .iter()
        .filter(|it| it.blocked.is_empty())
        .count() as u64;
    let pools = phrases::few(
        Vec::from_iter(workers.iter().flat_map(|it| patterns(it))).into_iter(),
        NAMES,
    );
    let parts = [
        (sum(&workers), "idle worker", format!(" ({pools})")),
        (sum(&own), "thread", " of the JVM itself".to_owned()),
        (
            locks.found.saturating_sub(wanted).saturating_add(unwanted),
            "lock",
            " that nobody wants".to_owned(),
        ),
    ];
    let parts = parts.iter().filter(|(number, ..)| *number > 0);
    let parts: Vec<String> = parts
        .map(|(number, noun, rest)| counted(*number, noun) + rest)
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// `43 threads wait in HikariPool.getConnection, called from OrderService.place`
pub fn headline(group: &ThreadGroup) -> String {
    let (activity, is_one) = (&group.activity, group.count == 1);
    let verb = match activity.doing {
        Some(Doing::Sleep) => "sleep",
        Some(Doing::Idle | Doing::Jvm) => "idle",
        _ if activity.is_waiting() => "wait",
        _ => "run",
    };
    let place = sites::place(&activity.frames)
        .map(|place| format!(" in {place}"))
        .unwrap_or_default();
    format!(
        "{} {verb}{}{place}",
        subject(group),
        if is_one { "s" } else { "" }
    )
}

/// `43 threads`, or the one thread's name.
pub fn subject(group: &ThreadGroup) -> String {
    let kind = if group.activity.is_virtual {
        "virtual thread"
    } else {
        "thread"
    };
    match &group.threads[..] {
        [only] if group.count == 1 => format!("{kind} {}", phrases::thread(&only.thread)),
        _ => counted(group.count, kind),
    }
}

fn patterns(group: &ThreadGroup) -> Vec<String> {
    let listed = || name_patterns(group.threads.iter().map(|listed| &listed.thread));
    quoted(if group.names.is_empty() {
        listed()
    } else {
        group.names.clone()
    })
}

pub fn quoted(names: Vec<String>) -> Vec<String> {
    names
        .into_iter()
        .map(|name| {
            if name.is_empty() {
                "no name".to_owned()
            } else {
                format!("\"{name}\"")
            }
        })
        .collect()
}

/// `"http-exec-*", "main"`
pub fn names(group: &ThreadGroup) -> String {
    phrases::few(patterns(group).into_iter(), NAMES)
}

/// Each pool's threads as one name.
pub fn threads(threads: &[Thread]) -> String {
    if threads.len() <= NAMES {
        return threads
            .iter()
            .map(phrases::thread)
            .collect::<Vec<_>>()
            .join(", ");
    }
    phrases::few(quoted(name_patterns(threads)).into_iter(), NAMES)
}

/// What a thread does, a line for each fact.
pub fn activity(activity: &ThreadActivity) -> Vec<String> {
    let mut lines = Vec::from_iter(cause(activity));
    if let Some(next) = activity
        .next_in_line
        .as_ref()
        .filter(|_| activity.held_by.is_none() && activity.awaits.is_empty())
    {
        lines.push(format!("next in line: {}", phrases::thread(next)));
    }
    let held = activity
        .holds
        .chunk_by(String::eq)
        .filter(|same| !same[0].ends_with(WORKERS_OWN_LOCK));
    let held = Vec::from_iter(held.map(|same| match same.len() {
        1 => format!("a {}", same[0]),
        locks => format!("{} of {}", count(locks as u64), same[0]),
    }));
    if !held.is_empty() {
        lines.push(format!("holds {}", phrases::few(held.into_iter(), 8)));
    }
    if activity.pins_carrier {
        lines.push("pins its carrier, which can run no other virtual thread".to_owned());
    }
    lines
}

fn cause(activity: &ThreadActivity) -> Option<String> {
    let waiting = match activity.state {
        ThreadState::Blocked => "blocked",
        ThreadState::TimedWaiting => "waiting with a time limit",
        ThreadState::Waiting | ThreadState::Runnable => "waiting",
    };
    let class = activity.waits_for.as_deref();
    let on = class
        .map(|class| format!("{waiting} on a {class}"))
        .unwrap_or(waiting.to_owned());
    let (awaited, holder) = (
        threads(&activity.awaits),
        threads(activity.held_by.as_slice()),
    );
    let has = |names: &str, words: &str| {
        if names.is_empty() {
            String::new()
        } else {
            format!("{words} {names}")
        }
    };
    Some(match activity.doing {
        Some(Doing::Running | Doing::Sleep | Doing::Idle | Doing::Jvm) => return None,
        None if activity.state == ThreadState::Runnable => return None,
        Some(Doing::Monitor) if class.is_none() => {
            "blocked on a monitor that is unknown".to_owned()
        }
        Some(Doing::Lock) if class.is_some_and(|it| it.ends_with("StampedLock")) => {
            on + ", which records no owner"
        }
        Some(Doing::Monitor | Doing::Lock) | None => on + &has(&holder, ", held by"),
        Some(Doing::Readers) => {
            format!(
                "{on} to write, held for reading by {}",
                if awaited.is_empty() { holder } else { awaited }
            )
        }
        Some(Doing::Turn) => on + &has(&awaited, ", in line behind"),
        Some(Doing::EndedOwner) => format!("{on}, held by {holder}, which has ended"),
        Some(Doing::ClassInit) => {
            format!(
                "waiting for the class {}{}",
                class.unwrap_or("?"),
                has(&holder, ", being initialised by")
            )
        }
        Some(Doing::Join) => {
            format!(
                "{waiting} for the end of {}",
                if awaited.is_empty() {
                    "a thread"
                } else {
                    &awaited
                }
            )
        }
        Some(Doing::Task) => format!("{waiting} for a task{}", has(&awaited, ", run by")),
        Some(Doing::QueuedTask) => {
            format!(
                "{waiting} for a task in the queue of a {}{}",
                class.unwrap_or("pool"),
                has(&awaited, ", whose workers are")
            )
        }
        Some(Doing::Carrier) => format!("ready to run, but the carriers are pinned by {awaited}"),
        Some(Doing::Signal) => format!("{on}; who will end that is unknown"),
        Some(Doing::Io) => "waiting for input or output".to_owned(),
    })
}

/// `shown` frames from the first outside the JDK on, and why there are no more.
pub fn frames(activity: &ThreadActivity, shown: usize) -> Vec<String> {
    let mut lines = sites::lines(&activity.frames, shown);
    lines.extend(
        activity
            .no_frames
            .as_ref()
            .map(|reason| format!("({reason})")),
    );
    lines
}

/// As `toString()` shows it, if it has a hash.
pub fn object(object: &LockedObject) -> String {
    object.header.hash.map_or(object.class.clone(), |hash| {
        format!("{}@{hash:x}", object.class)
    })
}
