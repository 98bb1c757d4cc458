//! `idhash census`

use clap::Args;

use super::heap_dump;
use super::outcome::{Outcome, Status};
use super::output::OutputArguments;
use super::select::Selection;
use super::target::Target;
use crate::protocol::wire::Request;
use crate::report::Body;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Walk the heap in a forked copy of the JVM: a much shorter pause, for up to the heap's size in memory
    #[arg(long)]
    snapshot: bool,
    /// Collect garbage first, to count only live objects
    #[arg(long)]
    live: bool,
    /// For a heap dump: its JVM's flags, if the sizes that its addresses show are wrong
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open_for_metrics()?;
    let Arguments { snapshot, live, .. } = arguments;
    let mut report = match heap_dump::census(arguments.target.text(), &arguments.flags, snapshot || live)? {
        Some(report) => report,
        None => arguments.target.ask(&Request::Census { snapshot, live })?,
    };
    if let Body::Census(found) = &mut report.body {
        arguments.selection.of_census(&mut found.census, output.format);
    }
    output.write(&report)?;
    Ok(Status::Done)
}
