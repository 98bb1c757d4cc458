//! `idhash report`: render a saved report.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;

use super::outcome::{Failure, Outcome, Status};
use super::output::{Format, OutputArguments};
use super::select::Selection;
use super::{heap_dump, input};
use idhash_bisect::{gate, shards};
use idhash_report::{Bisect, Body, Report, SCHEMA};

const LIMIT: u64 = 512 << 20;
const REMEDY: &str = "save one with --format json, or with the agent's file=NAME.json";

#[derive(Args)]
#[command(after_help = "Examples:
  idhash report hashes.json -o hashes.html
  idhash report hashes.json -o hashes.pprof
  idhash report census.json --sort instances --top 10
  idhash report shard-*.json -o tests.sarif")]
pub struct Arguments {
    /// A report in JSON, or - for standard input; or the reports of the shards of one bisect, which become one
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(
    Arguments {
        files,
        selection,
        output,
    }: Arguments,
) -> Outcome {
    let output = output.open_in_any_format()?;
    let file = &files[0];
    let mut report = read(file)?;
    let mut status = Status::Done;
    // One shard alone is merged too, since the others can have been lost on the way.
    if files.len() > 1 || matches!(&report.body, Body::Bisect(bisect) if bisect.shard.is_some()) {
        let merged = merge(report, &files)?;
        status = gate::judge(&merged).into();
        report = Report::new(Body::Bisect(Box::new(merged)));
    }
    let refuse = |problem: &str| Failure::usage(format!("{} {problem}", input::name(file)));
    let recorded = matches!(&report.body, Body::Run(run) if run.stack_recording.is_some())
        || matches!(report.body, Body::Contention(_) | Body::Retained(_));
    if output.format.holds_only_stacks() && !recorded {
        return Err(refuse(
            "holds no stacks; record them with `run --stacks`, or choose --format text, json or html",
        ));
    }
    let is_selected = selection.is_given();
    match &mut report.body {
        Body::Census(found) if is_selected || output.format == Format::Prometheus => {
            selection.of_census(&mut found.census, output.format);
        }
        Body::Retained(retained) => selection
            .of_retained(retained, output.format)
            .map_err(Failure::usage)?,
        _ if !is_selected => {}
        Body::Diff(diff) => selection
            .of_diff(diff, output.format)
            .map_err(Failure::usage)?,
        Body::Find(find) => selection.of_find(find).map_err(Failure::usage)?,
        Body::Run(run) if run.census.is_some() => {
            run.census
                .iter_mut()
                .for_each(|census| selection.of_census(census, output.format));
        }
        _ => {
            return Err(refuse(
                "holds no census or diff, so leave out --top, --sort and --class",
            ));
        }
    }
    output.write(&report)?;
    Ok(status)
}

/// `first` is the report in the first file.
fn merge(first: Report, files: &[PathBuf]) -> Result<Bisect, Failure> {
    let mut reports = Vec::new();
    for (file, report) in files.iter().zip(
        [Ok(first)]
            .into_iter()
            .chain(files[1..].iter().map(|file| read(file))),
    ) {
        let Body::Bisect(bisect) = report?.body else {
            return Err(Failure::usage(format!(
                "{} is not a report of bisect, so give it alone",
                input::name(file)
            )));
        };
        reports.push((input::name(file), *bisect));
    }
    shards::merge(reports).map_err(Failure::usage)
}

pub fn read(file: &Path) -> Result<Report, Failure> {
    if heap_dump::in_file(file).is_some() {
        return Err(Failure::usage(format!(
            "{} is a heap dump, not a report; `idhash census` reads it",
            input::name(file)
        )));
    }
    let text = input::read(file, LIMIT, "idhash writes no report of that size")?;
    parse(&text).map_err(|problem| Failure::usage(format!("{} {problem}", input::name(file))))
}

fn parse(text: &str) -> Result<Report, String> {
    /// What every schema has.
    #[derive(Deserialize)]
    struct Envelope {
        schema: u64,
    }

    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<Envelope>();
    let schema = match documents.next() {
        None => {
            return Err(
                "is empty, as when a JVM is killed before it writes its report; record it again"
                    .to_owned(),
            );
        }
        Some(Err(error)) if error.is_eof() => {
            return Err(format!(
                "is truncated: it ends in line {}, before the report does; record or copy it again",
                error.line()
            ));
        }
        Some(Err(error)) => {
            return Err(format!(
                "is not an idhash report in JSON ({error}); {REMEDY}"
            ));
        }
        Some(Ok(envelope)) => envelope.schema,
    };
    if schema > SCHEMA.into() {
        return Err(format!(
            "has the newer schema {schema}, and this idhash reads schema {SCHEMA}; upgrade idhash"
        ));
    }
    if documents.next().is_some_and(|another| another.is_ok()) {
        return Err("holds more than one report; put each in a file of its own".to_owned());
    }
    serde_json::from_str(text)
        .map_err(|error| format!("is not a valid report of schema {SCHEMA}: {error}"))
}
