//! Fields, gaps and sizes, and the same class under other VM settings. Nothing here reads memory.

pub mod arrays;
pub mod estimate;
mod packing;
pub mod records;
pub mod request;
pub mod settings;

use crate::vm::{ObjectFormat, class_name};

/// What a field or an array element holds, as far as its size goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Of this many bytes.
    Primitive(u32),
    Reference,
    /// A native address, which only the VM's own fields hold.
    Pointer,
}

impl Kind {
    pub fn of_descriptor(descriptor: &str) -> Kind {
        match descriptor.as_bytes().first() {
            Some(b'Z' | b'B') => Kind::Primitive(1),
            Some(b'C' | b'S') => Kind::Primitive(2),
            Some(b'I' | b'F') => Kind::Primitive(4),
            Some(b'J' | b'D') => Kind::Primitive(8),
            _ => Kind::Reference,
        }
    }

    pub fn bytes(self, format: &ObjectFormat) -> u32 {
        match self {
            Kind::Primitive(bytes) => bytes,
            Kind::Reference => format.reference_bytes,
            Kind::Pointer => format.word_bytes,
        }
    }
}

/// A field, as the VM records it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// As in a class file: `I`, `[B`, `Ljava/lang/String;`.
    pub descriptor: String,
    /// From the start of the instance, or of the `Class` object for a static field.
    pub offset: u32,
    pub is_static: bool,
    /// The VM added it, and no class file declares it.
    pub injected: bool,
    /// It holds a value object itself, and not a reference to one.
    pub is_flat: bool,
    /// Its `@Contended` group, where 0 is a group of its own. See [`Class::records_contention`].
    pub contended: Option<u16>,
}

impl Field {
    /// An instance field that has no offset yet.
    pub fn unplaced(name: &str, descriptor: &str) -> Field {
        let (name, descriptor) = (name.to_owned(), descriptor.to_owned());
        Field {
            name,
            descriptor,
            offset: 0,
            is_static: false,
            injected: false,
            is_flat: false,
            contended: None,
        }
    }

    pub fn kind(&self) -> Kind {
        // The VM injects addresses as longs. The one long that it injects as a number is a time stamp.
        if self.injected && self.descriptor == "J" && self.name != "last_cleanup" {
            return Kind::Pointer;
        }
        Kind::of_descriptor(&self.descriptor)
    }
}

/// One class of a hierarchy, which is a slice of these from `java.lang.Object` down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class {
    pub name: String,
    /// Those that it declares itself, in the order of its class file, then the injected ones.
    pub fields: Vec<Field>,
    pub instance_size: u32,
    /// Older VMs forget a field's group once it has an offset.
    pub records_contention: bool,
}

impl Class {
    pub fn instance_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.is_static)
    }
}

/// The bytes of an instance that its fields take. The rest is header, gaps and padding.
pub fn field_bytes(hierarchy: &[Class], format: &ObjectFormat) -> u32 {
    hierarchy
        .iter()
        .flat_map(Class::instance_fields)
        .map(|field| field.kind().bytes(format))
        .sum()
}

/// The `(offset, size)` of each run of bytes below `size` that none of the `used` runs covers.
pub fn unused(used: impl IntoIterator<Item = (u64, u64)>, size: u64) -> Vec<(u64, u64)> {
    let mut used: Vec<_> = used.into_iter().chain([(size, 0)]).collect();
    used.sort_unstable();
    let mut end = 0;
    let mut gaps = Vec::new();
    for (offset, bytes) in used {
        if offset > end {
            gaps.push((end, offset - end));
        }
        end = end.max(offset + bytes);
    }
    gaps
}

/// A descriptor as source code spells it: `[Ljava/lang/String;` is `java.lang.String[]`.
pub fn type_name(descriptor: &str) -> String {
    let array = class_name::from_internal(&format!("[{descriptor}"));
    array.strip_suffix("[]").unwrap_or(&array).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_are_spelled_as_in_source() {
        assert_eq!(type_name("J"), "long");
        assert_eq!(type_name("[[Z"), "boolean[][]");
        assert_eq!(type_name("[Ljava/util/Map$Entry;"), "java.util.Map$Entry[]");
        assert_eq!(type_name("LLine;"), "Line");
        assert_eq!(type_name("LI;"), "I");
    }

    #[test]
    fn unused_bytes_are_found_between_and_after_fields() {
        assert_eq!(unused([(16, 8), (0, 12), (24, 1)], 32), [(12, 4), (25, 7)]);
        assert_eq!(unused([(0, 8)], 8), []);
    }
}
