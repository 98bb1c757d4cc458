//! The settings that a census compares, and what a class's objects would take under them.

use super::{Content, Count};
use crate::HeapEstimate;
use idhash_header::layout::estimate::{Shape, Size};
use idhash_header::layout::{self, Kind, arrays};
use idhash_header::vm::ObjectFormat;

/// The widest alignment that a census estimates.
pub const ALIGNMENT: u32 = 16;

/// Each row, with no bytes yet, and the format that it stands for. The first is that of compact headers.
pub fn rows(own: &ObjectFormat) -> Vec<(HeapEstimate, ObjectFormat)> {
    let row = |name: &str, flags: &str, jdk: u32, format: ObjectFormat| {
        let (name, flags) = (name.to_owned(), flags.to_owned());
        (
            HeapEstimate {
                name,
                flags,
                jdk,
                current: format == *own,
                bytes: 0,
            },
            format,
        )
    };
    let compact = own.with_compact_headers();
    let mut rows = vec![
        row(
            "compact headers",
            &own.compact_header_flags(),
            compact.release.min(25),
            compact,
        ),
        row(
            "wide references",
            "-XX:-UseCompressedOops",
            8,
            own.with_compressed_oops(false),
        ),
        row(
            "16-byte alignment",
            "-XX:ObjectAlignmentInBytes=16",
            8,
            ObjectFormat {
                alignment: ALIGNMENT,
                ..*own
            },
        ),
    ];
    if own.is_compact() {
        rows.push(row(
            "ordinary headers",
            "-XX:-UseCompactObjectHeaders",
            24,
            own.with_class_pointer(true),
        ));
    }
    rows
}

/// A class whose size the model has reproduced under the JVM's own settings.
pub enum Model {
    Array(Kind),
    Instance { shape: Shape, tail_bytes: u64 },
}

impl Model {
    pub fn prove(count: &Count, content: &Content, own: &ObjectFormat) -> Option<Model> {
        match content {
            Content::Elements(element) => Some(Model::Array(*element))
                .filter(|it| it.bytes(count, own).is_some_and(|it| it.0 == count.bytes)),
            Content::Fields(hierarchy) => {
                let shape = Shape::prove(hierarchy, own).ok()?;
                Some(Model::Instance {
                    shape,
                    tail_bytes: tail_bytes(count, hierarchy),
                })
            }
            Content::Unknown => None,
        }
    }

    /// The bytes of the objects under `format`, and what the hashed ones would grow by under a 4-byte header.
    pub fn bytes(&self, count: &Count, format: &ObjectFormat) -> Option<(u64, u64)> {
        let growth = |size: Size| size.hashed_bytes - size.bytes;
        match self {
            Model::Array(element) => {
                let (mut bytes, mut hash_bytes, mut elements) = (0, 0, count.elements);
                for (length, [all, hashed]) in (0..).zip(&count.remainders) {
                    let size = arrays::size(*element, length, format);
                    bytes += all * size.bytes;
                    hash_bytes += hashed * growth(size);
                    elements -= all * u64::from(length);
                }
                Some((
                    bytes + elements * u64::from(element.bytes(format)),
                    hash_bytes,
                ))
            }
            Model::Instance { shape, tail_bytes } => {
                let size = shape.size(format).ok()?;
                Some((
                    count.instances() * size.bytes + tail_bytes,
                    count.hashed * growth(size),
                ))
            }
        }
    }
}

/// What follows the fields: static fields in a `Class` object, frames in a stack chunk.
pub fn tail_bytes(count: &Count, hierarchy: &[layout::Class]) -> u64 {
    count.bytes.saturating_sub(
        count.instances()
            * hierarchy
                .last()
                .map_or(0, |class| class.instance_size.into()),
    )
}
