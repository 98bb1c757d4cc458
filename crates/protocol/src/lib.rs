//! What the agent is told, and what it answers.

#![forbid(unsafe_code)]

pub mod destination;
pub mod layout;
pub mod options;
pub mod wire;
