//! The VM's record of a class: its name, its relatives and the size of its instances.

use std::collections::HashSet;
use std::iter::successors;

use super::Result;
use super::settings::Settings;
use super::tables::Tables;
use crate::memory::{ADDRESS_LIMIT, Memory, is_pointer};
use idhash_header::vm::class_name;

/// Deeper than any hierarchy that a JVM has the stack to load.
const MAX_DEPTH: usize = 2000;
const MAX_CLASSES: usize = 1 << 21;

/// The address of a `Klass`. Everything is read from it without faulting, so a stale one is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Klass(pub u64);

/// How the size of an instance follows from its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// For a `Class` object or a virtual thread's stack chunk this is only the fixed part.
    Instance {
        bytes: u32,
    },
    Array {
        base: u32,
        log2_element: u32,
    },
}

/// What changes when a class is unloaded and its memory goes to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    name: u64,
    layout: u32,
    pub loader_data: u64,
}

#[derive(Clone, Copy)]
pub struct Classes<'m> {
    pub(super) memory: &'m dyn Memory,
    pub(super) tables: &'m Tables<'m>,
    pub(super) header_bytes: u32,
    /// How a narrow class pointer is widened.
    narrow: Option<(u64, u32)>,
    name: u64,
    parent: u64,
    layout_helper: u64,
    loader_data: u64,
    mirror: u64,
    mirror_is_handle: bool,
    symbol_length: u64,
    symbol_body: u64,
    array_base_shift: u32,
    array_element_shift: u32,
    /// Where a `Class` object holds its Klass, and its own size in words.
    pub mirror_klass: u64,
    pub mirror_words: u64,
    /// Where it holds the number of its static fields that are references.
    pub mirror_statics: u64,
}

impl<'m> Classes<'m> {
    /// The JVM must have set up its heap.
    pub(super) fn read(tables: &'m Tables<'m>, settings: &Settings) -> Result<Classes<'m>> {
        let part = |name: &str| {
            let holders = [
                "CompressedKlassPointers::",
                "CompressedKlassPointers::_narrow_klass.",
                "Universe::_narrow_klass.",
            ];
            holders.map(|holder| format!("{holder}{name}")).join("|")
        };
        Ok(Classes {
            memory: tables.memory,
            tables,
            header_bytes: settings.header_bytes,
            narrow: match settings.compressed_class_pointers {
                true => Some((
                    tables.value(&part("_base"))?,
                    tables.shift(&part("_shift"))?,
                )),
                false => None,
            },
            name: tables.offset("Klass::_name")?,
            parent: tables.offset("Klass::_super")?,
            layout_helper: tables.offset("Klass::_layout_helper")?,
            loader_data: tables
                .offset("Klass::_class_loader_data|InstanceKlass::_class_loader_data")?,
            mirror: tables.offset("Klass::_java_mirror")?,
            mirror_is_handle: !tables.is_oop("Klass::_java_mirror"),
            symbol_length: tables.offset("Symbol::_length")?,
            symbol_body: tables.offset("Symbol::_body|Symbol::_body[0]")?,
            array_base_shift: tables.shift("Klass::_lh_header_size_shift")?,
            array_element_shift: tables.shift("Klass::_lh_log2_element_size_shift")?,
            mirror_klass: tables
                .value::<u32>("java_lang_Class::_klass_offset")?
                .into(),
            mirror_words: tables
                .value::<u32>("java_lang_Class::_oop_size_offset")?
                .into(),
            mirror_statics: tables
                .value::<u32>("java_lang_Class::_static_oop_field_count_offset")?
                .into(),
        })
    }

    /// The same classes, read through a cache.
    pub fn through(self, memory: &'m dyn Memory) -> Classes<'m> {
        Classes { memory, ..self }
    }

    /// The class that a header's class word stands for.
    #[inline]
    pub fn decode(&self, class_word: u64) -> Klass {
        let address = self.narrow.map_or(class_word, |(base, shift)| {
            base.wrapping_add(class_word << shift)
        });
        Klass(address.min(ADDRESS_LIMIT))
    }

    /// The text of a `Symbol`.
    pub fn symbol(&self, address: u64) -> Option<String> {
        let length = self
            .memory
            .get::<u16>(Some(address).filter(is_pointer)? + self.symbol_length)?;
        let bytes = self
            .memory
            .bytes(address + self.symbol_body, length.into())?;
        Some(simd_cesu8::mutf8::decode_lossy(&bytes).into_owned())
    }

    /// As the VM spells it: `java/lang/String`, `[I`.
    pub fn internal_name(&self, klass: Klass) -> Option<String> {
        self.symbol(self.memory.pointer(klass.0.checked_add(self.name)?)?)
    }

    /// As reports spell it.
    pub fn name(&self, klass: Klass) -> Option<String> {
        self.internal_name(klass)
            .map(|name| class_name::from_internal(&name))
    }

    pub fn parent(&self, klass: Klass) -> Option<Klass> {
        self.memory
            .pointer(klass.0.checked_add(self.parent)?)
            .map(Klass)
    }

    /// `klass` and its superclasses, from the given one up.
    pub fn ancestry(&self, klass: Klass) -> impl Iterator<Item = Klass> {
        successors(Some(klass), |&klass| self.parent(klass)).take(MAX_DEPTH)
    }

    /// The direct subclasses, newest first.
    pub fn subclasses(&self, klass: Klass) -> impl Iterator<Item = Klass> {
        let follow = |klass: Klass, member| self.link(klass.0, member).map(Klass);
        let first = follow(klass, "Klass::_subklass");
        successors(first, move |&klass| follow(klass, "Klass::_next_sibling")).take(MAX_CLASSES)
    }

    /// Every loaded class. Outside a pause, some that are being loaded or unloaded can be missing.
    pub fn all(&self) -> Result<Vec<Klass>> {
        let mut all = vec![self.object_class()?];
        let (mut seen, mut next) = (HashSet::from([all[0]]), 0);
        while let Some(&klass) = all.get(next).filter(|_| all.len() < MAX_CLASSES) {
            all.extend(
                self.subclasses(klass)
                    .take_while(|&subclass| seen.insert(subclass)),
            );
            next += 1;
        }
        Ok(all)
    }

    /// The class at the end of a line of subclasses, the first of which extends `Object`.
    pub fn below_object(&self, names: &[&str]) -> Option<Klass> {
        let child = |parent, name: &&str| {
            self.subclasses(parent)
                .find(|&it| self.name(it).as_deref() == Some(name))
        };
        names.iter().try_fold(self.object_class().ok()?, child)
    }

    fn is_in_state(&self, klass: Klass, state: &str) -> Option<bool> {
        let Shape::Instance { .. } = self.shape(klass)? else {
            return None;
        };
        let found = self
            .memory
            .get::<u8>(klass.0 + self.tables.offset("InstanceKlass::_init_state").ok()?)?;
        Some(i64::from(found) == self.tables.constant(state).ok()?)
    }

    pub fn is_initialised(&self, klass: Klass) -> Option<bool> {
        self.is_in_state(klass, "InstanceKlass::fully_initialized")
    }

    /// The `JavaThread` that is initialising the class, if one is.
    pub fn initialising_thread(&self, klass: Klass) -> Option<u64> {
        let is_under_way = self.is_in_state(klass, "InstanceKlass::being_initialized")?;
        self.link(klass.0, "InstanceKlass::_init_thread")
            .filter(|_| is_under_way)
    }

    /// What a member of one of the VM's structures points at.
    pub fn link(&self, holder: u64, member: &str) -> Option<u64> {
        self.memory
            .pointer(holder.checked_add(self.tables.offset(member).ok()?)?)
    }

    pub fn object_class(&self) -> Result<Klass> {
        let names = "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]|\
                     SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]";
        self.tables.pointer(names).map(Klass)
    }

    /// The `ClassLoaderData` that the class lives and dies with.
    pub fn loader_data(&self, klass: Klass) -> Option<u64> {
        self.memory.pointer(klass.0.checked_add(self.loader_data)?)
    }

    /// Where the VM keeps the class's `Class` object.
    pub fn mirror_slot(&self, klass: Klass) -> Option<u64> {
        let place = klass.0.checked_add(self.mirror)?;
        if self.mirror_is_handle {
            self.memory.pointer(place)
        } else {
            Some(place)
        }
    }

    /// Where the VM keeps the array of the class's resolved constants: strings, call sites and method handles.
    pub fn constants_slot(&self, klass: Klass) -> Option<u64> {
        let Shape::Instance { .. } = self.shape(klass)? else {
            return None;
        };
        let pool = self.link(klass.0, "InstanceKlass::_constants")?;
        let cached = || {
            self.link(
                self.link(pool, "ConstantPool::_cache")?,
                "ConstantPoolCache::_resolved_references",
            )
        };
        self.link(pool, "ConstantPool::_resolved_references")
            .or_else(cached)
    }

    pub fn identity(&self, klass: Klass) -> Option<Identity> {
        let record = self.memory.record(
            klass.0,
            self.name.max(self.layout_helper).max(self.loader_data) + 8,
        )?;
        Some(Identity {
            name: record.get(self.name),
            layout: record.get(self.layout_helper),
            loader_data: record.pointer(self.loader_data),
        })
    }

    /// Whether a `Class` object that points at `mirrored` stands for `klass`. A JVM with value classes has several
    /// kinds of each array class, as subclasses of the one that its `Class` object points at.
    pub fn is_mirrored_as(&self, klass: Klass, mirrored: Klass) -> bool {
        mirrored == klass
            || matches!(self.shape(klass), Some(Shape::Array { .. }))
                && self.parent(klass) == Some(mirrored)
    }

    pub fn shape(&self, klass: Klass) -> Option<Shape> {
        match self
            .memory
            .get::<i32>(klass.0.checked_add(self.layout_helper)?)?
        {
            0 => None,
            // The low bits of an instance's size are flags.
            size @ 1.. => Some(Shape::Instance {
                bytes: size as u32 & !7,
            }),
            array => Some(Shape::Array {
                base: array as u32 >> self.array_base_shift & 0xff,
                log2_element: Some(array as u32 >> self.array_element_shift & 0x3f)
                    .filter(|&log2| log2 < 16)?,
            }),
        }
    }

    /// The class of arrays of this class, if there is one yet.
    pub fn array_of(&self, klass: Klass) -> Option<Klass> {
        let member = match self.shape(klass)? {
            Shape::Instance { .. } => "InstanceKlass::_array_klasses",
            Shape::Array { .. } => "ArrayKlass::_higher_dimension",
        };
        self.link(klass.0, member).map(Klass)
    }

    /// The class of the elements of an array of objects.
    pub fn element(&self, klass: Klass) -> Option<Klass> {
        self.link(klass.0, "ObjArrayKlass::_element_klass")
            .map(Klass)
    }

    /// Whether this is an array that holds value objects themselves, and not references to them.
    pub fn is_flat_array(&self, klass: Klass) -> bool {
        let flat = self.tables.constant("Klass::KlassKind::FlatArrayKlassKind");
        flat.is_ok_and(|flat| self.tables.get::<u8>(klass.0, "Klass::_kind") == Ok(flat as u8))
    }
}
