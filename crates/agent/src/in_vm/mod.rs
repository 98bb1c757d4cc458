//! What only code inside the JVM can do: read an object through its handle, watch and steer the hash generators, and
//! pause. Raw object addresses stay in this module.

#![allow(unsafe_code)]

pub mod boot;
pub mod descriptors;
mod error;
mod field_stub;
pub mod footprint;
pub mod generator;
pub mod library;
pub mod lock;
mod mapped;
pub mod memory;
pub mod moves;
pub mod objects;
pub mod observe;
pub mod pause;
pub mod per_thread;
pub mod proof;
mod safe_fetch;
pub mod shortcut;
pub mod sizes;
pub mod stack_words;
pub mod value_classes;

pub use error::Result;
