//! `idhash census`

use clap::Args;

use super::heap_dump;
use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::reading::Reading;
use super::select::Selection;
use super::source::{AgentFlags, Source};
use idhash_hotspot::heap;
use idhash_hotspot::inspect::{Counts, Scope};
use idhash_hprof::answers;
use idhash_protocol::wire::{Collection, Reply, Request};
use idhash_report::{Body, Census, CensusReport, Report, Via};

/// For finding the objects that share a hash.
const MAX_HASH_BYTES: u64 = 64 << 20;

#[derive(Args)]
#[command(after_help = "Examples:
  idhash census 4242
  idhash census app.jar --reachable --top 10
  idhash census heap.hprof -o census.html")]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Count only what the roots reach, without a collection
    #[arg(long)]
    reachable: bool,
    /// Load the agent, and read a forked copy of the JVM: a short pause, for up to the heap's size in memory
    #[arg(long)]
    snapshot: bool,
    /// Load the agent, run a full collection, and count in a pause
    #[arg(long)]
    live: bool,
    /// For a heap dump: its JVM's flags, if the sizes that its addresses show are wrong
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open_for_metrics()?;
    let flags = AgentFlags {
        live: arguments.live,
        snapshot: arguments.snapshot,
    };
    let scope = if arguments.reachable {
        Scope::Reachable
    } else {
        Scope::All
    };
    let of_dump = |census| Report::new(Body::Census(Box::new(census)));
    let mut report = match heap_dump::Aimed::at(&arguments.source, &arguments.flags, flags)? {
        Some(dump) if arguments.reachable => of_dump(dump.search(answers::reachable_census)?.0),
        Some(dump) => of_dump(dump.census()?),
        None => of_jvm(&arguments.source, flags, scope)?,
    };
    let mut status = Status::Done;
    if let Body::Census(found) = &mut report.body {
        status = heap_dump::status_of(found);
        arguments
            .selection
            .of_census(&mut found.census, output.format);
    }
    output.write(&report)?;
    Ok(status)
}

pub fn of_jvm_as_it_runs(source: &Source) -> Result<Report, Failure> {
    of_jvm(source, AgentFlags::default(), Scope::All)
}

fn of_jvm(source: &Source, flags: AgentFlags, scope: Scope) -> Result<Report, Failure> {
    let collected = if flags.live {
        Some(collect(source, flags)?)
    } else {
        None
    };
    source.read(flags, &|reading| {
        let mut census = count(reading, scope, flags)?;
        if let Some((collection, pause_ms)) = collected {
            add_collection(&mut census, collection, pause_ms);
        }
        Ok(Body::Census(Box::new(CensusReport {
            vm: reading.vm.clone(),
            origin: reading.origin.clone(),
            census,
        })))
    })
}

fn count(reading: &Reading, scope: Scope, flags: AgentFlags) -> heap::Result<Census> {
    let heap = reading.heap()?;
    let method = match (reading.origin.via, heap.collections.is_frozen()) {
        (Some(Via::Core), _) => "from a core file",
        _ if flags.snapshot => "through the agent, from a forked copy of the JVM",
        (Some(Via::Agent), true) => "through the agent, in a pause",
        (Some(Via::Agent), false) => "from outside, with memory that the agent has lent",
        (_, true) => "from outside, in a pause",
        (_, false) => "from outside, with no agent",
    };
    let census = Counts::take(&heap, scope, MAX_HASH_BYTES.min(heap.access.budget / 2))?
        .report(reading.jvm)?;
    Ok(Census {
        method: method.to_owned(),
        ..census
    })
}

/// Gives what came of it, and its pause in milliseconds.
fn collect(source: &Source, flags: AgentFlags) -> Result<(Collection, f64), Failure> {
    source.way_to_running(flags)?;
    let mut connection = source.target.ask(Request::Collect)?;
    match connection.hear(|| false).map_err(Failure::unreachable)? {
        Reply::Collected { collection, pause } => {
            *source.target.after_collection() = Some(connection);
            Ok((collection, pause.as_secs_f64() * 1e3))
        }
        _ => Err(Failure::unreachable(connection.unexpected())),
    }
}

fn add_collection(census: &mut Census, collection: Collection, pause_ms: f64) {
    census.pause_ms += pause_ms;
    census.live = Some(collection == Collection::Done);
    let why_not = match collection {
        Collection::Done => None,
        Collection::NeverCollects => Some("Epsilon never collects"),
        Collection::Skipped => {
            Some("The JVM skipped the collection, as it does while native code holds an array")
        }
    };
    match why_not {
        None => census.reachable_only = Some(true),
        Some(reason) if census.reachable_only == Some(true) => {
            census.notes.push(format!("{reason}."))
        }
        Some(reason) => census
            .notes
            .push(format!("{reason}, so dead objects are counted too.")),
    }
}
