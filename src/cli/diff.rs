//! `idhash diff`

use std::path::{Path, PathBuf};

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::select::Selection;
use super::{heap_dump, input, report};
use idhash_header::vm::flags::Flags;
use idhash_report::census::diff;
use idhash_report::{Body, CensusReport, Origin, Report, Retained, retaining};

#[derive(Args)]
#[command(after_help = "Example:
  idhash retained 4242 -o before.json
  idhash retained 4242 -o after.json
  idhash diff before.json after.json")]
pub struct Arguments {
    /// The earlier report of retained or census in JSON, or a heap dump
    old: PathBuf,
    /// The later one
    new: PathBuf,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let (mut diff, is_partial) = match (side_in(&arguments.old)?, side_in(&arguments.new)?) {
        (Side::Census(old), Side::Census(new)) => (
            diff::between(&old, &new),
            [&*old, &*new]
                .map(heap_dump::status_of)
                .contains(&Status::Partial),
        ),
        (Side::Holders(old), Side::Holders(new)) => (retaining::diff::between(&old, &new), false),
        _ => {
            return Err(Failure::usage(
                "only one of the two is a report of retained; save the other with `idhash retained TARGET -o NAME.json`",
            ));
        }
    };
    arguments
        .selection
        .of_diff(&mut diff, output.format)
        .map_err(Failure::usage)?;
    output.write(&Report::new(Body::Diff(Box::new(diff))))?;
    Ok(if is_partial {
        Status::Partial
    } else {
        Status::Done
    })
}

enum Side {
    Census(Box<CensusReport>),
    Holders(Box<Retained>),
}

fn side_in(file: &Path) -> Result<Side, Failure> {
    if let Some(dump) = heap_dump::in_file(file) {
        return Ok(Side::Census(Box::new(heap_dump::count(
            dump,
            &input::name(file),
            &Flags::default(),
        )?)));
    }
    let side = match report::read(file)?.body {
        Body::Census(census) => Some(Side::Census(census)),
        Body::Retained(holders) => Some(Side::Holders(holders)),
        Body::Run(mut run) => {
            let of_run = |census| {
                Side::Census(Box::new(CensusReport {
                    vm: run.vm.clone(),
                    origin: Origin::default(),
                    census,
                }))
            };
            run.census.take().map(of_run)
        }
        _ => None,
    };
    let remedy = "save one with `idhash census TARGET -o NAME.json`";
    side.ok_or_else(|| {
        Failure::usage(format!(
            "{} is a report that holds no census; {remedy}",
            input::name(file)
        ))
    })
}
