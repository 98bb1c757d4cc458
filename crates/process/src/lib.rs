//! What the command line needs from Linux: finding JVMs, their memory and core files, and attaching to them.

#![deny(unsafe_code)]

pub mod attach;
pub mod os;
pub mod sources;
