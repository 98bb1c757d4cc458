//! A short path to each of a few objects.

use std::ops::ControlFlow;

use crate::class::Role;
use crate::confirm::{Chain, Confirmer, Link};
use crate::graph::{Edge, Gap, Object, ObjectGraph, follow};
use crate::routes::{Route, Routes, SearchError, gaps_after, thread_local_of};
use crate::steps::Step;
use crate::strength::Strength;
use crate::trace::{Reached, Visitor, trace};
use crate::values::{self, Shown, Values};

/// The steps shown at each end of a long path.
const SHOWN_STEPS: usize = 24;
const VIRTUAL_THREAD: &str = "java.lang.VirtualThread";

#[derive(Clone, Debug, PartialEq)]
pub struct PathStep {
    pub step: Step,
    /// How often it is taken in a row.
    pub times: u64,
    /// For the step from a map's entry to its value, the entry's key and that key's identity hash.
    pub key: Option<(Shown, Option<u32>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// As the trace has met it.
    pub object: Object,
    pub strength: Strength,
    pub steps: Vec<PathStep>,
}

#[derive(Debug)]
pub struct Paths {
    pub paths: Vec<Path>,
    pub gaps: Vec<Gap>,
}

struct Seeker<'s, R, W> {
    is_wanted: &'s W,
    count: usize,
    routes: Routes<R>,
    found: Vec<Reached>,
}

impl<G: ObjectGraph, W: Fn(&G, Object) -> bool> Visitor<G> for Seeker<'_, G::Root, W> {
    fn root(&mut self, root: G::Root) {
        self.routes.add_root(root);
    }

    #[inline]
    fn discovered(&mut self, graph: &mut G, holder: Object, number: u32, edges: &[Edge]) {
        self.routes.add_holder(graph, holder, number, edges);
    }

    #[inline(always)]
    fn object(&mut self, graph: &mut G, reached: Reached) -> ControlFlow<()> {
        if graph.class(reached.object.class).role == Role::ThreadLocal {
            self.routes.add_thread_local(graph, reached);
        }
        if (self.is_wanted)(graph, reached.object) {
            self.found.push(reached);
            if self.found.len() >= self.count {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn forget_fleeting(&mut self) {
        self.found.retain(|reached| reached.is_settled);
    }

    fn forget_all(&mut self) {
        (self.routes, self.found) = Default::default();
    }

    fn bytes(&self) -> u64 {
        self.routes.bytes()
    }
}

/// Searches until `count` objects are found, or nothing more is reachable.
pub fn search<G: ObjectGraph>(
    graph: &mut G,
    is_wanted: &impl Fn(&G, Object) -> bool,
    count: usize,
    values: Values,
    budget: u64,
) -> Result<Paths, SearchError<G::Error>> {
    let mut seeker = Seeker {
        is_wanted,
        count,
        routes: Routes::default(),
        found: Vec::new(),
    };
    let traced = trace(graph, &mut seeker, Strength::Weak, budget).map_err(SearchError::Graph)?;
    let mut paths = Paths {
        paths: Vec::new(),
        gaps: gaps_after(graph, traced, budget)?,
    };
    let mut confirmer = Confirmer::new(graph, seeker.routes.tree.objects());
    for Reached {
        object,
        number,
        strength,
        ..
    } in seeker.found
    {
        let route = seeker.routes.route_to(number);
        let steps = if route.hops.is_empty() {
            // One edge was read at one moment.
            Some(vec![once(Step::Root(
                confirmer.graph.root_kind(&route.root),
            ))])
        } else {
            let is_end =
                |graph: &G, end: Object| end.class == object.class && is_wanted(graph, end);
            let describe = |graph: &mut G, chain: &Chain| {
                describe(graph, &seeker.routes, &route, chain, values)
            };
            confirmer
                .confirm(&route, &is_end, describe)
                .map_err(SearchError::Graph)?
        };
        match steps {
            Some(steps) => paths.paths.push(Path {
                object,
                strength,
                steps,
            }),
            None if confirmer.graph.can_change() => paths.gaps.insert(0, Gap::Ran),
            None => paths.gaps.insert(0, Gap::UnreadableObjects),
        }
    }
    Ok(paths)
}

fn once(step: Step) -> PathStep {
    PathStep {
        step,
        times: 1,
        key: None,
    }
}

fn describe<G: ObjectGraph>(
    graph: &mut G,
    routes: &Routes<G::Root>,
    route: &Route<G::Root>,
    chain: &Chain,
    values: Values,
) -> Vec<PathStep> {
    let mut steps = vec![once(Step::Root(graph.root_kind(&route.root)))];
    let mut links = &chain.links[..];
    if let Some((name, rest)) = after_virtual_thread(graph, links) {
        (steps[0], links) = (once(Step::Frames(Some(name))), rest);
    }
    let is_mirror = |link: &Link| graph.class(link.holder.class).role == Role::Mirror;
    let runs: Vec<&[Link]> = links
        .chunk_by(|a, b| a.holder.class == b.holder.class && a.edge == b.edge && !is_mirror(a))
        .collect();
    for (position, run) in runs.iter().enumerate() {
        if position >= SHOWN_STEPS && runs.len() - position > SHOWN_STEPS + 1 {
            if position == SHOWN_STEPS {
                steps.push(once(Step::More(Some(
                    (runs.len() - 2 * SHOWN_STEPS - 1) as u64,
                ))));
            }
            continue;
        }
        let Link { holder, edge } = run[0];
        let mirrored = graph.mirrored(holder);
        let mut step = Step::along(graph, holder.class, mirrored, edge);
        if step == Step::Loaded(None) {
            let held = runs
                .get(position + 1)
                .map_or(chain.end, |next| next[0].holder);
            step = Step::Loaded(
                graph
                    .mirrored(held)
                    .and_then(|mirrored| graph.mirrored_name(mirrored)),
            );
        }
        if steps.len() == 1 && step.replaces(&steps[0].step) {
            steps.clear();
        }
        let is_to_value = step
            .field()
            .is_some_and(|field| matches!(field.name.as_str(), "value" | "val"));
        let mut key = None;
        if is_to_value && graph.class(holder.class).role == Role::ThreadLocalEntry {
            step = Step::ThreadLocal(
                thread_local_of(graph, holder).and_then(|it| routes.thread_local_field(graph, it)),
            );
        } else if is_to_value && run.len() == 1 {
            key = key_of(graph, holder, values);
        }
        steps.push(PathStep {
            step,
            times: run.len() as u64,
            key,
        });
    }
    steps
}

/// The name of the last virtual thread in whose own frames the path goes on, and the links from there.
fn after_virtual_thread<'l, G: ObjectGraph>(
    graph: &mut G,
    links: &'l [Link],
) -> Option<(String, &'l [Link])> {
    let enters_frames = |link: &Link| {
        matches!(link.edge, Edge::Frame(_) | Edge::Word(_))
            && graph.class(link.holder.class).role == Role::Frames
    };
    let position = links.iter().rposition(enters_frames)?;
    let is_on_the_way = |link: &&Link| {
        let class = graph.class(link.holder.class);
        class.role == Role::Frames || class.name.ends_with("Continuation")
    };
    let thread = links[..position]
        .iter()
        .rfind(|link| !is_on_the_way(link))?
        .holder;
    if graph.class(thread.class).name != VIRTUAL_THREAD {
        return None;
    }
    let name = follow(graph, thread, "name")?;
    Some((values::text(graph, name)?.0, &links[position + 1..]))
}

/// The key of a map's entry. That of a weak map is what the entry refers to.
fn key_of<G: ObjectGraph>(
    graph: &mut G,
    entry: Object,
    values: Values,
) -> Option<(Shown, Option<u32>)> {
    let key = follow(graph, entry, "key").or_else(|| follow(graph, entry, "referent"))?;
    Some((values::of_key(graph, key, values), graph.identity_hash(key)))
}
