//! The report of `locks -d`.

use serde::{Deserialize, Serialize};

use super::{Deadlock, Frame, Origin, ThreadGroup, Vm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Contention {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    /// The longest that any one thread was stopped.
    pub pause_ms: f64,
    pub duration_ms: f64,
    pub samples: u64,
    /// The platform threads that were sampled.
    pub thread_count: u64,
    /// Those among platform threads, when the sampling ended.
    pub deadlocks: Vec<Deadlock>,
    /// The most waited for first.
    pub locks: Vec<HotLock>,
    /// The platform threads that never moved, but for idle ones.
    pub stuck: Vec<ThreadGroup>,
    /// The threads that used at least a tenth of a processor, the busiest first.
    pub busy: Vec<BusyGroup>,
    /// What could not be known, and why.
    pub notes: Vec<String>,
}

/// A lock, or several of one class that threads wait for at the same stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HotLock {
    pub class: String,
    /// The most of them that were wanted at once.
    pub instances: u64,
    /// By all threads together.
    pub waited_ms: f64,
    /// That time, by what the holder was doing meanwhile. The largest share first.
    pub holders: Vec<LockUse>,
    /// The same time, by where the threads waited.
    pub waiters: Vec<LockUse>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LockUse {
    pub waited_ms: f64,
    /// The names of its threads, with a star for each number that varies.
    pub names: Vec<String>,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Why some or all frames are missing.
    pub no_frames: Option<String>,
}

/// Its frames are those at which its busiest thread was found most often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BusyGroup {
    /// The processor time that its threads used during the sampling, as is that of each thread.
    pub cpu_ms: f64,
    #[serde(flatten)]
    pub group: ThreadGroup,
}
