//! `idhash bisect`

mod archive;
mod built;
mod content;
mod replay;
mod runner;
mod selection;
mod suite;
mod test_reports;
mod verdicts;
mod whole;

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use self::runner::Halt;
use super::outcome::{Outcome, Status};
use super::output::OutputArguments;
use super::target::seconds;
use idhash_process::os::signals;
use idhash_report::{Bisect, BisectOutcome, Body, Report};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash bisect --compare tests -- mvn test
  idhash bisect --compare tests -o tests.html -- ./gradlew test
  idhash bisect --compare file:target/app.jar -- mvn clean package -DskipTests")]
pub struct Arguments {
    /// The result to compare: status; stdout; file:PATH, a file or folder that the command builds; or tests[:PATH], each
    /// test in the JUnit XML that it writes under PATH or the working directory
    #[arg(long, value_name = "WHAT", default_value = "status", value_parser = OsStringValueParser::new().try_map(compare))]
    compare: Compare,
    /// With methods, the seed also chooses the order in which reflection lists methods [default: methods with --compare
    /// tests, else none]
    #[arg(long, value_name = "WHAT", value_parser = ["methods", "none"], ignore_case = true)]
    shuffle: Option<String>,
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
    Tests(Option<PathBuf>),
}

fn compare(text: OsString) -> Result<Compare, &'static str> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b':');
    match (parts.next().unwrap_or_default().trim_ascii().to_ascii_lowercase().as_slice(), parts.next()) {
        (b"status", None) => Ok(Compare::Status),
        (b"stdout", None) => Ok(Compare::Stdout),
        (b"file", Some(path)) if !path.is_empty() => Ok(Compare::File(std::ffi::OsStr::from_bytes(path).into())),
        (b"tests", path) => {
            Ok(Compare::Tests(path.filter(|it| !it.is_empty()).map(|it| std::ffi::OsStr::from_bytes(it).into())))
        }
        _ => Err("give status, stdout, file:PATH, tests or tests:PATH"),
    }
}

impl fmt::Display for Compare {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Compare::Status => write!(out, "status"),
            Compare::Stdout => write!(out, "stdout"),
            Compare::File(path) => write!(out, "file:{}", path.display()),
            Compare::Tests(None) => write!(out, "tests"),
            Compare::Tests(Some(path)) => write!(out, "tests:{}", path.display()),
        }
    }
}

impl Arguments {
    fn shuffles_methods(&self) -> bool {
        let by_default = matches!(self.compare, Compare::Tests(_));
        self.shuffle.as_ref().map_or(by_default, |what| what.eq_ignore_ascii_case("methods"))
    }

    /// A report with nothing in it yet.
    fn report(&self) -> Bisect {
        let (runs, seeds, replay, culprits, outputs, notes, reason, tests) = Default::default();
        let (outcome, compare) = (BisectOutcome::Independent, self.compare.to_string());
        Bisect { outcome, compare, runs, seeds, replay, culprits, outputs, notes, reason, tests }
    }
}

const MISSING_READS: &str = "some reads are missing: there were too many stacks, a JVM left no report, or native code \
                             or the VM reads the hashes";

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let found = match &arguments.compare {
        Compare::Tests(root) => suite::investigate(&arguments, root.as_deref().unwrap_or(Path::new("."))),
        _ => whole::investigate(&arguments).map(|report| (report, None)),
    };
    let (report, signal) = match found {
        Ok(found) => found,
        Err(Halt::Failed(failure)) => return Err(failure),
        Err(Halt::Interrupted(signal)) => signals::die_of(signal),
    };
    let status = match report.outcome {
        BisectOutcome::Independent => Status::Done,
        BisectOutcome::Dependent | BisectOutcome::Unstable => Status::Finding,
        BisectOutcome::Undecided => Status::Undecided,
    };
    let written = output.write(&Report::new(Body::Bisect(Box::new(report))));
    match signal {
        Some(signal) => signals::die_of(signal),
        None => written.map(|()| status),
    }
}
