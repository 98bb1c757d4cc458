//! The fields that the VM records for a class. It uses only reads that cannot fault, so it works in a pause too.

use super::HotSpot;
use super::klass::{Klass, Shape};
use super::memory::{self, Plain};
use super::tables::Tables;
use crate::jvmti::Result;
use crate::layout::records::{self, Record, StreamFlags};
use crate::layout::{Class, Field};
use crate::vm::ObjectFormat;

/// More than the records of 65,535 fields take.
const MAX_RECORD_ITEMS: u32 = 4 << 20;

/// Deeper than any hierarchy that a JVM has the stack to load.
const MAX_DEPTH: usize = 10_000;

impl HotSpot {
    pub fn object_format(&self) -> Result<ObjectFormat> {
        let version = self.tables.address("JDK_Version::_current");
        let release = version.and_then(|version| self.tables.get::<u8>(version, "JDK_Version::_major"));
        // Only a second choice, since the VM of JDK 8 calls itself 25.
        let release = release.or_else(|| self.tables.value("Abstract_VM_Version::_vm_major_version"));
        Ok(ObjectFormat {
            release: release.ok_or("the JVM's tables do not give its release")?.into(),
            word_bytes: self.settings.mark.word_bits / 8,
            header_bytes: self.settings.header_bytes,
            reference_bytes: if self.settings.compressed_oops { 4 } else { 8 },
            alignment: self.settings.alignment,
            contended_padding: self.tables.int_flag("ContendedPaddingWidth").unwrap_or(128) as u32,
        })
    }

    /// `klass` and its superclasses, from the given one up.
    pub fn ancestry(&self, klass: Klass) -> impl Iterator<Item = Klass> {
        std::iter::successors(Some(klass), |&klass| self.classes.parent(klass)).take(MAX_DEPTH)
    }

    /// The class and its superclasses, from `java.lang.Object` down. `None` for an array class.
    pub fn hierarchy(&self, klass: Klass) -> Option<Vec<Class>> {
        let mut hierarchy = self.ancestry(klass).map(|klass| self.declared(klass)).collect::<Option<Vec<_>>>()?;
        hierarchy.reverse();
        Some(hierarchy)
    }

    /// The fields that one class declares, static and injected ones included. `None` for an array class, and where
    /// the VM's records are in a form that is not known.
    pub fn declared(&self, klass: Klass) -> Option<Class> {
        let Shape::Instance { bytes: instance_size } = self.classes.shape(klass)? else { return None };
        let tables = self.tables;
        let stream = tables.get::<u64>(klass.0, "InstanceKlass::_fieldinfo_stream");
        let records = match stream {
            Some(stream) => records::parse_stream(&read_array(stream)?, &stream_flags(tables)?)?,
            None => records::parse_table(&read_array(tables.get(klass.0, "InstanceKlass::_fields")?)?)?,
        };
        let pool = tables.get::<u64>(klass.0, "InstanceKlass::_constants")?;
        let constants = pool.checked_add(tables.size_of("ConstantPool")?)?;
        let vm_symbols = tables.address("Symbol::_vm_symbols[0]|vmSymbols::_symbols[0]")?;
        let field = |record: Record| {
            let symbols = if record.injected { vm_symbols } else { constants };
            let text = |index: u32| self.classes.symbol(memory::read(symbols.checked_add(u64::from(index) * 8)?)?);
            let Record { offset, is_static, injected, contended, .. } = record;
            let (name, descriptor) = (text(record.name)?, text(record.descriptor)?);
            let is_plausible = descriptor.starts_with(['Z', 'B', 'C', 'S', 'I', 'F', 'J', 'D', 'L', '['])
                && (is_static || (self.settings.header_bytes..instance_size).contains(&offset));
            is_plausible.then_some(Field { name, descriptor, offset, is_static, injected, contended })
        };
        Some(Class {
            name: self.classes.name(klass)?,
            fields: records.into_iter().map(field).collect::<Option<_>>()?,
            instance_size,
            records_contention: stream.is_some(),
        })
    }
}

/// One of the VM's arrays of small items: a 32-bit length, and the items after it.
fn read_array<T: Plain + Default>(address: u64) -> Option<Vec<T>> {
    let length = memory::read::<u32>(address).filter(|&length| length <= MAX_RECORD_ITEMS)?;
    memory::read_vec(address + 4, length as usize)
}

fn stream_flags(tables: &Tables) -> Option<StreamFlags> {
    let mask = |name: &str| 1_u32.checked_shl(tables.constant(&format!("FieldInfo::FieldFlags::_ff_{name}"))? as u32);
    Some(StreamFlags {
        initialized: mask("initialized")?,
        injected: mask("injected")?,
        generic: mask("generic")?,
        stable: mask("stable")?,
        contended: mask("contended")?,
    })
}
