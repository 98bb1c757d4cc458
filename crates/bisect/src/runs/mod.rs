//! Running the user's command: under which seeds, with which tests, and what becomes of the user's files meanwhile.

pub mod build_tool;
mod built;
mod code;
pub mod ended;
pub mod job;
mod journal;
mod replay;
pub mod runner;
pub mod selection;
mod shelter;
mod test_reports;
