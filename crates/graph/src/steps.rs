//! The steps of a path, as values.

use crate::class::Role;
use crate::graph::{ClassIndex, Edge, FieldName, Mirrored, ObjectGraph, RootKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Root(RootKind),
    Field(FieldName),
    /// Of an instance of this class.
    UnnamedField(String),
    /// Without an index, any element.
    Element {
        array: String,
        index: Option<u32>,
    },
    /// Anywhere inside a collection of this class.
    Inside(String),
    ItsClass(String),
    Constants,
    /// From a loader to a class, or else to what its classes have resolved.
    Loaded(Option<String>),
    /// A slot in the frames of a virtual thread, of this name if it is known.
    Frames(Option<String>),
    /// A thread's value of the `ThreadLocal` that this field holds.
    ThreadLocal(Option<FieldName>),
    /// So many steps are left out, if that is known.
    More(Option<u64>),
}

impl Step {
    /// The step along an edge of an instance of `class`. A `Class` object stands for `mirrored`.
    pub fn along<G: ObjectGraph>(
        graph: &mut G,
        class: ClassIndex,
        mirrored: Option<Mirrored>,
        edge: Edge,
    ) -> Step {
        let (name, role) = (graph.class(class).name.clone(), graph.class(class).role);
        match edge {
            Edge::Field(field) => graph
                .field_name(class, mirrored, field)
                .map_or(Step::UnnamedField(name), Step::Field),
            Edge::Element(index) => Step::Element {
                array: name,
                index: Some(index),
            },
            Edge::Class => Step::ItsClass(name),
            Edge::Constants(_) => Step::Constants,
            Edge::Loaded(_) => Step::Loaded(None),
            Edge::Word(_) if role == Role::Array => Step::Element {
                array: name,
                index: None,
            },
            Edge::Frame(_) | Edge::Word(_) => Step::Frames(None),
        }
    }

    /// The field that it goes through, if any.
    pub fn field(&self) -> Option<&FieldName> {
        match self {
            Step::Field(field)
            | Step::Root(RootKind::Static(field))
            | Step::ThreadLocal(Some(field)) => Some(field),
            _ => None,
        }
    }

    /// Whether it makes the step before needless: a class that stays for good is no more of a root than its statics.
    pub(crate) fn replaces(&self, before: &Step) -> bool {
        matches!(
            (before, self),
            (
                Step::Root(RootKind::Class(_)),
                Step::Field(FieldName {
                    is_static: true,
                    ..
                })
            )
        )
    }
}
