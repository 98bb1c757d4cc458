//! The census in the report at exit. Any other is taken by the command line.

use super::{Agent, Result, pauses};
use crate::jvmti::Jni;
use idhash_hotspot::inspect::{Counts, Scope};
use idhash_report::Census;

/// For finding the objects that share a hash.
const MAX_HASH_BYTES: u64 = 64 << 20;

/// Makes the objects that a census needs, and tells whether there can be one.
pub fn prepare(agent: &'static Agent, jni: Jni) -> Result<()> {
    pauses::turn(agent, jni).map(drop)
}

pub fn take_at_exit(agent: &'static Agent, jni: Jni) -> Result<Census> {
    let pauser = pauses::turn_at_exit(agent, jni)?;
    let (counts, pause) =
        pauser.read(jni, |heap| Counts::take(heap, Scope::All, MAX_HASH_BYTES))?;
    let method = "by the agent, in a pause".to_owned();
    Ok(Census {
        pause_ms: pause.as_secs_f64() * 1e3,
        method,
        ..counts.report(agent.jvm)?
    })
}
