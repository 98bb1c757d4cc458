//! `idhash bisect`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use idhash_bisect::gate;
use idhash_bisect::{Compare, Error, Investigation, Listener, Request, Share};
use idhash_header::hash::shuffle::Shuffle;
use idhash_process::os::signals;
use idhash_report::render::bisect::{Errand, Notice};
use idhash_report::{Bisect, Body, Report};

use super::outcome::{Failure, Outcome};
use super::output::OutputArguments;
use super::progress::Progress;
use super::target::seconds;
use super::{input, report};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash bisect -- mvn test
  idhash bisect --shuffle all -o tests.html -- ./gradlew test
  idhash bisect --shard 2/5 --baseline known.json -o shard-2.json -- mvn test
  idhash bisect --compare file:target/app.jar -- mvn clean package -DskipTests")]
pub struct Arguments {
    /// The result to compare: status; stdout; file:PATH, a file or folder that the command builds; or tests[:PATH], each
    /// test in the JUnit XML that it writes under PATH or the working directory [default: tests if it writes such XML,
    /// else status]
    #[arg(long, value_name = "WHAT", value_parser = OsStringValueParser::new().try_map(Compare::parse))]
    compare: Option<Compare>,
    /// The orders to vary beside the hashes: a list of methods (and constructors), fields and maps; or all, or none
    #[arg(long, value_name = "WHAT", default_value = "methods")]
    shuffle: Vec<Shuffle>,
    /// How many seeds to try after the first
    #[arg(long, value_name = "N", default_value = "9", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    seeds: u32,
    /// Where the seeds start; an even seed and the next give an order and its reverse
    #[arg(
        long,
        value_name = "N",
        default_value = "0",
        allow_negative_numbers = true
    )]
    first_seed: i64,
    /// Try only the Kth of N shares of the seeds; `idhash report` merges the reports of all
    #[arg(long, value_name = "K/N")]
    shard: Option<Share>,
    /// Keep each run's result in this folder, and go on from what is there
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Stop once the seeds have been tried, before the search for the causes
    #[arg(long)]
    no_explain: bool,
    /// End the whole search within this time, and report what is known
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// End a run that takes longer, which counts as a result of its own [default: 1h, until a run succeeds; then 20
    /// times the longest such run, and at least 1m]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Do not fail for the findings that this earlier report has too
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Do not fail for a result that varies without following the seed
    #[arg(long)]
    allow_unstable: bool,
    #[command(flatten)]
    output: OutputArguments,
    /// Any command that starts JVMs: java, mvn, a script
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Listener for Progress {
    fn on_run(&self, number: u64, errand: &Errand) {
        let text = errand.of_run(number);
        if self.is_hidden() {
            self.note(text)
        } else {
            self.show(text)
        }
    }

    fn tell(&self, notice: Notice) {
        self.note(notice);
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open_for_findings()?;
    let baseline = arguments
        .baseline
        .as_deref()
        .map(read_baseline)
        .transpose()?;
    let request = Request {
        command: arguments.command,
        compare: arguments.compare,
        shuffle: arguments
            .shuffle
            .into_iter()
            .fold(Shuffle::NONE, Shuffle::and),
        first_seed: arguments.first_seed,
        more_seeds: arguments.seeds,
        shard: arguments.shard,
        timeout: arguments.timeout,
        time_limit: arguments.time_limit,
        state: arguments.state,
        explains: !arguments.no_explain,
    };
    let Investigation { mut report, signal } =
        match idhash_bisect::investigate(&request, &Progress::start("")) {
            Ok(investigation) => investigation,
            Err(Error::Usage(why)) => return Err(Failure::usage(why)),
            Err(Error::Unreached(why)) => return Err(Failure::unreachable(why)),
        };
    report.allows_unstable = arguments.allow_unstable;
    if let Some(baseline) = &baseline {
        gate::mark_known(&mut report, baseline);
    }
    let status = gate::judge(&report).into();
    let written = output.write(&Report::new(Body::Bisect(Box::new(report))));
    match signal {
        Some(signal) => signals::die_of(signal),
        None => written.map(|()| status),
    }
}

fn read_baseline(file: &Path) -> Result<Bisect, Failure> {
    match report::read(file)?.body {
        Body::Bisect(baseline) => Ok(*baseline),
        _ => Err(Failure::usage(format!(
            "{} is not a report of bisect; save one with `idhash bisect -o FILE.json`",
            input::name(file)
        ))),
    }
}
