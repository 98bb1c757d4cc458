//! The classes that a dump defines, and the symbols that name them.

use std::borrow::Cow;

use foldhash::HashMap;

use super::records::{ClassDump, Cursor, Type};
use idhash_header::vm::class_name;

/// Deeper than any real hierarchy, so that a cycle in a damaged file ends.
const MAX_DEPTH: usize = 1000;

#[derive(Default)]
pub struct Classes {
    pub id_bytes: usize,
    text: Vec<u8>,
    /// The start and the length of each symbol in `text`.
    symbols: HashMap<u64, (u32, u32)>,
    /// The symbol of each class's name, by the address of its `Class` object.
    names: HashMap<u64, u64>,
    pub dumped: HashMap<u64, ClassDump>,
}

impl Classes {
    pub fn new(id_bytes: usize) -> Classes {
        Classes {
            id_bytes,
            ..Classes::default()
        }
    }

    pub fn add_symbol(&mut self, id: u64, text: &[u8]) {
        // Most of a JVM's symbols, by size, are the descriptors of methods.
        if !text.starts_with(b"(") {
            self.symbols
                .insert(id, (self.text.len() as u32, text.len() as u32));
            self.text.extend(text);
        }
    }

    pub fn add_name(&mut self, class: u64, symbol: u64) {
        self.names.insert(class, symbol);
    }

    /// Roughly the memory that these tables take, without the classes' fields.
    pub fn bytes(&self) -> usize {
        self.text.len() + 32 * (self.symbols.len() + self.names.len())
    }

    pub fn symbol(&self, id: u64) -> &[u8] {
        self.symbols.get(&id).map_or(&[], |&(start, length)| {
            &self.text[start as usize..][..length as usize]
        })
    }

    pub fn text(&self, symbol: u64) -> Cow<'_, str> {
        simd_cesu8::mutf8::decode_lossy(self.symbol(symbol))
    }

    /// A dump lists some of the VM's own references as static fields, with names such as `<init_lock>`.
    pub fn is_of_the_vm(&self, field_name: u64) -> bool {
        self.symbol(field_name).starts_with(b"<")
    }

    /// As the VM spells it: `java/lang/String`.
    pub fn internal_name(&self, class: u64) -> &[u8] {
        self.names
            .get(&class)
            .map_or(&[], |&symbol| self.symbol(symbol))
    }

    pub fn name(&self, class: u64) -> String {
        match simd_cesu8::mutf8::decode_lossy(self.internal_name(class)) {
            name if name.is_empty() => format!("(unnamed class {class:#x})"),
            name => class_name::from_internal(&name),
        }
    }

    /// HotSpot's ids are addresses, and so are aligned. Other writers number the objects.
    pub fn ids_are_addresses(&self) -> bool {
        self.dumped
            .keys()
            .filter(|id| !id.is_multiple_of(8))
            .count()
            <= self.dumped.len() / 2
    }

    pub fn of_boot_loader(&self, internal_name: &str) -> Option<&ClassDump> {
        self.dumped
            .values()
            .find(|it| it.loader == 0 && self.internal_name(it.address) == internal_name.as_bytes())
    }

    /// The class and its superclasses, from the class up. `None` if the dump lacks one of them.
    pub fn ancestry(&self, class: u64) -> Option<Vec<&ClassDump>> {
        let mut ancestry = vec![self.dumped.get(&class)?];
        while let superclass @ 1.. = ancestry.last()?.superclass {
            ancestry.push(
                self.dumped
                    .get(&superclass)
                    .filter(|_| ancestry.len() < MAX_DEPTH)?,
            );
        }
        Some(ancestry)
    }

    /// The object that a static field refers to.
    pub fn static_object(&self, class: &ClassDump, field: &str) -> Option<u64> {
        let found = class
            .statics
            .iter()
            .find(|(name, ..)| self.symbol(*name) == field.as_bytes());
        found
            .map(|&(_, _, object)| object)
            .filter(|&object| object != 0)
    }

    /// Where `class`'s own fields hold this one.
    pub fn field(&self, class: &ClassDump, field: &str) -> Option<(usize, Type)> {
        let index = class
            .fields
            .iter()
            .position(|(name, _)| self.symbol(*name) == field.as_bytes())?;
        let offset = class.fields[..index]
            .iter()
            .map(|(_, kind)| kind.bytes(self.id_bytes))
            .sum();
        Some((offset, class.fields[index].1))
    }

    /// A cursor on the field of an instance that the class `declared_in` declares.
    pub fn value<'b>(
        &self,
        class: u64,
        body: &'b [u8],
        declared_in: &str,
        field: &str,
    ) -> Option<Cursor<'b>> {
        let mut cursor = Cursor {
            rest: body,
            id_bytes: self.id_bytes,
        };
        for class in self.ancestry(class)? {
            if self.internal_name(class.address) == declared_in.as_bytes() {
                return cursor.take(self.field(class, field)?.0).map(|_| cursor);
            }
            cursor.take(
                class
                    .fields
                    .iter()
                    .map(|(_, kind)| kind.bytes(self.id_bytes))
                    .sum(),
            )?;
        }
        None
    }
}
