//! Tests of what `make` builds, against real JVMs. One module per topic.

mod decode;
mod identify;
mod quality;
mod support;
