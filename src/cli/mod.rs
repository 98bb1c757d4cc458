//! The command line: one file per command, each with its `Arguments` and a `run` that gives an `Outcome`.

mod agent_path;
mod bisect;
mod census;
mod completions;
mod decode;
mod diff;
mod find;
mod heap_dump;
mod help;
mod identify;
mod input;
mod layout;
mod locks;
mod man;
mod metrics;
mod outcome;
mod output;
mod pausing;
mod progress;
mod ps;
mod reading;
mod remedies;
mod report;
mod retained;
mod run;
mod running;
mod select;
mod source;
mod stacks;
mod target;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use outcome::Outcome;

const EXIT_STATUS: &str =
    "Exit status: 0 done; 1 a finding of bisect or of locks --fail-on-deadlock, or nothing found by
find or identify; 2 bad usage or input; 3 the JVM could not be reached or read. run exits as its command did.";

/// Check a HotSpot JVM's identity hashes, find the tests that depend on them, and read its heap and locks.
#[derive(Parser)]
#[command(name = "idhash", version, after_help = EXIT_STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command with the agent in every JVM that it starts, and check each identity hash
    Run(run::Arguments),
    /// Find the tests, or the result of a command, that depend on identity hashes, and the lines to mend
    Bisect(bisect::Arguments),
    /// List the JVMs on this host
    Ps(ps::Arguments),
    /// Check the identity hashes that a running JVM assigns during a window
    Watch(watch::Arguments),
    /// Count the objects of a running JVM, a core file or a heap dump, by class
    Census(census::Arguments),
    /// Show who keeps how many bytes alive, in a running JVM, a core file or a heap dump
    Retained(retained::Arguments),
    /// Show what grew between two reports of retained, two saved censuses, or two heap dumps
    Diff(diff::Arguments),
    /// Find what keeps objects alive, by their class or by an identity hash from a log
    Find(find::Arguments),
    /// Show deadlocks, the threads that wait, and the locks with their owners
    Locks(locks::Arguments),
    /// Write Prometheus metrics of every JVM on this host
    Metrics(metrics::Arguments),
    /// Show where a JVM puts the fields of a class, and estimate its size under other settings
    Layout(layout::Arguments),
    /// Explain a raw header word, offline
    Decode(decode::Arguments),
    /// Name the generator behind a list of hashes or a log, and predict its next values
    Identify(identify::Arguments),
    /// Render a saved JSON report in any format
    Report(report::Arguments),
    /// Unpack the agent that this program carries, and print its path for -agentpath
    #[command(after_help = "Example:
  java -agentpath:\"$(idhash agent-path)\" -jar app.jar")]
    AgentPath,
    /// Print shell completions
    Completions(completions::Arguments),
    /// Print the manual page
    #[command(after_help = "Example:
  idhash man | man -l -")]
    Man,
}

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Bisect(arguments) => bisect::run(arguments),
        Command::Ps(arguments) => ps::run(arguments),
        Command::Watch(arguments) => watch::run(arguments),
        Command::Census(arguments) => census::run(arguments),
        Command::Retained(arguments) => retained::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Find(arguments) => find::run(arguments),
        Command::Locks(arguments) => locks::run(arguments),
        Command::Metrics(arguments) => metrics::run(arguments),
        Command::Layout(arguments) => layout::run(arguments),
        Command::Decode(arguments) => decode::run(arguments),
        Command::Identify(arguments) => identify::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::AgentPath => agent_path::run(),
        Command::Completions(arguments) => completions::run(arguments, Arguments::command()),
        Command::Man => man::run(Arguments::command()),
    }
}

pub fn main() -> ExitCode {
    let matches = help::grouped(Arguments::command()).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    outcome::conclude(dispatch(arguments.command))
}
