//! The `--stacks` flag of `run` and `watch`.

use clap::{Args, ValueEnum};

use super::outcome::Failure;
use super::output::{Output, OutputArguments};
use idhash_protocol::wire::Stacks;

#[derive(Clone, Copy, ValueEnum)]
enum Amount {
    Sampled,
    All,
}

#[derive(Args)]
pub struct StackArguments {
    /// Record which call stacks assign hashes: a sample, or with --stacks=all every one
    #[arg(long, value_name = "all", num_args = 0..=1, require_equals = true, default_missing_value = "sampled")]
    #[arg(ignore_case = true, hide_possible_values = true)]
    stacks: Option<Amount>,
    #[command(flatten)]
    pub output: OutputArguments,
}

impl StackArguments {
    /// A format that holds nothing but stacks implies the flag.
    pub fn open(&self) -> Result<(Stacks, Output), Failure> {
        let output = self.output.open_for_stacks()?;
        let stacks = match self.stacks {
            Some(Amount::All) => Stacks::All,
            None if !output.format.holds_only_stacks() => Stacks::Off,
            _ => Stacks::Sampled,
        };
        Ok((stacks, output))
    }
}
