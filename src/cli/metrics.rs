//! `idhash metrics`

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, SystemTime};

use clap::Args;

use super::outcome::{Failure, Outcome, Status, note};
use super::output::Output;
use super::running::Way;
use super::select::Selection;
use super::source::Source;
use super::target::seconds;
use super::{census, locks};
use idhash_process::attach;
use idhash_process::os::process::Process;
use idhash_report::render::prometheus::{self, Attempt};
use idhash_report::{Body, ListedJvm, Report};

#[derive(Args)]
#[command(
    after_help = "It exits with 3 if a JVM could not be read, and still writes the metrics of the others.

Examples:
  idhash metrics -o /var/lib/prometheus/node-exporter/idhash.prom
  idhash metrics --no-census"
)]
pub struct Arguments {
    /// Replace this file in one step [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave out the classes, and report only threads and locks
    #[arg(long)]
    no_census: bool,
    /// Go on to the next read after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "120")]
    timeout: Duration,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = Output::of_metrics(arguments.output)?;
    let (jvms, mut attempts) = (attach::list(), Vec::new());
    for jvm in &jvms {
        attempts.extend(attempt(
            jvm,
            "locks",
            |source| locks::read(source, false),
            arguments.timeout,
        ));
        if !arguments.no_census {
            attempts.extend(attempt(
                jvm,
                "census",
                census::of_jvm_as_it_runs,
                arguments.timeout,
            ));
        }
    }
    for report in attempts.iter_mut().filter_map(|it| it.report.as_mut()) {
        if let Body::Census(found) = &mut report.body {
            arguments
                .selection
                .of_census(&mut found.census, output.format);
        }
    }
    output.write_bytes(prometheus::of_host(&attempts, SystemTime::now()).as_bytes())?;
    if attempts.iter().all(|attempt| attempt.report.is_some()) {
        Ok(Status::Done)
    } else {
        Ok(Status::Unread)
    }
}

/// `None` if the JVM has ended meanwhile.
fn attempt<'j>(
    jvm: &'j ListedJvm,
    command: &'static str,
    read: fn(&Source) -> Result<Report, Failure>,
    timeout: Duration,
) -> Option<Attempt<'j>> {
    // Linux can block a read of a process for good, so each has a thread that can be left behind.
    let (source, (sender, receiver)) =
        (Source::new(jvm.pid.to_string(), Way::Auto), mpsc::channel());
    let _ = thread::Builder::new().spawn(move || sender.send(read(&source)));
    let report = match receiver.recv_timeout(timeout) {
        Ok(Ok(report)) => Some(report),
        _ if !(Process { pid: jvm.pid }).is_alive() => return None,
        Ok(Err(failure)) => {
            // The remedies that follow are commands for one JVM.
            let problem = failure.message.split(" These ").next().unwrap_or_default();
            note(format_args!("no {command} of JVM {}: {problem}", jvm.pid));
            None
        }
        Err(_) => {
            note(format_args!(
                "no {command} of JVM {}: there was no answer within {timeout:?}; --timeout allows more",
                jvm.pid
            ));
            None
        }
    };
    Some(Attempt {
        jvm,
        command,
        report,
    })
}
