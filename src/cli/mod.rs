//! The command line: one file per command, each with its `Arguments` and a `run` that gives an `Outcome`.

mod completions;
mod decode;
mod identify;
mod input;
mod man;
mod outcome;
mod output;
mod report;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use outcome::Outcome;

const EXIT_STATUS: &str = "Exit status: 0 done; 1 a finding of bisect, or nothing found by find or identify;
2 bad usage or input; 3 the JVM could not be reached or was refused. run exits as its command did.";

/// Identity hashes, layout and lock bits of HotSpot object headers.
#[derive(Parser)]
#[command(name = "idhash", version, after_help = EXIT_STATUS)]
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
    /// Print shell completions
    Completions(completions::Arguments),
    /// Print the manual page, for `idhash man | man -l -`
    Man,
}

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Decode(arguments) => decode::run(arguments),
        Command::Identify(arguments) => identify::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Completions(arguments) => completions::run(arguments, Arguments::command()),
        Command::Man => man::run(Arguments::command()),
    }
}

pub fn main() -> ExitCode {
    outcome::conclude(dispatch(Arguments::parse().command))
}
