//! The fields that the VM records for a class.

use super::classes::{Classes, Klass, Shape};
use super::tables::Tables;
use crate::memory::Integer;
use idhash_header::layout::records::{self, Record, StreamFlags};
use idhash_header::layout::{Class, Field};

/// More than the records of 65,535 fields take.
const MAX_RECORD_ITEMS: u32 = 2 << 20;

/// More text than the names and descriptors of any class's fields take.
const MAX_TEXT_BYTES: usize = 8 << 20;

impl Classes<'_> {
    /// The class and its superclasses, from `java.lang.Object` down. `None` for an array class.
    pub fn hierarchy(&self, klass: Klass) -> Option<Vec<Class>> {
        let mut hierarchy = self
            .lineage(klass)?
            .into_iter()
            .map(|klass| self.declared(klass))
            .collect::<Option<Vec<_>>>()?;
        hierarchy.reverse();
        Some(hierarchy)
    }

    /// As [`Classes::ancestry`], but `None` if damage has made it endless.
    fn lineage(&self, klass: Klass) -> Option<Vec<Klass>> {
        let lineage: Vec<Klass> = self.ancestry(klass).collect();
        self.parent(*lineage.last()?).is_none().then_some(lineage)
    }

    /// The fields that one class declares, static and injected ones included. `None` for an array class, and where
    /// the VM's records are in a form that is not known.
    pub fn declared(&self, klass: Klass) -> Option<Class> {
        let Shape::Instance {
            bytes: instance_size,
        } = self.shape(klass)?
        else {
            return None;
        };
        let tables = self.tables;
        let stream = self.link(klass.0, "InstanceKlass::_fieldinfo_stream");
        let records = match stream {
            Some(stream) => {
                records::parse_stream(&self.small_items(stream)?, &stream_flags(tables)?)?
            }
            None => records::parse_table(
                &self.small_items(self.link(klass.0, "InstanceKlass::_fields")?)?,
            )?,
        };
        let constants = self.link(klass.0, "InstanceKlass::_constants")?
            + tables.size_of("ConstantPool").ok()?;
        let vm_symbols = tables
            .address("Symbol::_vm_symbols[0]|vmSymbols::_symbols[0]")
            .ok()?;
        let mut text_bytes = 0;
        let field = |record: Record| {
            let symbols = if record.injected {
                vm_symbols
            } else {
                constants
            };
            let text = |index: u32| self.symbol(self.memory.get(symbols + u64::from(index) * 8)?);
            let Record {
                offset,
                is_static,
                injected,
                is_flat,
                contended,
                ..
            } = record;
            let (name, descriptor) = (text(record.name)?, text(record.descriptor)?);
            text_bytes += name.len() + descriptor.len();
            let is_plausible = descriptor
                .starts_with(['Z', 'B', 'C', 'S', 'I', 'F', 'J', 'D', 'L', '['])
                && (is_static || (self.header_bytes..instance_size).contains(&offset))
                && text_bytes < MAX_TEXT_BYTES;
            is_plausible.then_some(Field {
                name,
                descriptor,
                offset,
                is_static,
                injected,
                is_flat,
                contended,
            })
        };
        Some(Class {
            name: self.name(klass)?,
            fields: records.into_iter().map(field).collect::<Option<_>>()?,
            instance_size,
            records_contention: stream.is_some(),
        })
    }

    /// The runs of references in an instance, as an offset and a count: what the collector itself goes by. They
    /// include those inside flattened fields, and leave out the referent of a `Reference`.
    pub fn reference_runs(&self, klass: Klass) -> Option<Vec<(u32, u32)>> {
        let Shape::Instance { bytes } = self.shape(klass)? else {
            return None;
        };
        let number = |member| {
            self.memory
                .get::<u32>(klass.0 + self.tables.offset(member).ok()?)
                .map(u64::from)
        };
        let dispatch_words = number("Klass::_vtable_len|InstanceKlass::_vtable_len")?
            + number("InstanceKlass::_itable_len")?;
        let start = klass.0 + self.tables.size_of("InstanceKlass").ok()? + 8 * dispatch_words;
        let runs = number("InstanceKlass::_nonstatic_oop_map_size")
            .filter(|&runs| runs <= u64::from(bytes / 4))?;
        let mut end = u64::from(self.header_bytes);
        let checked = |run: &[u32]| {
            let is_in_order = u64::from(run[0]) >= end;
            end = u64::from(run[0]) + 4 * u64::from(run[1]);
            (is_in_order && end <= bytes.into()).then_some((run[0], run[1]))
        };
        let numbers = self.memory.array::<u32>(start, 2 * runs)?;
        let mut runs: Vec<&[u32]> = numbers.chunks_exact(2).collect();
        runs.sort_unstable();
        runs.into_iter().map(checked).collect()
    }

    /// One of the VM's arrays of small items: a 32-bit length, and the items after it.
    fn small_items<T: Integer>(&self, address: u64) -> Option<Vec<T>> {
        let length = self
            .memory
            .get::<u32>(address)
            .filter(|&length| length <= MAX_RECORD_ITEMS)?;
        self.memory.array(address + 4, length.into())
    }
}

fn stream_flags(tables: &Tables) -> Option<StreamFlags> {
    let mask = |name: &str| {
        tables
            .shift(&format!("FieldInfo::FieldFlags::_ff_{name}"))
            .ok()
            .map(|shift| 1 << shift)
    };
    Some(StreamFlags {
        initialized: mask("initialized")?,
        injected: mask("injected")?,
        generic: mask("generic")?,
        stable: mask("stable")?,
        contended: mask("contended")?,
        null_free: mask("null_free_value_type")
            .or(mask("null_free_inline_type"))
            .unwrap_or(0),
        flat: mask("flat").unwrap_or(0),
        null_marker: mask("null_marker").unwrap_or(0),
    })
}
