//! Tests of what `make` builds, against real JVMs. One module per topic.

mod attach;
mod attach_commands;
mod attach_confined;
mod bisect;
mod census;
mod decode;
mod docs;
mod experiments;
mod find_and_locks;
mod hashes;
mod html;
mod identify;
mod java_api;
mod junit;
mod layout;
mod lifecycle;
mod oracles;
mod quality;
mod report;
mod run;
mod seed;
mod server;
mod soak;
mod stacks;
mod support;
mod watch;
