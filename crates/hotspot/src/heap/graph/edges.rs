//! What each object holds, by the collector's rules: its fields, its class, a class its statics, a loader its classes.

use std::ops::Range;

use idhash_graph::{Edge, Id, Object, SLICE_ELEMENTS, Strength};

use super::reader::{Extra, HeapReader, ReferenceFields};
use crate::heap::loaders::Keeper;
use crate::heap::objects::Objects;
use crate::heap::stacks::Chunk;
use crate::memory::{Cached, PAGE_BYTES};
use crate::runtime::handles;

type Edges = Vec<(Edge, Id, Strength)>;

/// Gives `visit` what one slice of the object holds, and tells whether another follows.
#[inline(always)]
pub fn each(
    reader: &mut HeapReader,
    object: Object,
    slice: u32,
    mut visit: impl FnMut(Edge, Id, Strength),
) -> bool {
    let layout = reader.layout(object.class);
    let (fields, mirror_slot) = (layout.offsets.len(), layout.mirror_slot);
    for index in 0..fields {
        let offset = reader.layout(object.class).offsets[index];
        follow(
            reader,
            object.id + u64::from(offset),
            Edge::Field(offset),
            Strength::Strong,
            &mut visit,
        );
    }
    let mut has_more = false;
    match reader.layout(object.class).extra {
        Extra::Nothing => {}
        Extra::Elements { base } => {
            has_more = each_element(reader, object, base, slice, &mut visit)
        }
        Extra::Reference(fields) => each_of_reference(reader, object, fields, &mut visit),
        extra => {
            for (edge, target, strength) in rare_edges(reader, object, extra) {
                visit(edge, target, strength);
            }
        }
    }
    if let Some(slot) = mirror_slot {
        match reader.in_handle(slot) {
            Some(mirror) if reader.can_be_object(mirror) => {
                visit(Edge::Class, mirror, Strength::Strong)
            }
            _ => reader.note_unreadable(),
        }
    }
    has_more
}

#[inline(always)]
fn follow(
    reader: &mut HeapReader,
    place: u64,
    edge: Edge,
    strength: Strength,
    visit: &mut impl FnMut(Edge, Id, Strength),
) {
    match reader.in_slot(place) {
        Some(0) => {}
        Some(target) if reader.can_be_object(target) => visit(edge, target, strength),
        _ => reader.note_unreadable(),
    }
}

#[inline(always)]
fn each_element(
    reader: &mut HeapReader,
    array: Object,
    base: u32,
    slice: u32,
    visit: &mut impl FnMut(Edge, Id, Strength),
) -> bool {
    let first = slice.saturating_mul(SLICE_ELEMENTS).min(array.length);
    let indexes = first..array.length.min(first.saturating_add(SLICE_ELEMENTS));
    let elements_left = reader.elements_left.checked_sub(indexes.len() as u64);
    let Some(elements_left) = elements_left.filter(|_| array.id + array.bytes <= reader.bounds.end)
    else {
        reader.note_unreadable();
        return false;
    };
    reader.elements_left = elements_left;
    let (start, width) = (array.id + u64::from(base), reader.heap.references.width());
    let mut index = indexes.start;
    while index < indexes.end {
        let place = start + u64::from(index) * width;
        let in_page = (PAGE_BYTES - place % PAGE_BYTES).div_ceil(width) as u32;
        let run = index..indexes.end.min(index + in_page);
        index = run.end;
        if let Some((base, shift)) = reader.references.plain_narrow() {
            each_narrow(reader, place, run, base, shift, visit);
            continue;
        }
        for index in run {
            let place = start + u64::from(index) * width;
            follow(reader, place, Edge::Element(index), Strength::Strong, visit);
        }
    }
    indexes.end < array.length
}

/// The most common elements, which lie in one page from `place` on.
#[inline(always)]
fn each_narrow(
    reader: &mut HeapReader,
    place: u64,
    indexes: Range<u32>,
    base: u64,
    shift: u32,
    visit: &mut impl FnMut(Edge, Id, Strength),
) {
    let bounds = reader.bounds.clone();
    let Some(bytes) = reader.pages.rest_of_page(place) else {
        return reader.note_unreadable();
    };
    let mut is_whole = true;
    for (index, &bits) in indexes.zip(bytes.as_chunks().0) {
        let bits = u64::from(u32::from_le_bytes(bits));
        let target = base.wrapping_add(bits << shift);
        if bits == 0 {
            continue;
        }
        if bounds.contains(&target) && target.is_multiple_of(8) {
            visit(Edge::Element(index), target, Strength::Strong);
        } else {
            is_whole = false;
        }
    }
    if !is_whole {
        reader.note_unreadable();
    }
}

#[inline(never)]
fn each_of_reference(
    reader: &mut HeapReader,
    reference: Object,
    fields: ReferenceFields,
    visit: &mut impl FnMut(Edge, Id, Strength),
) {
    let is_inactive =
        fields.can_be_inactive && reader.in_slot(reference.id + u64::from(fields.next)) != Some(0);
    let of_referent = fields.kind.strength(!is_inactive && !fields.keeps_referent);
    // JDK 8 leaves `next` out of the ordinary fields. `discovered` links the references that wait for the Reference
    // Handler, which it holds, but also those that a concurrent marking has yet to judge.
    let held = [
        (fields.referent, of_referent),
        (fields.next, Some(Strength::Strong)),
        (fields.discovered, Some(Strength::Unsure)),
    ];
    for (offset, strength) in held {
        if let Some(strength) =
            strength.filter(|_| !reader.layout(reference.class).offsets.contains(&offset))
        {
            follow(
                reader,
                reference.id + u64::from(offset),
                Edge::Field(offset),
                strength,
                visit,
            );
        }
    }
}

#[cold]
#[inline(never)]
fn rare_edges(reader: &mut HeapReader, object: Object, extra: Extra) -> Edges {
    let mut edges = Edges::new();
    let whole = match extra {
        Extra::Mirror => of_mirror(reader, object, &mut edges),
        Extra::Loader => of_loader(reader, object, &mut edges),
        Extra::Chunk => of_chunk(reader, object, &mut edges),
        Extra::FlatElements => {
            let base = reader.heap_classes()[object.class as usize]
                .elements()
                .map_or(0, |(base, _)| base);
            of_words(
                reader,
                object,
                object.id + base..object.id + object.bytes,
                &mut edges,
            )
        }
        _ => None,
    };
    if whole.is_none() {
        reader.note_unreadable();
    }
    edges.retain(|&(_, target, _)| reader.can_be_object(target));
    edges
}

fn of_mirror(reader: &mut HeapReader, mirror: Object, edges: &mut Edges) -> Option<()> {
    for offset in reader.static_offsets(mirror)? {
        edges.push((
            Edge::Field(offset),
            reader.in_slot(mirror.id + u64::from(offset))?,
            Strength::Strong,
        ));
    }
    let Some(klass) = reader.mirrored(mirror) else {
        return Some(());
    };
    let classes = reader.heap.jvm.classes;
    // JDK 8 has the `Class` objects of arrays in no list of their loader's.
    let of_array = classes
        .array_of(klass)
        .and_then(|array| classes.mirror_slot(array));
    for (index, slot) in (0..).zip([classes.constants_slot(klass), of_array]) {
        if let Some(slot) = slot {
            edges.push((
                Edge::Constants(index),
                reader.in_handle(slot)?,
                Strength::Strong,
            ));
        }
    }
    match classes.loader_data(klass) {
        Some(data) if reader.keeper(data).ok()? == Keeper::Mirror => {
            of_loader_data(reader, data, edges)
        }
        _ => Some(()),
    }
}

fn of_loader(reader: &mut HeapReader, loader: Object, edges: &mut Edges) -> Option<()> {
    let place = reader
        .heap
        .objects()
        .place(&reader.instance(loader), "ClassLoader.loader_data")?;
    match reader.pages.get::<u64>(place)? {
        0 => Some(()),
        data if reader.keeper(data).ok()? == Keeper::Jvm => Some(()),
        data => of_loader_data(reader, data, edges),
    }
}

fn of_loader_data(reader: &mut HeapReader, loader_data: u64, edges: &mut Edges) -> Option<()> {
    for (index, slot) in (0..).zip(handles::of_loader(&reader.heap.jvm.classes, loader_data)?) {
        edges.push((
            Edge::Loaded(index),
            reader.in_handle(slot)?,
            Strength::Strong,
        ));
    }
    Some(())
}

fn of_chunk(reader: &mut HeapReader, object: Object, edges: &mut Edges) -> Option<()> {
    let (heap, cached) = (reader.heap, Cached::new(reader.heap.access.memory));
    let objects = Objects {
        heap,
        memory: &cached,
    };
    let Some(chunk) = Chunk::read(objects, &reader.instance(object)) else {
        reader.pages.is_of_one_epoch();
        return None;
    };
    let stack = reader
        .frames
        .map(|frames| chunk.walk(objects, frames, !chunk.has_bitmap))
        .unwrap_or_default();
    let mut slots: Vec<(u64, bool)> = chunk.lock_stack().map(|place| (place, false)).collect();
    if chunk.has_bitmap {
        let width = heap.references.width();
        for place in chunk.frames.clone().step_by(width as usize) {
            let bit = (place - chunk.words.start) / width;
            if reader.pages.get::<u8>(chunk.words.end + bit / 8)? >> (bit % 8) & 1 == 1 {
                slots.push((place, false));
            }
        }
    } else {
        slots.extend(
            stack
                .references
                .iter()
                .map(|slot| (slot.address, slot.is_narrow)),
        );
    }
    let mut held = Vec::new();
    for (place, is_narrow) in slots {
        let edge = Edge::Frame(place.wrapping_sub(object.id) as u32);
        held.extend(
            chunk
                .object_in(objects, place, is_narrow)
                .map(|target| (edge, target)),
        );
    }
    // A frame keeps its method's class, and the constants of its compiled code. The edges count down, past any offset.
    let unloadable = stack
        .frames
        .iter()
        .map(|(method, _)| method.klass)
        .filter(|&klass| !reader.is_lasting(klass));
    let mirrors: Vec<Id> = unloadable
        .filter_map(|klass| objects.mirror_of(klass))
        .collect();
    let constants = stack
        .constants
        .iter()
        .filter_map(|slot| objects.memory.get(slot.address));
    let constants = constants.flat_map(|address| {
        heap.references
            .readings(address, |it| objects.memory.get(it))
    });
    held.extend(
        (0..u32::MAX)
            .rev()
            .map(Edge::Frame)
            .zip(mirrors.into_iter().chain(constants)),
    );
    if !reader.pages.is_of_one_epoch() {
        return None;
    }
    for (edge, target) in held {
        if reader.is_object(target) {
            edges.push((edge, target, Strength::Passing));
        }
    }
    if !chunk.has_bitmap {
        let unmapped = if stack.is_complete {
            stack.unmapped
        } else {
            vec![chunk.frames.clone()]
        };
        for range in unmapped {
            of_words(
                reader,
                object,
                range.start.max(chunk.words.start)..range.end.min(chunk.words.end),
                edges,
            )?;
        }
    }
    stack.is_complete.then_some(())
}

fn of_words(
    reader: &mut HeapReader,
    object: Object,
    range: Range<u64>,
    edges: &mut Edges,
) -> Option<()> {
    for place in (range.start & !7..range.end).step_by(8) {
        let (word, edge) = (
            reader.pages.get::<u64>(place)?,
            Edge::Word((place - object.id) as u32),
        );
        edges.extend(
            reader
                .readings_of(word)
                .into_iter()
                .map(|target| (edge, target, Strength::Unsure)),
        );
    }
    Some(())
}
