//! The quick way through the many ordinary objects: one loop copies their references, and a second one decodes them.

use idhash_graph::{ClassIndex, Edge, Id, Object, Skimmed};
use idhash_header::mark::TAG_MASK;

use super::reader::{Extra, HeapReader};
use crate::memory::{Integer, integer_at};

/// As [`idhash_graph::ObjectGraph::skim`].
#[inline(always)]
pub fn skim(reader: &mut HeapReader, ids: impl Iterator<Item = Id>, into: &mut Skimmed) {
    if reader.references.are_narrow() {
        copy::<u32>(reader, ids, into);
    } else {
        copy::<u64>(reader, ids, into);
    }
    decode(reader, &mut into.references);
    if reader.pages.is_interrupted() {
        into.clear();
    }
}

/// Leaves the bits of each reference in the place of its object. `R` is as wide as a reference.
#[inline(never)]
fn copy<R: Integer + Into<u64>>(
    reader: &mut HeapReader,
    ids: impl Iterator<Item = Id>,
    into: &mut Skimmed,
) {
    for id in ids {
        let Some(object) = copy_one::<R>(reader, id, &mut into.references) else {
            into.drop_unfinished();
            return;
        };
        into.finish(object);
    }
}

/// `None` unless all that is needed of the object lies in the page where it begins.
#[inline(always)]
fn copy_one<R: Integer + Into<u64>>(
    reader: &mut HeapReader,
    id: Id,
    references: &mut Vec<(Edge, Id)>,
) -> Option<Object> {
    let (settings, bytes) = (&reader.settings, reader.pages.rest_of_page(id)?);
    let (word, second): (u64, u64) = (integer_at(bytes, 0)?, integer_at(bytes, 8)?);
    if word & TAG_MASK == TAG_MASK {
        return None;
    }
    let (class, sizing) = reader
        .classes
        .cached(settings.class_word(word, || second))?;
    let (size, length) = sizing.measure(settings, |offset| integer_at(bytes, offset))?;
    let layout = reader.layouts.get(class).filter(|_| size != 0)?;
    match layout.extra {
        Extra::Nothing => {
            for &offset in &layout.offsets {
                let bits: u64 = integer_at::<R>(bytes, offset.into())?.into();
                if bits != 0 {
                    references.push((Edge::Field(offset), bits));
                }
            }
        }
        Extra::Elements { base } => {
            let elements = bytes
                .get(base as usize..)?
                .get(..length as usize * size_of::<R>())?;
            reader.elements_left = reader.elements_left.checked_sub(length.into())?;
            for (index, element) in (0..).zip(elements.chunks_exact(size_of::<R>())) {
                let bits: u64 = R::from_bytes(element)?.into();
                if bits != 0 {
                    references.push((Edge::Element(index), bits));
                }
            }
        }
        _ => return None,
    }
    if let Some(slot) = layout.mirror_slot {
        references.push((Edge::Class, slot));
    }
    Some(Object {
        id,
        class: class as ClassIndex,
        length,
        bytes: size,
        word,
    })
}

/// Leaves 0 for what leads to no object.
#[inline(never)]
fn decode(reader: &mut HeapReader, references: &mut [(Edge, Id)]) {
    for (edge, place) in references {
        let target = if *edge == Edge::Class {
            reader.in_handle(*place).filter(|&mirror| mirror != 0)
        } else {
            reader.in_field(*place)
        };
        *place = match target {
            Some(target) if reader.can_be_object(target) || target == 0 => target,
            _ => {
                reader.note_unreadable();
                0
            }
        };
    }
}
