//! `census`, `find`, `locks` and `layout`: from a JVM to a report, wherever its bytes come from.

mod census;
mod find;
mod instances;
pub mod layout;
mod locks;
mod metaspace;
mod notes;
mod searching;
mod vm;

pub use census::{Counts, Scope};
pub use find::{ObjectName, find_objects};
pub use instances::find_instances;
pub use locks::{contention, locks};
pub use metaspace::metaspace_by_loader;
pub use vm::describe;
