//! `census`: the headers of the whole heap, by class.

use super::{Agent, Progress, headroom};
use crate::jvmti::{Jni, Result};
use crate::render::bytes;
use crate::report::Census;

pub fn take(agent: &Agent, jni: Jni, snapshot: bool, live: bool, progress: Progress) -> Result<Census> {
    let (heap, _turn) = agent.heap(jni)?;
    if snapshot {
        heap.check_snapshot().and_then(|()| check_memory())?;
    }
    if live {
        progress("collecting the heap", false)?;
        agent.jvmti.collect()?;
    }
    progress(if snapshot { "reading a snapshot of the heap" } else { "reading the heap" }, false)?;
    let mut census = if snapshot { heap.census_of_snapshot(jni) } else { heap.census(jni) }?;
    census.live = live && agent.hotspot.settings.collector != Some("Epsilon");
    if live != census.live {
        census.notes.push("Epsilon never collects, so dead objects are counted too".to_owned());
    }
    if agent.hotspot.settings.biased_locking {
        census.notes.push("a biased object counts as not locked, held or not; `idhash locks` tells".to_owned());
    }
    Ok(census)
}

/// While the child lives, each page that the JVM writes to exists twice.
fn check_memory() -> Result<()> {
    match headroom::private_bytes().zip(headroom::free_bytes()) {
        Some((needed, free)) if needed <= free => Ok(()),
        Some((needed, free)) => Err(format!(
            "no snapshot: it can need {} of memory, and the host or the cgroup has {} free; leave out --snapshot",
            bytes(needed),
            bytes(free)
        )),
        None => Err("no snapshot: /proc does not tell how much memory is free; leave out --snapshot".to_owned()),
    }
}
