//! Getting the agent into JVMs, new or running, and talking to it.

mod client;
mod discover;
mod launch;
mod listener;
mod perfdata;
mod startup;
mod unpack;

pub use client::{Agent, Step};
pub use discover::{list, resolve};
pub use launch::{Launcher, Left};
pub use unpack::unpack;

use std::time::Duration;

/// Why a JVM cannot be reached, with the remedy.
pub type Refusal = String;

/// The longest wait for any one step of getting through to an agent.
const PATIENCE: Duration = Duration::from_secs(10);

const LOAD_AT_START: &str = "restart it with the agent loaded: java -agentpath:libidhash.so=quiet ...";
