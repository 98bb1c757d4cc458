//! The threads and locks of a JVM. Outside a pause each was read at its own moment.

use std::collections::HashMap;

use super::class_init::Initialisation;
use super::monitors::Inflated;
use super::pools::Pools;
use super::seen::{Entered, SeenThread};
use super::synchronizers::Synchronizer;
use crate::heap::Error;

#[derive(Default)]
pub struct Snapshot {
    pub threads: Vec<SeenThread>,
    pub monitors: Vec<Inflated>,
    pub synchronizers: Vec<Synchronizer>,
    /// The objects that a walk has found stack-locked.
    pub stack_locked: Vec<Entered>,
    /// By the address of the monitor that threads wait on.
    pub initialisations: HashMap<u64, Initialisation>,
    pub pools: Pools,
    /// They could not be read between two collections.
    pub lacks_pools: bool,
    /// Why there can be more virtual threads and locks than these.
    pub unwalked: Option<Unwalked>,
    pub is_frozen: bool,
    pub is_collecting: bool,
}

#[derive(Clone)]
pub enum Unwalked {
    Failed(Error),
    SkippedBytes(u64),
    KeptMoving,
    /// The collector runs nearly all the time.
    Thrashing,
    /// Only platform threads were asked for.
    NotAsked,
}
