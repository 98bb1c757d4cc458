//! Reports in the formats that people and other tools read.

pub mod bisect;
mod census;
pub mod chosen;
mod diff;
mod find;
mod folded;
#[cfg(feature = "cli")]
pub mod html;
mod locks;
mod phrases;
#[cfg(feature = "cli")]
pub mod pprof;
#[cfg(feature = "cli")]
pub mod prometheus;
mod table;
mod text;
mod words;

pub use phrases::{few, loader, locking};
pub use table::table;
pub use text::render_class;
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
        AgentFormat::Json => serde_json::to_string_pretty(report).expect("a report has only string keys") + "\n",
        AgentFormat::Collapsed => folded::render(report.stacks()),
    }
}
