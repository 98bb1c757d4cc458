//! Tests of what `make` builds, against real JVMs. One module per topic.

mod census;
mod decode;
mod find_and_locks;
mod hashes;
mod html;
mod identify;
mod lifecycle;
mod quality;
mod report;
mod seed;
mod stacks;
mod support;
