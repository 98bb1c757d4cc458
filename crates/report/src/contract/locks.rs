//! The report of `locks`.

use serde::{Deserialize, Serialize};

use super::{Frame, Header, Origin, Thread, Vm};
use idhash_header::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Locks {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    pub pause_ms: f64,
    /// Null if none was found and there may be one, and in a report that release 0.1.0 made.
    pub deadlocks: Option<Vec<Deadlock>>,
    /// Why there may be a deadlock that is not listed.
    pub deadlocks_unknown: Option<String>,
    /// All threads, listed or not. A mounted virtual thread and its carrier count as one.
    pub thread_count: Option<u64>,
    /// The threads that are neither in nor behind a deadlock: the largest group first, and the idle ones last.
    #[serde(default)]
    pub threads: Vec<ThreadGroup>,
    /// Each group names all its threads, as `--all` asks.
    #[serde(default)]
    pub lists_all: bool,
    /// The locks of `java.util.concurrent` that are held or wanted, the most wanted first.
    #[serde(default)]
    pub synchronizers: Vec<Synchronizer>,
    /// Held or inflated objects, listed or not.
    pub found: u64,
    /// The most contended first, idle monitors last.
    pub objects: Vec<LockedObject>,
    pub monitors: Vec<MonitorClass>,
    /// What could not be known, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LockedObject {
    pub class: String,
    pub header: Header,
    /// How often the owner has entered again: 0 for a lock held once.
    pub recursions: Option<u64>,
    /// Threads that want to enter.
    pub blocked: Vec<Thread>,
    /// Threads in `wait()`.
    pub waiting: Vec<Thread>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MonitorClass {
    pub class: String,
    /// Held, wanted or waited on.
    pub busy: u64,
    pub idle: u64,
    pub native_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Deadlock {
    #[serde(default)]
    pub kind: DeadlockKind,
    /// In a simple cycle each waits for the next, and the last for the first. `awaits` tells it for any other.
    pub threads: Vec<DeadlockedThread>,
    /// The threads that wait for one of those, directly or not, and are not in the cycle themselves.
    pub queued: Vec<ThreadGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeadlockedThread {
    #[serde(flatten)]
    pub listed: ListedThread,
    #[serde(flatten)]
    pub activity: ThreadActivity,
}

/// A cycle that mixes kinds has the last of them in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum DeadlockKind {
    /// Monitors and exclusive locks alone.
    #[default]
    Locks,
    Join,
    Future,
    ReadLock,
    ClassInit,
    Pool,
    Carriers,
    EndedOwner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListedThread {
    #[serde(flatten)]
    pub thread: Thread,
    /// Its id in Linux, as the JVM's own pid namespace has it. A mounted virtual thread has that of its carrier.
    pub tid: Option<u32>,
    /// The processor time that it has used. Null for a virtual thread, and in a core file.
    pub cpu_ms: Option<f64>,
}

/// Threads that do the same at the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ThreadGroup {
    pub count: u64,
    /// Their names, with a star for each number that varies.
    #[serde(default)]
    pub names: Vec<String>,
    /// The first few.
    pub threads: Vec<ListedThread>,
    #[serde(flatten)]
    pub activity: ThreadActivity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ThreadActivity {
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    pub state: ThreadState,
    /// Null in a report of an earlier release.
    pub doing: Option<Doing>,
    /// The class of the object that it is blocked on, waits on, or is parked on; or the class or pool that it waits for.
    pub waits_for: Option<String>,
    /// Who holds the lock that it wants.
    pub held_by: Option<Thread>,
    /// The first few of the threads that it waits for. Of a pool's workers, and of carriers, any one would do.
    #[serde(default)]
    pub awaits: Vec<Thread>,
    /// The first in the queue of the synchronizer that it wants.
    pub next_in_line: Option<Thread>,
    /// The classes of the locks that it holds.
    pub holds: Vec<String>,
    /// It is a virtual thread that waits on its carrier, which can then run no other.
    pub pins_carrier: bool,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Why some or all frames are missing.
    pub no_frames: Option<String>,
}

/// What a thread waits for, or else what it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Doing {
    /// It wants to enter a `synchronized` block.
    Monitor,
    /// It wants a lock of `java.util.concurrent`.
    Lock,
    /// It wants a write lock, and others hold the read lock.
    Readers,
    /// It is behind another thread in the queue of a lock.
    Turn,
    /// It wants a lock whose owner has ended.
    EndedOwner,
    ClassInit,
    Join,
    /// It waits for a task that another thread runs.
    Task,
    /// It waits for a task that is still in a pool's queue.
    QueuedTask,
    /// It is a virtual thread that could run, and every carrier is pinned.
    Carrier,
    /// It waits for something that any thread could do: a notification, a permit, a result.
    Signal,
    Io,
    Sleep,
    Running,
    /// It is a worker that waits for work.
    Idle,
    /// It is one of the JVM's own threads, and not stuck.
    Jvm,
}

/// As `Thread.getState()` tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ThreadState {
    Runnable,
    Blocked,
    Waiting,
    TimedWaiting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Synchronizer {
    pub class: String,
    /// Null if it is free, or held in shared mode.
    pub owner: Option<Thread>,
    /// Those who hold it as a read lock.
    #[serde(default)]
    pub readers: Vec<Thread>,
    /// Why there is no owner, although there may be one.
    pub unknown: Option<String>,
    /// Its queue, the next in line first.
    pub blocked: Vec<Thread>,
}

impl Locks {
    /// How many threads pass the test, inside deadlocks or not.
    pub fn count(&self, test: impl Fn(&ThreadActivity) -> bool) -> u64 {
        self.activities()
            .filter(|(_, activity)| test(activity))
            .fold(0, |sum, (count, _)| sum.saturating_add(count))
    }

    /// Each with the number of threads that share it.
    pub fn activities(&self) -> impl Iterator<Item = (u64, &ThreadActivity)> {
        let deadlocks = || self.deadlocks.iter().flatten();
        let members = deadlocks()
            .flat_map(|deadlock| &deadlock.threads)
            .map(|member| (1, &member.activity));
        let groups = deadlocks()
            .flat_map(|deadlock| &deadlock.queued)
            .chain(&self.threads);
        members.chain(groups.map(|group| (group.count, &group.activity)))
    }
}

impl ThreadState {
    pub fn name(self) -> &'static str {
        match self {
            ThreadState::Runnable => "runnable",
            ThreadState::Blocked => "blocked",
            ThreadState::Waiting => "waiting",
            ThreadState::TimedWaiting => "waiting with a time limit",
        }
    }
}

impl ThreadActivity {
    /// Of a platform thread of which only its frames are known.
    pub fn running(frames: Vec<Frame>, no_frames: Option<String>) -> ThreadActivity {
        ThreadActivity {
            is_virtual: false,
            state: ThreadState::Runnable,
            doing: Some(Doing::Running),
            waits_for: None,
            held_by: None,
            awaits: Vec::new(),
            next_in_line: None,
            holds: Vec::new(),
            pins_carrier: false,
            frames,
            no_frames,
        }
    }

    /// It cannot go on until another thread does something with a lock.
    pub fn is_held_up(&self) -> bool {
        let wants_lock = matches!(
            self.doing,
            Some(Doing::Lock | Doing::Turn | Doing::ClassInit | Doing::Carrier)
        );
        self.state == ThreadState::Blocked
            || self.held_by.is_some()
            || self.pins_carrier
            || wants_lock
    }

    /// It has work to do, and waits.
    pub fn is_waiting(&self) -> bool {
        match self.doing {
            Some(doing) => !matches!(
                doing,
                Doing::Sleep | Doing::Running | Doing::Idle | Doing::Jvm
            ),
            None => self.state != ThreadState::Runnable,
        }
    }

    pub fn has_known_cause(&self) -> bool {
        let is_traced = match self.doing {
            // The lock may be between two owners.
            Some(Doing::Monitor) => self.waits_for.is_some(),
            Some(Doing::Lock) => self.next_in_line.is_some(),
            doing => doing == Some(Doing::QueuedTask),
        };
        is_traced || self.held_by.is_some() || !self.awaits.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.doing, Some(Doing::Idle | Doing::Jvm))
    }
}

impl LockedObject {
    /// Anything but a monitor that no thread holds, wants or waits on.
    pub fn is_busy(&self) -> bool {
        let has_threads =
            self.header.owner.is_some() || !self.blocked.is_empty() || !self.waiting.is_empty();
        has_threads || self.header.state != State::Inflated || self.header.unknown.is_some()
    }
}
