//! `idhash completions`: a script that teaches a shell the commands and options.

use clap::{Args, Command};
use clap_complete::Shell;

use super::outcome::{Outcome, Status};
use super::output::print;

#[derive(Args)]
#[command(after_help = "Example:
  source <(idhash completions bash)")]
pub struct Arguments {
    /// The shell to write them for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments, mut idhash: Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut idhash, "idhash", &mut script);
    print(&script)?;
    Ok(Status::Done)
}
