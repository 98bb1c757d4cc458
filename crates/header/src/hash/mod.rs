//! The generators of identity hashes, and their comparison with observed values.

pub mod art;
pub mod group;
pub mod identify;
pub mod judge;
pub mod pairs;
pub mod quality;
pub mod seed;
pub mod shuffle;
pub mod strategy;
pub mod stream;
