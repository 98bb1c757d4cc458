//! What each thread waits for, who can end that wait, and which waits can never end.
//!
//! A [`Snapshot`] holds the threads and locks as they were read. [`Waits`] says whom each thread needs, `graph` finds
//! the threads that need each other, and [`Proof`] reads those again until it is sure that they are stuck.

mod batches;
mod candidates;
mod capture;
mod class_init;
mod doing;
mod futures;
mod graph;
mod monitors;
mod owners;
mod pools;
mod proof;
mod readers;
mod rescuers;
pub mod sampler;
mod seen;
mod settle;
mod snapshot;
mod survey;
mod synchronizers;
mod threads;
mod waits;

pub use graph::Knot;
pub use monitors::Inflated;
pub use owners::Owners;
pub use proof::Proof;
pub use seen::{SeenThread, StackState, Wait};
pub use snapshot::{Snapshot, Unwalked};
pub use survey::LockSurvey;
pub use waits::Waits;
