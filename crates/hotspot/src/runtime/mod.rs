//! A HotSpot JVM as its own tables describe it: flags, classes, fields, monitors, threads and frames.

mod arguments;
mod bytecode;
pub mod classes;
mod code;
mod error;
mod fields;
pub mod frames;
pub mod handles;
pub mod methods;
pub mod monitors;
pub mod settings;
pub mod tables;
pub mod threads;

pub use classes::{Klass, Shape};
pub use error::{Error, Result};
pub use settings::Collector;

use self::classes::Classes;
use self::monitors::Monitors;
use self::settings::Settings;
use self::tables::Tables;
use crate::memory::Memory;
use idhash_header::vm::ObjectFormat;

/// What stays the same once a JVM has set up its heap.
pub struct Jvm<'m> {
    pub memory: &'m dyn Memory,
    pub tables: &'m Tables<'m>,
    pub settings: Settings,
    pub classes: Classes<'m>,
    pub monitors: Monitors<'m>,
}

impl<'m> Jvm<'m> {
    pub fn read(tables: &'m Tables<'m>) -> Result<Jvm<'m>> {
        let settings = Settings::read(tables)?;
        let classes = Classes::read(tables, &settings)?;
        Ok(Jvm {
            memory: tables.memory,
            tables,
            settings,
            classes,
            monitors: Monitors::read(tables),
        })
    }

    pub fn release(&self) -> Result<u32> {
        let version = self.tables.address("JDK_Version::_current");
        let release =
            version.and_then(|version| self.tables.get::<u8>(version, "JDK_Version::_major"));
        // Only a second choice, since the VM of JDK 8 calls itself 25.
        Ok(release
            .or_else(|_| self.tables.value("Abstract_VM_Version::_vm_major_version"))?
            .into())
    }

    pub fn object_format(&self) -> Result<ObjectFormat> {
        Ok(ObjectFormat {
            release: self.release()?,
            word_bytes: self.settings.mark.word_bits / 8,
            header_bytes: self.settings.header_bytes,
            reference_bytes: if self.settings.compressed_oops { 4 } else { 8 },
            alignment: self.settings.alignment,
            contended_padding: self
                .tables
                .int_flag("ContendedPaddingWidth")
                .unwrap_or(128)
                .clamp(0, 8192) as u32,
        })
    }

    /// The mark word and the class word of the object at `address`.
    pub fn header_at(&self, address: u64) -> Option<(u64, u64)> {
        // With compact headers an object can be a single word, at the very end of the heap.
        let mut bytes = [0; 16];
        let is_read = self.memory.read(
            address,
            &mut bytes[..if self.settings.mark.class.is_some() {
                8
            } else {
                16
            }],
        );
        let words = u128::from_le_bytes(bytes);
        is_read.then(|| {
            (
                words as u64,
                self.settings
                    .class_word(words as u64, || (words >> 64) as u64),
            )
        })
    }
}
