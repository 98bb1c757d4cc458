//! The command line. It carries the agent inside, and turns arguments into calls of the crates and those into a report.

#![forbid(unsafe_code)]

mod cli;

fn main() -> std::process::ExitCode {
    idhash_process::attach::carry(include_bytes!(env!("IDHASH_AGENT_FILE")));
    cli::main()
}
