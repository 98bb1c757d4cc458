//! Threads that wait for a class which another thread is initialising.

use std::collections::HashMap;

use super::batches::Batches;
use super::seen::{SeenThread, Wait};
use crate::heap::Result;
use crate::heap::objects::Objects;
use crate::memory::Cached;
use crate::model::Klass;

/// The fields of a `Class` object in which releases keep the array that such threads wait on.
const LOCK_FIELDS: [&str; 3] = ["<init_lock>", "init_lock", "componentType"];

#[derive(Clone)]
pub struct Initialisation {
    pub class: String,
    /// The address of the `JavaThread` that runs it.
    pub thread: u64,
}

/// By the address of the monitor that threads wait on.
pub fn read(batches: Batches, threads: &[SeenThread]) -> Result<HashMap<u64, Initialisation>> {
    let jvm = batches.heap.jvm;
    let awaited = |thread: &SeenThread| match thread.wait {
        // A virtual thread that has left its carrier for this counts as waiting.
        Wait::Notification(monitor) if thread.native.is_none() && !thread.is_in("Object", &["wait"]) => Some(monitor),
        _ => thread.awaited_class_monitor(),
    };
    let mut monitors: Vec<u64> = threads.iter().filter_map(awaited).collect();
    monitors.sort_unstable();
    monitors.dedup();
    if monitors.is_empty() {
        return Ok(HashMap::new());
    }
    let cached = Cached::new(jvm.memory);
    let classes = jvm.classes.through(&cached);
    let mut unfinished = classes.all()?;
    unfinished.retain(|&klass| classes.initialising_thread(klass).is_some());
    batches.once(|objects| {
        let by_lock: HashMap<u64, Klass> =
            unfinished.iter().filter_map(|&klass| Some((lock_of(objects, klass)?, klass))).collect();
        let initialisation = |&monitor: &u64| {
            let klass = *by_lock.get(&objects.of_monitor(&jvm.monitors.at(monitor)?)?)?;
            let thread = jvm.classes.initialising_thread(klass)?;
            Some((monitor, Initialisation { class: classes.name(klass)?, thread }))
        };
        monitors.iter().filter_map(initialisation).collect()
    })
}

fn lock_of(objects: Objects, klass: Klass) -> Option<u64> {
    let mirror = objects.at(objects.mirror_of(klass)?)?;
    LOCK_FIELDS.iter().find_map(|field| objects.follow(&mirror, field)).map(|lock| lock.address)
}
