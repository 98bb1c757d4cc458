//! `idhash watch`

use std::time::{Duration, Instant};

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::progress::Progress;
use super::stacks::StackArguments;
use super::target::{Target, seconds};
use idhash_process::attach::{Connection, Refusal};
use idhash_process::os::signals::Interrupt;
use idhash_protocol::wire::{Reply, Request};
use idhash_report::{Body, Report};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash watch 4242
  idhash watch app.jar -d 1m --stacks -o hashes.html")]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// How long to watch; Ctrl-C ends the window sooner
    #[arg(short, long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    duration: Duration,
    #[command(flatten)]
    stacks: StackArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let (stacks, output) = arguments.stacks.open()?;
    let progress = Progress::start(format_args!("attaching to {}", arguments.target.text()));
    let mut connection = arguments.target.ask(Request::Watch { stacks })?;
    let interrupt = Interrupt::catch().map_err(Failure::usage)?;
    let last = watch(&mut connection, arguments.duration, &progress, &interrupt)
        .map_err(Failure::unreachable)?;
    drop(progress);
    let Reply::Watched(run) = last else {
        return Err(Failure::unreachable(connection.unexpected()));
    };
    output.write(&Report::new(Body::Run(run)))?;
    Ok(Status::Done)
}

/// Gives the reply that ends the window.
fn watch(
    connection: &mut Connection,
    duration: Duration,
    progress: &Progress,
    interrupt: &Interrupt,
) -> Result<Reply, Refusal> {
    let is_interrupted = || interrupt.take().is_some();
    if connection.hear(is_interrupted)? != Reply::Begun {
        return Err(connection.unexpected());
    }
    let opened = Instant::now();
    progress.note(format_args!(
        "watching JVM {} for {duration:?}; Ctrl-C ends it sooner",
        connection.pid
    ));
    while opened.elapsed() < duration && !is_interrupted() {
        if let Some(reply) = connection.listen()? {
            return Ok(reply);
        }
    }
    connection.hang_up();
    connection.hear(is_interrupted)
}
