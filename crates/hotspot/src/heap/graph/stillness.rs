//! Proving that a running JVM has held still: none of its Java threads has had a processor.

use crate::heap::collections::Epoch;
use crate::heap::{Heap, Result};
use crate::memory::Usage;
use crate::runtime::threads::{JavaThread, Threads};

/// The VM's own Java threads that wake up by a timer, and never change a reference.
const HARMLESS: [&str; 4] = [
    "C1 CompilerThread",
    "C2 CompilerThread",
    "Sweeper thread",
    "Monitor Deflation Thread",
];
/// It is one of those where the VM has the other thread for calling into Java.
const SERVICE: [&str; 2] = ["Service Thread", "Notification Thread"];

pub struct Stillness {
    epoch: Epoch,
    /// The id of each thread that matters, and how much it had run.
    usages: Option<Vec<(u32, Usage)>>,
}

impl Stillness {
    pub fn begin(heap: &Heap, threads: &Threads) -> Result<Stillness> {
        Ok(Stillness {
            epoch: heap.collections.now()?,
            usages: usages(heap, threads, false),
        })
    }

    pub fn has_held(&self, heap: &Heap, threads: &Threads) -> bool {
        heap.collections.now() == Ok(self.epoch)
            && self.usages.is_some()
            && usages(heap, threads, true) == self.usages
    }
}

/// Linux brings a thread's time up to date when it leaves its processor, so at the end all must be asleep.
fn usages(heap: &Heap, threads: &Threads, must_sleep: bool) -> Option<Vec<(u32, Usage)>> {
    let (objects, native) = (heap.objects(), heap.access.memory.native_threads());
    let name =
        |thread: &JavaThread| objects.text(&objects.held(thread.object)?, "java.lang.Thread.name");
    // A thread of the application's has Java frames, whatever it is named.
    let name_if_the_vms = |thread: &JavaThread| {
        (thread.anchor.sp == 0 && !thread.is_in_java).then(|| name(thread))?
    };
    let all: Vec<_> = threads
        .all()
        .ok()?
        .into_iter()
        .map(|thread| (name_if_the_vms(&thread), thread))
        .collect();
    let has_notifier = all
        .iter()
        .any(|(name, _)| name.as_deref() == Some(SERVICE[1]));
    let is_harmless = |name: &str| {
        HARMLESS.iter().any(|it| name.starts_with(it)) || has_notifier && name == SERVICE[0]
    };
    let mut usages = Vec::new();
    for (_, thread) in all
        .iter()
        .filter(|(name, _)| !name.as_deref().is_some_and(is_harmless))
    {
        let tid = threads.tid(thread)?;
        if must_sleep && !native.is_asleep(tid) {
            return None;
        }
        usages.push((tid, native.usage(tid)?));
    }
    Some(usages)
}
