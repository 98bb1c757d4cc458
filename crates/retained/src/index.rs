//! All of a heap that the analysis needs, so that a paused JVM can go on before it begins.

use std::rc::Rc;

use foldhash::HashMap;
use idhash_graph::trace::trace;
use idhash_graph::{
    Class, FieldName, Gap, Id, ObjectGraph, Role, RootKind, SearchError, Step, Strength,
    folded_step, gaps_after,
};
use idhash_header::vm::class_name;

use crate::log::Log;
use crate::recorder::{Node, Notes, Recorder};
use crate::space::{NoRoom, Space};
use crate::steps::{StepNumber, Steps};

#[derive(Debug)]
pub enum RecordError<E> {
    NoRoom(NoRoom),
    Search(SearchError<E>),
}

/// How the trace came to a node.
#[derive(Clone, Copy)]
pub struct Origin {
    pub node: Node,
    pub holder: Node,
    pub step: StepNumber,
}

pub struct Index {
    pub(crate) space: Rc<Space>,
    origins: Log<2>,
    /// The lasting ones, and then those about the objects that were fleeting in the end.
    pub(crate) notes: [Notes; 2],
    pub(crate) steps: Steps,
    /// By the code of an edge.
    pub(crate) edge_steps: Vec<StepNumber>,
    pub(crate) vm_step: StepNumber,
    /// The roots that led to a new node, and from which position on those were still roots in the end.
    pub(crate) first_roots: Vec<(StepNumber, Node)>,
    pub(crate) earlier_roots: usize,
    pub(crate) other_roots: Vec<(StepNumber, Id)>,
    /// Those of one name are one here, whatever their loaders.
    pub(crate) classes: Vec<Class>,
    /// By the graph's number for a class.
    pub(crate) class_numbers: Vec<u32>,
    pub gaps: Vec<Gap>,
    pub interruptions: u64,
}

impl Index {
    /// The trace itself takes at most `budget` bytes of memory, besides those in `space`.
    pub fn record<G: ObjectGraph>(
        graph: &mut G,
        space: &Rc<Space>,
        budget: u64,
    ) -> Result<Index, RecordError<G::Error>> {
        let (mut recorder, budget) = (Recorder::new(space), budget.min(u64::MAX / 4));
        let traced = trace(graph, &mut recorder, Strength::Weak, budget);
        space.check().map_err(RecordError::NoRoom)?;
        let gaps = traced
            .map_err(SearchError::Graph)
            .and_then(|traced| gaps_after(graph, traced, budget));
        let gaps = gaps.map_err(RecordError::Search)?;

        let (steps, numbers) = Steps::of(named_steps(graph, &recorder));
        let mut numbers = numbers.into_iter();
        let vm_step = numbers
            .next_back()
            .expect("it is the last of the named steps");
        let edge_steps = numbers.by_ref().take(recorder.edges.len()).collect();
        let first_roots = recorder
            .first_roots
            .iter()
            .zip(numbers.by_ref())
            .map(|(it, step)| (step, it.1))
            .collect();
        let other_roots = recorder
            .other_roots
            .iter()
            .zip(numbers)
            .map(|(it, step)| (step, it.1))
            .collect();
        let (classes, class_numbers) = distinct_classes(graph, recorder.classes());
        Ok(Index {
            space: space.clone(),
            origins: recorder.origins,
            notes: [recorder.lasting, recorder.fleeting],
            steps,
            edge_steps,
            vm_step,
            first_roots,
            earlier_roots: recorder.earlier_roots,
            other_roots,
            classes,
            class_numbers,
            gaps,
            interruptions: recorder.interruptions,
        })
    }

    /// Of all that was reached, however weakly.
    pub fn reached_bytes(&self) -> u64 {
        self.notes.iter().flat_map(|notes| notes.bytes).sum()
    }

    /// Of the objects that the next collection may move.
    pub fn fleeting_bytes(&self) -> u64 {
        self.notes[1].bytes.iter().sum()
    }

    pub(crate) fn bytes_held(&self, strength: Strength) -> u64 {
        self.notes
            .iter()
            .map(|notes| notes.bytes[strength as usize])
            .sum()
    }

    /// With node 0.
    pub(crate) fn nodes(&self) -> usize {
        self.origins.len() as usize + 1
    }

    /// Of each node from 1 on. Its holder is a lower one.
    pub(crate) fn origins(&self) -> impl Iterator<Item = Origin> {
        self.origins.rows().zip(1..).map(
            #[inline(always)]
            |([holder, code], node)| {
                let step = if holder == 0 {
                    self.first_roots[code as usize].0
                } else {
                    self.edge_steps[code as usize]
                };
                Origin {
                    node,
                    holder: holder as Node,
                    step,
                }
            },
        )
    }

    /// Gives `visit` the node, the class, the bytes and the address in words of each object that is held.
    #[inline(always)]
    pub(crate) fn each_object(&self, mut visit: impl FnMut(usize, u32, u64, u64)) {
        for notes in &self.notes {
            for [node, class, bytes, word] in notes.objects.rows() {
                visit(
                    node as usize,
                    self.class_numbers[class as usize],
                    bytes,
                    word,
                );
            }
        }
    }
}

/// The step of each edge, of each first root, of each other root and of the JVM itself, in this order.
fn named_steps<G: ObjectGraph>(graph: &mut G, recorder: &Recorder<G::Root>) -> Vec<Step> {
    let fields = thread_local_fields(graph, recorder);
    let mut steps = Vec::new();
    for &(label, edge) in &recorder.edges {
        steps.push(folded_step(graph, label, edge, |_, own_number| {
            fields.get(&own_number).cloned()
        }));
    }
    let roots = recorder
        .first_roots
        .iter()
        .map(|it| &it.0)
        .chain(recorder.other_roots.iter().map(|it| &it.0));
    steps.extend(roots.map(|root| Step::Root(graph.root_kind(root))));
    steps.push(Step::Root(RootKind::Vm));
    steps
}

/// The field that holds each `ThreadLocal`, by its own number.
fn thread_local_fields<G: ObjectGraph>(
    graph: &mut G,
    recorder: &Recorder<G::Root>,
) -> HashMap<i64, FieldName> {
    let mut wanted: Vec<(Node, i64)> = recorder
        .thread_locals
        .iter()
        .map(|(&own, &node)| (node, own))
        .collect();
    wanted.sort_unstable();
    let (mut origins, mut fields) = (recorder.origins.rows().zip(1..), HashMap::default());
    for (node, own_number) in wanted {
        let Some(([holder, code], _)) = origins.find(|&(_, its)| its == node) else {
            break;
        };
        let step = if holder == 0 {
            Step::Root(graph.root_kind(&recorder.first_roots[code as usize].0))
        } else {
            let (label, edge) = recorder.edges[code as usize];
            if graph.class(label.class).role == Role::ThreadLocalEntry {
                continue;
            }
            Step::along(graph, label.class, label.mirrored, edge)
        };
        fields.extend(step.field().map(|field| (own_number, field.clone())));
    }
    fields
}

fn distinct_classes<G: ObjectGraph>(graph: &G, count: u32) -> (Vec<Class>, Vec<u32>) {
    let (mut classes, mut by_name) = (Vec::new(), HashMap::default());
    let number = |class: &Class| {
        *by_name
            .entry(class_name::stable(&class.name))
            .or_insert_with_key(|name| {
                classes.push(Class {
                    name: name.clone(),
                    ..class.clone()
                });
                classes.len() as u32 - 1
            })
    };
    let numbers = (0..count)
        .map(|class| graph.class(class))
        .map(number)
        .collect();
    (classes, numbers)
}
