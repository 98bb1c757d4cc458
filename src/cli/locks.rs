//! `idhash locks`

use clap::Args;

use super::outcome::{Outcome, Status};
use super::output::OutputArguments;
use super::target::Target;
use crate::protocol::wire::Request;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    output.write(&arguments.target.ask(&Request::Locks)?)?;
    Ok(Status::Done)
}
