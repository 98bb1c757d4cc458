//! What holds what, in any graph of Java objects.
//!
//! A running JVM, a core file and a heap dump each implement [`ObjectGraph`]. [`trace::trace`] reaches their objects from
//! the roots, and [`holders`] and [`paths`] are built on it. Everything here returns values; reports put them in words.

#![forbid(unsafe_code)]

mod class;
mod confirm;
mod folding;
mod frontier;
mod graph;
pub mod holders;
#[cfg(test)]
mod model;
pub mod ownership;
pub mod paths;
mod routes;
pub mod selection;
mod steps;
mod strength;
#[cfg(test)]
mod tests;
pub mod trace;
mod tree;
pub mod values;

pub use class::{Class, Role};
pub use graph::*;
pub use routes::{SearchError, TooLarge};
pub use steps::Step;
pub use strength::{ReferenceKind, Strength};
