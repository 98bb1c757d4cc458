//! From a culprit to the lines that use it, and to a remedy.

pub mod frames;
pub mod owner;
mod places;
pub mod readers;
mod remedy;
pub mod sources;
