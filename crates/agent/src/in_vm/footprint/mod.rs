//! The objects that can be reached from some roots, counted by class. The JVM is not paused, and nothing is hashed.

mod by_address;
mod by_handle;
mod plan;
mod visited;

pub use plan::{Footprint, Reachability};

use super::error::Result;
use super::objects::ObjectReader;
use crate::jvmti::{Jni, Jvmti, ObjectArray};

/// A walk by address is several times faster than one by handle, but each collection voids it.
const TRIES_BY_ADDRESS: usize = 3;

pub fn measure(
    objects: &ObjectReader,
    jni: Jni,
    jvmti: Jvmti,
    roots: ObjectArray,
    weakest: Reachability,
) -> Result<Footprint> {
    for _ in 0..TRIES_BY_ADDRESS {
        match by_address::measure(objects, jni, roots, weakest) {
            Ok(footprint) => return Ok(footprint),
            Err(by_address::Failure::Collected) => {}
            Err(by_address::Failure::NeedsHandles) => break,
        }
    }
    by_handle::measure(objects, jni, jvmti, roots, weakest)
}
