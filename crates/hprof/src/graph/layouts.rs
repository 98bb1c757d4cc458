//! The classes that a search has met, and where their instances have references.

use foldhash::HashMap;

use crate::classes::Classes;
use crate::records::{ClassKey, Type};
use idhash_graph::{Class, ClassIndex, FieldName, ReferenceKind};
use idhash_header::layout;

const REFERENCE: &[u8] = b"java/lang/ref/Reference";

pub struct Layout {
    pub key: ClassKey,
    pub class: Class,
    /// The offsets of an instance's references in its record, but for those of `referring`.
    pub references: Vec<u32>,
    pub referring: Option<Referring>,
    /// The `Class` object, if the class can be unloaded.
    pub mirror: Option<u64>,
    pub is_loader: bool,
    /// The size of an instance, without what follows its fields. 0 if the dump does not define the class.
    pub instance_bytes: u32,
}

/// The offsets of the fields of a `Reference` that the collector treats in its own way.
#[derive(Clone, Copy)]
pub struct Referring {
    pub kind: ReferenceKind,
    pub referent: u32,
    pub next: u32,
    pub discovered: Option<u32>,
}

/// An instance field, and where a record has it.
pub struct DumpedField {
    pub declared_in: u64,
    pub name: u64,
    pub kind: Type,
    pub offset: u32,
}

impl DumpedField {
    pub fn named(&self, classes: &Classes) -> FieldName {
        let (class, name) = (
            classes.name(self.declared_in),
            classes.text(self.name).into_owned(),
        );
        FieldName {
            class,
            name,
            is_static: false,
        }
    }
}

/// In the order of a record: those of the class, and then those of each superclass.
pub fn fields_of(classes: &Classes, class: u64) -> Vec<DumpedField> {
    let (mut fields, mut offset) = (Vec::new(), 0);
    for declarer in classes.ancestry(class).unwrap_or_default() {
        for &(name, kind) in &declarer.fields {
            fields.push(DumpedField {
                declared_in: declarer.address,
                name,
                kind,
                offset,
            });
            offset += kind.bytes(classes.id_bytes) as u32;
        }
    }
    fields
}

pub fn class_of(classes: &Classes, key: ClassKey) -> Class {
    match key {
        ClassKey::Instances(class) => {
            let ancestry = classes.ancestry(class).unwrap_or_default();
            let ancestors = ancestry
                .iter()
                .skip(1)
                .map(|ancestor| classes.name(ancestor.address));
            Class::new(classes.name(class), ancestors.collect())
        }
        ClassKey::ObjectArrays(class) => Class::new(classes.name(class), Vec::new()),
        ClassKey::PrimitiveArrays(element) => {
            Class::new(layout::type_name(element.descriptor()) + "[]", Vec::new())
        }
    }
}

#[derive(Default)]
pub struct Layouts {
    pub all: Vec<Layout>,
    indexes: HashMap<ClassKey, ClassIndex>,
}

impl Layouts {
    #[inline(always)]
    pub fn index_of(&self, key: ClassKey) -> Option<ClassIndex> {
        self.indexes.get(&key).copied()
    }

    #[cold]
    pub fn add(
        &mut self,
        classes: &Classes,
        key: ClassKey,
        mirror: Option<u64>,
        instance_bytes: u32,
    ) -> ClassIndex {
        let class = class_of(classes, key);
        let mut fields = match key {
            ClassKey::Instances(address) => fields_of(classes, address),
            _ => Vec::new(),
        };
        fields.retain(|field| field.kind == Type::OBJECT);
        let offset_of = |name: &str| {
            let is_it = |field: &&DumpedField| {
                classes.symbol(field.name) == name.as_bytes()
                    && classes.internal_name(field.declared_in) == REFERENCE
            };
            Some(fields.iter().find(is_it)?.offset)
        };
        let referring = ReferenceKind::of(&class).and_then(|kind| {
            Some(Referring {
                kind,
                referent: offset_of("referent")?,
                next: offset_of("next")?,
                discovered: offset_of("discovered"),
            })
        });
        let special = [
            referring.map(|it| it.referent),
            referring.and_then(|it| it.discovered),
        ];
        let references = fields
            .iter()
            .map(|field| field.offset)
            .filter(|&it| !special.contains(&Some(it)))
            .collect();

        let index = self.all.len() as ClassIndex;
        let is_loader = class.is_a("java.lang.ClassLoader");
        self.all.push(Layout {
            key,
            class,
            references,
            referring,
            mirror,
            is_loader,
            instance_bytes,
        });
        self.indexes.insert(key, index);
        index
    }
}
