//! Getting the agent into JVMs, new or running, and talking to it.

mod archive;
mod client;
mod discover;
mod launch;
mod listener;
mod perfdata;
mod startup;
mod unpack;

pub use archive::Archiving;
pub use client::{Connection, has_agent};
pub use discover::{list, may_become_a_jvm, resolve, why_no_jvm};
pub use launch::{Launcher, Left};
pub use perfdata::PerfData;
pub use unpack::{carry, unpack};

use std::time::{Duration, Instant};

/// Why a JVM cannot be reached, with the remedy.
pub type Refusal = String;

/// The longest wait for a step that a healthy JVM takes at once.
const PATIENCE: Duration = Duration::from_secs(10);

const LOAD_AT_START: &str =
    "restart it with the agent loaded: java -agentpath:libidhash.so=quiet ...";

const MUSL: &str = "runs on the musl C library, as on Alpine Linux, and the agent needs glibc";

const WITHOUT_AGENT: &str = "`locks`, `retained`, `census`, `find`, `metrics` and `layout --pid` need no agent. They read a \
                             running JVM from outside, if you may ptrace it.";

/// The time that the user allows for getting through to an agent.
#[derive(Clone, Copy)]
struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    fn after(timeout: Duration) -> Deadline {
        Deadline {
            start: Instant::now(),
            timeout,
        }
    }

    /// Never zero, which a socket would take for no limit.
    fn left(self) -> Duration {
        self.timeout
            .saturating_sub(self.start.elapsed())
            .max(Duration::from_millis(1))
    }

    fn for_a_quick_step(self) -> Duration {
        self.left().min(PATIENCE)
    }

    fn has_passed(self) -> bool {
        self.start.elapsed() >= self.timeout
    }

    /// The time spent so far, as in `2.5 s`.
    fn spent(self) -> String {
        format!("{:.1} s", self.start.elapsed().as_secs_f64())
    }
}
