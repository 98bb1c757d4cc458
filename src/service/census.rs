//! `census`: the headers of the whole heap, by class.

use super::{Agent, Progress, headroom};
use crate::jvmti::{Jni, Result};
use crate::render::bytes;
use crate::report::Census;

const COLLECTION_TRIES: usize = 5;

pub fn take(agent: &Agent, jni: Jni, snapshot: bool, live: bool, progress: Progress) -> Result<Census> {
    let (heap, _turn) = agent.heap(jni)?;
    if snapshot {
        heap.check_snapshot().and_then(|()| check_memory())?;
    }
    let mut uncollected = None;
    if live {
        progress("collecting the heap", false)?;
        uncollected = collect(agent, jni)?;
    }
    progress(if snapshot { "reading a snapshot of the heap" } else { "reading the heap" }, false)?;
    let budget = headroom::budget();
    let mut census = if snapshot { heap.census_of_snapshot(jni, budget) } else { heap.census(jni, budget) }?;
    census.live = Some(live && uncollected.is_none());
    census.notes.extend(uncollected.map(|reason| format!("{reason}, so dead objects are counted too")));
    Ok(with_notes(agent, census))
}

/// Makes the objects that a census needs, and tells whether there can be one.
pub fn prepare(agent: &Agent, jni: Jni) -> Result<()> {
    agent.heap(jni).map(drop)
}

pub fn take_at_exit(agent: &Agent, jni: Jni) -> Result<Census> {
    let (heap, _turn) = agent.heap_at_exit(jni)?;
    Ok(with_notes(agent, heap.census(jni, headroom::budget())?))
}

fn with_notes(agent: &Agent, mut census: Census) -> Census {
    let walks_from_roots = matches!(agent.hotspot.settings.collector, Some("ZGC" | "Shenandoah"));
    census.reachable_only = Some(census.live == Some(true) || walks_from_roots);
    if agent.hotspot.settings.biased_locking {
        census.notes.push("a biased object counts as not locked, held or not; `idhash locks` tells".to_owned());
    }
    census
}

/// Gives the reason if no collection ran. The JVM reports success either way.
fn collect(agent: &Agent, jni: Jni) -> Result<Option<&'static str>> {
    if agent.hotspot.settings.collector == Some("Epsilon") {
        return Ok(Some("Epsilon never collects"));
    }
    for _ in 0..COLLECTION_TRIES {
        if jni.frees_garbage(|| agent.jvmti.collect())? {
            return Ok(None);
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Ok(Some("the JVM skipped the collection, as it does while native code holds an array"))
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
