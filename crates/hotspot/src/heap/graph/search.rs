//! Reaching objects from the roots, by the strongest references first.

use super::Gap;
use super::edges::{Edge, Graph, Node, Strength};
use super::marks::{Level, Marks};
use super::roots::{self, Root};
use super::visits::Visits;
use crate::heap::classes::HeapClass;
use crate::heap::{Progress, Result};
use crate::model::threads::Threads;

/// Lasting roots come before passing ones, since a path from a static field explains more than one from a frame.
const STAGES: [Strength; 5] = [Strength::Strong, Strength::Strong, Strength::Unsure, Strength::Soft, Strength::Weak];

/// After so many objects, the search looks at its memory and tells its progress.
const OBJECTS_PER_CHECK: u64 = 1 << 12;

/// The objects to search for.
pub struct Wanted<'w> {
    /// The class words of those that can be wanted.
    pub class_words: &'w [u64],
    /// Asked only about objects of those classes.
    pub is_wanted: &'w dyn Fn(u64, u64) -> bool,
    /// The search ends when it has found so many.
    pub count: u64,
    /// Where they were last seen, if that is known.
    pub addresses: &'w [u64],
    pub is_of_jdk: bool,
}

/// A place in a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Depth {
    pub stage: usize,
    pub level: u32,
}

pub enum Origin {
    Root(Box<Root>),
    /// An object of an earlier stage, which holds it by a reference that was too weak for that stage.
    Object(u64, Depth, Edge),
}

/// All that one strength of references adds.
pub struct Stage {
    pub strength: Strength,
    /// The objects of level 0.
    pub seeds: Vec<(u64, Origin)>,
    pub visits: Visits,
}

pub struct Search {
    pub stages: Vec<Stage>,
    pub found: Vec<(Node, Depth)>,
}

struct Searcher<'s> {
    wanted: &'s Wanted<'s>,
    budget: u64,
    marks: Marks,
    search: Search,
    /// For each of the graph's classes, whether its objects can be wanted.
    is_candidate: Vec<bool>,
    objects: u64,
    /// Damage can make arrays overlap, but no heap has more references than fit in it.
    edges_left: u64,
}

impl Search {
    /// Takes no more than `budget` bytes.
    pub fn run(graph: &mut Graph, threads: &Threads, wanted: &Wanted, budget: u64) -> Result<Search> {
        let stages = STAGES.map(|strength| Stage { strength, seeds: Vec::new(), visits: Visits::default() }).into();
        let (search, edges_left) = (Search { stages, found: Vec::new() }, graph.bounds.end - graph.bounds.start);
        let (marks, is_candidate) = Default::default();
        let mut searcher = Searcher { wanted, budget, marks, search, is_candidate, objects: 0, edges_left };
        let mut unmapped = Vec::new();
        for stage in 0..STAGES.len() {
            let (marks, seeds, bounds) =
                (&mut searcher.marks, &mut searcher.search.stages[stage].seeds, graph.bounds.clone());
            seeds.retain(|&(target, _)| marks.reach(target));
            let add = &mut |target: u64, root| {
                if bounds.contains(&target) && target.is_multiple_of(8) && marks.reach(target) {
                    seeds.push((target, Origin::Root(Box::new(root))));
                }
            };
            match stage {
                0 => roots::lasting(graph, threads, add)?,
                1 => unmapped = roots::passing(graph, threads, add)?,
                2 => roots::unsure(graph, std::mem::take(&mut unmapped), add),
                _ => {}
            }
            if !searcher.exhaust(graph, stage) {
                break;
            }
        }
        Ok(searcher.search)
    }
}

impl Searcher<'_> {
    /// Goes on until nothing is queued, and tells whether the search should go on after that.
    fn exhaust(&mut self, graph: &mut Graph, stage: usize) -> bool {
        let (mut queued, bounds) = (Level::default(), graph.bounds.clone());
        let (mut depth, weakest) = (Depth { stage, level: 0 }, STAGES[stage]);
        while !self.finds_last_ones(graph, depth) {
            if !self.marks.advance(&mut queued) {
                return true;
            }
            while let Some(address) = self.marks.take(&mut queued) {
                self.objects += 1;
                if self.objects.is_multiple_of(OBJECTS_PER_CHECK)
                    && (self.finds_last_ones(graph, Depth { stage, level: depth.level + 1 }) || !self.may_go_on(graph))
                {
                    return false;
                }
                let Some(node) = graph.node(address) else {
                    // Frames and handles also hold numbers, and addresses inside objects.
                    if stage == 0 {
                        graph.note_unreadable();
                    }
                    continue;
                };
                if self.is_candidate(graph, node) && (self.wanted.is_wanted)(node.address, node.word) {
                    self.search.found.push((node, depth));
                    if self.search.found.len() as u64 >= self.wanted.count {
                        return false;
                    }
                }
                let (marks, stages, mut has_led_on, mut edges) = (&mut self.marks, &mut self.search.stages, false, 0);
                graph.each_edge(
                    node,
                    #[inline(always)]
                    |edge, target, strength| {
                        edges += 1;
                        if !bounds.contains(&target) || !target.is_multiple_of(8) {
                        } else if strength <= weakest {
                            has_led_on |= marks.reach(target);
                        } else if !marks.has(target) {
                            put_off(stages, strength, (target, Origin::Object(address, depth, edge)));
                        }
                    },
                );
                self.edges_left = self.edges_left.saturating_sub(edges);
                if has_led_on {
                    stages[stage].visits.push(depth.level, address);
                }
            }
            depth.level += 1;
        }
        false
    }

    /// Whether all objects that are still missing are queued for the next level, which is at `depth`. Nothing more need
    /// be read then.
    fn finds_last_ones(&mut self, graph: &mut Graph, depth: Depth) -> bool {
        let Wanted { addresses, is_wanted, count, .. } = *self.wanted;
        if addresses.is_empty() || !addresses.iter().all(|&address| self.marks.has(address)) {
            return false;
        }
        let queued = addresses.iter().filter(|&&address| self.marks.is_in_next_level(address));
        let mut nodes: Vec<Node> = queued.filter_map(|&address| graph.node(address)).collect();
        nodes.retain(|&node| self.is_candidate(graph, node) && is_wanted(node.address, node.word));
        let are_last = (nodes.len() + self.search.found.len()) as u64 == count;
        if are_last {
            self.search.found.extend(nodes.into_iter().map(|node| (node, depth)));
        }
        are_last
    }

    #[inline(always)]
    fn is_candidate(&mut self, graph: &Graph, node: Node) -> bool {
        while self.is_candidate.len() <= node.class {
            let HeapClass { class_word, .. } = graph.class(self.is_candidate.len());
            self.is_candidate.push(self.wanted.class_words.contains(class_word));
        }
        self.is_candidate[node.class]
    }

    #[cold]
    fn may_go_on(&self, graph: &mut Graph) -> bool {
        (graph.heap.means.progress)(Progress::Searching { objects: self.objects });
        let of_stage = |stage: &Stage| stage.visits.bytes() + size_of_val(&stage.seeds[..]) as u64;
        let bytes = self.marks.bytes() + self.search.stages.iter().map(of_stage).sum::<u64>();
        if bytes + size_of_val(&self.search.found[..]) as u64 > self.budget {
            graph.gaps.insert(Gap::OutOfMemory);
        } else if self.edges_left == 0 {
            graph.gaps.insert(Gap::UnreadableObjects);
        } else {
            return true;
        }
        false
    }
}

#[cold]
fn put_off(stages: &mut [Stage], strength: Strength, seed: (u64, Origin)) {
    stages.iter_mut().find(|stage| stage.strength == strength).expect("each strength has its stage").seeds.push(seed);
}
