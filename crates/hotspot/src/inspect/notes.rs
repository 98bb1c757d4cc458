//! What a report says about the way that its heap was read.

use crate::heap::graph::Gap;
use crate::heap::{Heap, Walked};
use idhash_report::render::{bytes, counted};

pub const MID_COLLECTION: &str = "The JVM was in the middle of a collection. Objects that it was moving may be missing or \
                                  appear twice, and their hashes, ages and references may be unreadable.";

pub fn of_walk<V>(heap: &Heap, walked: &Walked<V>) -> Vec<String> {
    let meanwhile = match walked.collections {
        0 => String::new(),
        collections => format!(" and ran {}", counted(collections.into(), "collection")),
    };
    let moving = format!(
        "This is no atomic snapshot: the JVM was not paused{meanwhile}. Each object that lived through the whole read was \
         seen exactly once."
    );
    [(!heap.collections.is_frozen()).then_some(moving), walked.epoch.is_collecting.then(|| MID_COLLECTION.to_owned())]
        .into_iter()
        .flatten()
        .collect()
}

pub fn skipped(skipped_bytes: u64) -> String {
    format!("{} of the heap could not be read or parsed, and an object there is missed", bytes(skipped_bytes))
}

/// Why it is unknown what holds an object.
pub fn of_gap(gap: Gap) -> &'static str {
    match gap {
        Gap::OutOfMemory => {
            "the search stopped, since it would take more than half of the heap's size or of the free memory"
        }
        Gap::Collected => "a collection moved objects during each search",
        Gap::Changed => "the application changed its references during each search",
        Gap::RunningThreads => "a thread was running Java code, so its registers and newest frames could not be read",
        Gap::UnreadableHandles => "the JNI references, or those of the JVM itself, could not all be read",
        Gap::UnreadableObjects => "some objects on the way could not be read",
        Gap::LostStack => "the stack of a thread is blank, as gcore leaves one that it could not read",
        Gap::UnexportedVmRoots => "this JDK does not tell which of its own objects the JVM holds",
        Gap::LazyCollector => "this collector updates references lazily, so some of them cannot be followed",
        Gap::UnsureWord => "the only path found begins at a word that may be a reference or a leftover",
    }
}
