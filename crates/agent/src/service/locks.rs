//! `locks`: deadlocks, waiting threads, and held objects with their owners.

use super::{Agent, Progress, Result, pauses};
use crate::jvmti::Jni;
use idhash_hotspot::inspect;
use idhash_report::{Locks, Origin, Via};

pub fn list(agent: &'static Agent, jni: Jni, progress: Progress, all: bool) -> Result<Locks> {
    let (pauser, vm) = (pauses::turn(agent, jni)?, agent.describe());
    progress("reading the heap", false)?;
    let (locks, pause_ms) = pauser.read(jni, |heap| inspect::locks(heap, all, vm, Origin::now(Via::Agent)))?;
    Ok(Locks { pause_ms, ..locks })
}
