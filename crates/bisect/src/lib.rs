//! Finding the classes on whose identity hashes a command's result depends, and the lines that read them.

#![forbid(unsafe_code)]

pub mod excerpt;
pub mod frames;
pub mod junit_xml;
mod minimal;
mod plan;
pub mod readers;
mod remedy;
pub mod roster;
mod search;
pub mod suite;
#[cfg(test)]
mod tests;

pub use plan::Plan;
pub use search::{Command, Dependence, Seen, Step, Verdict, search};
