//! What a report says about the way that its heap was read.

use crate::heap::{Heap, Walked};
use idhash_report::render::reading::Circumstances;

fn circumstances<V>(heap: &Heap, walked: &Walked<V>) -> Circumstances {
    Circumstances {
        is_frozen: heap.collections.is_frozen(),
        is_collecting: walked.epoch.is_collecting,
        collections: walked.collections,
        gaps_of_trace: walked.gaps_of_trace.clone(),
        skipped_bytes: walked.skipped_bytes(),
    }
}

pub fn of_census<V>(heap: &Heap, walked: &Walked<V>) -> Vec<String> {
    circumstances(heap, walked).notes()
}

pub fn of_search<V>(heap: &Heap, walked: &Walked<V>) -> Vec<String> {
    circumstances(heap, walked).notes_of_search()
}
