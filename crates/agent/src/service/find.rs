//! `find`: the objects behind a hash, an address or a class.

use super::{Agent, Progress, Result, pauses};
use crate::jvmti::Jni;
use idhash_hotspot::inspect::{self, headroom};
use idhash_protocol::wire::Wanted;
use idhash_report::{Find, Origin, Via};

pub fn find(
    agent: &'static Agent,
    jni: Jni,
    wanted: &Wanted,
    path: bool,
    snapshot: bool,
    progress: Progress,
) -> Result<Find> {
    let pauser = pauses::turn(agent, jni)?;
    let free_bytes = path.then(headroom::spare_bytes);
    let report = |(result, pause_ms): (inspect::FindResult, f64)| {
        result.report(wanted, agent.describe(), Origin::now(Via::Agent), pause_ms)
    };
    if snapshot {
        pauses::check_snapshot(&pauser)?;
        progress("reading a snapshot of the heap", false)?;
        return Ok(report(pauser.read_snapshot(jni, |heap| inspect::find(heap, wanted, free_bytes))?));
    }
    progress("reading the heap", false)?;
    let (mut found, mut pause_ms) = pauser.read(jni, |heap| inspect::find(heap, wanted, None))?;
    if path && found.found > 0 {
        let notice = format!(
            "found in a pause of {pause_ms:.0} ms; the path from a root needs a second, longer pause (--no-path skips it)"
        );
        progress(&notice, true)?;
        let (again, second_pause_ms) = pauser.read(jni, |heap| inspect::find(heap, wanted, free_bytes))?;
        pause_ms += second_pause_ms;
        if again.found > 0 {
            found = again;
        } else {
            found
                .matches
                .iter_mut()
                .for_each(|lost| lost.no_path = Some("it was collected or moved meanwhile".to_owned()));
        }
    }
    Ok(report((found, pause_ms)))
}
