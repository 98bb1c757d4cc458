//! A HotSpot JVM, read through [`memory::Memory`]: from outside, from a core file, or by the agent inside it.

#![forbid(unsafe_code)]

pub mod heap;
pub mod inspect;
pub mod locks;
pub mod memory;
pub mod runtime;
