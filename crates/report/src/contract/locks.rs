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
    /// The threads that wait or hold a lock, and the virtual ones, but for those in or behind a deadlock.
    #[serde(default)]
    pub threads: Vec<ThreadGroup>,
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
    /// Each waits for the next, and the last for the first.
    pub threads: Vec<DeadlockedThread>,
    /// The threads that wait for one of those, directly or not, and are not in the cycle themselves.
    pub queued: Vec<ThreadGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeadlockedThread {
    #[serde(flatten)]
    pub thread: Thread,
    #[serde(flatten)]
    pub activity: ThreadActivity,
}

/// Threads that do the same at the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ThreadGroup {
    pub count: u64,
    /// The first few.
    pub threads: Vec<Thread>,
    #[serde(flatten)]
    pub activity: ThreadActivity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ThreadActivity {
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    pub state: ThreadState,
    /// The class of the object that it is blocked on, waits on, or is parked on.
    pub waits_for: Option<String>,
    /// Who holds the lock that it wants.
    pub held_by: Option<Thread>,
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
    /// Its queue, the next in line first.
    pub blocked: Vec<Thread>,
}

impl ThreadActivity {
    /// It cannot go on until another thread does something with a lock.
    pub fn is_held_up(&self) -> bool {
        self.state == ThreadState::Blocked || self.held_by.is_some() || self.pins_carrier
    }
}

impl LockedObject {
    /// Anything but a monitor that no thread holds, wants or waits on.
    pub fn is_busy(&self) -> bool {
        let has_threads = self.header.owner.is_some() || !self.blocked.is_empty() || !self.waiting.is_empty();
        has_threads || self.header.state != State::Inflated || self.header.unknown.is_some()
    }
}
