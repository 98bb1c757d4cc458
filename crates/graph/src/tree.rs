//! How a trace came to each object, in a few bytes for each. It has no addresses, so it stays true when objects move.

use crate::graph::Edge;

/// About so many objects are decoded together.
const PAGE_OBJECTS: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The index of the root.
    Root(u32),
    /// The number of the holder, what the caller has noted about it, and its edge.
    Holder { number: u32, label: u32, edge: Edge },
}

/// A record is how many objects one holder led to, its number, its label and each edge; or 0, and the index of a root.
/// A bit beside that count says that the edges are elements in a row, of which only the first is written.
/// Holders and edges are written as the difference from the one before.
#[derive(Default)]
pub struct Tree {
    bytes: Vec<u8>,
    /// The number of each page's first object, and where its records begin.
    pages: Vec<(u32, usize)>,
    objects: u32,
    last_holder: u64,
}

impl Tree {
    pub fn objects(&self) -> u32 {
        self.objects
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn add_root(&mut self, index: u32) {
        self.begin_record(1);
        put(&mut self.bytes, 0);
        put(&mut self.bytes, index.into());
    }

    #[inline(always)]
    pub fn add_holder(&mut self, number: u32, label: u32, edges: &[Edge]) {
        self.begin_record(edges.len() as u32);
        let is_row = edges.len() > 2 && is_row(edges);
        put(
            &mut self.bytes,
            (edges.len() as u64) << 1 | u64::from(is_row),
        );
        put_change(&mut self.bytes, &mut self.last_holder, number.into());
        put(&mut self.bytes, label.into());
        let mut last_edge = 0;
        for &edge in if is_row { &edges[..1] } else { edges } {
            put_change(&mut self.bytes, &mut last_edge, edge.encode());
        }
    }

    #[inline]
    fn begin_record(&mut self, objects: u32) {
        if self
            .pages
            .last()
            .is_none_or(|&(first, _)| self.objects - first >= PAGE_OBJECTS)
        {
            self.pages.push((self.objects, self.bytes.len()));
            self.last_holder = 0;
        }
        self.objects += objects;
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            tree: self,
            first: 0,
            origins: Vec::new(),
        }
    }
}

/// It is quick while the numbers that it is asked for lie close to each other.
pub struct Reader<'t> {
    tree: &'t Tree,
    first: u32,
    origins: Vec<Origin>,
}

impl Reader<'_> {
    #[inline]
    pub fn origin(&mut self, number: u32) -> Origin {
        if number.wrapping_sub(self.first) as usize >= self.origins.len() {
            self.decode_page_of(number);
        }
        self.origins[(number - self.first) as usize]
    }

    fn decode_page_of(&mut self, number: u32) {
        let Tree { bytes, pages, .. } = self.tree;
        let next = pages.partition_point(|&(first, _)| first <= number);
        let (first, start) = pages[next - 1];
        let mut bytes = &bytes[start..pages.get(next).map_or(bytes.len(), |&(_, end)| end)];
        self.first = first;
        self.origins.clear();
        let mut holder = 0;
        while !bytes.is_empty() {
            let count = take(&mut bytes);
            let (edges, is_row) = (count >> 1, count & 1 == 1);
            if edges == 0 {
                self.origins.push(Origin::Root(take(&mut bytes) as u32));
                continue;
            }
            let number = take_change(&mut bytes, &mut holder) as u32;
            let (label, mut edge) = (take(&mut bytes) as u32, 0);
            for position in 0..edges {
                if is_row && position > 0 {
                    edge += 1;
                } else {
                    take_change(&mut bytes, &mut edge);
                }
                self.origins.push(Origin::Holder {
                    number,
                    label,
                    edge: Edge::decode(edge),
                });
            }
        }
    }
}

fn is_row(edges: &[Edge]) -> bool {
    let Edge::Element(first) = edges[0] else {
        return false;
    };
    (first..)
        .zip(edges)
        .all(|(index, &edge)| edge == Edge::Element(index))
}

/// Seven bits in each byte, lowest first. The eighth says that more follow.
#[inline(always)]
fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline(always)]
fn take(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}

/// The distance, with its sign in the lowest bit.
#[inline(always)]
fn put_change(bytes: &mut Vec<u8>, last: &mut u64, number: u64) {
    put(
        bytes,
        number.abs_diff(*last) << 1 | u64::from(number < *last),
    );
    *last = number;
}

#[inline(always)]
fn take_change(bytes: &mut &[u8], last: &mut u64) -> u64 {
    let change = take(bytes);
    *last = if change & 1 == 0 {
        *last + (change >> 1)
    } else {
        *last - (change >> 1)
    };
    *last
}
