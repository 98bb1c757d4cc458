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
pub mod model;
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
mod visitor;

pub use class::{Class, Role, is_of_collections};
pub use folding::{folded_step, is_of_thread_local_map, without_index};
pub use graph::*;
pub use routes::{Label, SearchError, TooLarge, gaps_after, thread_local_number, thread_local_of};
pub use steps::Step;
pub use strength::{ReferenceKind, Strength};
