//! Reports in the formats that people and other tools read.

use crate::report::Report;

/// The formats that the agent can write by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentFormat {
    Text,
    Json,
    Collapsed,
}

pub fn render(report: &Report, _format: AgentFormat) -> String {
    serde_json::to_string_pretty(report).expect("a report has only string keys") + "\n"
}
