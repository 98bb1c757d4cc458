//! Reports in the formats that people and other tools read.

#[cfg(feature = "cli")]
pub mod bisect;
mod census;
pub mod chosen;
#[cfg(feature = "cli")]
mod diff;
#[cfg(feature = "cli")]
mod find;
mod folded;
#[cfg(feature = "cli")]
pub mod html;
#[cfg(feature = "cli")]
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

use crate::report::{Body, Report, Run};

/// The formats that the agent can write by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentFormat {
    Text,
    Json,
    Collapsed,
}

#[cfg(feature = "cli")]
pub fn render(report: &Report, format: AgentFormat) -> String {
    match format {
        AgentFormat::Text => text::render(report),
        AgentFormat::Json => indented(report),
        AgentFormat::Collapsed => folded::render(report.stacks()),
    }
}

/// The one kind of report that the agent prints. It leaves out the code for the others, which would make it much larger.
pub fn render_run(run: Run, format: AgentFormat) -> String {
    match format {
        AgentFormat::Text => text::render_run(&run),
        AgentFormat::Collapsed => folded::render(&run.stacks),
        AgentFormat::Json => {
            // The socket needs the code that writes each type on one line, and this spares a second copy that indents.
            let line = serde_json::to_vec(&Report::new(Body::Run(Box::new(run))));
            indented(&line.and_then(|line| serde_json::from_slice::<serde_json::Value>(&line)).expect(ONLY_STRING_KEYS))
        }
    }
}

const ONLY_STRING_KEYS: &str = "a report has only string keys";

fn indented(report: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(report).expect(ONLY_STRING_KEYS) + "\n"
}
