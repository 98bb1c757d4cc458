//! What holds the many instances of a class: their paths, folded until like ones are one.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::edges::{Edge, Graph, Node};
use super::roots::Root;
use super::search::Wanted;
use super::trace::{Tracer, trace};
use super::{Searched, may_be_the_vms_own, settle, steps};
use crate::heap::classes::MIRROR;
use crate::heap::{Heap, Result};
use idhash_report::{Holder, Reachability};

/// What one traced instance takes at most, while the way back is searched.
const BYTES_PER_INSTANCE: u64 = 256;
const MAX_TRACED: u64 = 500_000;
/// Of a longer path, the steps near the root are left out.
const MAX_STEPS: usize = 48;
const MAX_PATHS: usize = 1 << 16;

pub struct Holders {
    /// Largest first.
    pub all: Vec<Holder>,
    /// Each traced instance stands for so many.
    pub one_in: u64,
}

/// What a step does in a folded path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A field of an object of this class. A second one in a path closes a chain or a cycle.
    Field(usize),
    Elements,
    /// Anything inside one of the JDK's collections.
    Collection,
    /// A virtual thread's frames, which nothing before explains better.
    Frames,
    Other,
}

struct Step {
    text: String,
    role: Role,
    is_unsure: bool,
}

/// A path is its first step and the index of the rest. The empty paths have no step, but the instances' class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Link {
    End(usize, Reachability),
    Step(usize, usize),
}

#[derive(Default)]
struct Folder {
    steps: Vec<Step>,
    /// By the holder's class, or its address if it is a `Class` object, and the edge without an index.
    step_indexes: HashMap<(u64, Edge), usize>,
    links: Vec<Link>,
    link_indexes: HashMap<Link, usize>,
    /// What a path becomes with a step before it.
    folded: HashMap<(usize, usize), usize>,
    counts: HashMap<(Vec<String>, Reachability), u64>,
}

impl Folder {
    fn link(&mut self, link: Link) -> usize {
        *self.link_indexes.entry(link).or_insert_with(|| {
            self.links.push(link);
            self.links.len() - 1
        })
    }

    /// The index of the path, and of each shorter end of it.
    fn ends(&self, path: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(path), |&path| match self.links[path] {
            Link::Step(_, rest) => Some(rest),
            Link::End(..) => None,
        })
    }

    fn role(&self, path: usize) -> Role {
        match self.links[path] {
            Link::Step(step, _) => self.steps[step].role,
            Link::End(class, _) => Role::Field(class),
        }
    }

    fn step(&mut self, graph: &Graph, holder: Node, edge: Edge) -> usize {
        let class = graph.class(holder.class);
        let key = match edge {
            Edge::Slot(_) if class.elements().is_some() => (holder.class as u64, Edge::Slot(0)),
            Edge::Frame(_) => (holder.class as u64, Edge::Frame(0)),
            Edge::Word(_) => (holder.class as u64, Edge::Word(0)),
            _ if class.name == MIRROR => (holder.address, edge),
            _ => (holder.class as u64, edge),
        };
        *self.step_indexes.entry(key).or_insert_with(|| {
            let object = graph.instance(holder);
            let role = match edge {
                _ if steps::enters_frames(&object, edge) => Role::Frames,
                Edge::Slot(_) | Edge::Word(_) if class.elements().is_some() => Role::Elements,
                Edge::Slot(_) if is_of_collections(&class.name) => Role::Collection,
                Edge::Slot(_) if class.name != MIRROR => Role::Field(holder.class),
                _ => Role::Other,
            };
            let text = match role {
                Role::Collection => format!("{}[*]", class.name),
                _ => steps::of_edge(graph.heap.objects(), &object, edge, false),
            };
            self.steps.push(Step { text, role, is_unsure: matches!(edge, Edge::Word(_)) });
            self.steps.len() - 1
        })
    }

    fn fold(&mut self, step: usize, path: usize) -> usize {
        let (role, first) = (self.steps[step].role, self.role(path));
        let same_class = self.ends(path).find(|&end| matches!(role, Role::Field(_)) && self.role(end) == role);
        let rest = match (role, first, self.links[path]) {
            (_, Role::Frames, _) => return path,
            _ if same_class.is_some() => return same_class.unwrap_or(path),
            _ if self.ends(path).count() > MAX_STEPS || self.links.len() > MAX_PATHS => return path,
            (Role::Elements, _, Link::Step(next, _)) if next == step => return path,
            (Role::Collection, ..) => {
                let is_inside = |&end: &usize| matches!(self.role(end), Role::Elements | Role::Collection);
                self.ends(path).find(|end| !is_inside(end)).unwrap_or(path)
            }
            _ => path,
        };
        self.link(Link::Step(step, rest))
    }
}

/// One of the JDK's collections, or a part of one.
fn is_of_collections(name: &str) -> bool {
    let package = name.rsplit_once('.').map_or("", |(package, _)| package);
    let simple = &name[package.len()..];
    let kinds = ["List", "Map", "Set", "Queue", "Deque", "Vector", "Stack", "Hashtable", "Collections", "Properties"];
    matches!(package, "java.util" | "java.util.concurrent") && kinds.iter().any(|kind| simple.contains(kind))
}

impl Tracer for Folder {
    /// Paths, each with its number of instances.
    type Trail = Vec<(usize, u64)>;

    fn prepend(&mut self, graph: &mut Graph, trail: &mut Self::Trail, holder: Node, edge: Edge) {
        let step = self.step(graph, holder, edge);
        for (path, _) in &mut *trail {
            let known = self.folded.get(&(step, *path)).copied();
            let folded = known.unwrap_or_else(|| self.fold(step, *path));
            self.folded.extend(known.is_none().then_some(((step, *path), folded)));
            *path = folded;
        }
    }

    fn merge(&mut self, trail: &mut Self::Trail, other: Self::Trail) {
        for (path, count) in other {
            match trail.iter_mut().find(|(known, _)| *known == path) {
                Some((_, sum)) => *sum += count,
                None => trail.push((path, count)),
            }
        }
    }

    fn finish(&mut self, graph: &mut Graph, trail: Self::Trail, root: &Root) {
        let root = steps::of_root(graph.heap.jvm, root);
        for (path, count) in trail {
            let (mut texts, mut reachability, mut is_unsure) = (Vec::new(), Reachability::Unknown, false);
            texts.extend((self.role(path) != Role::Frames).then(|| root.clone()));
            let is_cut = self.ends(path).count() > MAX_STEPS || self.links.len() > MAX_PATHS;
            texts.extend(is_cut.then(|| "(perhaps more steps)".to_owned()));
            for link in self.ends(path).map(|end| self.links[end]) {
                match link {
                    Link::Step(step, _) => {
                        texts.push(self.steps[step].text.clone());
                        is_unsure |= self.steps[step].is_unsure;
                    }
                    Link::End(_, its) if !is_unsure => reachability = its,
                    Link::End(..) => {}
                }
            }
            *self.counts.entry((texts, reachability)).or_default() += count;
        }
    }
}

/// For the classes with these class words, of which a walk has counted `instances`.
pub fn search(heap: &Heap, class_words: &[u64], instances: u64, budget: u64) -> Result<Searched<Holders>> {
    let one_in = instances.div_ceil(MAX_TRACED.min(budget / 2 / BYTES_PER_INSTANCE).max(1)).max(1);
    let is_sampled = |address: u64, _| {
        let mixed = (address ^ address >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 32).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32).is_multiple_of(one_in)
    };
    // Neither a sample nor a running JVM has a known number of instances to stop at.
    let count = if one_in > 1 || heap.collections.can_change() { u64::MAX } else { instances };
    let is_of_jdk =
        class_words.iter().filter_map(|&word| heap.classes.get(word)).any(|it| may_be_the_vms_own(heap, &it));
    let wanted = Wanted { class_words, is_wanted: &is_sampled, count, addresses: &[], is_of_jdk };
    settle(heap, &wanted, budget / 2, |graph, search| {
        let mut folder = Folder::default();
        trace(graph, search, &mut folder, |folder, index| {
            let (node, depth) = search.found[index];
            vec![(folder.link(Link::End(node.class, search.stages[depth.stage].strength.into())), 1)]
        });
        let holder = |((path, reachability), count)| Holder { count: count * one_in, path, reachability };
        let mut all: Vec<Holder> = folder.counts.into_iter().map(holder).collect();
        all.sort_by(|a, b| (Reverse(a.count), &a.path).cmp(&(Reverse(b.count), &b.path)));
        let traced = all.iter().map(|holder| holder.count).sum::<u64>();
        let strong = all.iter().filter(|it| it.reachability == Reachability::Strong).map(|it| it.count).sum::<u64>();
        // A sample is within a few per cent, and a second search would give the same one.
        let is_all = strong >= if one_in > 1 { instances - instances / 50 } else { instances };
        (Holders { all, one_in }, if is_all { u64::MAX } else { strong }, traced < search.found.len() as u64 * one_in)
    })
}
