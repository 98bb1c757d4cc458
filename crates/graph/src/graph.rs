//! The trait behind which a running JVM, a core file and a heap dump hide.

use std::ops::Range;

use crate::class::Class;
use crate::strength::Strength;

/// An object's address, which is a multiple of 8.
pub type Id = u64;

/// The graph numbers its classes from 0.
pub type ClassIndex = u32;

/// An array's references are given in slices of this many elements.
pub const SLICE_ELEMENTS: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    pub id: Id,
    pub class: ClassIndex,
    /// 0 unless it is an array.
    pub length: u32,
    pub bytes: u64,
    /// Its mark word, where the source has headers.
    pub word: u64,
}

/// How an object holds another. The numbers, but for an element's index, mean something only to the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// An instance field, or a static field of the class that a `Class` object stands for.
    Field(u32),
    Element(u32),
    /// To its `Class` object. That may be left out if the class cannot be unloaded.
    Class,
    /// From a `Class` object to something else that its class keeps, such as a resolved constant.
    Constants(u32),
    /// From a loader to one of its classes, or to what they have resolved.
    Loaded(u32),
    /// A slot in a virtual thread's frames.
    Frame(u32),
    /// A word that nothing describes.
    Word(u32),
}

impl Edge {
    /// As one number, in which the elements of an array follow each other.
    #[inline(always)]
    pub fn encode(self) -> u64 {
        let (kind, number) = match self {
            Edge::Field(number) => (0, number),
            Edge::Element(number) => (1, number),
            Edge::Class => (2, 0),
            Edge::Constants(number) => (3, number),
            Edge::Loaded(number) => (4, number),
            Edge::Frame(number) => (5, number),
            Edge::Word(number) => (6, number),
        };
        kind << 32 | u64::from(number)
    }

    #[inline(always)]
    pub(crate) fn decode(code: u64) -> Edge {
        let number = code as u32;
        match code >> 32 {
            0 => Edge::Field(number),
            1 => Edge::Element(number),
            2 => Edge::Class,
            3 => Edge::Constants(number),
            4 => Edge::Loaded(number),
            5 => Edge::Frame(number),
            _ => Edge::Word(number),
        }
    }
}

/// The class that a `Class` object stands for. The number stays the same when objects move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mirrored(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldName {
    /// The class that declares it.
    pub class: String,
    pub name: String,
    pub is_static: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RootKind {
    /// Of a class that cannot be unloaded.
    Static(FieldName),
    /// The `Class` object of such a class.
    Class(String),
    Thread(String),
    Stack {
        thread: String,
        /// As in a stack trace.
        frame: Option<String>,
    },
    JniLocal {
        thread: String,
    },
    JniGlobal,
    Vm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Char(u16),
    Float(f32),
    Double(f64),
    Object(Id),
    Unknown(Unread),
}

/// Why a value is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unread {
    Memory,
    Flattened,
    Collected,
    Stale,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: FieldName,
    /// As in source: `int`, `java.lang.String[]`.
    pub type_name: String,
    pub value: Value,
}

/// Why more may be reachable, or more firmly, than a search has found. Those that say most come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// A heap dump is cut short or damaged.
    Truncated,
    /// The JVM was in the middle of a collection.
    Collecting,
    Collected,
    /// A thread has run, and so may have moved an object from a place not yet read to one already read.
    Ran,
    RunningThreads,
    UnreadableHandles,
    UnreadableObjects,
    LostStack,
    /// The heap dumps of JDK 21 have no frames of parked virtual threads.
    NoVirtualFrames,
    /// A heap dump has no instance fields of `Class` objects.
    LeftOutOfDump,
    /// Only the JDK's own objects can be held this way.
    UnexportedVmRoots,
    /// The only path leads through a word that may be no reference.
    UnsureWord,
}

/// Addresses whose objects stay where they are for as long as the version stays the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settled {
    pub ids: Range<Id>,
    pub version: u64,
}

/// Which of its copies of a changing heap a graph is to drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// Those of places where objects may have been made since.
    Unfinished,
    All,
}

/// Objects that were read in one go, with all that they hold.
#[derive(Default)]
pub struct Skimmed {
    /// Each with the end of its references.
    pub objects: Vec<(Object, usize)>,
    /// All are strong. One that leads to 0 is none.
    pub references: Vec<(Edge, Id)>,
}

impl Skimmed {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.objects.clear();
        self.references.clear();
    }

    /// The references since the last object are those of this one.
    #[inline(always)]
    pub fn finish(&mut self, object: Object) {
        self.objects.push((object, self.references.len()));
    }

    /// Forgets the references since the last object.
    pub fn drop_unfinished(&mut self) {
        self.references
            .truncate(self.objects.last().map_or(0, |&(_, end)| end));
    }
}

/// A source that holds still needs none of the methods that have a default.
pub trait ObjectGraph {
    type Root: Clone;
    type Error;

    /// The roots of exactly this strength. Of two that hold one object, the first is shown.
    fn roots(&mut self, strength: Strength) -> Result<Vec<(Id, Self::Root)>, Self::Error>;

    /// What a root holds now.
    fn root_object(&mut self, root: &Self::Root) -> Option<Id>;

    fn root_kind(&mut self, root: &Self::Root) -> RootKind;

    /// `None` if no object is there.
    fn object(&mut self, id: Id) -> Option<Object>;

    fn class(&self, class: ClassIndex) -> &Class;

    /// Gives `visit` what the object holds, and tells whether another slice follows. Only an array has more than slice 0.
    /// [`crate::ReferenceKind::strength`] has the rule for a `Reference`.
    fn references(
        &mut self,
        object: Object,
        slice: u32,
        visit: impl FnMut(Edge, Id, Strength),
    ) -> bool;

    /// Does the work of `object` and `references` for the first of these, which lie close together. It stops at the first
    /// object that is not easy to read, or that holds another in a special way.
    fn skim(&mut self, _ids: impl Iterator<Item = Id>, _into: &mut Skimmed) {}

    /// Its instance fields, those of a superclass first.
    fn fields(&mut self, object: Object) -> Vec<Field>;

    /// Of two fields with one name, the superclass's.
    fn field(&mut self, object: Object, name: &str) -> Option<Value> {
        self.fields(object)
            .into_iter()
            .find(|field| field.name.name == name)
            .map(|field| field.value)
    }

    /// The first elements of an array.
    fn elements(&mut self, array: Object, limit: u32) -> Vec<Value>;

    /// `None` unless it is the `Class` object of a class or an array class.
    fn mirrored(&mut self, object: Object) -> Option<Mirrored>;

    fn mirrored_name(&mut self, mirrored: Mirrored) -> Option<String>;

    /// The field of an [`Edge::Field`].
    fn field_name(
        &mut self,
        class: ClassIndex,
        mirrored: Option<Mirrored>,
        field: u32,
    ) -> Option<FieldName>;

    /// What keeps all that was read so far from being a proof.
    fn gaps(&mut self) -> Vec<Gap>;

    /// The object's identity hash, if it has one and the source knows it.
    fn identity_hash(&mut self, _object: Object) -> Option<u32> {
        None
    }

    /// Whether the application can change its references while they are read.
    fn can_change(&self) -> bool {
        false
    }

    /// Whether objects may have moved. All that was read before is true of its time, and every read fails until
    /// [`ObjectGraph::settle`] is called.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Waits until objects stand still, and gives the settled addresses in ascending order. Any other object is
    /// *fleeting*: the next interruption may move it. `None` if the time to wait is used up.
    fn settle(&mut self) -> Result<Option<Vec<Settled>>, Self::Error> {
        Ok(Some(vec![Settled {
            ids: 0..Id::MAX,
            version: 0,
        }]))
    }

    /// Whether an unsure root leads to what only looks like an object. That can be slow to tell.
    fn is_leftover(&mut self, _id: Id) -> bool {
        false
    }

    /// Whether a collection can promote an object to an address that was settled before, as CMS does.
    fn promotes_into_gaps(&self) -> bool {
        false
    }

    /// Is told after an interruption how many settled objects a search has reached, before it settles again.
    fn note_setback(&mut self, _settled_objects: u64) {}

    fn forget_copies(&mut self, _copies: Copies) {}

    /// Is told now and then how many objects a search has reached, and whether it could rest without losing work.
    fn note_progress(&self, _objects: u64, _may_rest: bool) {}
}

/// The object in a field.
pub fn follow<G: ObjectGraph>(graph: &mut G, object: Object, field: &str) -> Option<Object> {
    match graph.field(object, field)? {
        Value::Object(id) => graph.object(id),
        _ => None,
    }
}
