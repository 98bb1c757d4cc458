//! What the agent does, one file per job.

mod agent;
pub mod api;
pub mod census;
mod class_names;
pub mod collection;
pub mod control;
pub mod hashing;
pub mod layout;
mod modes;
pub mod pauses;
pub mod run;
mod stack_cache;
mod stacks;
mod sync;

pub use agent::Agent;
pub use sync::lock;

/// A failure is a sentence for the user.
pub type Result<T> = std::result::Result<T, String>;
