//! `find`: the objects behind an identity hash.

use super::{Agent, Progress, headroom};
use crate::jvmti::{Jni, Result};
use crate::report::{Find, Origin, Via};

pub fn find(agent: &Agent, jni: Jni, hash: u32, class: Option<String>, path: bool, progress: Progress) -> Result<Find> {
    let (heap, _turn) = agent.heap(jni)?;
    progress("reading the heap", false)?;
    let (mut found, mut pause_ms) = heap.find(jni, hash, class.as_deref(), None)?;
    if path && found.count > 0 {
        let notice = format!(
            "found in a pause of {pause_ms:.0} ms; the path from a root needs a second, longer pause (--no-path skips it)"
        );
        progress(&notice, true)?;
        let (again, second_pause_ms) = heap.find(jni, hash, class.as_deref(), Some(headroom::budget()))?;
        pause_ms += second_pause_ms;
        if again.count > 0 {
            found = again;
        } else {
            found.matches.iter_mut().for_each(|lost| lost.no_path = Some("it was collected meanwhile".to_owned()));
        }
    }

    let mut notes = Vec::from_iter(found.note);
    let wanted = class.as_deref().unwrap_or("its class");
    if found.count == 0 {
        notes.push("the object may have been collected, or the hash may be from another run of the JVM".to_owned());
        notes.push(format!("if {wanted} overrides hashCode(), the number after @ is not an identity hash"));
    } else if class.is_some() && found.matches[0].class != wanted {
        notes.push(format!("no {wanted} has this hash; the objects listed have it by chance"));
    }
    if found.count > found.matches.len() as u64 {
        notes.push(format!("only {} of the {} objects are listed", found.matches.len(), found.count));
    }
    let (vm, origin) = (agent.describe(), Origin::now(Via::Agent));
    Ok(Find { vm, origin, hash, class, pause_ms, found: found.count, matches: found.matches, notes })
}
