//! The part of the graph whose dominators have to be computed.
//!
//! Most objects have one holder, and so has all below them. That holder is their dominator. The others are *junctions*:
//! both ends of each reference that did not lead the trace to a new object, and all on the way to those.

use foldhash::{HashMap, HashSet};
use idhash_graph::{RootKind, Step};

use crate::bits::{Bits, Ranked};
use crate::index::{Index, Origin};
use crate::log::Log;
use crate::recorder::Node;
use crate::space::{Column, NoRoom};
use crate::steps::{NO_STEP, StepNumber, is_passing, is_static_field, thread_of};

/// Addresses are looked up by blocks of so many words.
const BLOCK_WORDS: u64 = 4096;

pub struct Junctions {
    /// A junction's rank among these nodes is its vertex.
    pub nodes: Ranked,
    /// The holder's vertex, that of what it holds, the step, and the holder's heading.
    pub edges: Log<4>,
    pub standing: Standing,
}

/// Which nodes and origins count.
pub struct Standing {
    /// A node is no object if a collection has made it void, or if it is not strongly held.
    objects: Bits,
    /// Running threads, the built-in loaders and their classes. They stay whoever else refers to them.
    pinned: Bits,
}

impl Standing {
    /// Whether an object held another in this way. The roots are known apart from that.
    #[inline(always)]
    pub fn is_edge(&self, holder: Node, held: Node) -> bool {
        self.objects.has(holder as usize)
            && self.objects.has(held as usize)
            && !self.pinned.has(held as usize)
    }
}

impl Junctions {
    pub fn of(index: &mut Index) -> Result<Junctions, NoRoom> {
        let space = &index.space.clone();
        let mut objects = Bits::new(space, index.nodes())?;
        let mut addresses = Addresses::of(index, &mut objects)?;
        let mut standing = Standing {
            objects,
            pinned: Bits::new(space, index.nodes())?,
        };
        let mut further = Log::<3>::new(space);
        for (step, node) in roots(index, &mut addresses, &mut standing) {
            further.push([0, node.into(), step.into()]);
        }
        for notes in &mut index.notes {
            for [holder, code, word] in notes.references.rows() {
                let (held, step) = (addresses.node_at(word), index.edge_steps[code as usize]);
                let is_a_root_too =
                    standing.pinned.has(holder as usize) && is_static_field(index.steps.get(step));
                if standing.is_edge(holder as Node, held)
                    && holder != u64::from(held)
                    && !is_a_root_too
                {
                    further.push([holder, held.into(), step.into()]);
                }
            }
            notes.references.clear();
        }
        drop(addresses);

        let mut column = space.column(index.nodes())?;
        let nodes = on_the_way(index, &further, &standing, &mut column)?.ranked(space)?;
        let headings = &mut column[..];
        headings[0] = NO_STEP;
        let mut edges = Log::new(space);
        let mut add = |holder: Node, held: Node, step: StepNumber, heading: StepNumber| {
            edges.push(
                [
                    nodes.rank(holder as usize),
                    nodes.rank(held as usize),
                    step,
                    heading,
                ]
                .map(u64::from),
            );
        };
        for Origin { node, holder, step } in index.origins() {
            headings[node as usize] = index.steps.heading(headings[holder as usize], step);
            if nodes.bits.has(node as usize) && standing.is_edge(holder, node) {
                add(holder, node, step, headings[holder as usize]);
            }
        }
        for [holder, held, step] in further.rows() {
            add(
                holder as Node,
                held as Node,
                step as StepNumber,
                headings[holder as usize],
            );
        }
        space.check()?;
        Ok(Junctions {
            nodes,
            edges,
            standing,
        })
    }
}

/// The roots as they were in the end. Pins what stays for good.
fn roots(
    index: &mut Index,
    addresses: &mut Addresses,
    standing: &mut Standing,
) -> Vec<(StepNumber, Node)> {
    let mut roots = index.first_roots[index.earlier_roots..].to_vec();
    roots.extend(
        index
            .other_roots
            .iter()
            .map(|&(step, id)| (step, addresses.node_at(id / 8))),
    );
    let loaders: Vec<Node> = index
        .notes
        .iter()
        .flat_map(|notes| &notes.built_in_loaders)
        .copied()
        .collect();
    roots.extend(loaders.iter().map(|&node| (index.vm_step, node)));
    roots.retain(|&(_, node)| standing.objects.has(node as usize));

    let pins = |&&(step, node): &&(StepNumber, Node)| match index.steps.get(step) {
        Step::Root(RootKind::Thread(_) | RootKind::Class(_)) => true,
        _ => step == index.vm_step && loaders.contains(&node),
    };
    let pinned: HashMap<Node, StepNumber> = roots
        .iter()
        .filter(pins)
        .map(|&(step, node)| (node, step))
        .collect();
    pinned
        .keys()
        .for_each(|&node| standing.pinned.add(node as usize));
    roots.retain(|(step, node)| pinned.get(node).is_none_or(|pin| pin == step));
    for (step, node) in &mut index.first_roots {
        *step = pinned.get(node).copied().unwrap_or(*step);
    }

    // Of the frames that pass an object along, the outermost one keeps it longest.
    let mut in_stacks = HashSet::default();
    roots.reverse();
    roots.retain(|&(step, node)| {
        let step = index.steps.get(step);
        !is_passing(step) || in_stacks.insert((thread_of(step), node))
    });
    roots
}

/// Both ends of each further reference, and the nodes by which the trace came to them.
fn on_the_way(
    index: &Index,
    further: &Log<3>,
    standing: &Standing,
    holders: &mut [u32],
) -> Result<Bits, NoRoom> {
    let mut junctions = Bits::new(&index.space, index.nodes())?;
    junctions.add(0);
    for [holder, held, _] in further.rows() {
        junctions.add(holder as usize);
        junctions.add(held as usize);
    }
    index
        .origins()
        .for_each(|origin| holders[origin.node as usize] = origin.holder);
    for (node, &holder) in holders.iter().enumerate().rev() {
        if junctions.has(node) && standing.is_edge(holder, node as Node) {
            junctions.add(holder as usize);
        }
    }
    Ok(junctions)
}

/// The nodes of the objects that were reached more than once, by their addresses.
struct Addresses {
    blocks: Blocks,
    places: Ranked,
    nodes: Column,
}

/// Gives the words of some blocks of a sparse heap consecutive places.
#[derive(Default)]
struct Blocks {
    starts: HashMap<u64, usize>,
    last: Option<(u64, Option<usize>)>,
}

impl Blocks {
    #[inline(always)]
    fn place(&mut self, word: u64) -> Option<usize> {
        let block = word / BLOCK_WORDS;
        if self.last.is_none_or(|(last, _)| last != block) {
            self.last = Some((block, self.starts.get(&block).copied()));
        }
        Some(self.last?.1? + (word % BLOCK_WORDS) as usize)
    }

    fn places(&self) -> usize {
        self.starts.len() * BLOCK_WORDS as usize
    }
}

impl Addresses {
    /// Also notes which nodes are `objects`.
    fn of(index: &Index, objects: &mut Bits) -> Result<Addresses, NoRoom> {
        let of_references = || {
            index
                .notes
                .iter()
                .flat_map(|notes| notes.references.rows())
                .map(|[.., word]| word)
        };
        let words = || of_references().chain(index.other_roots.iter().map(|(_, id)| id / 8));
        let mut blocks = Blocks::default();
        words().for_each(|word| {
            if blocks.place(word).is_none() {
                blocks.starts.insert(word / BLOCK_WORDS, blocks.places());
                blocks.last = None;
            }
        });
        let mut places = Bits::new(&index.space, blocks.places())?;
        words()
            .filter_map(|word| blocks.place(word))
            .for_each(|place| places.add(place));
        let places = places.ranked(&index.space)?;
        let mut nodes = index.space.column(places.count)?;
        index.each_object(|node, _, _, word| {
            objects.add(node);
            if let Some(place) = blocks.place(word).filter(|&place| places.bits.has(place)) {
                nodes[places.rank(place) as usize] = node as Node;
            }
        });
        Ok(Addresses {
            blocks,
            places,
            nodes,
        })
    }

    /// 0 if no object that is held lies there.
    #[inline(always)]
    fn node_at(&mut self, word: u64) -> Node {
        self.blocks
            .place(word)
            .map_or(0, |place| self.nodes[self.places.rank(place) as usize])
    }
}
