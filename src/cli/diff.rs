//! `idhash diff`

use std::path::{Path, PathBuf};

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::select::Selection;
use super::{heap_dump, input, report};
use idhash_header::vm::flags::Flags;
use idhash_report::census::diff;
use idhash_report::{Body, CensusReport, Origin, Report};

#[derive(Args)]
#[command(after_help = "Example:
  idhash census 4242 --live -o before.json
  idhash census 4242 --live -o after.json
  idhash diff before.json after.json")]
pub struct Arguments {
    /// The earlier census in JSON, or a heap dump
    old: PathBuf,
    /// The later census in JSON, or a heap dump
    new: PathBuf,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let (old, new) = (census_in(&arguments.old)?, census_in(&arguments.new)?);
    let mut diff = diff::between(&old, &new);
    arguments.selection.of_diff(&mut diff, output.format).map_err(Failure::usage)?;
    output.write(&Report::new(Body::Diff(Box::new(diff))))?;
    let is_partial = [&old, &new].map(heap_dump::status_of).contains(&Status::Partial);
    Ok(if is_partial { Status::Partial } else { Status::Done })
}

fn census_in(file: &Path) -> Result<CensusReport, Failure> {
    if let Some(dump) = heap_dump::in_file(file) {
        return heap_dump::count(dump, &input::name(file), &Flags::default());
    }
    let census = match report::read(file)?.body {
        Body::Census(census) => Some(*census),
        Body::Run(mut run) => {
            run.census.take().map(|census| CensusReport { vm: run.vm, origin: Origin::default(), census })
        }
        _ => None,
    };
    let remedy = "save one with `idhash census TARGET -o NAME.json`";
    census.ok_or_else(|| Failure::usage(format!("{} is a report that holds no census; {remedy}", input::name(file))))
}
