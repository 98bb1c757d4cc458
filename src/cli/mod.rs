//! The command line: one file per command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Identity hashes, layout and lock bits of HotSpot object headers.
#[derive(Parser)]
#[command(name = "idhash", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

pub fn main() -> ExitCode {
    match Arguments::try_parse() {
        Ok(arguments) => match arguments.command {},
        Err(error) => error.exit(),
    }
}
