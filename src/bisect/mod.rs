//! Finding the classes on whose identity hashes a command's result depends, and the lines that read them.

pub mod excerpt;
mod minimal;
pub mod readers;
mod search;
#[cfg(test)]
mod tests;

pub use search::{Command, Dependence, Plan, Seen, Step, Verdict, search};
