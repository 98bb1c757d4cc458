//! Where each object's record lies, in eight bytes for each object.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use foldhash::HashMap;

use super::input::Input;
use super::records::{self, ClassDump, Object, Root, Shape, Visitor};

/// The objects are listed by blocks of the heap, of this many bits of address.
const BLOCK_BITS: u32 = 14;
const PLACE_BITS: u32 = u64::BITS - BLOCK_BITS;
const BYTES_PER_BLOCK: usize = 96;

/// So much of an array of primitives can be read again, which is more than a report shows.
pub const KEPT_PRIMITIVE_BYTES: u64 = 512;

/// The place in its block, above the place of its record.
type Entry = u64;

#[derive(Default)]
pub struct Index {
    /// Each in ascending order, once the dump has been read.
    blocks: Vec<Vec<Entry>>,
    positions: HashMap<u64, usize>,
    /// The number of the block that was used last, and its position.
    last: Option<(u64, usize)>,
    /// In that block, the entry after the one that was found last.
    next_entry: usize,
    capacity: usize,
}

impl Index {
    #[inline(always)]
    fn add(&mut self, id: u64, place: u64) {
        let position = match self.last {
            Some((number, position)) if number == id >> BLOCK_BITS => position,
            _ => self.turn_to(id >> BLOCK_BITS),
        };
        let block = &mut self.blocks[position];
        self.capacity -= block.capacity();
        block.push(id << PLACE_BITS | place);
        self.capacity += block.capacity();
    }

    #[cold]
    fn turn_to(&mut self, number: u64) -> usize {
        let position = *self.positions.entry(number).or_insert(self.blocks.len());
        if position == self.blocks.len() {
            // Most dumps go through the heap in order, and then the block before this one is complete.
            if let Some(before) = self.blocks.last_mut() {
                self.capacity -= before.capacity();
                before.shrink_to_fit();
                self.capacity += before.capacity();
            }
            self.blocks.push(Vec::new());
        }
        self.last = Some((number, position));
        position
    }

    /// The place of the object's record.
    #[inline(always)]
    pub fn place_of(&mut self, id: u64) -> Option<u64> {
        let position = match self.last {
            Some((number, position)) if number == id >> BLOCK_BITS => position,
            _ => *self.positions.get(&(id >> BLOCK_BITS))?,
        };
        self.last = Some((id >> BLOCK_BITS, position));
        let (block, lowest) = (&self.blocks[position], id << PLACE_BITS);
        let place_in = |entry: &Entry| {
            entry
                .checked_sub(lowest)
                .filter(|place| place >> PLACE_BITS == 0)
        };
        if block.get(self.next_entry).and_then(place_in).is_none() {
            self.next_entry = block.partition_point(|&entry| entry < lowest);
        }
        self.next_entry += 1;
        place_in(block.get(self.next_entry - 1)?)
    }

    pub fn bytes(&self) -> usize {
        self.capacity * size_of::<Entry>() + self.blocks.len() * BYTES_PER_BLOCK
    }
}

/// Makes the index while the dump is read.
pub struct Indexer {
    id_bytes: usize,
    index: Index,
    roots: Vec<Root>,
    store: Store,
}

/// The file from which records are read again.
enum Store {
    Dump(File),
    /// A gzipped dump or a pipe is too slow to go back in, so its records are copied into a temporary file.
    Copy(Copy),
}

struct Copy {
    file: BufWriter<File>,
    length: u64,
    error: Option<io::Error>,
}

impl Copy {
    /// Gives the place of these bytes.
    fn append(&mut self, bytes: &[u8]) -> u64 {
        if self.error.is_none() {
            self.error = self.file.write_all(bytes).err();
        }
        self.length += bytes.len() as u64;
        self.length - bytes.len() as u64
    }
}

impl Indexer {
    /// `temporary` makes the file for a copy, if one is needed.
    pub fn new(
        input: &Input,
        id_bytes: usize,
        temporary: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Indexer> {
        let store = match input.plain_file() {
            Some(file) => Store::Dump(file.try_clone()?),
            None => Store::Copy(Copy {
                file: BufWriter::with_capacity(1 << 16, temporary()?),
                length: 0,
                error: None,
            }),
        };
        Ok(Indexer {
            id_bytes,
            index: Index::default(),
            roots: Vec::new(),
            store,
        })
    }

    /// Takes whole records, which lie at `position` in the dump.
    pub fn add(&mut self, records: &[u8], position: u64) {
        records::parse(
            records,
            self.id_bytes,
            &mut Run {
                indexer: self,
                records,
                position,
            },
        );
    }

    /// Takes an object of which only `head` has been read, and reads its body. Tells whether the dump has all of that.
    pub fn add_large(
        &mut self,
        object: Object,
        head: &[u8],
        body_bytes: u64,
        input: &mut Input,
    ) -> bool {
        let (start, end) = (input.position(), input.position() + body_bytes);
        let place = match &mut self.store {
            Store::Dump(_) => start - head.len() as u64,
            Store::Copy(copy) => {
                let (place, kept_end) = (copy.append(head), start + kept(object, body_bytes));
                while input.position() < kept_end {
                    let left = kept_end - input.position();
                    let available = input.peek(1);
                    let part = &available[..left.min(available.len() as u64) as usize];
                    if part.is_empty() {
                        return false;
                    }
                    let bytes = part.len() as u64;
                    copy.append(part);
                    input.skip(bytes);
                }
                place
            }
        };
        let is_whole = input.skip(end - input.position());
        if is_whole {
            self.index.add(object.address, place);
        }
        is_whole
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.store, Store::Copy(Copy { error: Some(_), .. }))
    }

    pub fn bytes(&self) -> usize {
        self.index.bytes() + self.roots.capacity() * size_of::<Root>()
    }

    /// The index, the file that its places are in, and the roots.
    pub fn finish(mut self) -> io::Result<(Index, File, Vec<Root>)> {
        let file = match self.store {
            Store::Dump(file) => file,
            Store::Copy(Copy {
                error: Some(error), ..
            }) => return Err(error),
            Store::Copy(copy) => copy.file.into_inner()?,
        };
        self.index
            .blocks
            .iter_mut()
            .for_each(|block| block.sort_unstable());
        Ok((self.index, file, self.roots))
    }
}

/// How much of an object's body may be read again.
fn kept(object: Object, body_bytes: u64) -> u64 {
    match object.shape {
        Shape::PrimitiveArray { .. } => body_bytes.min(KEPT_PRIMITIVE_BYTES),
        _ => body_bytes,
    }
}

struct Run<'r> {
    indexer: &'r mut Indexer,
    records: &'r [u8],
    position: u64,
}

impl Visitor for Run<'_> {
    fn class(&mut self, _: ClassDump) {}

    fn root(&mut self, root: Root) {
        self.indexer.roots.push(root);
    }

    #[inline(always)]
    fn object(&mut self, object: Object, body: &[u8]) {
        let body_start = body.as_ptr().addr() - self.records.as_ptr().addr();
        let start = body_start - object.shape.head_bytes(self.indexer.id_bytes);
        let place = match &mut self.indexer.store {
            Store::Dump(_) => self.position + start as u64,
            Store::Copy(copy) => copy.append(
                &self.records[start..body_start + kept(object, body.len() as u64) as usize],
            ),
        };
        self.indexer.index.add(object.address, place);
    }
}
