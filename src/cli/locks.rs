//! `idhash locks`

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::source::{AgentFlags, Source};
use idhash_hotspot::inspect;
use idhash_report::Body;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// List every thread, with all its frames, its native id and its processor time
    #[arg(long)]
    all: bool,
    /// Exit with 1 if there is a deadlock, and with 3 if that is unknown
    #[arg(long)]
    fail_on_deadlock: bool,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open_for_metrics()?;
    let report = arguments.source.read(AgentFlags::default(), &|reading| {
        let locks = inspect::locks(&reading.heap()?, arguments.all, reading.vm.clone(), reading.origin.clone())?;
        Ok(Body::Locks(Box::new(locks)))
    })?;
    output.write(&report)?;
    match &report.body {
        Body::Locks(locks) if arguments.fail_on_deadlock => match &locks.deadlocks {
            Some(deadlocks) => Ok(Status::finding_if(!deadlocks.is_empty())),
            None => Err(Failure::unreachable("whether there is a deadlock is unknown; the report says why")),
        },
        _ => Ok(Status::Done),
    }
}
