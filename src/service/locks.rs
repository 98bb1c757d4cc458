//! `locks`: held objects and monitors, with their owners.

use super::{Agent, Progress};
use crate::hotspot::heap::Held;
use crate::jvmti::{Jni, Result};
use crate::report::{Locks, Origin, Via};

pub fn list(agent: &Agent, jni: Jni, progress: Progress) -> Result<Locks> {
    let (heap, _turn) = agent.heap(jni)?;
    progress("reading the heap", false)?;
    let (Held { found, objects, monitors, notes }, pause_ms) = heap.locks(jni)?;
    Ok(Locks { vm: agent.describe(), origin: Origin::now(Via::Agent), pause_ms, found, objects, monitors, notes })
}
