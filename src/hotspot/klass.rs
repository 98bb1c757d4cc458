//! The VM's record of a class: its name and the size of its instances.

use super::memory;
use super::settings::Settings;
use super::tables::Tables;
use crate::jvmti::{Result, decode_text};
use crate::vm::class_name;

/// The address of a `Klass`. Everything is read from it without faulting, so a stale one is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

pub struct Classes {
    /// How a narrow class pointer is widened.
    narrow: Option<(u64, u32)>,
    name: u64,
    parent: u64,
    layout_helper: u64,
    symbol_length: u64,
    symbol_body: u64,
    array_base_shift: u32,
    array_element_shift: u32,
    /// Where a `Class` object holds its Klass, and its own size in words.
    pub(super) mirror_klass: u64,
    pub(super) mirror_words: u64,
}

impl Classes {
    /// The JVM must have set up its heap.
    pub(super) fn read(tables: &Tables, settings: &Settings) -> Result<Classes> {
        let part = |name: &str| {
            let holders =
                ["CompressedKlassPointers::", "CompressedKlassPointers::_narrow_klass.", "Universe::_narrow_klass."];
            holders.map(|holder| format!("{holder}{name}")).join("|")
        };
        let read = || {
            Some(Classes {
                narrow: match settings.compressed_class_pointers {
                    true => Some((
                        tables.value(&part("_base"))?,
                        tables.value(&part("_shift")).filter(|&shift| shift < 32)?,
                    )),
                    false => None,
                },
                name: tables.offset("Klass::_name")?,
                parent: tables.offset("Klass::_super")?,
                layout_helper: tables.offset("Klass::_layout_helper")?,
                symbol_length: tables.offset("Symbol::_length")?,
                symbol_body: tables.offset("Symbol::_body|Symbol::_body[0]")?,
                array_base_shift: tables.constant("Klass::_lh_header_size_shift")? as u32,
                array_element_shift: tables.constant("Klass::_lh_log2_element_size_shift")? as u32,
                mirror_klass: tables.value::<u32>("java_lang_Class::_klass_offset")?.into(),
                mirror_words: tables.value::<u32>("java_lang_Class::_oop_size_offset")?.into(),
            })
        };
        read().ok_or_else(|| "its tables do not describe classes".to_owned())
    }

    /// The class that a header's class word stands for.
    #[inline]
    pub fn decode(&self, class_word: u64) -> Klass {
        Klass(self.narrow.map_or(class_word, |(base, shift)| base.wrapping_add(class_word << shift)))
    }

    /// The text of a `Symbol`.
    pub fn symbol(&self, address: u64) -> Option<String> {
        let length = memory::read::<u16>(address.checked_add(self.symbol_length)?)?;
        Some(decode_text(&memory::read_vec(address + self.symbol_body, length.into())?))
    }

    /// As the VM spells it: `java/lang/String`, `[I`.
    pub fn internal_name(&self, klass: Klass) -> Option<String> {
        self.symbol(memory::read_pointer(klass.0.checked_add(self.name)?)?)
    }

    /// As reports spell it.
    pub fn name(&self, klass: Klass) -> Option<String> {
        self.internal_name(klass).map(|name| class_name::from_internal(&name))
    }

    pub fn parent(&self, klass: Klass) -> Option<Klass> {
        memory::read_pointer(klass.0.checked_add(self.parent)?).map(Klass)
    }

    /// Whether a `Class` object that points at `mirrored` stands for `klass`. A JVM with value classes has several
    /// kinds of each array class, as subclasses of the one that its `Class` object points at.
    pub fn is_mirrored_as(&self, klass: Klass, mirrored: Klass) -> bool {
        mirrored == klass
            || matches!(self.shape(klass), Some(Shape::Array { .. })) && self.parent(klass) == Some(mirrored)
    }

    pub fn shape(&self, klass: Klass) -> Option<Shape> {
        match memory::read::<i32>(klass.0.checked_add(self.layout_helper)?)? {
            0 => None,
            // The low bits of an instance's size are flags.
            size @ 1.. => Some(Shape::Instance { bytes: size as u32 & !7 }),
            array => Some(Shape::Array {
                base: array as u32 >> self.array_base_shift & 0xff,
                log2_element: Some(array as u32 >> self.array_element_shift & 0x3f).filter(|&log2| log2 < 16)?,
            }),
        }
    }
}
