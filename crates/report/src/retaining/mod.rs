//! What follows from a tree of holders: where its memory piles up, and what grew between two of them.

pub mod diff;
pub mod piles;
