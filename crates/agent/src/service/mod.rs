//! What the agent does, one file per job.

mod agent;
pub mod api;
pub mod census;
mod class_names;
pub mod control;
pub mod find;
pub mod hashing;
pub mod layout;
pub mod locks;
mod modes;
mod pauses;
pub mod run;
mod stack_cache;
mod stacks;
mod sync;

pub use agent::Agent;
pub use sync::lock;

/// A failure is a sentence for the user.
pub type Result<T> = std::result::Result<T, String>;

/// Tells the client a message, as a notice or not. It fails once the client is gone, so that no pause is wasted.
pub type Progress<'p> = &'p dyn Fn(&str, bool) -> Result<()>;
