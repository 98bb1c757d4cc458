//! What idhash reports: the JSON contract, the sums that a census holds, and every format that is rendered from them.

#![forbid(unsafe_code)]

pub mod census;
mod contract;
pub mod finding;
pub mod render;
pub mod retaining;

pub use contract::*;
