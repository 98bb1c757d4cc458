//! A shortest path to each of a few objects, confirmed by following it once more from its root.

use super::edges::{Edge, Graph, Node, Strength, in_slot};
use super::roots::Root;
use super::search::Wanted;
use super::trace::{Tracer, trace};
use super::{Searched, may_be_the_vms_own, settle, steps};
use crate::heap::classes::{STACK_CHUNK, Sizing, VIRTUAL_THREAD};
use crate::heap::loaders::Keeper;
use crate::heap::objects::Instance;
use crate::heap::{Heap, Result};
use idhash_report::Reachability;

/// The steps shown at each end of a long path.
const SHOWN_STEPS: usize = 24;
/// Of all paths together, where a run of like steps counts as one.
const MAX_RUNS: usize = 1 << 20;
/// A collection can get in the way of following a path.
const TRIES: usize = 3;

pub struct Path {
    /// The object, as the search has met it.
    pub address: u64,
    pub class_word: u64,
    pub reachability: Reachability,
    pub steps: Vec<String>,
}

/// A step that is taken several times in a row.
#[derive(Clone, Copy)]
struct Run {
    class: usize,
    edge: Edge,
    times: u64,
}

#[derive(Default)]
struct Routes {
    /// For each object found, its runs from the last to the first.
    runs: Vec<Vec<Run>>,
    all_runs: usize,
    roots: Vec<(usize, Root)>,
}

impl Tracer for Routes {
    /// Indexes of the objects found.
    type Trail = Vec<usize>;

    #[inline]
    fn prepend(&mut self, _: &mut Graph, trail: &mut Vec<usize>, holder: Node, edge: Edge) {
        for &index in &*trail {
            match self.runs[index].last_mut().filter(|run| run.class == holder.class && run.edge == edge) {
                Some(run) => run.times += 1,
                None => {
                    self.runs[index].push(Run { class: holder.class, edge, times: 1 });
                    self.all_runs += 1;
                }
            }
        }
        if self.all_runs > MAX_RUNS {
            trail.clear();
        }
    }

    fn merge(&mut self, trail: &mut Vec<usize>, other: Vec<usize>) {
        trail.extend(other);
    }

    fn finish(&mut self, _: &mut Graph, trail: Vec<usize>, root: &Root) {
        self.roots.extend(trail.into_iter().map(|index| (index, root.clone())));
    }
}

/// `targets` are where the objects were last seen, and `is_wanted` knows them by their address and mark word.
pub fn search(
    heap: &Heap,
    targets: &[Instance],
    is_wanted: &dyn Fn(u64, u64) -> bool,
    budget: u64,
) -> Result<Searched<Vec<Path>>> {
    let class_words: Vec<u64> = targets.iter().map(|target| target.class.class_word).collect();
    let is_of_jdk = targets.iter().any(|target| may_be_the_vms_own(heap, &target.class));
    let addresses: &[u64] = &Vec::from_iter(targets.iter().map(|target| target.address));
    let wanted = Wanted { class_words: &class_words, is_wanted, count: targets.len() as u64, addresses, is_of_jdk };
    settle(heap, &wanted, budget, |graph, search| {
        let mut routes = Routes { runs: vec![Vec::new(); search.found.len()], ..Routes::default() };
        trace(graph, search, &mut routes, |_, index| vec![index]);
        let confirm = |(index, root): &(usize, Root)| {
            let ((node, depth), runs) = (search.found[*index], &routes.runs[*index]);
            let is_end = |end: Node| end.class == node.class && is_wanted(end.address, end.word);
            let (_, steps) = (0..TRIES).find_map(|_| follow(graph, root, runs).filter(|(end, _)| is_end(*end)))?;
            let reachability = match search.stages[depth.stage].strength {
                _ if runs.iter().any(|run| matches!(run.edge, Edge::Word(_))) => Reachability::Unknown,
                strength => strength.into(),
            };
            Some(Path { address: node.address, class_word: graph.class(node.class).class_word, reachability, steps })
        };
        let paths: Vec<Path> = routes.roots.iter().filter_map(confirm).collect();
        let strong = paths.iter().filter(|path| path.reachability == Reachability::Strong).count() as u64;
        let has_lost = paths.len() < search.found.len();
        (paths, strong, has_lost)
    })
}

impl From<Strength> for Reachability {
    fn from(strength: Strength) -> Reachability {
        match strength {
            Strength::Strong => Reachability::Strong,
            Strength::Unsure => Reachability::Unknown,
            Strength::Soft => Reachability::Soft,
            Strength::Weak => Reachability::Weak,
        }
    }
}

/// Gives the object that the runs lead to now, and their steps.
fn follow(graph: &mut Graph, root: &Root, runs: &[Run]) -> Option<(Node, Vec<String>)> {
    let objects = graph.heap.objects();
    graph.pages.clear();
    let mut node = graph.node(root.place.read(objects)?)?;
    let (mut steps, mut virtual_thread) = (vec![steps::of_root(graph.heap.jvm, root)], None);
    for (position, run) in runs.iter().rev().enumerate() {
        let holder = graph.instance(node);
        if holder.class.name == VIRTUAL_THREAD {
            virtual_thread = objects.text(&holder, "java.lang.Thread.name");
        }
        if steps::enters_frames(&holder, run.edge) && virtual_thread.is_some() {
            steps = vec![steps::of_virtual_stack(virtual_thread.as_deref())];
        } else if position < SHOWN_STEPS || runs.len() - position <= SHOWN_STEPS + 1 {
            let step = steps::of_edge(objects, &holder, run.edge, true);
            // A collection can hide a root from the search, which then comes to it by a detour.
            if is_lasting_static(graph, &holder, run.edge) {
                steps.clear();
            }
            steps.push(if run.times == 1 { step } else { format!("{step} ({} times)", run.times) });
            steps.extend(steps::of_key(objects, &holder, run.edge).filter(|_| run.times == 1));
        } else if position == SHOWN_STEPS {
            steps.push(format!("({} more steps)", runs.len() - 2 * SHOWN_STEPS - 1));
        }
        // Only the way from a virtual thread to its own frames is left out.
        if ![VIRTUAL_THREAD, STACK_CHUNK].contains(&holder.class.name.as_str())
            && !holder.class.name.ends_with("Continuation")
        {
            virtual_thread = None;
        }
        let next_class = runs.len().checked_sub(position + 2).map(|next| runs[next].class);
        for _ in 0..run.times {
            node = step(graph, Some(node).filter(|node| node.class == run.class)?, run.edge, next_class)?;
        }
    }
    Some((node, steps))
}

fn is_lasting_static(graph: &mut Graph, holder: &Instance, edge: Edge) -> bool {
    let (Edge::Slot(offset), Sizing::Mirror { .. }) = (edge, holder.class.sizing) else { return false };
    let (heap, is_static) =
        (graph.heap, graph.static_offsets(holder).is_some_and(|mut all| all.any(|it| it == offset)));
    let loader_data = heap.objects().mirrored(holder.address).and_then(|klass| heap.jvm.classes.loader_data(klass));
    is_static && loader_data.is_some_and(|data| graph.keeper(data) == Keeper::Jvm)
}

/// An unsure word has several readings, of which the one of `next_class` is meant.
#[inline]
fn step(graph: &mut Graph, holder: Node, edge: Edge, next_class: Option<usize>) -> Option<Node> {
    if let Edge::Slot(offset) = edge {
        let target = in_slot(graph.heap, &mut graph.pages, holder.address + offset)?;
        return graph.node(target);
    }
    let mut targets = Vec::new();
    graph.each_edge(holder, |its, target, _| targets.extend((its == edge).then_some(target)));
    targets.into_iter().filter_map(|target| graph.node(target)).max_by_key(|node| Some(node.class) == next_class)
}
