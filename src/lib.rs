//! idhash is an agent, a command line and a Java API. Its Rust modules are private: ARCHITECTURE.md describes them.

#![deny(unsafe_code)]
// The pure modules serve both builds, and the agent uses only a part of them.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// A module uses only those above it, and tests/architecture.rs reads the order from this file.

mod vm;

mod header;

mod hash;

mod layout;

mod report;

mod census;

mod profile;

#[cfg(feature = "cli")]
mod bisect;

mod render;

mod protocol;

mod memory;

mod model;

mod heap;

mod locks;

mod inspect;

mod jvmti;

mod native;

mod service;

mod agent;

#[cfg(feature = "cli")]
mod os;

#[cfg(feature = "cli")]
mod sources;

#[cfg(feature = "cli")]
mod attach;

#[cfg(feature = "cli")]
mod cli;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
