//! A heap dump as a graph of objects. Only an index is kept in memory; each object is read from the file when needed.

mod edges;
mod heap;
mod layouts;
mod pages;
mod references;
mod roots;
mod skim;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::io;

use foldhash::HashMap;

use self::edges::Rules;
use self::heap::{Heap, Record, is_inside_another};
use self::layouts::Layouts;
use self::pages::Pages;
use self::roots::{Kind, Roots};
use crate::contents::Contents;
use crate::index::Indexer;
use crate::records::{ClassKey, Cursor, Shape, Type};
use crate::scan::Scan;
use crate::sizes;
use idhash_graph::holders::Amount;
use idhash_graph::{
    Class, ClassIndex, Edge, Field, FieldName, Gap, Id, Mirrored, Object, ObjectGraph, Role,
    RootKind, Skimmed, Strength, Unread, Value, follow, values,
};
use idhash_header::layout::{self, arrays};
use idhash_report::census::Count;
use idhash_report::{CensusReport, Frame, Retained};

pub struct DumpGraph {
    contents: Contents,
    heap: Heap,
    roots: Roots,
    layouts: Layouts,
    rules: Rules,
    /// By the address of the class.
    instance_bytes: HashMap<u64, u32>,
    amounts: Vec<(ClassKey, Amount)>,
    class_of_classes: u64,
    has_unreadable: bool,
}

impl DumpGraph {
    pub(crate) fn new(contents: Contents, indexer: Indexer) -> io::Result<DumpGraph> {
        let (index, file, dumped_roots) = indexer.finish()?;
        let scan = &contents.scan;
        let mut heap = Heap::new(index, Pages::new(file), scan.classes.id_bytes);
        let roots = Roots::of(scan, dumped_roots, &mut heap);
        let sizes = contents.sizes();
        let (amounts, has_unreadable) = (sizes.amounts(), sizes.undefined > 0);
        let update_of_8 = contents
            .vm()
            .version
            .strip_prefix("1.8.0_")
            .and_then(|update| update.split('-').next()?.parse::<u32>().ok());
        Ok(DumpGraph {
            heap,
            roots,
            layouts: Layouts::default(),
            rules: Rules {
                id_bytes: scan.classes.id_bytes,
                keeps_phantoms: update_of_8.is_some_and(|it| it < 352),
            },
            instance_bytes: sizes.instance_bytes,
            amounts,
            class_of_classes: scan
                .classes
                .of_boot_loader("java/lang/Class")
                .map_or(0, |class| class.address),
            has_unreadable,
            contents,
        })
    }

    pub(crate) fn contents(&self) -> &Contents {
        &self.contents
    }

    /// A report of `retained` that has only what needs no search.
    pub fn empty_retained(&self) -> Retained {
        let mut report = Retained::empty(self.contents.vm(), self.contents.origin.clone());
        report.outside_heap.threads = Some(self.roots.running_threads());
        report
    }

    /// Why the dump is not whole, as the rest of a sentence that starts with its name.
    pub fn damage(&self) -> Option<&str> {
        self.contents.damage.as_deref()
    }

    /// What is left of its memory for a search.
    pub fn spare_bytes(&self) -> u64 {
        let scan = &self.contents.scan;
        (scan.most_bytes as u64)
            .saturating_sub(scan.bytes() as u64 + self.heap.bytes() + self.roots.bytes())
    }

    /// The frames of the thread of this class.
    pub(crate) fn stack_of(&mut self, class: &str) -> Option<Vec<Frame>> {
        let Scan {
            classes, stacks, ..
        } = &self.contents.scan;
        let class = classes.of_boot_loader(class)?.address;
        let (&serial, _) = self
            .roots
            .threads
            .iter()
            .find(|(_, thread)| self.heap.class_of(**thread) == Some(class))?;
        Some(
            (0..)
                .map_while(|depth| stacks.frame(serial, depth, classes))
                .collect(),
        )
    }

    /// Each class that has objects in the dump, reachable or not.
    pub fn counted(&self) -> Vec<(Class, Amount)> {
        let classes = &self.contents.scan.classes;
        self.amounts
            .iter()
            .map(|(key, amount)| (layouts::class_of(classes, *key), amount.clone()))
            .collect()
    }

    /// The census of some of its objects, from their counts by the index of their class.
    pub(crate) fn census_of(&self, counts: Vec<Count>) -> CensusReport {
        self.contents.census(Some(
            self.layouts
                .all
                .iter()
                .map(|layout| layout.key)
                .zip(counts)
                .collect(),
        ))
    }

    #[inline(always)]
    fn class_index(&mut self, key: ClassKey) -> ClassIndex {
        if let Some(index) = self.layouts.index_of(key) {
            return index;
        }
        let classes = &self.contents.scan.classes;
        let address = key
            .address()
            .filter(|address| classes.dumped.contains_key(address));
        let mirror = address.filter(|address| !self.roots.lasting.contains(address));
        let instance_bytes = address.and_then(|address| self.instance_bytes.get(&address).copied());
        self.layouts
            .add(classes, key, mirror, instance_bytes.unwrap_or(0))
    }

    #[cold]
    fn class_object(&mut self, id: Id) -> Option<Object> {
        self.contents.scan.classes.dumped.get(&id)?;
        let class = self.class_index(ClassKey::Instances(self.class_of_classes));
        let (classes, fixed) = (
            &self.contents.scan.classes,
            self.layouts.all[class as usize].instance_bytes,
        );
        let bytes =
            sizes::class_object_bytes(classes, &classes.dumped[&id], fixed, &self.contents.format);
        Some(Object {
            id,
            class,
            length: 0,
            bytes,
            word: 0,
        })
    }

    #[cold]
    fn stack_chunk_bytes(&mut self, record: Record, fixed: u32) -> u64 {
        let words = self
            .contents
            .scan
            .tally
            .words_in_chunk(self.heap.fields(record).unwrap_or_default());
        sizes::stack_chunk_bytes(fixed, words.into(), &self.contents.format)
    }

    fn thread_name(&mut self, serial: u32) -> Option<String> {
        let thread = self.object(*self.roots.threads.get(&serial)?)?;
        let name = follow(self, thread, "name")?;
        Some(values::text(self, name)?.0)
    }

    fn static_field(&self, class: u64, position: u32) -> Option<FieldName> {
        let classes = &self.contents.scan.classes;
        let &(name, ..) = classes.dumped.get(&class)?.statics.get(position as usize)?;
        Some(FieldName {
            class: classes.name(class),
            name: classes.text(name).into_owned(),
            is_static: true,
        })
    }
}

fn shown(value: Value) -> Value {
    match value {
        Value::Object(id) if is_inside_another(id) => Value::Unknown(Unread::Flattened),
        value => value,
    }
}

impl ObjectGraph for DumpGraph {
    /// Its position among all roots.
    type Root = usize;
    type Error = Infallible;

    fn roots(&mut self, strength: Strength) -> Result<Vec<(Id, usize)>, Infallible> {
        let roots = self.roots.all.iter().enumerate();
        let roots = roots.filter(|(_, (id, its, _))| *its == strength && !is_inside_another(*id));
        Ok(roots.map(|(position, root)| (root.0, position)).collect())
    }

    fn root_object(&mut self, root: &usize) -> Option<Id> {
        Some(self.roots.all[*root].0)
    }

    fn root_kind(&mut self, root: &usize) -> RootKind {
        let (id, _, kind) = self.roots.all[*root];
        match kind {
            Kind::Static(class, position) => self
                .static_field(class, position)
                .map_or(RootKind::Vm, RootKind::Static),
            Kind::Class => RootKind::Class(self.contents.scan.classes.name(id)),
            Kind::Thread(serial) => RootKind::Thread(self.thread_name(serial).unwrap_or_default()),
            Kind::Stack { thread, depth } => {
                let scan = &self.contents.scan;
                let frame = depth.and_then(|depth| scan.stacks.frame(thread, depth, &scan.classes));
                let thread = self.thread_name(thread).unwrap_or_default();
                RootKind::Stack {
                    thread,
                    frame: frame.map(|frame| frame.to_string()),
                }
            }
            Kind::JniLocal(serial) => RootKind::JniLocal {
                thread: self.thread_name(serial).unwrap_or_default(),
            },
            Kind::JniGlobal => RootKind::JniGlobal,
            Kind::Vm => RootKind::Vm,
        }
    }

    #[inline(always)]
    fn object(&mut self, id: Id) -> Option<Object> {
        let Some(record) = self.heap.record(id) else {
            return self.class_object(id);
        };
        let (class, format) = (
            self.class_index(record.shape.class()),
            &self.contents.format,
        );
        let (length, bytes) = match record.shape {
            Shape::ObjectArray { length, .. } => (
                length,
                arrays::size(layout::Kind::Reference, length, format).bytes,
            ),
            Shape::PrimitiveArray { element, length } => {
                (length, arrays::size(element.kind(), length, format).bytes)
            }
            Shape::Instance { .. } => match &self.layouts.all[class as usize] {
                layout if layout.instance_bytes == 0 => return None,
                layout if layout.class.role == Role::Frames => {
                    (0, self.stack_chunk_bytes(record, layout.instance_bytes))
                }
                layout => (0, layout.instance_bytes.into()),
            },
        };
        Some(Object {
            id,
            class,
            length,
            bytes,
            word: 0,
        })
    }

    #[inline(always)]
    fn class(&self, class: ClassIndex) -> &Class {
        &self.layouts.all[class as usize].class
    }

    #[inline(always)]
    fn references(
        &mut self,
        object: Object,
        slice: u32,
        visit: impl FnMut(Edge, Id, Strength),
    ) -> bool {
        self.each_reference(object, slice, visit)
    }

    fn skim(&mut self, ids: impl Iterator<Item = Id>, into: &mut Skimmed) {
        for id in ids {
            let Some(object) = self.skim_one(id, &mut into.references) else {
                return into.drop_unfinished();
            };
            into.finish(object);
        }
    }

    fn fields(&mut self, object: Object) -> Vec<Field> {
        let Some(record) = self.heap.record(object.id) else {
            return Vec::new();
        };
        let (Shape::Instance { class }, classes) = (record.shape, &self.contents.scan.classes)
        else {
            return Vec::new();
        };
        let mut cursor = Cursor {
            rest: self.heap.fields(record).unwrap_or_default(),
            id_bytes: classes.id_bytes,
        };
        let mut fields = Vec::new();
        for field in layouts::fields_of(classes, class) {
            // A dump tells of a field that it is a reference, and not to which class.
            let descriptor = if field.kind == Type::OBJECT {
                "Ljava/lang/Object;"
            } else {
                field.kind.descriptor()
            };
            let value =
                heap::value(field.kind, &mut cursor).map_or(Value::Unknown(Unread::Memory), shown);
            fields.push(Field {
                name: field.named(classes),
                type_name: layout::type_name(descriptor),
                value,
            });
        }
        fields
            .chunk_by(|a, b| a.name.class == b.name.class)
            .rev()
            .flatten()
            .cloned()
            .collect()
    }

    fn elements(&mut self, array: Object, limit: u32) -> Vec<Value> {
        let record = self.heap.record(array.id);
        let Some((kind, mut cursor)) =
            record.and_then(|record| self.heap.elements(record, 0, limit))
        else {
            return Vec::new();
        };
        std::iter::from_fn(|| heap::value(kind, &mut cursor))
            .map(shown)
            .collect()
    }

    fn mirrored(&mut self, object: Object) -> Option<Mirrored> {
        let is_mirror = self.class(object.class).role == Role::Mirror;
        (is_mirror && self.contents.scan.classes.dumped.contains_key(&object.id))
            .then_some(Mirrored(object.id))
    }

    fn mirrored_name(&mut self, mirrored: Mirrored) -> Option<String> {
        Some(self.contents.scan.classes.name(mirrored.0))
    }

    fn field_name(
        &mut self,
        class: ClassIndex,
        mirrored: Option<Mirrored>,
        field: u32,
    ) -> Option<FieldName> {
        let classes = &self.contents.scan.classes;
        match mirrored {
            Some(_) if field == edges::CLASS_LOADER => Some(FieldName {
                class: self.class(class).name.clone(),
                name: "classLoader".to_owned(),
                is_static: false,
            }),
            Some(Mirrored(address)) => self.static_field(address, field),
            None => {
                let fields =
                    layouts::fields_of(classes, self.layouts.all[class as usize].key.address()?);
                Some(fields.iter().find(|it| it.offset == field)?.named(classes))
            }
        }
    }

    fn gaps(&mut self) -> Vec<Gap> {
        let gaps = [
            (Gap::Truncated, self.contents.damage.is_some()),
            (Gap::UnreadableObjects, self.has_unreadable),
            (Gap::NoVirtualFrames, self.roots.lacks_frames),
            (Gap::LeftOutOfDump, self.roots.may_lack_class_data),
            (Gap::UnexportedVmRoots, true),
        ];
        gaps.into_iter()
            .filter(|(_, applies)| *applies)
            .map(|(gap, _)| gap)
            .collect()
    }
}
