//! The report of `locks`.

use serde::{Deserialize, Serialize};

use super::{Header, Origin, Thread, Vm};
use crate::header::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Locks {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    pub pause_ms: f64,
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

impl LockedObject {
    /// Anything but a monitor that no thread holds, wants or waits on.
    pub fn is_busy(&self) -> bool {
        let has_threads = self.header.owner.is_some() || !self.blocked.is_empty() || !self.waiting.is_empty();
        has_threads || self.header.state != State::Inflated || self.header.unknown.is_some()
    }
}
