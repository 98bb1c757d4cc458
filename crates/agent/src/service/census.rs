//! `census`: the headers of the whole heap, by class.

use super::{Agent, Progress, Result, pauses};
use crate::jvmti::Jni;
use crate::native::pause::Pauser;
use idhash_hotspot::heap::collectors;
use idhash_hotspot::inspect::{self, Counts, headroom};
use idhash_hotspot::model::Collector;
use idhash_report::Census;

const COLLECTION_TRIES: usize = 5;

pub fn take(agent: &'static Agent, jni: Jni, snapshot: bool, live: bool, progress: Progress) -> Result<Census> {
    let pauser = pauses::turn(agent, jni)?;
    if snapshot {
        pauses::check_snapshot(&pauser)?;
    }
    let (mut uncollected, began) = (None, std::time::Instant::now());
    if live {
        progress("collecting the heap", false)?;
        uncollected = collect(agent, jni)?;
    }
    // ZGC and Shenandoah collect while the application runs.
    let is_paused = live && !matches!(agent.jvm.settings.collector, Some(Collector::Z | Collector::Shenandoah));
    let collection_ms = if is_paused { began.elapsed().as_secs_f64() * 1e3 } else { 0.0 };
    progress(if snapshot { "reading a snapshot of the heap" } else { "reading the heap" }, false)?;
    let mut census = count(agent, jni, &pauser, snapshot)?;
    census.pause_ms += collection_ms;
    census.live = Some(live && uncollected.is_none());
    census.reachable_only = census.reachable_only.max(census.live);
    census.notes.extend(uncollected.map(|reason| format!("{reason}, so dead objects are counted too")));
    Ok(census)
}

/// Makes the objects that a census needs, and tells whether there can be one.
pub fn prepare(agent: &'static Agent, jni: Jni) -> Result<()> {
    pauses::turn(agent, jni).map(drop)
}

pub fn take_at_exit(agent: &'static Agent, jni: Jni) -> Result<Census> {
    count(agent, jni, &*pauses::turn_at_exit(agent, jni)?, false)
}

fn count(agent: &Agent, jni: Jni, pauser: &Pauser, snapshot: bool) -> Result<Census> {
    let (jvm, budget) = (agent.jvm, headroom::spare_bytes() / 4);
    let (census, pause_ms) = match snapshot {
        true => pauser.read_snapshot(jni, |heap| inspect::census(heap, budget))?,
        false => {
            let (counts, pause_ms) = pauser.read(jni, |heap| Counts::take(heap, budget))?;
            (counts.report(jvm)?, pause_ms)
        }
    };
    let method = match (snapshot, collectors::is_walkable(jvm)) {
        (true, _) => "by the agent, in a forked copy of the JVM",
        (false, true) => "by the agent, in a pause",
        (false, false) => "by the agent, in a pause, with the collector's help",
    };
    let walks_from_roots = matches!(jvm.settings.collector, Some(Collector::Z | Collector::Shenandoah));
    Ok(Census { pause_ms, method: method.to_owned(), reachable_only: Some(walks_from_roots), ..census })
}

/// Gives the reason if no collection ran. The JVM reports success either way.
fn collect(agent: &Agent, jni: Jni) -> Result<Option<&'static str>> {
    if agent.jvm.settings.collector == Some(Collector::Epsilon) {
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
