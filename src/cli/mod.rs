//! The command line: one file per command, each with its `Arguments` and a `run` that gives an `Outcome`.

mod decode;
mod identify;
mod input;
mod outcome;
mod output;
mod report;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use outcome::Outcome;

/// Identity hashes, layout and lock bits of HotSpot object headers.
#[derive(Parser)]
#[command(name = "idhash", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Explain a raw header word, offline
    Decode(decode::Arguments),
    /// Name the generator behind a list of hashes or a log, and predict its next values
    Identify(identify::Arguments),
    /// Render a saved JSON report in any format
    Report(report::Arguments),
}

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Decode(arguments) => decode::run(arguments),
        Command::Identify(arguments) => identify::run(arguments),
        Command::Report(arguments) => report::run(arguments),
    }
}

pub fn main() -> ExitCode {
    outcome::conclude(dispatch(Arguments::parse().command))
}
