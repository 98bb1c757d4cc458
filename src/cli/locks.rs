//! `idhash locks`

use std::panic::resume_unwind;
use std::thread;
use std::time::Duration;

use clap::Args;

use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::running::{self, Moment};
use super::source::{AgentFlags, Source};
use super::target::seconds;
use idhash_hotspot::heap;
use idhash_hotspot::inspect;
use idhash_hotspot::locks::sampler::{self, Sampling};
use idhash_hotspot::memory::NativeThreads;
use idhash_process::os::process::Process;
use idhash_process::os::signals::Interrupt;
use idhash_process::os::stop_each::ThreadStopper;
use idhash_report::{Body, Report};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash locks 4242
  idhash locks app.jar --all --pause
  idhash locks 4242 -d 30 -o contention.html
  idhash locks core.4242")]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// List every thread, with all its frames, its native id and its processor time
    #[arg(long)]
    all: bool,
    /// Sample for this long, to rank the locks by the time waited for them; --pause then stops running threads one at a time
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["all", "fail_on_deadlock"])]
    duration: Option<Duration>,
    /// Exit with 1 if there is a deadlock, and with 3 if that is unknown
    #[arg(long)]
    fail_on_deadlock: bool,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    if let Some(duration) = arguments.duration {
        let output = arguments.output.open_for_stacks()?;
        // A thread of the JVM's that was too slow to stop is let go only when the thread that asked for it ends.
        let sampled =
            thread::scope(|scope| scope.spawn(|| sample(&arguments.source, duration)).join());
        output.write(&sampled.unwrap_or_else(|panic| resume_unwind(panic))?)?;
        return Ok(Status::Done);
    }
    let output = arguments.output.open_for_metrics()?;
    let report = read(&arguments.source, arguments.all)?;
    output.write(&report)?;
    match &report.body {
        Body::Locks(locks) if arguments.fail_on_deadlock => match &locks.deadlocks {
            Some(deadlocks) => Ok(Status::finding_if(!deadlocks.is_empty())),
            None => Err(Failure::unreachable(
                "whether there is a deadlock is unknown; the report says why",
            )),
        },
        _ => Ok(Status::Done),
    }
}

pub fn read(source: &Source, lists_all: bool) -> Result<Report, Failure> {
    source.read(AgentFlags::default(), &|reading| {
        let (vm, origin) = (reading.vm.clone(), reading.origin.clone());
        let locks = inspect::locks(&reading.heap()?, lists_all, vm, origin)?;
        Ok(Body::Locks(Box::new(locks)))
    })
}

fn sample(source: &Source, duration: Duration) -> Result<Report, Failure> {
    source.needs_running_jvm("-d")?;
    let (way, moment) = source.way_to_running(AgentFlags::default())?;
    let cannot_stop = |error| {
        Failure::unreachable(format!(
            "the JVM's threads cannot be stopped by ptrace: {error}; leave out --pause"
        ))
    };
    let stopper = match moment {
        Moment::Paused(limit) => Some(
            ThreadStopper::new(
                Process {
                    pid: source.target.pid()?,
                },
                limit,
            )
            .map_err(cannot_stop)?,
        ),
        Moment::Running | Moment::Snapshot => None,
    };
    let body = running::read(&source.target, way, Moment::Running, &|reading| {
        let interrupt = Interrupt::catch().ok();
        let is_interrupted = || {
            interrupt
                .as_ref()
                .is_some_and(|interrupt| interrupt.take().is_some())
        };
        let sampling = Sampling {
            duration,
            stopper: stopper
                .as_ref()
                .map(|stopper| stopper as &dyn NativeThreads),
            goes_on: &|| {
                !is_interrupted() && !stopper.as_ref().is_some_and(ThreadStopper::has_failed)
            },
        };
        let heap = reading.heap()?;
        let samples = sampler::sample(&heap, &sampling)?;
        if stopper.as_ref().is_some_and(ThreadStopper::has_failed) {
            return Err(heap::Error::Ended);
        }
        let mut found =
            inspect::contention(&heap, &samples, reading.vm.clone(), reading.origin.clone());
        found.pause_ms = stopper
            .as_ref()
            .map_or(0.0, |stopper| stopper.longest_stop().as_secs_f64() * 1e3);
        Ok(Body::Contention(Box::new(found)))
    });
    match stopper.and_then(ThreadStopper::into_failure) {
        Some(error) => Err(cannot_stop(error)),
        None => Ok(Report::new(body?)),
    }
}
