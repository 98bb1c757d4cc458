//! Noting what a trace meets: how it came to each object, each object's size, and every further reference.
//!
//! An object's *node* is one more than its number in the trace. Node 0 stands for all roots.

use std::ops::ControlFlow;
use std::rc::Rc;

use foldhash::HashMap;
use idhash_graph::trace::{Reached, Visitor};
use idhash_graph::{
    Edge, Id, Label, Object, ObjectGraph, Role, Strength, thread_local_number, thread_local_of,
    without_index,
};
use idhash_header::vm::class_name;

use crate::buffers::{self, Buffer};
use crate::log::Log;
use crate::space::Space;

pub type Node = u32;

/// Whether what is held like this belongs in the tree of holders.
pub fn holds(strength: Strength) -> bool {
    matches!(
        strength,
        Strength::Strong | Strength::Passing | Strength::Unsure
    )
}

/// What was noted about the settled objects, or about the fleeting ones.
pub struct Notes {
    /// The node, class, bytes and address of each object that is held.
    pub objects: Log<4>,
    /// The holder's node, the code of its edge, and the address of an object that had been reached before.
    pub references: Log<3>,
    /// By strength.
    pub bytes: [u64; Strength::ALL.len()],
    pub buffers: Vec<Buffer>,
    pub built_in_loaders: Vec<Node>,
}

impl Notes {
    fn new(space: &Rc<Space>) -> Notes {
        let (bytes, buffers, built_in_loaders) = Default::default();
        Notes {
            objects: Log::new(space),
            references: Log::new(space),
            bytes,
            buffers,
            built_in_loaders,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interest {
    None,
    ThreadLocal,
    Buffer,
    BuiltInLoader,
}

pub struct Recorder<R> {
    space: Rc<Space>,
    /// For each node from 1 on, its holder and the code of the edge; or 0, and a position in `first_roots`.
    pub origins: Log<2>,
    pub lasting: Notes,
    pub fleeting: Notes,
    /// Those that led to a new node.
    pub first_roots: Vec<(R, Node)>,
    /// How many of them were read before the last interruption.
    pub earlier_roots: usize,
    pub other_roots: Vec<(R, Id)>,
    /// By their codes.
    pub edges: Vec<(Label, Edge)>,
    /// The node of each `ThreadLocal`, by its own number.
    pub thread_locals: HashMap<i64, Node>,
    pub interruptions: u64,
    /// Of each class met so far.
    interests: Vec<Interest>,
    /// Those that have more than a class, by their numbers.
    labels: Vec<Label>,
    label_numbers: HashMap<Label, u32>,
    codes: HashMap<(u32, u64), u32>,
    /// Those of the present scan.
    references: Vec<(Edge, Id)>,
}

impl<R> Recorder<R> {
    pub fn new(space: &Rc<Space>) -> Recorder<R> {
        let (first_roots, other_roots, edges, thread_locals) = Default::default();
        let (interests, labels, label_numbers, codes, references) = Default::default();
        Recorder {
            space: space.clone(),
            origins: Log::new(space),
            lasting: Notes::new(space),
            fleeting: Notes::new(space),
            first_roots,
            earlier_roots: 0,
            other_roots,
            edges,
            thread_locals,
            interruptions: 0,
            interests,
            labels,
            label_numbers,
            codes,
            references,
        }
    }

    /// How many classes have been met.
    pub fn classes(&self) -> u32 {
        self.interests.len() as u32
    }

    /// The lowest bit tells the number of a label from that of a class.
    #[inline(always)]
    fn label<G: ObjectGraph>(&mut self, graph: &mut G, holder: Object) -> u32 {
        match graph.class(holder.class).role {
            Role::Mirror | Role::ThreadLocalEntry => self.full_label(graph, holder) << 1 | 1,
            _ => holder.class << 1,
        }
    }

    #[cold]
    fn full_label<G: ObjectGraph>(&mut self, graph: &mut G, holder: Object) -> u32 {
        let label = match graph.class(holder.class).role {
            Role::Mirror => Label {
                class: holder.class,
                mirrored: graph.mirrored(holder),
                thread_local: None,
            },
            _ => Label {
                class: holder.class,
                mirrored: None,
                thread_local: thread_local_of(graph, holder),
            },
        };
        *self.label_numbers.entry(label).or_insert_with(|| {
            self.labels.push(label);
            self.labels.len() as u32 - 1
        })
    }

    #[inline(always)]
    fn code(&mut self, label: u32, edge: Edge) -> u64 {
        let edge = without_index(edge);
        self.codes
            .get(&(label, edge.encode()))
            .copied()
            .unwrap_or_else(|| self.new_code(label, edge))
            .into()
    }

    #[cold]
    fn new_code(&mut self, label: u32, edge: Edge) -> u32 {
        let code = self.edges.len() as u32;
        let of_class = Label {
            class: label >> 1,
            mirrored: None,
            thread_local: None,
        };
        self.edges.push((
            if label & 1 == 0 {
                of_class
            } else {
                self.labels[label as usize >> 1]
            },
            edge,
        ));
        self.codes.insert((label, edge.encode()), code);
        code
    }

    fn notes(&mut self, lasts: bool) -> &mut Notes {
        if lasts {
            &mut self.lasting
        } else {
            &mut self.fleeting
        }
    }

    #[cold]
    fn look_closer<G: ObjectGraph>(
        &mut self,
        graph: &mut G,
        Reached {
            object,
            number,
            is_settled,
            ..
        }: Reached,
    ) {
        for class in self.classes()..=object.class {
            self.interests.push(match graph.class(class) {
                class if class.role == Role::ThreadLocal => Interest::ThreadLocal,
                class if buffers::is_of_buffers(class) => Interest::Buffer,
                class if class_name::is_built_in_loader(&class.name) => Interest::BuiltInLoader,
                _ => Interest::None,
            });
        }
        match self.interests[object.class as usize] {
            Interest::None => {}
            Interest::BuiltInLoader => self.notes(is_settled).built_in_loaders.push(number + 1),
            Interest::ThreadLocal => {
                self.thread_locals
                    .extend(thread_local_number(graph, object).map(|own| (own, number + 1)));
            }
            Interest::Buffer => {
                self.notes(is_settled)
                    .buffers
                    .extend(buffers::read(graph, object, number + 1))
            }
        }
    }
}

impl<G: ObjectGraph> Visitor<G> for Recorder<G::Root> {
    const SEES_ALL: bool = true;

    fn root(&mut self, root: G::Root) {
        self.origins.push([0, self.first_roots.len() as u64]);
        self.first_roots.push((root, self.origins.len() as Node));
    }

    /// A word that may be a leftover takes nothing away from a holder that is sure.
    fn root_again(&mut self, root: G::Root, id: Id, strength: Strength) {
        if strength <= Strength::Passing {
            self.other_roots.push((root, id));
        }
    }

    #[inline(always)]
    fn reference_again(&mut self, edge: Edge, target: Id, strength: Strength) {
        if strength <= Strength::Passing {
            self.references.push((edge, target));
        }
    }

    #[inline(always)]
    fn scanned(
        &mut self,
        graph: &mut G,
        holder: Object,
        number: u32,
        stage: Strength,
        lasts: bool,
    ) {
        if !self.references.is_empty() && holds(stage) {
            let label = self.label(graph, holder);
            for index in 0..self.references.len() {
                let (edge, target) = self.references[index];
                let row = [u64::from(number) + 1, self.code(label, edge), target / 8];
                self.notes(lasts).references.push(row);
            }
        }
        self.references.clear();
    }

    #[inline(always)]
    fn discovered(&mut self, graph: &mut G, holder: Object, number: u32, edges: &[Edge]) {
        let label = self.label(graph, holder);
        let mut code = 0;
        for (position, &edge) in edges.iter().enumerate() {
            // All elements have one code.
            if position == 0
                || !matches!(
                    (edges[position - 1], edge),
                    (Edge::Element(_), Edge::Element(_))
                )
            {
                code = self.code(label, edge);
            }
            self.origins.push([u64::from(number) + 1, code]);
        }
    }

    #[inline(always)]
    fn object(&mut self, graph: &mut G, reached: Reached) -> ControlFlow<()> {
        let Reached {
            object,
            number,
            strength,
            is_settled,
        } = reached;
        if self.interests.get(object.class as usize) != Some(&Interest::None) {
            self.look_closer(graph, reached);
        }
        let notes = self.notes(is_settled);
        notes.bytes[strength as usize] += object.bytes;
        if holds(strength) {
            notes.objects.push([
                u64::from(number) + 1,
                object.class.into(),
                object.bytes,
                object.id / 8,
            ]);
        }
        ControlFlow::Continue(())
    }

    fn forget_fleeting(&mut self) {
        self.fleeting = Notes::new(&self.space);
        self.earlier_roots = self.first_roots.len();
        self.other_roots.clear();
        self.references.clear();
        self.interruptions += 1;
    }

    fn forget_all(&mut self) {
        *self = Recorder {
            interruptions: self.interruptions + 1,
            ..Recorder::new(&self.space)
        };
    }

    fn bytes(&self) -> u64 {
        if self.space.has_failed() {
            // More than any budget, which ends the trace.
            return u64::MAX / 2;
        }
        let roots = (self.first_roots.len() + self.other_roots.len()) * size_of::<(G::Root, Id)>();
        let buffers =
            (self.lasting.buffers.len() + self.fleeting.buffers.len()) * size_of::<Buffer>();
        (2 * (roots + buffers) + 256 * self.edges.len() + 48 * self.thread_locals.len()) as u64
    }
}
