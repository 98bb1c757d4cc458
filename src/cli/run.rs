//! `idhash run`

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use clap::Args;

use super::outcome::{Failure, Outcome, Status, note};
use super::output::{Format, Output};
use super::stacks::StackArguments;
use idhash_bisect::build_tool;
use idhash_header::hash::shuffle::Shuffle;
use idhash_process::attach::{Archiving, Launcher, Left};
use idhash_process::os::process::Process;
use idhash_process::os::{children, signals};
use idhash_protocol::destination::is_stream;
use idhash_protocol::options::Options;
use idhash_protocol::wire::Stacks;
use idhash_report::render;
use idhash_report::{Body, Report};

#[derive(Args)]
#[command(
    after_help = "Standard output stays the command's. Reports go to standard error, or where -o says:
several JVMs turn run.json into run-PID.json, %p is the pid, and - is standard output.
With --seed or --collide, each JVM gets a line or two instead, unless -o, --format or --stacks asks for the report.

Examples:
  idhash run --strategy 3 -- java App
  idhash run --stacks -o hashes.html -- mvn test"
)]
pub struct Arguments {
    /// Use this hash strategy, as -XX:hashCode=N does
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=5))]
    strategy: Option<u8>,
    /// Choose every hash from this seed, so that the run can be replayed
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<i64>,
    /// With --seed: let it also choose these orders: a list of methods (and constructors), fields and maps; or all, or none
    #[arg(long, value_name = "WHAT", requires = "seed")]
    shuffle: Vec<Shuffle>,
    /// With --seed: an odd seed gives the reverse of the even seed before it, as in bisect
    #[arg(long, requires = "seed")]
    paired: bool,
    /// With --seed: give a test the same hashes alone as in its suite
    #[arg(long, value_name = "test", requires = "seed", value_parser = ["test"], ignore_case = true)]
    #[arg(hide_possible_values = true)]
    key: Option<String>,
    /// Give all instances of this class one hash; * is a wildcard; repeatable
    #[arg(long, value_name = "CLASS")]
    collide: Vec<String>,
    #[command(flatten)]
    stacks: StackArguments,
    /// Any command that starts JVMs: java, mvn, a script
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let status = run_and_report(&arguments)?;
    match status.signal() {
        Some(signal) => signals::die_of(signal),
        None => Ok(Status::Passed(status.code().unwrap_or_default() as u8)),
    }
}

fn run_and_report(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let (stacks, output) = arguments.stacks.open()?;
    let has_place = arguments.stacks.output.names_a_place();
    if output.format == Format::Pprof && !has_place {
        return Err(Failure::usage("pprof is a binary format; give -o FILE"));
    }
    let mut options = Vec::new();
    options.extend(
        arguments
            .strategy
            .map(|strategy| format!("strategy={strategy}")),
    );
    options.extend(arguments.seed.map(|seed| format!("seed={seed}")));
    options.extend(
        arguments
            .shuffle
            .iter()
            .flat_map(|it| it.names())
            .map(|order| format!("shuffle={order}")),
    );
    if arguments.paired {
        options.push("paired".to_owned());
    }
    options.extend(arguments.key.iter().map(|key| format!("key={key}")));
    options.extend(
        arguments
            .collide
            .iter()
            .map(|class| Launcher::option("collide", class.trim())),
    );
    match stacks {
        Stacks::Off => {}
        Stacks::Sampled => options.push("stacks".to_owned()),
        Stacks::All => options.push("stacks=all".to_owned()),
    }
    // Otherwise a JVM would refuse them, perhaps deep inside a build.
    Options::parse(options.join(",").as_bytes(), 0).map_err(Failure::usage)?;

    let launcher = Launcher::new().map_err(Failure::usage)?;
    let archiving = Archiving::of(&arguments.command);
    archiving.iter().for_each(note);
    let chooses = arguments.seed.is_some() || !arguments.collide.is_empty();
    let words = match chooses {
        true => build_tool::with_fresh_tests(&arguments.command, launcher.folder())
            .map_err(Failure::usage)?,
        false => arguments.command.clone(),
    };
    let status = children::run_in_foreground(&mut launcher.command(&words, &options, &[]))
        .map_err(|error| cannot_start(&arguments.command, &error))?;
    let jvms = launcher
        .collect()
        .map_err(|error| Failure::usage(format!("cannot read the reports: {error}")))?;
    if jvms.is_empty() && !matches!(archiving, Some(Archiving::Only(_))) {
        note(Launcher::why_no_jvm(&arguments.command));
    }
    let mut reports = Vec::new();
    let mut has_daemon = false;
    for Left { pid, report } in jvms {
        match report {
            Some(report) => reports.push((pid, report)),
            // It would take the chosen hashes into the user's next build.
            None if chooses && build_tool::is_daemon(&(Process { pid }).arguments()) => {
                launcher.stop(&[Process { pid }]);
            }
            None if (Process { pid }).is_alive() => {
                has_daemon = true;
                note(format_args!(
                    "JVM {pid} is still running, so it has no report; `idhash watch {pid}` reaches it"
                ));
            }
            None => note(format_args!(
                "JVM {pid} left no report: it did not start, crashed or was killed"
            )),
        }
    }
    if has_daemon {
        launcher.keep_folder();
    }
    if output.format != Format::Text && !has_place && !reports.is_empty() {
        note(
            "standard output is the command's, so the report follows here; -o FILE saves it, and -o - prints it there",
        );
    }
    let is_report_wanted = stacks != Stacks::Off || arguments.stacks.output.asks_for_a_report();
    let several = reports.len() > 1;
    for (pid, report) in reports {
        // A whole report for each JVM would push the command's own last words off the screen.
        if let Body::Run(run) = &report.body
            && run.control.is_some()
            && !is_report_wanted
        {
            render::chosen::summary(run).into_iter().for_each(note);
            continue;
        }
        let output = Output {
            file: output
                .file
                .as_ref()
                .map(|file| file_for(file, pid, several)),
            ..output
        };
        match deliver(&report, &output, has_place) {
            // The command's own failure matters more than ours.
            Err(failure) if !status.success() => note(failure.message),
            delivered => delivered?,
        }
        if let Some(file) = output.file.filter(|file| several && !is_stream(file)) {
            note(format_args!(
                "the report of JVM {pid} is in {}",
                file.display()
            ));
        }
    }
    Ok(status)
}

/// With the statuses that a shell gives.
fn cannot_start(command: &[OsString], error: &io::Error) -> Failure {
    let status = if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    };
    Failure {
        status,
        message: children::why_not_started(&command[0], error),
    }
}

/// Standard output belongs to the command, unless the user says `-o -`.
fn deliver(report: &Report, output: &Output, asked_for: bool) -> Result<(), Failure> {
    if asked_for {
        return output.write(report);
    }
    // With standard error closed there is nobody to tell.
    let _ = io::stderr().write_all(&output.render(report)?);
    Ok(())
}

/// `%p` is the pid. Without it, several JVMs turn `run.json` into `run-PID.json`.
fn file_for(file: &Path, pid: u32, several: bool) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if name.contains("%p") {
        file.with_file_name(name.replace("%p", &pid.to_string()))
    } else if several && !is_stream(file) {
        let (stem, extension) = name.split_at(
            name.rfind(".pb.gz")
                .or(name.rfind('.'))
                .unwrap_or(name.len()),
        );
        file.with_file_name(format!("{stem}-{pid}{extension}"))
    } else {
        file.to_owned()
    }
}
