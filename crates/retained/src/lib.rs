//! Who keeps how many bytes alive, in any graph of Java objects.
//!
//! [`Index::record`] notes every object and reference in one trace, and needs the graph no longer. [`Index::analyse`]
//! finds the dominators, merges the holders that are alike, and fills a report.

#![forbid(unsafe_code)]

mod bits;
mod buffers;
mod dominators;
mod index;
mod junctions;
mod log;
mod merging;
mod paths;
mod recorder;
mod report;
mod sharing;
mod space;
mod steps;
#[cfg(test)]
mod tests;

pub use index::{Index, RecordError};
pub use space::{BYTES_PER_OBJECT, NoRoom, Space};
