//! Reports in the formats that people and other tools read.

mod table;
mod text;
mod words;

pub use table::table;
pub use words::{bytes, count, counted, percent, safe};

use crate::report::Report;

/// The formats that the agent can write by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentFormat {
    Text,
    Json,
    Collapsed,
}

pub fn render(report: &Report, format: AgentFormat) -> String {
    match format {
        AgentFormat::Text => text::render(report),
        AgentFormat::Json | AgentFormat::Collapsed => json(report),
    }
}

fn json(report: &Report) -> String {
    serde_json::to_string_pretty(report).expect("a report has only string keys") + "\n"
}
