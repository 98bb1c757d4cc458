//! `idhash bisect`

mod built;
mod content;
mod replay;
mod runs;

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use self::runs::{Fingerprint, Halt, Runs};
use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::target::seconds;
use crate::bisect::{self, Dependence, Plan, Verdict, readers};
use crate::os::signals;
use crate::report::{Bisect, BisectOutcome, Body, Report};

#[derive(Args)]
pub struct Arguments {
    /// The result to compare: status, stdout, or file:PATH for a file or folder that the command builds
    #[arg(long, value_name = "WHAT", default_value = "status", value_parser = OsStringValueParser::new().try_map(compare))]
    compare: Compare,
    /// How many seeds to try after the first
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    seeds: u32,
    /// End a run that takes longer, which counts as a result of its own [default: 1h, until a run succeeds; then 20
    /// times the longest such run, and at least 1m]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: OutputArguments,
    /// Any command that starts JVMs: java, mvn, a script
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq)]
enum Compare {
    Status,
    Stdout,
    File(PathBuf),
}

fn compare(text: OsString) -> Result<Compare, &'static str> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b':');
    match (parts.next().unwrap_or_default().trim_ascii().to_ascii_lowercase().as_slice(), parts.next()) {
        (b"status", None) => Ok(Compare::Status),
        (b"stdout", None) => Ok(Compare::Stdout),
        (b"file", Some(path)) if !path.is_empty() => Ok(Compare::File(std::ffi::OsStr::from_bytes(path).into())),
        _ => Err("give status, stdout or file:PATH"),
    }
}

impl fmt::Display for Compare {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Compare::Status => write!(out, "status"),
            Compare::Stdout => write!(out, "stdout"),
            Compare::File(path) => write!(out, "file:{}", path.display()),
        }
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let report = match investigate(&arguments) {
        Ok(report) => report,
        Err(Halt::Failed(failure)) => return Err(failure),
        Err(Halt::Interrupted(signal)) => signals::die_of(signal),
    };
    let status = Status::finding_if(report.outcome != BisectOutcome::Independent);
    output.write(&Report::new(Body::Bisect(Box::new(report))))?;
    Ok(status)
}

/// However it ends, the user's files are back in place by then.
fn investigate(arguments: &Arguments) -> Result<Bisect, Halt> {
    let mut runs = Runs::prepare(arguments)?;
    let verdict = bisect::search(&mut runs, arguments.seeds)?;
    let mut report = Bisect {
        outcome: BisectOutcome::Independent,
        compare: arguments.compare.to_string(),
        runs: 0,
        seeds: runs.seeds(),
        replay: None,
        culprits: Vec::new(),
        outputs: Vec::new(),
        notes: Vec::new(),
    };
    match verdict {
        Verdict::Independent(result) => report.notes = runs.doubt_agreement(result)?,
        Verdict::Unstable(results) => {
            report.outcome = BisectOutcome::Unstable;
            report.outputs = runs.keep(results)?;
            report.notes.push(UNSTABLE.to_owned());
        }
        Verdict::Dependent(dependence) => {
            report.outcome = BisectOutcome::Dependent;
            report.replay = Some(replay::command(dependence.bad_seed, &arguments.command));
            blame(&mut runs, &dependence, &mut report)?;
            report.outputs = runs.keep(dependence.results)?;
        }
    }
    report.notes.extend(runs.gaps());
    report.runs = runs.count();
    Ok(report)
}

const UNSTABLE: &str = "something else varies, such as thread timing, the clock, what an earlier run left behind, or \
                        the order of Set.of and Map.of; hold that still, or compare a result that it does not reach";

fn blame(runs: &mut Runs, dependence: &Dependence<Fingerprint>, report: &mut Bisect) -> Result<(), Halt> {
    if dependence.culprits.is_empty() {
        report.notes.push("no small set of the classes that the JVMs reported explains the difference".to_owned());
        return Ok(());
    }
    let (mut stacks, mut is_complete) = runs.trace(&dependence.changed, &dependence.culprits)?;
    // A JVM that hangs or crashes under the bad seed has told nothing.
    if stacks.is_empty() {
        (stacks, is_complete) = runs.trace(&Plan::of(dependence.good_seed), &dependence.culprits)?;
    }
    report.culprits = dependence.culprits.iter().map(|group| readers::culprit(group, &stacks)).collect();
    if !is_complete || report.culprits.iter().any(|culprit| culprit.stacks.is_empty()) {
        let reasons = "there were too many stacks, a JVM left no report, or native code or the VM reads the hashes";
        report.notes.push(format!("some reads are missing: {reasons}"));
    }
    if dependence.is_partial {
        report.notes.push("the result also depends on the hashes of other classes; mend this, and bisect again".into());
    }
    Ok(())
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Halt {
        Halt::Failed(failure)
    }
}
