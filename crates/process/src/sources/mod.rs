//! Where the bytes of a JVM come from, outside that JVM.

pub mod core_file;
pub mod exports;
pub mod file_kind;
pub mod process;
