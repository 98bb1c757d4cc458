//! Reports in the formats that people and other tools read.

pub mod bisect;
pub mod caveats;
mod census;
pub mod chosen;
mod contention;
mod diff;
mod find;
mod folded;
pub mod html;
mod locks;
mod phrases;
pub mod pprof;
pub mod prometheus;
pub mod reading;
mod retained;
pub mod sarif;
mod sites;
pub mod steps;
mod table;
mod text;
mod thread_names;
mod words;

pub use phrases::{few, loader, locking};
pub use table::table;
pub use text::render_class;
pub use thread_names::{name_patterns, patterns_of};
pub use words::{bytes, count, counted, percent, safe};

use crate::{Body, Report, Run, SCHEMA};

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
        AgentFormat::Json => indented(report),
        AgentFormat::Collapsed => match &report.body {
            Body::Contention(body) => contention::folded(body),
            Body::Retained(body) => retained::folded(body),
            _ => folded::render(report.stacks()),
        },
    }
}

/// The one kind of report that the agent prints. It leaves out the code for the others, which would make it much larger.
pub fn render_run(run: Run, format: AgentFormat) -> String {
    match format {
        AgentFormat::Text => text::render_run(&run),
        AgentFormat::Collapsed => folded::render(&run.stacks),
        AgentFormat::Json => {
            // The socket needs the code that writes each type on one line, and this spares a second copy that indents.
            let line = serde_json::to_vec(&RunReport {
                schema: SCHEMA,
                kind: "run",
                run,
            });
            indented(
                &line
                    .and_then(|line| serde_json::from_slice::<serde_json::Value>(&line))
                    .expect(ONLY_STRING_KEYS),
            )
        }
    }
}

/// Written as a [`Report`] of that kind is.
#[derive(serde::Serialize)]
struct RunReport {
    schema: u32,
    kind: &'static str,
    #[serde(flatten)]
    run: Run,
}

const ONLY_STRING_KEYS: &str = "a report has only string keys";

fn indented(report: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(report).expect(ONLY_STRING_KEYS) + "\n"
}
