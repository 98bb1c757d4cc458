//! What the agent is told, and what it answers.

pub mod destination;
pub mod layout;
pub mod options;
pub mod wire;
