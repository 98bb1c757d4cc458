//! What a trace tells of its work, and asks.

use std::ops::ControlFlow;

use crate::graph::{Edge, Id, Object, ObjectGraph};
use crate::strength::Strength;

/// An object as a trace meets it, once, unless it is forgotten in between.
#[derive(Clone, Copy, Debug)]
pub struct Reached {
    pub object: Object,
    /// Objects are numbered from 0 as they are discovered. One that is found again gets a new number.
    pub number: u32,
    pub strength: Strength,
    pub is_settled: bool,
}

pub trait Visitor<G: ObjectGraph> {
    /// Whether it is also told of the references to objects that have been reached before.
    const SEES_ALL: bool = false;

    /// Whether the trace is to begin at this root.
    fn takes_root(&mut self, _graph: &mut G, _root: &G::Root) -> bool {
        true
    }

    /// Whether it is to follow the references of this object.
    #[inline(always)]
    fn enters(&mut self, _graph: &mut G, _object: Object) -> bool {
        true
    }

    /// A root has led to the object with the next number.
    fn root(&mut self, _root: G::Root) {}

    /// A root holds an object that has been reached before. All roots are given anew after an interruption.
    fn root_again(&mut self, _root: G::Root, _id: Id, _strength: Strength) {}

    /// The holder that is being scanned refers to an object that has been reached before.
    fn reference_again(&mut self, _edge: Edge, _target: Id, _strength: Strength) {}

    /// Ends a scan that was not interrupted. Unless it `lasts`, an interruption voids it, and it will be repeated.
    fn scanned(
        &mut self,
        _graph: &mut G,
        _holder: Object,
        _number: u32,
        _stage: Strength,
        _lasts: bool,
    ) {
    }

    /// These edges of `holder` have led to the objects with the next numbers.
    fn discovered(&mut self, _graph: &mut G, _holder: Object, _number: u32, _edges: &[Edge]) {}

    fn object(&mut self, graph: &mut G, reached: Reached) -> ControlFlow<()>;

    /// The objects that were not settled may have moved, and those that are still reachable will be met again.
    fn forget_fleeting(&mut self);

    /// The trace starts over, with the number 0.
    fn forget_all(&mut self);

    /// The memory that it takes.
    fn bytes(&self) -> u64;
}
