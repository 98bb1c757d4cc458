//! From the dominator tree of objects to a tree of holders, in which those that are alike are one.

use foldhash::HashMap;
use idhash_graph::holders::Amount;
use idhash_graph::{Class, Step, is_of_collections, is_of_thread_local_map};

use crate::bits::Bits;
use crate::buffers::{Buffer, Kind};
use crate::dominators::Dominators;
use crate::index::{Index, Origin};
use crate::junctions::Junctions;
use crate::recorder::Node;
use crate::sharing::{Name, Names};
use crate::space::{Column, NoRoom};
use crate::steps::is_inside;

/// What lies deeper counts as a part of the holder above it.
const MAX_DEPTH: u8 = 40;
/// Beyond so many holders, only an object that keeps one part in [`LARGE_PARTS`] of the heap gets one of its own.
const MAX_HOLDERS: u64 = if cfg!(test) { 5000 } else { 400_000 };
const LARGE_PARTS: u64 = 10_000;
const BYTES_PER_HOLDER: u64 = 256;

/// In the place of a node's holder: no root holds it any more.
const UNPLACED: u32 = u32::MAX;
/// Beside a node's holder: all below the node belongs to that holder too.
const SEALED: u32 = 1 << 31;

pub struct Holder {
    /// Lower than its own position.
    pub parent: usize,
    pub name: Name,
    pub class: u32,
    /// The first of its objects.
    pub witness: Node,
    pub count: u64,
    /// Its objects of `class`, without its children's.
    pub own: Amount,
    pub direct_bytes: u64,
    pub mapped_bytes: u64,
    depth: u8,
}

pub struct Merged {
    /// The first one stands for all roots.
    pub holders: Vec<Holder>,
    /// What a holder has of other classes than its own, such as the nodes of a collection.
    pub parts: HashMap<(usize, u32), Amount>,
    pub unplaced_bytes: u64,
}

/// The dominator of each node, with a name.
pub struct Tree<'t> {
    pub index: &'t Index,
    pub junctions: &'t Junctions,
    /// By position, the junctions that the roots reach, and the positions of their dominators.
    nodes: Column,
    above: Column,
    names: &'t Names,
}

impl<'t> Tree<'t> {
    pub fn new(
        index: &'t Index,
        junctions: &'t Junctions,
        Dominators { positions, above }: Dominators,
        names: &'t Names,
    ) -> Result<Tree<'t>, NoRoom> {
        let mut nodes = index.space.column(above.len())?;
        for (node, &position) in junctions.nodes.bits.members().zip(positions.iter()) {
            if let Some(place) = nodes.get_mut(position as usize) {
                *place = node;
            }
        }
        Ok(Tree {
            index,
            junctions,
            nodes,
            above,
            names,
        })
    }

    /// Gives `visit` each node with its dominator, after that dominator. A node that no root reaches is left out, or has
    /// a dominator that is.
    #[inline(always)]
    pub fn top_down(&self, mut visit: impl FnMut(usize, usize, Name)) {
        let (nodes, above, codes) = (&self.nodes[..], &self.above[..], &self.names.codes[..]);
        for position in 1..nodes.len() {
            visit(
                nodes[position] as usize,
                nodes[above[position] as usize] as usize,
                Name::decode(codes[position]),
            );
        }
        for Origin { node, holder, step } in self.index.origins() {
            if !self.junctions.nodes.bits.has(node as usize)
                && self.junctions.standing.is_edge(holder, node)
            {
                visit(node as usize, holder as usize, Name::Step(step));
            }
        }
    }

    pub fn merge(&self, buffers: &[Buffer]) -> Result<Merged, NoRoom> {
        if let Some(merged) = self.merge_with(None, buffers)? {
            return Ok(merged);
        }
        Ok(self
            .merge_with(Some(&self.large_nodes()?), buffers)?
            .expect("only the first attempt gives up"))
    }

    /// `None` if there are too many holders, and the `large` nodes are not known.
    fn merge_with(
        &self,
        large: Option<&Bits>,
        buffers: &[Buffer],
    ) -> Result<Option<Merged>, NoRoom> {
        let index = self.index;
        let mut merger = Merger::new(index, large);
        // A node's place has its class until it has its holder.
        let (mut column, mut placed) = (
            index.space.column(index.nodes())?,
            Bits::new(&index.space, index.nodes())?,
        );
        let places = &mut column[..];
        index.each_object(|node, class, _, _| places[node] = class);
        placed.add(0);
        self.top_down(|node, dominator, name| {
            if placed.has(dominator) {
                places[node] = merger.place(places[dominator], name, places[node], node as Node);
                placed.add(node);
            }
        });
        if merger.is_full && large.is_none() {
            return Ok(None);
        }

        let holder_of = |node: usize| if placed.has(node) { places[node] & !SEALED } else { UNPLACED } as usize;
        let mut merged = Merged {
            holders: merger.holders,
            parts: HashMap::default(),
            unplaced_bytes: 0,
        };
        index.each_object(
            |node, class, bytes, _| match merged.holders.get_mut(holder_of(node)) {
                None => merged.unplaced_bytes += bytes,
                Some(holder) if holder.class == class => {
                    holder.own.add(&Amount { count: 1, bytes })
                }
                Some(_) => match merged.parts.get_mut(&(holder_of(node), class)) {
                    Some(part) => part.add(&Amount { count: 1, bytes }),
                    None => {
                        _ = merged
                            .parts
                            .insert((holder_of(node), class), Amount { count: 1, bytes })
                    }
                },
            },
        );
        for buffer in buffers {
            if let Some(holder) = buffer
                .node
                .and_then(|node| merged.holders.get_mut(holder_of(node as usize)))
            {
                match buffer.kind {
                    Kind::Direct => holder.direct_bytes += buffer.bytes,
                    _ => holder.mapped_bytes += buffer.bytes,
                }
            }
        }
        Ok(Some(merged))
    }

    fn large_nodes(&self) -> Result<Bits, NoRoom> {
        let index = self.index;
        let (mut words, mut above) = (
            index.space.column(index.nodes())?,
            index.space.column(index.nodes())?,
        );
        index.each_object(|node, _, bytes, _| {
            words[node] = u32::try_from(bytes / 8).unwrap_or(u32::MAX)
        });
        self.top_down(|node, dominator, _| above[node] = dominator as Node);
        let others = (1..index.nodes()).filter(|&node| !self.junctions.nodes.bits.has(node));
        let top_down = self.nodes[1..]
            .iter()
            .map(|&node| node as usize)
            .chain(others);
        let least = (index.reached_bytes() / 8 / LARGE_PARTS).max(1);
        let mut large = Bits::new(&index.space, index.nodes())?;
        for node in top_down.rev() {
            let (dominator, kept) = (above[node] as usize, words[node]);
            words[dominator] = words[dominator].saturating_add(kept);
            if u64::from(kept) >= least {
                large.add(node);
            }
        }
        Ok(large)
    }
}

struct Merger<'m> {
    index: &'m Index,
    large: Option<&'m Bits>,
    holders: Vec<Holder>,
    max_holders: usize,
    is_full: bool,
    /// By the dominator's holder, a name and a class: the holder, and whether such an object adds to its count.
    known: HashMap<u128, (u32, bool)>,
}

/// One number is hashed faster than three.
#[inline(always)]
fn key(above: u32, name: Name, class: u32) -> u128 {
    u128::from(above) << 64 | u128::from(name.encode()) << 32 | u128::from(class)
}

impl<'m> Merger<'m> {
    fn new(index: &'m Index, large: Option<&'m Bits>) -> Merger<'m> {
        let max_holders = (index.space.budget() / 2 / BYTES_PER_HOLDER)
            .clamp(MAX_HOLDERS / 20, MAX_HOLDERS) as usize;
        let holders = vec![Holder::new(0, Name::Inside, u32::MAX, 0, 0)];
        Merger {
            index,
            large,
            holders,
            max_holders,
            is_full: false,
            known: HashMap::default(),
        }
    }

    #[inline(always)]
    fn place(&mut self, above: u32, name: Name, class: u32, node: Node) -> u32 {
        if above & SEALED != 0 {
            return above;
        }
        let (holder, counts) = match self.known.get(&key(above, name, class)) {
            Some(&known) => known,
            None => self.decide(above, name, class, node),
        };
        if counts {
            self.holders[holder as usize].count += 1;
        }
        holder
    }

    #[cold]
    fn decide(&mut self, above: u32, name: Name, class: u32, node: Node) -> (u32, bool) {
        let (parent, classes) = (&self.holders[above as usize], &self.index.classes);
        let step = if let Name::Step(step) = name {
            Some(self.index.steps.get(step))
        } else {
            None
        };
        let is_element = name == Name::Inside || step.is_some_and(is_inside);
        let is_link =
            class == parent.class && matches!(step, Some(Step::Field(field)) if !field.is_static);
        let decided = if is_link {
            (above, true)
        } else if above != 0
            && is_part(
                &classes[parent.class as usize],
                step,
                is_element,
                &classes[class as usize],
            )
        {
            (above, false)
        } else if parent.depth == MAX_DEPTH {
            (above | SEALED, false)
        } else if is_element && name != Name::Inside {
            let known = self.known.get(&key(above, Name::Inside, class)).copied();
            known.unwrap_or_else(|| self.decide(above, Name::Inside, class, node))
        } else {
            self.is_full |= self.holders.len() >= self.max_holders;
            if self.is_full && self.large.is_none_or(|large| !large.has(node as usize)) {
                return (above | SEALED, false);
            }
            self.holders.push(Holder::new(
                above as usize,
                name,
                class,
                node,
                parent.depth + 1,
            ));
            (self.holders.len() as u32 - 1, true)
        };
        if decided.0 & SEALED == 0 {
            self.known.insert(key(above, name, class), decided);
        }
        decided
    }
}

impl Holder {
    fn new(parent: usize, name: Name, class: u32, witness: Node, depth: u8) -> Holder {
        let own = Amount::default();
        Holder {
            parent,
            name,
            class,
            witness,
            count: 0,
            own,
            direct_bytes: 0,
            mapped_bytes: 0,
            depth,
        }
    }
}

/// Whether an object of `class` is only the inside of its holder: a table, a node, the bytes of a string.
fn is_part(holder: &Class, step: Option<&Step>, is_element: bool, class: &Class) -> bool {
    match step {
        Some(step) if is_of_thread_local_map(step) => true,
        Some(Step::Field(field)) => field.class == "java.lang.String" && holder.name == field.class,
        // A collection's own fields lead to its table, or to the collection that it wraps.
        Some(Step::Inside(collection)) if !is_node(collection) && class.role.is_container() => true,
        _ => is_element && is_node(&class.name),
    }
}

fn is_node(class: &str) -> bool {
    let class = class.trim_end_matches("[]");
    let endings = ["Node", "Entry", "Bin", "Index"];
    is_of_collections(class)
        && class.contains('$')
        && endings.iter().any(|ending| class.ends_with(ending))
}
