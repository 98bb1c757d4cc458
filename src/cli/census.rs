//! `idhash census`

use clap::Args;

use super::heap_dump;
use super::outcome::{Outcome, Status};
use super::output::OutputArguments;
use super::select::Selection;
use super::source::Source;
use idhash_protocol::wire::Request;
use idhash_report::Body;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Use the agent, and walk the heap in a forked copy of the JVM: a much shorter pause, for up to the heap's size in memory
    #[arg(long)]
    snapshot: bool,
    /// Use the agent, and collect garbage first, to count only live objects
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
    let agent_flag = live.then_some("--live").or(snapshot.then_some("--snapshot"));
    let mut report = match heap_dump::census(&arguments.source, &arguments.flags, agent_flag)? {
        Some(report) => report,
        None => arguments.source.read(&Request::Census { snapshot, live }, agent_flag)?,
    };
    let mut status = Status::Done;
    if let Body::Census(found) = &mut report.body {
        status = heap_dump::status_of(found);
        arguments.selection.of_census(&mut found.census, output.format);
    }
    output.write(&report)?;
    Ok(status)
}
