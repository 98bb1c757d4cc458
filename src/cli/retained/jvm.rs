//! What `retained` reads from a running JVM or a core file. The analysis comes later, when a pause is over.

use std::cell::RefCell;
use std::time::Instant;

use super::room::{self, Room};
use crate::cli::outcome::Failure;
use crate::cli::reading::Reading;
use crate::cli::source::{AgentFlags, Source};
use idhash_graph::{Gap, ObjectGraph, SearchError};
use idhash_hotspot::heap::graph::{JvmGraph, with_graph};
use idhash_hotspot::heap::{self, Heap, collectors};
use idhash_hotspot::inspect::{self, Counts, Scope};
use idhash_hotspot::runtime::threads::Threads;
use idhash_process::attach::PerfData;
use idhash_process::os::process::Process;
use idhash_process::os::resident::Resident;
use idhash_report::{Body, OutsideHeap, Retained, Via};
use idhash_retained::{Index, RecordError};

const SMALLEST_OBJECT_BYTES: u64 = 16;

/// An index, or why there is no room for it.
type Indexed = Result<Index, String>;

pub fn read(source: &Source, flags: AgentFlags) -> Result<(Retained, Index), Failure> {
    let indexed = RefCell::new(None);
    let report = source.read(flags, &|reading| {
        // That of an earlier attempt would take room.
        indexed.take();
        let (heap, mut report) = (
            reading.heap()?,
            Retained::empty(reading.vm.clone(), reading.origin.clone()),
        );
        indexed.replace(Some(with_graph(&heap, |graph| {
            record(&heap, graph, &mut report)
        })??));
        report.outside_heap = outside_heap(reading, &heap);
        Ok(Body::Retained(Box::new(report)))
    })?;
    match (report.body, indexed.take()) {
        (Body::Retained(report), Some(index)) => {
            Ok((*report, index.map_err(Failure::unreachable)?))
        }
        _ => unreachable!("an answer leaves both"),
    }
}

fn record(heap: &Heap, graph: &mut JvmGraph, report: &mut Retained) -> heap::Result<Indexed> {
    let (room, began) = (Room::of(heap.access.budget), Instant::now());
    let collections_before = heap.collections.count()?;
    graph.settle()?;
    let used_before = graph.used_bytes();
    // Most heaps pass even if they are all tiny objects. The others are counted.
    if room.check(used_before / SMALLEST_OBJECT_BYTES).is_err() {
        let objects = Counts::take(heap, Scope::All, 0)?
            .report(heap.jvm)?
            .totals
            .instances;
        if let Err(refusal) = room.check(objects) {
            return Ok(Err(refusal));
        }
    }
    let index = match Index::record(graph, &room.space, room.trace_bytes) {
        Ok(index) if index.gaps.contains(&Gap::Collected) => {
            return Err(heap::Error::KeptChanging(began.elapsed()));
        }
        Ok(index) => index,
        Err(RecordError::NoRoom(no_room)) => return Ok(Err(room::refusal(&no_room))),
        Err(RecordError::Search(SearchError::TooLarge(large))) => {
            return Ok(Err(room::refusal_of_trace(large)));
        }
        Err(RecordError::Search(SearchError::Graph(error))) => return Err(error),
    };
    let (used, epoch, accuracy) = (graph.used_bytes(), graph.epoch(), &mut report.accuracy);
    report.totals.heap_bytes = Some(used);
    accuracy.one_moment = !index.gaps.contains(&Gap::Ran) && index.interruptions == 0;
    if !accuracy.one_moment {
        accuracy.collections = heap
            .collections
            .count()?
            .wrapping_sub(collections_before)
            .into();
        // What was made during the search is at most what the heap grew by, or else what a collection left young.
        let is_uncollected = index.interruptions == 0
            && matches!(graph.settle(), Ok(Some(_)))
            && graph.epoch() == epoch;
        let made = if is_uncollected {
            graph.used_bytes().saturating_sub(used)
        } else {
            u64::MAX
        };
        accuracy.uncertain_bytes = made.min(index.fleeting_bytes());
    }
    Ok(Ok(index))
}

fn outside_heap(reading: &Reading, heap: &Heap) -> OutsideHeap {
    let tables = reading.jvm.tables;
    let threads = Threads::read(tables).and_then(|threads| threads.all()).ok();
    let stacks: Vec<_> = threads
        .iter()
        .flatten()
        .map(|thread| thread.stack.clone())
        .collect();
    let pid = reading
        .vm
        .reachable_pid()
        .filter(|_| reading.origin.via != Some(Via::Core));
    let resident = pid.and_then(|pid| {
        Resident::of(
            Process { pid },
            collectors::reserved(tables).unwrap_or(0..0),
            &stacks,
        )
    });
    let loaders = inspect::metaspace_by_loader(heap).ok();
    // The JVM's own figure is complete, but only as new as its last collection.
    let counted =
        PerfData::in_memory(tables).and_then(|counters| counters.long("sun.gc.metaspace.used"));
    let added_up = loaders
        .as_ref()
        .map(|loaders| loaders.iter().map(|loader| loader.metaspace_bytes).sum());
    OutsideHeap {
        resident_bytes: resident.as_ref().map(|it| it.all),
        heap_resident_bytes: resident.as_ref().map(|it| it.heap),
        stack_bytes: resident.as_ref().map(|it| it.stacks),
        code_bytes: resident.as_ref().map(|it| it.code),
        file_bytes: resident.as_ref().map(|it| it.files),
        threads: threads.map(|threads| threads.len() as u64),
        metaspace_bytes: counted.max(added_up).filter(|&bytes| bytes > 0),
        loaders,
        ..OutsideHeap::default()
    }
}
