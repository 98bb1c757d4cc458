//! What `find` and `census --reachable` say of a dump.

use std::convert::Infallible;
use std::ops::ControlFlow;

use crate::graph::DumpGraph;
use idhash_graph::selection::Selection;
use idhash_graph::trace::{self, End, Reached, Visitor};
use idhash_graph::values::{self, Values};
use idhash_graph::{Class, Gap, Object, ObjectGraph, Role, SearchError, Strength, holders, paths};
use idhash_report::census::Count;
use idhash_report::render::bytes;
use idhash_report::render::reading::Circumstances;
use idhash_report::{CensusReport, Find, Match, Word, finding};

/// An error is the rest of a sentence that starts with the file's name.
type Answer<T> = Result<T, String>;

/// The instances of a class, with their `top` largest holders unless that is `None`.
pub fn find_instances(graph: &mut DumpGraph, name: &str, top: Option<usize>) -> Answer<Find> {
    let (mut find, counted) = (empty_find(graph), graph.counted());
    let selection = Selection::of(name, &counted);
    find.add_instances(name, &selection);
    let Some(top) = top else { return Ok(find) };
    if find.found == 0 {
        find.holders = Some(Vec::new());
        return Ok(find);
    }

    let (is_wanted, budget) = (|class: &Class| selection.has(class), graph.spare_bytes());
    let holders =
        holders::search(graph, &is_wanted, top, budget).map_err(|error| refusal(graph, error))?;
    let gap = finding::gap_for(
        &holders.gaps,
        counted
            .iter()
            .map(|(class, _)| class)
            .filter(|it| is_wanted(it)),
    );
    find.add_holders(holders, gap);
    Ok(completed(graph, find))
}

pub fn find_object(
    graph: &mut DumpGraph,
    address: u64,
    values: Values,
    wants_path: bool,
) -> Answer<Find> {
    let mut find = Find {
        address: Some(Word(address)),
        ..empty_find(graph)
    };
    let Some(object) = graph.object(address) else {
        find.notes.push(
            "Collections move objects, and one runs before most dumps. So take the address from the dump itself."
                .to_owned(),
        );
        return Ok(find);
    };
    let class = graph.class(object.class).clone();
    let mut described = Match::of(
        class.name.clone(),
        object.bytes,
        None,
        &values::of(graph, object, values),
    );
    if wants_path {
        let (is_it, budget) = (
            |_: &DumpGraph, met: Object| met.id == address,
            graph.spare_bytes(),
        );
        let found = paths::search(graph, &is_it, 1, values, budget)
            .map_err(|error| refusal(graph, error))?;
        described.add_path(
            found.paths.first(),
            finding::gap_for(&found.gaps, [&class].into_iter()),
        );
    }
    (find.found, find.matches) = (1, vec![described]);
    Ok(completed(graph, find))
}

fn empty_find(graph: &DumpGraph) -> Find {
    let contents = graph.contents();
    let mut find = Find::empty(contents.vm(), contents.origin.clone());
    find.notes.extend(
        contents
            .damage
            .iter()
            .map(|damage| format!("The dump {damage}. What follows that place is missed.")),
    );
    find.notes
        .extend(contents.doubt_of_format().map(str::to_owned));
    find
}

fn completed(graph: &mut DumpGraph, mut find: Find) -> Find {
    find.blame_unsure_steps_on(Gap::LeftOutOfDump);
    if find.has_finalizing() {
        find.finalizer = graph.stack_of("java/lang/ref/Finalizer$FinalizerThread");
    }
    find
}

fn refusal(graph: &DumpGraph, _: SearchError<Infallible>) -> String {
    too_large(graph)
}

fn too_large(graph: &DumpGraph) -> String {
    let limit = bytes(graph.contents().scan.most_bytes as u64);
    format!(
        "needs more than the {limit} of memory that idhash may take, to follow its references; read it where more memory is free"
    )
}

/// By the index of the class.
struct Counter(Vec<Count>);

impl Visitor<DumpGraph> for Counter {
    #[inline(always)]
    fn object(
        &mut self,
        graph: &mut DumpGraph,
        Reached { object, .. }: Reached,
    ) -> ControlFlow<()> {
        while self.0.len() <= object.class as usize {
            let is_array = graph.class(self.0.len() as u32).role == Role::Array;
            self.0.push(if is_array {
                Count::of_arrays(graph.contents().format.alignment)
            } else {
                Count::default()
            });
        }
        self.0[object.class as usize].add_many(1, object.bytes, object.length);
        ControlFlow::Continue(())
    }

    fn forget_fleeting(&mut self) {}

    fn forget_all(&mut self) {
        self.0.clear();
    }

    fn bytes(&self) -> u64 {
        (self.0.capacity() * size_of::<Count>()) as u64
    }
}

/// Of what a full collection would leave.
pub fn reachable_census(graph: &mut DumpGraph) -> Answer<CensusReport> {
    let (mut counter, budget) = (Counter(Vec::new()), graph.spare_bytes());
    let Ok(traced) = trace::trace(graph, &mut counter, Strength::Finalizer, budget);
    if traced.end == End::TooLarge {
        return Err(too_large(graph));
    }
    let mut gaps = graph.gaps();
    if traced.has_unreadable && !gaps.contains(&Gap::UnreadableObjects) {
        gaps.push(Gap::UnreadableObjects);
    }
    let mut report = graph.census_of(counter.0);
    let reading = Circumstances {
        is_frozen: true,
        is_collecting: false,
        collections: 0,
        gaps_of_trace: Some(gaps),
        skipped_bytes: 0,
    };
    report.census.reachable_only = Some(true);
    report.census.notes.extend(reading.notes());
    report.census.notes.push(
        "A few of the JDK's own objects are missing, since a dump does not tell what holds them."
            .to_owned(),
    );
    Ok(report)
}
