//! The full collection of `census --live`.

use std::time::{Duration, Instant};

use super::{Agent, Result};
use crate::jvmti::Jni;
use idhash_hotspot::runtime::Collector;
use idhash_protocol::wire::Collection;

const TRIES: usize = 5;

/// Gives what came of it, and for how long it has paused the JVM.
pub fn collect(
    agent: &Agent,
    jni: Jni,
    is_still_wanted: impl Fn() -> bool,
) -> Result<(Collection, Duration)> {
    let (collector, began) = (agent.jvm.settings.collector, Instant::now());
    if collector == Some(Collector::Epsilon) {
        return Ok((Collection::NeverCollects, Duration::ZERO));
    }
    // A collection cannot be called off once it waits for a safepoint, so first see that one comes.
    agent.jvmti.reach_safepoint(jni)?;
    let (mut collection, to_safepoint) = (Collection::Skipped, began.elapsed());
    for _ in (0..TRIES).take_while(|_| is_still_wanted()) {
        // The JVM reports success either way.
        if jni.frees_garbage(|| agent.jvmti.collect())? {
            collection = Collection::Done;
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let is_concurrent = matches!(collector, Some(Collector::Z | Collector::Shenandoah));
    Ok((
        collection,
        if is_concurrent {
            to_safepoint
        } else {
            began.elapsed()
        },
    ))
}
