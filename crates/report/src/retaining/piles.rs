//! Finding the places in a tree of holders where memory piles up, and the field to name for each.
//!
//! From a holder at the top, the way leads to whichever child has most of its parent's weight. The pile is where that
//! way fans out most, from a few objects to many alike. It is named after the best field that keeps little else.

use std::cmp::Reverse;

use crate::{CodeOwner, Retainer};

/// A child with this share of its parent's weight stands for it.
const MOST: f64 = 0.7;
/// From this many objects for each holder on, they are a pile.
const FAN_OUT: f64 = 2.0;
/// A suspect has at least one part in so many of the reachable memory.
const SUSPECT_PARTS: u64 = 20;
const MAX_SUSPECTS: usize = 5;
const MAX_BUFFER_HOLDERS: usize = 10;

pub type Weight = fn(&Retainer) -> u64;

pub fn suspects(holders: &[Retainer], reachable_bytes: u64) -> Vec<Retainer> {
    let least =
        (reachable_bytes + holders.iter().map(|it| it.direct_bytes).sum::<u64>()) / SUSPECT_PARTS;
    let piles = merged(&piles(holders, Retainer::memory, least), Retainer::memory);
    piles
        .into_iter()
        .filter(|pile| pile.memory() >= least)
        .take(MAX_SUSPECTS)
        .collect()
}

pub fn of_buffers(holders: &[Retainer]) -> Vec<Retainer> {
    let weight: Weight = |holder| holder.direct_bytes + holder.mapped_bytes;
    let piles = merged(&piles(holders, weight, 1), weight)
        .into_iter()
        .take(MAX_BUFFER_HOLDERS);
    piles
        .map(|pile| Retainer {
            children: Vec::new(),
            ..pile
        })
        .collect()
}

/// No pile lies inside another. A holder is split only into parts that weigh at least `least`.
pub fn piles(holders: &[Retainer], weight: Weight, least: u64) -> Vec<&Retainer> {
    let mut finder = Finder {
        weight,
        least: least.max(1),
        found: Vec::new(),
    };
    for holder in holders.iter().filter(|holder| weight(holder) > 0) {
        finder.search(holder, None);
    }
    finder.found
}

struct Finder<'h> {
    weight: Weight,
    least: u64,
    found: Vec<&'h Retainer>,
}

impl<'h> Finder<'h> {
    fn search(&mut self, start: &'h Retainer, parent: Option<&'h Retainer>) {
        let way = self.way_down(start, parent);
        let end = way[way.len() - 1];
        let pile = self.widest_fan_out(&way, parent);
        let parts = self.heavy_children(end);
        // The fields of one object are separate matters, and so are a few unlike elements.
        let splits =
            pile.is_none() && !is_leaked_loader(end, way.len() > 1 || parent.is_some()) && {
                let has_own_name = |part: &&Retainer| {
                    has_field_below(part, end.owner.max(Some(CodeOwner::Library)))
                };
                parts.iter().any(has_own_name)
            };
        let named = if splits {
            way.len() - 1
        } else {
            self.best_name(&way[..=pile.unwrap_or(way.len() - 1)])
        };
        for pair in way[..=named].windows(2) {
            for beside in self
                .heavy_children(pair[0])
                .into_iter()
                .filter(|&child| !std::ptr::eq(child, pair[1]))
            {
                self.search(beside, Some(pair[0]));
            }
        }
        if splits {
            parts
                .into_iter()
                .for_each(|part| self.search(part, Some(end)));
        } else {
            self.found.push(way[named]);
        }
    }

    fn heavy_children(&self, holder: &'h Retainer) -> Vec<&'h Retainer> {
        holder
            .children
            .iter()
            .filter(|child| (self.weight)(child) >= self.least)
            .collect()
    }

    fn heaviest_child(&self, holder: &'h Retainer) -> Option<&'h Retainer> {
        holder
            .children
            .iter()
            .rev()
            .max_by_key(|child| (self.weight)(child))
    }

    fn has_most_of(&self, part: &Retainer, whole: &Retainer) -> bool {
        (self.weight)(part) as f64 >= MOST * (self.weight)(whole) as f64
    }

    fn way_down(&self, start: &'h Retainer, parent: Option<&'h Retainer>) -> Vec<&'h Retainer> {
        let (mut way, mut last) = (vec![start], start);
        while !is_leaked_loader(last, way.len() > 1 || parent.is_some())
            && let Some(child) = self
                .heaviest_child(last)
                .filter(|child| self.has_most_of(child, last))
        {
            way.push(child);
            last = child;
        }
        way
    }

    /// The position of the holder whose objects fan out most.
    fn widest_fan_out(&self, way: &[&'h Retainer], parent: Option<&Retainer>) -> Option<usize> {
        let (start, end) = (way[0], way[way.len() - 1]);
        let fan_out = |count: u64, child: &Retainer| child.count as f64 / count.max(1) as f64;
        // Many threads at the top are no pile, but many objects that fields share are one.
        let can_be_pile = !start.shared_by.is_empty() || start.is_elements();
        let at_start = fan_out(parent.map_or(1, |parent| parent.count), start);
        let mut widest = (can_be_pile && at_start >= FAN_OUT).then_some((at_start, 0));
        let elements = self
            .heaviest_child(end)
            .filter(|child| child.is_elements() && !end.class_loader);
        for (position, child) in way[1..].iter().copied().chain(elements).enumerate() {
            let fan_out = fan_out(way[position].count, child);
            if fan_out <= 1.0 / FAN_OUT && position + 1 < way.len() {
                // A few of the many have most of the weight, so the many are not to blame.
                widest = None;
            } else if fan_out >= FAN_OUT && widest.is_none_or(|(widest, _)| fan_out > widest) {
                let is_pile_itself = !child.is_elements() && !is_linked(child);
                widest = Some((fan_out, position + usize::from(is_pile_itself)));
            }
        }
        widest.map(|(_, position)| position)
    }

    /// The position of the best field that keeps little but the pile at the end of the way.
    fn best_name(&self, way: &[&Retainer]) -> usize {
        let pile = way[way.len() - 1];
        let close = way
            .iter()
            .enumerate()
            .filter(|(_, holder)| self.has_most_of(pile, holder));
        // Without a field that can be mended, the root says more than the JDK's insides do.
        let rank = |&(position, holder): &(usize, &&Retainer)| {
            (
                holder.owner,
                if holder.owner.is_some() {
                    position
                } else {
                    way.len() - position
                },
            )
        };
        close
            .max_by_key(rank)
            .map_or(way.len() - 1, |(position, _)| position)
    }
}

/// What a leaked loader holds is not to blame. The one loader of a whole application is held all over, and so at the top.
fn is_leaked_loader(holder: &Retainer, has_parent: bool) -> bool {
    holder.class_loader && (has_parent || holder.count > 1)
}

/// Whether its objects are held by each other, as the nodes of a list are.
fn is_linked(holder: &Retainer) -> bool {
    holder.shared_by.iter().any(|field| {
        field
            .strip_prefix(&holder.class)
            .is_some_and(|rest| rest.starts_with('.'))
    })
}

fn has_field_below(holder: &Retainer, owner: Option<CodeOwner>) -> bool {
    holder.owner >= owner
        || holder
            .children
            .iter()
            .any(|child| has_field_below(child, owner))
}

/// One field can hold its objects by several ways, such as the threads of two pools.
fn merged(piles: &[&Retainer], weight: Weight) -> Vec<Retainer> {
    let mut piles = piles.to_vec();
    piles.sort_by_key(|pile| Reverse(weight(pile)));
    let mut merged: Vec<Retainer> = Vec::new();
    for pile in piles {
        match merged.iter_mut().find(|known| known.name == pile.name) {
            Some(known) => add(known, pile),
            None => merged.push(pile.clone()),
        }
    }
    merged.sort_by_key(|pile| Reverse(weight(pile)));
    merged
}

fn add(sum: &mut Retainer, other: &Retainer) {
    sum.bytes += other.bytes;
    sum.objects += other.objects;
    sum.direct_bytes += other.direct_bytes;
    sum.mapped_bytes += other.mapped_bytes;
    if sum.class == other.class {
        sum.count += other.count;
    }
    for class in &other.classes {
        if let Some(known) = sum
            .classes
            .iter_mut()
            .find(|known| known.name == class.name)
        {
            known.instances += class.instances;
            known.bytes += class.bytes;
        }
    }
}
