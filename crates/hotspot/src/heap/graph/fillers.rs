//! The arrays that fill the unused ends of retired TLABs. Only their headers are written, so under ZGC they can hold old
//! copies of objects, which nothing else tells from the objects themselves.

use std::collections::HashMap;
use std::ops::Range;

use idhash_graph::Id;
use idhash_header::vm::class_name;

use super::reader::HeapReader;

/// TLABs lie only in ZGC's small pages, which are aligned to their size.
const SMALL_PAGE_BYTES: u64 = 2 << 20;
const LARGEST_SMALL_OBJECT: u64 = SMALL_PAGE_BYTES / 8;

/// Those of one epoch, by the address from which they were looked for.
#[derive(Default)]
pub struct Fillers(HashMap<u64, Vec<Range<u64>>>);

impl Fillers {
    pub fn cover(&mut self, reader: &mut HeapReader, id: Id) -> bool {
        let is_small = reader
            .object(id)
            .is_some_and(|object| object.bytes <= LARGEST_SMALL_OBJECT);
        let Some(filled) = reader.pages.filled_around(id).filter(|_| is_small) else {
            return false;
        };
        let page = id - id % SMALL_PAGE_BYTES;
        let stretch = filled.start.max(page)..filled.end.min(page + SMALL_PAGE_BYTES);
        self.0
            .entry(stretch.start)
            .or_insert_with(|| insides_of_fillers(reader, stretch))
            .iter()
            .any(|inside| inside.contains(&id))
    }
}

/// Older JDKs fill with a plain `int[]`. No object lies inside one of those either.
fn insides_of_fillers(reader: &mut HeapReader, mut stretch: Range<u64>) -> Vec<Range<u64>> {
    let mut insides = Vec::new();
    while !stretch.is_empty()
        && let Some(object) = reader.object(stretch.start)
    {
        stretch.start += object.bytes;
        let name = &reader.layout(object.class).class.name;
        if object.length > 0 && (name == "int[]" || class_name::is_filler_array(name)) {
            insides.push(object.id + 1..stretch.start);
        }
    }
    insides
}
