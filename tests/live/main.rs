//! Tests of what `make` builds, against real JVMs. One module per topic.

mod decode;
mod html;
mod identify;
mod quality;
mod report;
mod support;
