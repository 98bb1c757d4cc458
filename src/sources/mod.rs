//! Where the bytes of a JVM come from, outside that JVM.

pub mod file_kind;
pub mod hprof;
