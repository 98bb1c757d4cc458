//! Counting what the hook sees, in bounded memory. Nothing here knows a JVM.

pub mod races;
pub mod recent;
pub mod stacks;
pub mod tally;

/// The number of a class's name. 0 stands for all that could not be given one.
pub type ClassId = u16;
