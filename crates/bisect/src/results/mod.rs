//! Reading what a run has written: outputs, built files and test reports.

mod archive;
pub mod audit;
pub mod content;
pub mod excerpt;
pub mod junit_xml;
pub mod names;
mod pieces;
pub mod roster;
