//! `idhash watch`

use std::time::{Duration, Instant};

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::stacks::StackArguments;
use super::target::{Exchange, Target, seconds};
use idhash_process::attach::Step;
use idhash_process::os::signals::Interrupt;
use idhash_protocol::wire::Request;
use idhash_report::{Body, Report};

#[derive(Args)]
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
    let exchange = arguments.target.begin(&Request::Watch { stacks })?;
    let mut report = watch(exchange, arguments.duration)?;
    // Set here, since an older agent does not.
    if let Body::Run(run) = &mut report.body {
        run.watched = true;
    }
    output.write(&report)?;
    Ok(Status::Done)
}

fn watch(mut exchange: Exchange, duration: Duration) -> Result<Report, Failure> {
    let interrupt = Interrupt::catch().map_err(Failure::usage)?;
    let give_up = || interrupt.take().map(|_| Failure::unreachable("interrupted before the JVM answered"));
    if let Some(report) = exchange.hear(give_up)? {
        return Ok(report);
    }
    let opened = Instant::now();
    exchange.progress.note(format_args!("watching JVM {} for {duration:?}; Ctrl-C ends it sooner", exchange.pid));
    while opened.elapsed() < duration && interrupt.take().is_none() {
        match exchange.agent.step().map_err(Failure::unreachable)? {
            Step::Done(report) => return Ok(report),
            Step::Progress { message, notice: true } => exchange.progress.note(message),
            Step::Progress { .. } | Step::Silence => {}
        }
    }
    exchange.agent.close_window();
    exchange.finish(give_up)
}
