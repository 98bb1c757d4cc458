//! Threads that wait for a class which another thread is initialising.
//!
//! Most releases have them wait on an array that the `Class` object holds. JDK 20 to 22 use a native monitor.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use idhash_report::{Doing, ThreadState};

use super::batches::Batches;
use super::doing;
use super::seen::{SeenThread, Wait};
use crate::heap::Result;
use crate::heap::objects::Objects;
use crate::memory::Cached;
use crate::runtime::{Jvm, Klass};

/// The fields of a `Class` object in which releases keep that array.
const LOCK_FIELDS: [&str; 3] = ["<init_lock>", "init_lock", "componentType"];
/// The name of a native monitor is among its first words.
const NATIVE_MONITOR_WORDS: u64 = 32;
/// The frames of the VM and of the C library, below the last Java frame of a thread that waits on one.
const NATIVE_FRAME_WORDS: u64 = 512;

#[derive(Clone)]
pub struct Initialisation {
    pub class: String,
    /// The address of the `JavaThread` that runs it.
    pub thread: u64,
}

/// By the address of the monitor that threads wait on. A thread that waits on a native one is given that as its wait.
pub fn read(batches: Batches, threads: &mut [SeenThread]) -> Result<HashMap<u64, Initialisation>> {
    let jvm = batches.heap.jvm;
    let awaited = match native_monitor(jvm, jvm.classes.object_class()?) {
        Some(_) => on_native_monitors(jvm, threads)?,
        None => on_arrays(batches, threads)?,
    };
    let describe = |(monitor, klass)| {
        Some((
            monitor,
            Initialisation {
                class: jvm.classes.name(klass)?,
                thread: jvm.classes.initialising_thread(klass)?,
            },
        ))
    };
    Ok(awaited.into_iter().filter_map(describe).collect())
}

fn being_initialised(jvm: &Jvm) -> Result<Vec<Klass>> {
    let cached = Cached::new(jvm.memory);
    let classes = jvm.classes.through(&cached);
    Ok(classes
        .all()?
        .into_iter()
        .filter(|&klass| classes.initialising_thread(klass).is_some())
        .collect())
}

fn on_arrays(batches: Batches, threads: &[SeenThread]) -> Result<Vec<(u64, Klass)>> {
    let jvm = batches.heap.jvm;
    let awaited = |thread: &SeenThread| match thread.wait {
        // A virtual thread that has left its carrier for this counts as waiting.
        Wait::Notification(monitor)
            if thread.native.is_none() && !thread.is_in("Object", &["wait"]) =>
        {
            Some(monitor)
        }
        _ => thread.awaited_class_monitor(),
    };
    let monitors: BTreeSet<u64> = threads.iter().filter_map(awaited).collect();
    if monitors.is_empty() {
        return Ok(Vec::new());
    }
    let classes = being_initialised(jvm)?;
    batches.once(|objects| {
        let by_lock: HashMap<u64, Klass> = classes
            .iter()
            .filter_map(|&it| Some((array_of(objects, it)?, it)))
            .collect();
        let class_of = |monitor| {
            by_lock
                .get(&objects.of_monitor(&jvm.monitors.at(monitor)?)?)
                .copied()
        };
        monitors
            .iter()
            .filter_map(|&monitor| Some((monitor, class_of(monitor)?)))
            .collect()
    })
}

fn array_of(objects: Objects, klass: Klass) -> Option<u64> {
    let mirror = objects.at(objects.mirror_of(klass)?)?;
    LOCK_FIELDS
        .iter()
        .find_map(|field| objects.follow(&mirror, field))
        .map(|lock| lock.address)
}

/// Its bytes up to its name. The tables leave it out, but it lies just before the thread, and its name proves it.
fn native_monitor(jvm: &Jvm, klass: Klass) -> Option<Range<u64>> {
    let monitor = jvm
        .memory
        .pointer(klass.0 + jvm.tables.offset("InstanceKlass::_init_thread").ok()? - 8)?;
    let is_name = |word: u64| {
        jvm.memory
            .c_string(word, 40)
            .is_some_and(|name| name.contains("InitMonitor"))
    };
    let name = jvm
        .memory
        .array::<u64>(monitor, NATIVE_MONITOR_WORDS)?
        .into_iter()
        .position(is_name)?;
    Some(monitor..monitor + 8 * name as u64)
}

/// The VM does not note what such a thread waits for. But its native frames hold the class, and a place in the monitor.
fn on_native_monitors(jvm: &Jvm, threads: &mut [SeenThread]) -> Result<Vec<(u64, Klass)>> {
    let sleeps_in_vm = |thread: &&mut SeenThread| {
        let is_blocked = thread
            .native
            .as_ref()
            .is_some_and(|native| native.is_blocked);
        is_blocked
            && thread.state == ThreadState::Runnable
            && doing::by_frames(thread) == Doing::Running
    };
    let sleepers = Vec::from_iter(threads.iter_mut().filter(sleeps_in_vm));
    if sleepers.is_empty() {
        return Ok(Vec::new());
    }
    let classes = being_initialised(jvm)?.into_iter();
    let classes =
        Vec::from_iter(classes.filter_map(|klass| Some((klass, native_monitor(jvm, klass)?))));
    let mut awaited = Vec::new();
    for thread in sleepers {
        let Some(native) = &thread.native else {
            continue;
        };
        let below = native.anchor.sp.saturating_sub(8 * NATIVE_FRAME_WORDS);
        let words = jvm
            .memory
            .array::<u64>(below, NATIVE_FRAME_WORDS)
            .unwrap_or_default();
        let mut named = classes.iter().filter(|(klass, monitor)| {
            jvm.classes.initialising_thread(*klass) != Some(native.address)
                && words.contains(&klass.0)
                && words
                    .iter()
                    .any(|word| *word != monitor.start && monitor.contains(word))
        });
        if let (Some((klass, monitor)), None) = (named.next(), named.next()) {
            thread.wait = Wait::Notification(monitor.start);
            awaited.push((monitor.start, *klass));
        }
    }
    Ok(awaited)
}
