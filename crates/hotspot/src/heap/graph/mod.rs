//! A JVM's heap as a graph of objects, by the collector's own rules.

mod contents;
mod edges;
mod fillers;
mod pages;
mod reader;
mod roots;
mod settling;
mod skim;
mod stillness;

use std::sync::Arc;

use idhash_graph::{
    Class, ClassIndex, Copies, Edge, Field, FieldName, Gap, Id, Mirrored, Object, ObjectGraph,
    RootKind, Settled, Skimmed, Strength, Value,
};

pub use self::roots::Root;

use self::contents::StaticNames;
use self::fillers::Fillers;
use self::reader::HeapReader;
use self::roots::Roots;
use self::settling::Settler;
use self::stillness::Stillness;
use super::classes::HeapClass;
use super::collections::Epoch;
use super::{Error, Heap, Progress, Result};
use crate::memory::Cached;
use crate::runtime::frames::Frames;
use crate::runtime::threads::Threads;
use crate::runtime::{Collector, Klass};

pub struct JvmGraph<'g> {
    reader: HeapReader<'g>,
    threads: &'g Threads<'g>,
    roots: Roots,
    statics: StaticNames,
    fillers: Fillers,
    settler: Settler<'g>,
    /// From the first time that it settled.
    stillness: Option<Stillness>,
}

/// Gives `work` the heap as a graph. That is cheap until it is searched.
pub fn with_graph<T>(heap: &Heap, work: impl FnOnce(&mut JvmGraph) -> T) -> Result<T> {
    let threads = Threads::read(heap.jvm.tables)?;
    let metadata = Cached::new(heap.jvm.memory);
    let frames = Frames::read(heap.jvm.classes.through(&metadata), &threads).ok();
    let reader = HeapReader::new(heap, frames.as_ref())?;
    let (roots, settler) = (Roots::default(), Settler::new(heap));
    Ok(work(&mut JvmGraph {
        reader,
        threads: &threads,
        roots,
        statics: StaticNames::default(),
        fillers: Fillers::default(),
        settler,
        stillness: None,
    }))
}

impl JvmGraph<'_> {
    /// By the graph's numbers for them.
    pub fn heap_classes(&self) -> &[Arc<HeapClass>] {
        self.reader.heap_classes()
    }

    /// The classes, and a copy of the object's first bytes.
    pub fn classes_and_bytes(&mut self, object: Object) -> (&[Arc<HeapClass>], &[u8]) {
        self.reader.classes_and_bytes(object)
    }

    /// The one in which the addresses are good.
    pub fn epoch(&self) -> Epoch {
        self.reader.pages.epoch()
    }

    /// When it last settled.
    pub fn used_bytes(&self) -> u64 {
        self.settler.used_bytes
    }
}

impl ObjectGraph for JvmGraph<'_> {
    type Root = Root;
    type Error = Error;

    fn roots(&mut self, strength: Strength) -> Result<Vec<(Id, Root)>> {
        let roots = self.roots.read(&mut self.reader, self.threads, strength);
        // Whatever failed, or was read without a check, may be the work of a collection.
        if self.reader.pages.is_of_one_epoch() {
            roots
        } else {
            Ok(Vec::new())
        }
    }

    fn root_object(&mut self, root: &Root) -> Option<Id> {
        let object = root.read(self.reader.heap.objects());
        object.filter(|_| self.reader.pages.is_of_one_epoch())
    }

    fn root_kind(&mut self, root: &Root) -> RootKind {
        root.kind(self.reader.heap.jvm, &mut self.statics)
    }

    #[inline(always)]
    fn object(&mut self, id: Id) -> Option<Object> {
        self.reader.object(id)
    }

    #[inline(always)]
    fn class(&self, class: ClassIndex) -> &Class {
        &self.reader.layout(class).class
    }

    #[inline(always)]
    fn references(
        &mut self,
        object: Object,
        slice: u32,
        visit: impl FnMut(Edge, Id, Strength),
    ) -> bool {
        edges::each(&mut self.reader, object, slice, visit)
    }

    #[inline(always)]
    fn skim(&mut self, ids: impl Iterator<Item = Id>, into: &mut Skimmed) {
        skim::skim(&mut self.reader, ids, into);
    }

    fn fields(&mut self, object: Object) -> Vec<Field> {
        contents::fields(&mut self.reader, object)
    }

    fn field(&mut self, object: Object, name: &str) -> Option<Value> {
        contents::field(&mut self.reader, object, name)
    }

    fn elements(&mut self, array: Object, limit: u32) -> Vec<Value> {
        contents::elements(&mut self.reader, array, limit)
    }

    fn mirrored(&mut self, object: Object) -> Option<Mirrored> {
        self.reader.mirrored(object).map(|klass| Mirrored(klass.0))
    }

    fn mirrored_name(&mut self, mirrored: Mirrored) -> Option<String> {
        self.reader.heap.jvm.classes.name(Klass(mirrored.0))
    }

    fn field_name(
        &mut self,
        class: ClassIndex,
        mirrored: Option<Mirrored>,
        offset: u32,
    ) -> Option<FieldName> {
        let jvm = self.reader.heap.jvm;
        let of_class =
            mirrored.and_then(|mirrored| self.statics.at(jvm, Klass(mirrored.0), offset));
        of_class
            .or_else(|| contents::instance_name(jvm, &self.heap_classes()[class as usize], offset))
    }

    fn gaps(&mut self) -> Vec<Gap> {
        let mut gaps = self.reader.gaps.clone();
        if self.epoch().is_collecting {
            gaps.insert(Gap::Collecting);
        }
        let has_held = self
            .stillness
            .as_ref()
            .is_some_and(|it| it.has_held(self.reader.heap, self.threads));
        if self.can_change() && !has_held {
            gaps.insert(Gap::Ran);
        }
        gaps.into_iter().collect()
    }

    fn identity_hash(&mut self, object: Object) -> Option<u32> {
        self.reader
            .heap
            .objects()
            .mark(object.id, object.word)
            .hash
            .value()
    }

    #[inline(always)]
    fn can_change(&self) -> bool {
        !self.reader.heap.collections.is_frozen()
    }

    #[inline(always)]
    fn is_interrupted(&self) -> bool {
        self.reader.pages.is_interrupted()
    }

    fn settle(&mut self) -> Result<Option<Vec<Settled>>> {
        if self.can_change() && self.stillness.is_none() {
            self.stillness = Some(Stillness::begin(self.reader.heap, self.threads)?);
        }
        self.fillers = Fillers::default();
        match self.settler.settle(&mut self.reader) {
            Err(Error::KeptChanging(_)) => Ok(None),
            settled => settled.map(Some),
        }
    }

    #[inline(always)]
    fn forget_copies(&mut self, copies: Copies) {
        if self.can_change() {
            self.reader.pages.forget(copies);
        }
    }

    fn is_leftover(&mut self, id: Id) -> bool {
        self.reader.settings.collector == Some(Collector::Z)
            && self.fillers.cover(&mut self.reader, id)
    }

    fn promotes_into_gaps(&self) -> bool {
        self.reader.heap.jvm.settings.collector == Some(Collector::Cms)
    }

    fn note_setback(&mut self, settled_objects: u64) {
        self.settler.note_setback(settled_objects);
    }

    fn note_progress(&self, objects: u64, may_rest: bool) {
        let access = &self.reader.heap.access;
        (access.progress)(Progress::Searching { objects });
        if may_rest && self.settler.has_time_to_spare() {
            access.workers.rest();
        }
    }
}
