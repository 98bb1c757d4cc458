//! What runs inside the JVM: the hook, seeds, the Java API, and the socket that the command line talks to.

#![deny(unsafe_code)]

mod agent;
mod features;
mod in_vm;
mod jvmti;
mod maps;
mod profile;

pub use agent::{Loading, enter};
pub use jvmti::JavaVm;
