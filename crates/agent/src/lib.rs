//! What runs inside the JVM: the hook, seeds, the Java API, and the socket that the command line talks to.

#![deny(unsafe_code)]

mod agent;
mod jvmti;
mod maps;
mod native;
mod profile;
mod service;

pub use agent::{Loading, enter};
pub use jvmti::JavaVm;
