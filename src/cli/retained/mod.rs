//! `idhash retained`

mod jvm;
mod room;

use clap::Args;

use self::room::Room;
use super::heap_dump::Aimed;
use super::outcome::{Failure, Outcome, Status};
use super::output::OutputArguments;
use super::progress::Progress;
use super::select;
use super::source::{AgentFlags, Source};
use idhash_graph::{Gap, SearchError};
use idhash_header::vm::class_name;
use idhash_hprof::DumpGraph;
use idhash_process::os::memory;
use idhash_report::render::steps;
use idhash_report::{Body, Report, Retained};
use idhash_retained::{Index, RecordError};

#[derive(Args)]
#[command(after_help = "Examples:
  idhash retained 4242
  idhash retained java_pid4242.hprof -o holders.html")]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// List only the N largest holders at each place in the tree, or with 0 all that keep 0.1% of the heap [default: a screenful as text, else 0]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Load the agent, and read a forked copy of the JVM: a short pause, for up to the heap's size in memory
    #[arg(long)]
    snapshot: bool,
    /// For a heap dump: its JVM's flags, if the sizes that its addresses show are wrong
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open_for_holders()?;
    let flags = AgentFlags {
        snapshot: arguments.snapshot,
        live: false,
    };
    let ((mut report, index), is_whole) =
        match Aimed::at(&arguments.source, &arguments.flags, flags)? {
            Some(dump) => dump.search(read_dump)?,
            None => (jvm::read(&arguments.source, flags)?, true),
        };
    memory::release_freed();
    analyse(index, &mut report)?;
    select::holders(&mut report, arguments.top, output.format);
    output.write(&Report::new(Body::Retained(Box::new(report))))?;
    Ok(if is_whole {
        Status::Done
    } else {
        Status::Partial
    })
}

/// An error is the rest of a sentence that starts with the file's name.
fn read_dump(graph: &mut DumpGraph) -> Result<(Retained, Index), String> {
    let too_large = |problem| format!("is too large: {problem}");
    let (room, mut counted) = (Room::of(graph.spare_bytes()), graph.counted());
    room.check(counted.iter().map(|(_, amount)| amount.count).sum())
        .map_err(too_large)?;
    let index =
        Index::record(graph, &room.space, room.trace_bytes).map_err(|error| match error {
            RecordError::NoRoom(no_room) => too_large(room::refusal(&no_room)),
            RecordError::Search(SearchError::TooLarge(large)) => {
                too_large(room::refusal_of_trace(large))
            }
        })?;
    let mut report = graph.empty_retained();
    counted.retain(|(class, _)| !class_name::is_filler(&class.name));
    report.totals.heap_bytes = Some(counted.iter().map(|(_, amount)| amount.bytes).sum());
    report.accuracy.one_moment = true;
    Ok((report, index))
}

/// Completes a report that has what only the source could tell.
fn analyse(index: Index, report: &mut Retained) -> Result<(), Failure> {
    let hides_much = index
        .gaps
        .iter()
        .any(|gap| matches!(gap, Gap::Truncated | Gap::Collecting));
    let unreached = report
        .totals
        .heap_bytes
        .map(|used| used.saturating_sub(index.reached_bytes()));
    report.totals.garbage_bytes = unreached.filter(|_| !hides_much);
    // The report's accuracy tells of the first, and the others concern a few small objects.
    let is_told =
        |gap: &&Gap| !matches!(gap, Gap::Ran | Gap::UnexportedVmRoots | Gap::LeftOutOfDump);
    for &gap in index.gaps.iter().filter(is_told) {
        report.notes.push(format!(
            "A holder may be missing, since {}.",
            steps::gap(gap)
        ));
    }

    let progress = Progress::start("analysing");
    let analysed = index.analyse(report, &|stage| progress.show(stage));
    analysed.map_err(|no_room| Failure::unreachable(room::refusal(&no_room)))?;
    let outside = &mut report.outside_heap;
    let parts = [
        outside.heap_resident_bytes,
        outside.stack_bytes,
        outside.code_bytes,
        outside.file_bytes,
    ];
    let explained: u64 = parts
        .into_iter()
        .chain([outside.direct_bytes, outside.metaspace_bytes])
        .flatten()
        .sum();
    // A buffer that was never written to is not resident, so the parts can be more than the whole.
    outside.unexplained_bytes = outside
        .resident_bytes
        .and_then(|resident| resident.checked_sub(explained));
    Ok(())
}
