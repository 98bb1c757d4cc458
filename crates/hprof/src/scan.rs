//! One pass over a dump, which keeps its classes and counts its objects.

use super::classes::Classes;
use super::index::Indexer;
use super::input::Input;
use super::records::{self, ClassDump, Cursor, Object, Stop, Visitor};
use super::stacks::Stacks;
use super::tally::Tally;
use super::values::Values;

const SYMBOL: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const STACK_FRAME: u8 = 0x04;
const STACK_TRACE: u8 = 0x05;
const HEAP_DUMP: u8 = 0x0c;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;

/// A tag, a time and a length.
const RECORD_HEAD: usize = 9;
const LONGEST_SYMBOL: usize = 65_535;
/// The trace of a million frames.
const LONGEST_TRACE: usize = 8 << 20;

/// The tables of a JVM with a million classes stay well below this.
const MOST_TABLE_BYTES: usize = 2 << 30;

/// The classes that hold the JDK's version, since JDK 9 and before.
const VERSIONS: [&str; 2] = ["java/lang/VersionProps", "sun/misc/Version"];

/// A dump leaves out the instance fields of `Class` objects. Objects of these classes are held by such fields, and can
/// hold the application's own.
const HELD_BY_CLASSES: [&str; 2] = [
    "java/lang/ClassValue$ClassValueMap",
    "java/lang/Class$AnnotationData",
];

/// Why the pass ended before the dump did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Truncated,
    Damaged,
    TooLarge,
    /// The temporary copy could not be written.
    NoCopy,
}

pub struct Scan {
    pub classes: Classes,
    pub tally: Tally,
    pub values: Values,
    /// The string that holds the JDK's version.
    pub version: Option<u64>,
    /// These two are filled only for a graph.
    pub indexer: Option<Indexer>,
    pub stacks: Stacks,
    /// The memory that all this may take.
    pub most_bytes: usize,
    field_bytes: usize,
    blocks: Vec<Block>,
}

/// A run of whole records, to which the search for a value can come back.
struct Block {
    position: u64,
    bytes: usize,
    span: (u64, u64),
}

impl Scan {
    pub fn new(id_bytes: usize) -> Scan {
        let (classes, tally, values) = (Classes::new(id_bytes), Tally::new(), Values::default());
        let (indexer, stacks, most_bytes) = (None, Stacks::default(), MOST_TABLE_BYTES);
        Scan {
            classes,
            tally,
            values,
            version: None,
            indexer,
            stacks,
            most_bytes,
            field_bytes: 0,
            blocks: Vec::new(),
        }
    }

    pub fn indexing(id_bytes: usize, indexer: Indexer, most_bytes: usize) -> Scan {
        Scan {
            indexer: Some(indexer),
            most_bytes,
            ..Scan::new(id_bytes)
        }
    }

    /// Reads the first heap dump in the file.
    pub fn read(&mut self, input: &mut Input) -> Result<(), Problem> {
        self.read_records(input)?;
        if input.check_the_rest() {
            Ok(())
        } else {
            Err(Problem::Truncated)
        }
    }

    fn read_records(&mut self, input: &mut Input) -> Result<(), Problem> {
        let id_bytes = self.classes.id_bytes;
        loop {
            self.check_room()?;
            let mut head = Cursor {
                rest: input.peek(RECORD_HEAD + 1),
                id_bytes,
            };
            let (Some(tag), Some(_time), Some(length)) = (head.u8(), head.u32(), head.u32()) else {
                return Err(Problem::Truncated);
            };
            // An older JVM fills in the length afterwards, if it lives that long.
            let is_open = length == 0
                && matches!(
                    head.u8(),
                    Some(records::CLASS_DUMP..=records::PRIMITIVE_ARRAY_DUMP)
                );
            input.skip(RECORD_HEAD as u64);
            match tag {
                HEAP_DUMP | HEAP_DUMP_SEGMENT if is_open => return self.segment(input, u64::MAX),
                HEAP_DUMP => return self.segment(input, length.into()),
                HEAP_DUMP_SEGMENT => self.segment(input, length.into())?,
                HEAP_DUMP_END => return Ok(()),
                SYMBOL | LOAD_CLASS => self.name(tag, input, length as usize)?,
                STACK_FRAME | STACK_TRACE
                    if self.indexer.is_some() && length as usize <= LONGEST_TRACE =>
                {
                    self.stack(tag, input, length as usize)?
                }
                0x03..=0x07 | 0x0a | 0x0b | 0x0d | 0x0e => input
                    .skip(length.into())
                    .then_some(())
                    .ok_or(Problem::Truncated)?,
                _ => return Err(Problem::Damaged),
            }
        }
    }

    fn name(&mut self, tag: u8, input: &mut Input, length: usize) -> Result<(), Problem> {
        let id_bytes = self.classes.id_bytes;
        if length > id_bytes + LONGEST_SYMBOL {
            return Err(Problem::Damaged);
        }
        let mut body = Cursor {
            rest: input.peek(length).get(..length).ok_or(Problem::Truncated)?,
            id_bytes,
        };
        if tag == SYMBOL {
            let id = body.id().ok_or(Problem::Damaged)?;
            self.classes.add_symbol(id, body.rest);
        } else {
            let (serial, class, _stack, name) = (body.u32(), body.id(), body.u32(), body.id());
            let (class, name) = class.zip(name).ok_or(Problem::Damaged)?;
            self.classes.add_name(class, name);
            if let Some(serial) = serial.filter(|_| self.indexer.is_some()) {
                self.stacks.add_class(serial, class);
            }
        }
        input.skip(length as u64);
        Ok(())
    }

    fn stack(&mut self, tag: u8, input: &mut Input, length: usize) -> Result<(), Problem> {
        let rest = input.peek(length).get(..length).ok_or(Problem::Truncated)?;
        let record = Cursor {
            rest,
            id_bytes: self.classes.id_bytes,
        };
        let added = if tag == STACK_FRAME {
            self.stacks.add_frame(record)
        } else {
            self.stacks.add_trace(record)
        };
        input.skip(length as u64);
        added.ok_or(Problem::Damaged)
    }

    fn segment(&mut self, input: &mut Input, mut left: u64) -> Result<(), Problem> {
        let mut wanted = 1;
        while left > 0 {
            self.check_room()?;
            let position = input.position();
            let available = input.peek(wanted);
            if available.len() < wanted {
                return Err(Problem::Truncated);
            }
            let bytes = &available[..available
                .len()
                .min(usize::try_from(left).unwrap_or(usize::MAX))];
            let (read, stop) = records::parse(bytes, self.classes.id_bytes, self);
            let span = self.tally.take_span();
            if span.0 <= span.1 {
                self.values.search(&bytes[..read], span, &self.classes);
                self.blocks.push(Block {
                    position,
                    bytes: read,
                    span,
                });
            }
            if let Some(indexer) = &mut self.indexer {
                indexer.add(&bytes[..read], position);
            }
            let head_of_large = match stop {
                Stop::Large(object, _) => {
                    bytes[read - object.shape.head_bytes(self.classes.id_bytes)..read].to_vec()
                }
                _ => Vec::new(),
            };
            let unread = bytes.len() - read;
            input.skip(read as u64);
            left -= read as u64;
            wanted = match stop {
                Stop::End if unread == 0 => 1,
                Stop::End if (unread as u64) < left => {
                    // A class's record can be larger than the buffer, which then doubles.
                    let more = input.peek((2 * unread as u64).min(left) as usize).len();
                    more.max(unread + 1)
                }
                Stop::Large(object, body) if body <= left => {
                    let is_whole = match &mut self.indexer {
                        Some(indexer) => indexer.add_large(object, &head_of_large, body, input),
                        None => input.skip(body),
                    };
                    if !is_whole {
                        return Err(Problem::Truncated);
                    }
                    self.tally.add(object, &[]);
                    self.tally.take_span();
                    left -= body;
                    1
                }
                _ => return Err(Problem::Damaged),
            };
        }
        Ok(())
    }

    /// Roughly the memory that all this takes.
    pub fn bytes(&self) -> usize {
        let of_graph = self.indexer.as_ref().map_or(0, Indexer::bytes) + self.stacks.bytes();
        let blocks = self.blocks.len() * size_of::<Block>();
        self.classes.bytes()
            + self.field_bytes
            + self.tally.bytes()
            + self.values.bytes
            + blocks
            + of_graph
    }

    fn check_room(&self) -> Result<(), Problem> {
        if self.bytes() > self.most_bytes || self.classes.bytes() > MOST_TABLE_BYTES {
            Err(Problem::TooLarge)
        } else if self.indexer.as_ref().is_some_and(Indexer::has_failed) {
            Err(Problem::NoCopy)
        } else {
            Ok(())
        }
    }

    /// Goes back for the values that the pass came by before it knew that they were wanted.
    pub fn find_values(&mut self, input: &mut Input) {
        for _ in ["loaders", "strings", "arrays"] {
            let before = self.values.bytes;
            for block in &self.blocks {
                if self.values.wants_any(block.span) && self.check_room().is_ok() {
                    let bytes = input
                        .go_to(block.position)
                        .then(|| input.peek(block.bytes).get(..block.bytes));
                    let Some(bytes) = bytes.flatten() else { return };
                    self.values.search(bytes, block.span, &self.classes);
                }
            }
            if self.values.bytes == before {
                return;
            }
        }
    }
}

impl Visitor for Scan {
    fn class(&mut self, class: ClassDump) {
        let is_named = |name: &str| {
            class.loader == 0 && self.classes.internal_name(class.address) == name.as_bytes()
        };
        if VERSIONS.into_iter().any(is_named) {
            self.version = self.classes.static_object(&class, "java_version");
            self.values.want(self.version.unwrap_or(0));
        }
        if is_named("jdk/internal/vm/StackChunk") {
            self.tally.stack_chunk = self
                .classes
                .field(&class, "size")
                .map(|(offset, _)| (class.address, offset));
        }
        if self.indexer.is_some() && HELD_BY_CLASSES.into_iter().any(is_named) {
            self.tally.listed_classes.push(class.address);
        }
        self.values.want(class.loader);
        self.field_bytes += 128 + 24 * (class.statics.len() + class.fields.len());
        self.classes.dumped.insert(class.address, class);
    }

    #[inline(always)]
    fn object(&mut self, object: Object, body: &[u8]) {
        self.tally.add(object, body);
    }
}
