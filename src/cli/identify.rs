//! `idhash identify`: which generator made these hashes, and what comes next?

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;

use super::input;
use super::outcome::{Failure, Outcome, Status, note};
use super::output::OutputArguments;
use idhash_header::hash::identify::{self, ENOUGH, EXAMINED, Generator, Identification};
use idhash_report::render::{count, counted};
use idhash_report::{Body, Identify, Report, Runtime, StreamPosition};

const LIMIT: u64 = 256 << 20;

#[derive(Args)]
#[command(after_help = "Examples:
  echo java.lang.Object@69663380 | idhash identify
  idhash identify server.log")]
pub struct Arguments {
    /// Lines of HASH [ADDRESS], oldest first, or a log that holds Class@hash
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(Arguments { file, output }: Arguments) -> Outcome {
    let output = output.open()?;
    if file == Path::new("-") && io::stdin().is_terminal() {
        note("paste hashes or a log, then press Ctrl-D");
    }
    let text = input::read(
        &file,
        LIMIT,
        "only the last hashes matter, so pass its end through `tail`",
    )?;
    let parsed = identify::input::parse(&text)
        .map_err(|error| Failure::usage(format!("{}: {error}", input::name(&file))))?;
    let report = describe(
        identify::identify(&parsed.observed),
        parsed.observed.len() as u64,
        parsed.notes,
    );
    let status = Status::finding_if(report.generator.is_none());
    output.write(&Report::new(Body::Identify(Box::new(report))))?;
    Ok(status)
}

fn describe(
    Identification { examined, fit }: Identification,
    read: u64,
    notes: Vec<String>,
) -> Identify {
    let mut report = Identify {
        generator: None,
        strategy: None,
        verdict: String::new(),
        hash_bits: None,
        read,
        examined: examined as u64,
        explained: 0,
        main_thread: None,
        next: Vec::new(),
        notes,
    };
    if examined == EXAMINED && read > report.examined {
        report.notes.push(format!(
            "Of {} hashes, the last {EXAMINED} distinct ones were examined.",
            count(read)
        ));
    }
    let Some(fit) = fit else {
        let hashes = counted(report.examined, "distinct hash");
        if examined < ENOUGH {
            report.verdict = format!(
                "Too few to tell: {hashes}. Give at least {ENOUGH} that one thread took in a row."
            );
        } else {
            report.verdict = format!("No known generator fits these {hashes}.");
            let causes = "Their classes may override hashCode(), or they may come from many threads or far apart. \
                          Strategies 1 and 4 can need lines of HASH ADDRESS.";
            report.notes.push(causes.to_owned());
        }
        return report;
    };
    (report.generator, report.strategy, report.verdict) = match fit.generator {
        Generator::Art => (
            Some(Runtime::Art),
            None,
            "Android ART's generator.".to_owned(),
        ),
        Generator::HotSpot(strategy) => {
            let verdict = format!(
                "HotSpot's strategy {} ({}).",
                strategy.number(),
                strategy.name()
            );
            (Some(Runtime::Hotspot), Some(strategy.number()), verdict)
        }
    };
    report.notes.extend(fit.notes);
    if fit.explained < examined {
        report.notes.push(
            "The other values may be overridden hash codes, or another thread's or process's."
                .to_owned(),
        );
    }
    Identify {
        hash_bits: fit.bits,
        explained: fit.explained as u64,
        main_thread: fit
            .main_thread
            .map(|(hash, position)| StreamPosition { hash, position }),
        next: fit.next,
        ..report
    }
}
