//! `census`, `find`, `locks` and `layout`: from a JVM to a report, wherever its bytes come from.

mod census;
mod find;
pub mod headroom;
pub mod layout;
mod locks;
mod notes;
mod vm;

pub use census::Counts;
pub use find::{FindResult, find};
pub use locks::locks;
pub use vm::describe;

use crate::heap::{Heap, Result};
use idhash_report::Census;

/// Hashes that do not fit in `budget` bytes are counted, but not compared.
pub fn census(heap: &Heap, budget: u64) -> Result<Census> {
    Counts::take(heap, budget)?.report(heap.jvm)
}
