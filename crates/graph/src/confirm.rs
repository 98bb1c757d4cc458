//! Proving that a path existed, by following it from its root and then reading each step of it once more.
//!
//! A trace reads its edges at different times, so on a running JVM their chain may never have been whole. If two reads
//! of each edge agree, all of them held at the moment between the two. The links inside a queue need not agree: a node
//! belongs to one queue for good, and lets go of its element when that is taken off.

use foldhash::HashSet;

use crate::class::Role;
use crate::graph::{Copies, Edge, Id, Object, ObjectGraph, SLICE_ELEMENTS};
use crate::routes::{Hop, Route};

const TRIES: usize = 8;
/// In so many of a route's last containers, an element is looked for if it is no longer in its place.
const SEARCHED_CONTAINERS: usize = 3;
/// Looking through containers may take so many steps, and a few for each object of the trace.
const MIN_SEARCH_STEPS: u64 = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub holder: Object,
    pub edge: Edge,
}

/// A path that existed.
pub struct Chain {
    pub links: Vec<Link>,
    pub end: Object,
}

pub struct Confirmer<'c, G> {
    pub graph: &'c mut G,
    search_steps: u64,
    links: Vec<Link>,
}

type IsEnd<'e, G> = &'e dyn Fn(&G, Object) -> bool;

impl<'c, G: ObjectGraph> Confirmer<'c, G> {
    pub fn new(graph: &'c mut G, traced_objects: u32) -> Confirmer<'c, G> {
        Confirmer {
            graph,
            search_steps: MIN_SEARCH_STEPS + 8 * u64::from(traced_objects),
            links: Vec::new(),
        }
    }

    /// Follows the route to an object that `is_end` accepts, and gives what `describe` makes of that before anything moves.
    pub fn confirm<T>(
        &mut self,
        route: &Route<G::Root>,
        is_end: IsEnd<G>,
        mut describe: impl FnMut(&mut G, &Chain) -> T,
    ) -> Result<Option<T>, G::Error> {
        let containers = self.last_containers(&route.hops);
        for _ in 0..TRIES {
            if self.graph.is_interrupted() && self.graph.settle()?.is_none() {
                break;
            }
            if let Some(chain) = self
                .follow(route, &containers, is_end)
                .filter(|chain| self.still_holds(route, chain))
            {
                let described = describe(self.graph, &chain);
                if !self.graph.is_interrupted() {
                    return Ok(Some(described));
                }
            }
            if !self.graph.can_change() && !self.graph.is_interrupted() {
                break;
            }
        }
        Ok(None)
    }

    /// The runs of hops that lie inside a container, as their first and their end.
    fn last_containers(&self, hops: &[Hop]) -> Vec<(usize, usize)> {
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for (index, hop) in hops.iter().enumerate() {
            if !self.graph.class(hop.class).role.is_container() {
                continue;
            }
            match runs.last_mut() {
                Some((_, end)) if *end == index => *end += 1,
                _ => runs.push((index, index + 1)),
            }
        }
        runs.split_off(runs.len().saturating_sub(SEARCHED_CONTAINERS))
    }

    fn follow(
        &mut self,
        route: &Route<G::Root>,
        containers: &[(usize, usize)],
        is_end: IsEnd<G>,
    ) -> Option<Chain> {
        self.graph.forget_copies(Copies::All);
        self.links.clear();
        let id = self.graph.root_object(&route.root)?;
        let first = self.graph.object(id)?;
        let end = self.follow_from(first, &route.hops, 0, containers, is_end)?;
        Some(Chain {
            links: std::mem::take(&mut self.links),
            end,
        })
    }

    /// Takes the hops from `position` on. A failure may leave links behind.
    fn follow_from(
        &mut self,
        from: Object,
        hops: &[Hop],
        position: usize,
        containers: &[(usize, usize)],
        is_end: IsEnd<G>,
    ) -> Option<Object> {
        let Some((&(inside, after), later)) = containers.split_first() else {
            return self
                .take_hops(from, hops, position..hops.len())
                .filter(|&end| is_end(self.graph, end));
        };
        let container = self
            .take_hops(from, hops, position..inside)
            .filter(|it| it.class == hops[inside].class)?;
        let links_to_container = self.links.len();
        let in_its_place = self.take_hops(container, hops, inside..after);
        if let Some(end) =
            in_its_place.and_then(|element| self.follow_from(element, hops, after, later, is_end))
        {
            return Some(end);
        }

        // Each part of the container, with the part that led to it and that one's edge.
        let mut parts: Vec<(Object, usize, Edge)> = vec![(container, 0, Edge::Class)];
        let mut seen = HashSet::from_iter([container.id]);
        let mut next = 0;
        self.graph.forget_copies(Copies::All);
        while let Some(&(part, ..)) = parts.get(next) {
            for (edge, id) in self.all_references(part)? {
                let Some(held) = self.graph.object(id).filter(|_| seen.insert(id)) else {
                    continue;
                };
                // The links inside are put in only once the rest has been found, since they can be very many.
                self.links.truncate(links_to_container);
                let is_left_alike =
                    part.class == hops[after - 1].class && is_alike(edge, hops[after - 1].edge);
                if is_left_alike
                    && let Some(end) = self.follow_from(held, hops, after, later, is_end)
                {
                    let mut links_inside = vec![Link { holder: part, edge }];
                    let mut index = next;
                    while index != 0 {
                        let (_, holder, edge) = parts[index];
                        links_inside.push(Link {
                            holder: parts[holder].0,
                            edge,
                        });
                        index = holder;
                    }
                    self.links.splice(
                        links_to_container..links_to_container,
                        links_inside.into_iter().rev(),
                    );
                    return Some(end);
                }
                if self.graph.class(held.class).role.is_container() {
                    parts.push((held, next, edge));
                }
            }
            next += 1;
        }
        None
    }

    /// Its strong references, or `None` once searching has taken too long.
    fn all_references(&mut self, holder: Object) -> Option<Vec<(Edge, Id)>> {
        self.search_steps = self
            .search_steps
            .checked_sub(1 + u64::from(holder.length))?;
        let (mut references, mut slice) = (Vec::new(), 0);
        let mut add = |edge, id, strength: crate::Strength| {
            if strength.is_strong() {
                references.push((edge, id));
            }
        };
        while self.graph.references(holder, slice, &mut add) {
            slice += 1;
        }
        self.graph.forget_copies(Copies::Unfinished);
        Some(references)
    }

    fn take_hops(
        &mut self,
        mut object: Object,
        hops: &[Hop],
        range: std::ops::Range<usize>,
    ) -> Option<Object> {
        for position in range {
            let Hop { class, edge, times } = hops[position];
            let next_class = hops.get(position + 1).map(|next| next.class);
            for _ in 0..times {
                if object.class != class {
                    return None;
                }
                self.links.push(Link {
                    holder: object,
                    edge,
                });
                object = self.along(object, edge, |held| Some(held.class) == next_class)?;
            }
        }
        Some(object)
    }

    /// An unsure word has several readings, of which one that `is_meant` is taken.
    fn along(
        &mut self,
        holder: Object,
        edge: Edge,
        is_meant: impl Fn(Object) -> bool,
    ) -> Option<Object> {
        let slice = if let Edge::Element(index) = edge {
            index / SLICE_ELEMENTS
        } else {
            0
        };
        let (mut first, mut others) = (None, Vec::new());
        self.graph
            .references(holder, slice, |its, id, _| match first {
                _ if its != edge => {}
                None => first = Some(id),
                Some(_) => others.push(id),
            });
        self.graph.forget_copies(Copies::Unfinished);
        first
            .into_iter()
            .chain(others)
            .filter_map(|id| self.graph.object(id))
            .max_by_key(|&held| is_meant(held))
    }

    fn still_holds(&mut self, route: &Route<G::Root>, chain: &Chain) -> bool {
        if !self.graph.can_change() {
            return true;
        }
        self.graph.forget_copies(Copies::All);
        let mut objects = chain
            .links
            .iter()
            .map(|link| link.holder)
            .chain([chain.end]);
        if self.graph.root_object(&route.root) != objects.next().map(|first| first.id) {
            return false;
        }
        chain.links.iter().zip(objects).all(|(link, held)| {
            let is_in_queue = |object: Object| self.graph.class(object.class).role == Role::Queue;
            let is_exempt =
                is_in_queue(link.holder) && (is_in_queue(held) || held.id == chain.end.id);
            is_exempt
                || self
                    .along(link.holder, link.edge, |now| now.id == held.id)
                    .is_some_and(|now| now.id == held.id)
        })
    }
}

/// A key and a value leave a map by different fields, while one index is as good as another.
fn is_alike(edge: Edge, other: Edge) -> bool {
    edge == other || matches!((edge, other), (Edge::Element(_), Edge::Element(_)))
}
