//! Who holds which lock, and who wants it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::kinds::{Kind, Seen};
use super::owners::{Gatherer, Owners, Pick, Recursions};
use super::thread_dump::ThreadDump;
use super::{Heap, Paused, marks, walk};
use crate::header::State;
use crate::jvmti::{Jni, Result};
use crate::report::{LockedObject, MonitorClass};
use crate::vm::Locking;

/// Idle monitors beyond this many are only counted.
const LISTED_IDLE: usize = 1000;

/// The body of the `locks` report.
pub struct Held {
    pub found: u64,
    pub objects: Vec<LockedObject>,
    pub monitors: Vec<MonitorClass>,
    pub notes: Vec<String>,
}

impl Paused<'_> {
    /// Also gives, for each object whose recursions are from the dump, its position and its owner.
    fn locks(&self, dump: Option<&ThreadDump>) -> Result<(Held, Vec<(usize, u64)>)> {
        let settings = &self.hotspot.settings;
        let dump = dump.filter(|dump| dump.is_current());
        let biased_and_held: HashSet<u64> =
            dump.filter(|_| settings.biased_locking).into_iter().flat_map(ThreadDump::objects).collect();
        let is_wanted = |seen: &Seen, _: &[Kind]| {
            let is_held_bias = || seen.word & 4 != 0 && seen.word >> 10 != 0 && biased_and_held.contains(&seen.address);
            if !marks::is_plain(seen.word) || is_held_bias() { Pick::Keep } else { Pick::Skip }
        };
        let parts = self.walk(|| Gatherer::new(is_wanted))?;
        let owners = Owners::new(self, &parts);

        let (mut found, mut listed_idle, mut objects, mut from_dump) = (0, 0, Vec::new(), Vec::new());
        let mut by_class: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
        for (seen, kind) in
            parts.iter().flat_map(|part| part.visitor.objects.iter().map(|seen| (seen, &part.kinds.all[seen.kind])))
        {
            let (mark, monitor) = self.follow(&owners.monitors, seen.address, seen.word);
            // A dead object can have any word.
            if mark.state == State::Inflated && monitor.is_none() && owners.monitors.count().is_some()
                || mark.state == State::Marked
            {
                continue;
            }
            found += 1;
            let is_idle =
                monitor.is_some_and(|monitor| !monitor.is_held() && monitor.contentions + monitor.waiters == 0);
            if monitor.is_some() {
                by_class.entry(&kind.name).or_default()[usize::from(is_idle)] += 1;
            }
            listed_idle += usize::from(is_idle);
            if !is_idle || listed_idle <= LISTED_IDLE {
                let (header, recursions) = owners.describe(seen, kind);
                let recursions = match (recursions, dump) {
                    (Recursions::Counted(counted), _) => Some(counted),
                    (Recursions::InFramesOf(thread), Some(dump)) => {
                        from_dump.push((objects.len(), thread));
                        dump.entries(thread, seen.address).checked_sub(1)
                    }
                    _ => None,
                };
                let (blocked, waiting) =
                    monitor.filter(|_| !is_idle).map(|monitor| owners.queues(&monitor)).unwrap_or_default();
                objects.push(LockedObject { class: kind.name.clone(), header, recursions, blocked, waiting });
            }
        }

        let describe = |(class, [busy, idle]): (&str, [u64; 2])| MonitorClass {
            class: class.to_owned(),
            busy,
            idle,
            native_bytes: self.hotspot.monitors.bytes.map(|bytes| bytes * (busy + idle)),
        };
        let mut monitors: Vec<_> = by_class.into_iter().map(describe).collect();
        monitors.sort_by_key(|class| Reverse(class.busy + class.idle));
        let nameless = objects
            .iter()
            .flat_map(|object| object.blocked.iter().chain(&object.waiting))
            .any(|thread| thread.id.is_none());
        let notes = [
            (
                settings.mark.locking == Locking::Stack && dump.is_none(),
                "held biases and the recursions of stack locks are unknown: libjvm is stripped, or a collection intervened",
            ),
            (
                nameless,
                "virtual threads that are blocked or waiting are counted, but the JVM does not export their names",
            ),
            (listed_idle > LISTED_IDLE, "not every idle monitor is listed; all are counted by class"),
        ];
        let notes = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned());
        let notes = notes.chain(walk::skipped_note(&parts)).collect();
        Ok((Held { found, objects, monitors, notes }, from_dump))
    }
}

impl Heap<'_> {
    /// Gives the pause too, in milliseconds.
    pub fn locks(&self, jni: Jni) -> Result<(Held, f64)> {
        let needs_frames = self.hotspot.settings.mark.locking == Locking::Stack;
        let dump = needs_frames.then(|| ThreadDump::take(self.hotspot, jni)).flatten();
        let ((mut held, mut from_dump), pause_ms) = self.pause(jni, |paused| paused.locks(dump.as_ref()))?;

        // The dump is of an earlier moment than the pause, so it speaks only for a thread that has not moved since.
        let later = if from_dump.is_empty() { None } else { ThreadDump::take(self.hotspot, jni) };
        let both = dump.zip(later);
        let missed = from_dump.iter().filter(|&&(position, _)| held.objects[position].recursions.is_none());
        let moved: HashSet<u64> = missed.map(|&(_, thread)| thread).collect();
        let stood_still = |thread| both.as_ref().is_some_and(|(dump, later)| dump.stood_still(thread, later));
        from_dump.retain(|&(_, thread)| moved.contains(&thread) || !stood_still(thread));
        from_dump.iter().for_each(|&(position, _)| held.objects[position].recursions = None);
        if !from_dump.is_empty() {
            let note = "for a running owner, recursions are unknown, and a bias was held just before the pause";
            held.notes.push(note.to_owned());
        }
        held.objects.sort_by_key(|it| Reverse((it.blocked.len(), it.header.owner.is_some(), it.waiting.len())));
        Ok((held, pause_ms))
    }
}
