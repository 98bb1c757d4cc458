//! A verdict for each test of a suite, from runs that all tests share.
//!
//! A sweep runs the suite under each seed. Every test whose result varies then gets an inquiry, which asks for the
//! seeds of a few groups at a time, and each later run answers as many of those questions as fit together.

mod evidence;
mod finding;
mod inquiry;
mod schedule;
mod sweep;
#[cfg(test)]
mod tests;

pub use finding::{Cause, Ending, Finding, Test};
pub use sweep::{Endings, Ran, Stage, Suite, Sweep};
