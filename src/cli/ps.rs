//! `idhash ps`

use clap::Args;

use super::outcome::{Outcome, Status};
use super::output::OutputArguments;
use idhash_process::attach;
use idhash_report::{Body, Ps, Report};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash ps
  idhash ps --format json")]
pub struct Arguments {
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    arguments.output.open()?.write(&Report::new(Body::Ps(Ps {
        jvms: attach::list(),
    })))?;
    Ok(Status::Done)
}
