//! What a search remembers of its trace: the way from a root to each object.

use foldhash::HashMap;

use crate::class::Role;
use crate::graph::{
    ClassIndex, Edge, FieldName, Gap, Mirrored, Object, ObjectGraph, RootKind, Value, follow,
};
use crate::steps::Step;
use crate::trace::{End, Reached, Traced};
use crate::tree::{Origin, Tree};

/// The search would have taken more memory than it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge {
    pub budget: u64,
}

#[derive(Debug)]
pub enum SearchError<E> {
    TooLarge(TooLarge),
    Graph(E),
}

/// What is noted about a holder, since it may be gone by the time that its path is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub class: ClassIndex,
    pub mirrored: Option<Mirrored>,
    /// For an entry of a thread's map, the number that its `ThreadLocal` has for itself.
    pub thread_local: Option<i64>,
}

/// An edge of objects of one class, taken several times in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    pub class: ClassIndex,
    pub edge: Edge,
    pub times: u32,
}

pub struct Route<R> {
    pub root: R,
    pub hops: Vec<Hop>,
}

pub struct Routes<R> {
    pub tree: Tree,
    pub roots: Vec<R>,
    /// The labels that have more than a class. In the tree, the lowest bit tells their indexes from a class's.
    labels: Vec<Label>,
    label_indexes: HashMap<Label, u32>,
    /// The object behind each `ThreadLocal`'s own number.
    thread_locals: HashMap<i64, u32>,
}

impl<R> Default for Routes<R> {
    fn default() -> Routes<R> {
        let (tree, roots, labels, label_indexes, thread_locals) = Default::default();
        Routes {
            tree,
            roots,
            labels,
            label_indexes,
            thread_locals,
        }
    }
}

/// The number that a `ThreadLocal` has for itself.
pub fn thread_local_number<G: ObjectGraph>(graph: &mut G, thread_local: Object) -> Option<i64> {
    match graph.field(thread_local, "threadLocalHashCode")? {
        Value::Integer(number) => Some(number),
        _ => None,
    }
}

/// The own number of the `ThreadLocal` whose value an entry holds.
pub fn thread_local_of<G: ObjectGraph>(graph: &mut G, entry: Object) -> Option<i64> {
    let thread_local = follow(graph, entry, "referent")?;
    thread_local_number(graph, thread_local)
}

impl<R: Clone> Routes<R> {
    pub fn bytes(&self) -> u64 {
        self.tree.bytes()
            + (self.roots.len() * size_of::<R>() + 3 * self.labels.len() * size_of::<Label>())
                as u64
    }

    pub fn add_root(&mut self, root: R) {
        self.tree.add_root(self.roots.len() as u32);
        self.roots.push(root);
    }

    #[inline]
    pub fn add_holder<G: ObjectGraph>(
        &mut self,
        graph: &mut G,
        holder: Object,
        number: u32,
        edges: &[Edge],
    ) {
        let label = match graph.class(holder.class).role {
            Role::Mirror | Role::ThreadLocalEntry => self.full_label(graph, holder) << 1 | 1,
            _ => holder.class << 1,
        };
        self.tree.add_holder(number, label, edges);
    }

    #[cold]
    fn full_label<G: ObjectGraph>(&mut self, graph: &mut G, holder: Object) -> u32 {
        let mut label = Label {
            class: holder.class,
            mirrored: None,
            thread_local: None,
        };
        if graph.class(holder.class).role == Role::Mirror {
            label.mirrored = graph.mirrored(holder);
        } else {
            label.thread_local = thread_local_of(graph, holder);
        }
        *self.label_indexes.entry(label).or_insert_with(|| {
            self.labels.push(label);
            self.labels.len() as u32 - 1
        })
    }

    #[cold]
    pub fn add_thread_local<G: ObjectGraph>(&mut self, graph: &mut G, reached: Reached) {
        if let Some(own_number) = thread_local_number(graph, reached.object) {
            self.thread_locals
                .entry(own_number)
                .or_insert(reached.number);
        }
    }

    pub fn label(&self, code: u32) -> Label {
        match code & 1 {
            0 => Label {
                class: code >> 1,
                mirrored: None,
                thread_local: None,
            },
            _ => self.labels[code as usize >> 1],
        }
    }

    pub fn route_to(&self, mut number: u32) -> Route<R> {
        let (mut reader, mut hops) = (self.tree.reader(), Vec::<Hop>::new());
        loop {
            match reader.origin(number) {
                Origin::Root(index) => {
                    hops.reverse();
                    return Route {
                        root: self.roots[index as usize].clone(),
                        hops,
                    };
                }
                Origin::Holder {
                    number: holder,
                    label,
                    edge,
                } => {
                    let class = self.label(label).class;
                    match hops.last_mut() {
                        Some(hop) if hop.class == class && hop.edge == edge => hop.times += 1,
                        _ => hops.push(Hop {
                            class,
                            edge,
                            times: 1,
                        }),
                    }
                    number = holder;
                }
            }
        }
    }

    /// The field that holds a `ThreadLocal`.
    pub fn thread_local_field<G: ObjectGraph<Root = R>>(
        &self,
        graph: &mut G,
        own_number: i64,
    ) -> Option<FieldName> {
        match self
            .tree
            .reader()
            .origin(*self.thread_locals.get(&own_number)?)
        {
            Origin::Root(index) => match graph.root_kind(&self.roots[index as usize]) {
                RootKind::Static(field) => Some(field),
                _ => None,
            },
            Origin::Holder { label, edge, .. } => {
                let Label {
                    class, mirrored, ..
                } = self.label(label);
                let is_only_a_key = graph.class(class).role == Role::ThreadLocalEntry;
                Step::along(graph, class, mirrored, edge)
                    .field()
                    .filter(|_| !is_only_a_key)
                    .cloned()
            }
        }
    }
}

/// What keeps a trace from being a proof, the gap that says most first.
pub fn gaps_after<G: ObjectGraph>(
    graph: &mut G,
    traced: Traced,
    budget: u64,
) -> Result<Vec<Gap>, SearchError<G::Error>> {
    let mut gaps = graph.gaps();
    match traced.end {
        End::TooLarge => return Err(SearchError::TooLarge(TooLarge { budget })),
        End::Collected => gaps.push(Gap::Collected),
        End::Complete | End::Stopped => {}
    }
    if traced.has_unreadable {
        gaps.push(Gap::UnreadableObjects);
    }
    gaps.sort();
    Ok(gaps)
}
