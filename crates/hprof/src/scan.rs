//! One pass over a dump, which keeps its classes and counts its objects.

use super::classes::Classes;
use super::input::Input;
use super::records::{self, ClassDump, Cursor, Object, Stop, Visitor};
use super::tally::Tally;
use super::values::Values;

const SYMBOL: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const HEAP_DUMP: u8 = 0x0c;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;

/// A tag, a time and a length.
const RECORD_HEAD: usize = 9;
const LONGEST_SYMBOL: usize = 65_535;

/// The tables of a JVM with a million classes stay well below this.
pub const MOST_TABLE_BYTES: usize = 2 << 30;

/// The classes that hold the JDK's version, since JDK 9 and before.
const VERSIONS: [&str; 2] = ["java/lang/VersionProps", "sun/misc/Version"];

/// Why the pass ended before the dump did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Truncated,
    Damaged,
    TooManyClasses,
}

pub struct Scan {
    pub classes: Classes,
    pub tally: Tally,
    pub values: Values,
    /// The string that holds the JDK's version.
    pub version: Option<u64>,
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
        Scan { classes, tally, values, version: None, field_bytes: 0, blocks: Vec::new() }
    }

    /// Reads the first heap dump in the file.
    pub fn read(&mut self, input: &mut Input) -> Result<(), Problem> {
        self.read_records(input)?;
        if input.check_the_rest() { Ok(()) } else { Err(Problem::Truncated) }
    }

    fn read_records(&mut self, input: &mut Input) -> Result<(), Problem> {
        let id_bytes = self.classes.id_bytes;
        loop {
            self.check_memory()?;
            let mut head = Cursor { rest: input.peek(RECORD_HEAD + 1), id_bytes };
            let (Some(tag), Some(_time), Some(length)) = (head.u8(), head.u32(), head.u32()) else {
                return Err(Problem::Truncated);
            };
            // An older JVM fills in the length afterwards, if it lives that long.
            let is_open = length == 0 && matches!(head.u8(), Some(records::CLASS_DUMP..=records::PRIMITIVE_ARRAY_DUMP));
            input.skip(RECORD_HEAD as u64);
            match tag {
                HEAP_DUMP | HEAP_DUMP_SEGMENT if is_open => return self.segment(input, u64::MAX),
                HEAP_DUMP => return self.segment(input, length.into()),
                HEAP_DUMP_SEGMENT => self.segment(input, length.into())?,
                HEAP_DUMP_END => return Ok(()),
                SYMBOL | LOAD_CLASS => self.name(tag, input, length as usize)?,
                0x03..=0x07 | 0x0a | 0x0b | 0x0d | 0x0e => {
                    input.skip(length.into()).then_some(()).ok_or(Problem::Truncated)?
                }
                _ => return Err(Problem::Damaged),
            }
        }
    }

    fn name(&mut self, tag: u8, input: &mut Input, length: usize) -> Result<(), Problem> {
        let id_bytes = self.classes.id_bytes;
        if length > id_bytes + LONGEST_SYMBOL {
            return Err(Problem::Damaged);
        }
        let mut body = Cursor { rest: input.peek(length).get(..length).ok_or(Problem::Truncated)?, id_bytes };
        if tag == SYMBOL {
            let id = body.id().ok_or(Problem::Damaged)?;
            self.classes.add_symbol(id, body.rest);
        } else {
            let (_serial, class, _stack, name) = (body.u32(), body.id(), body.u32(), body.id());
            let (class, name) = class.zip(name).ok_or(Problem::Damaged)?;
            self.classes.add_name(class, name);
        }
        input.skip(length as u64);
        Ok(())
    }

    fn segment(&mut self, input: &mut Input, mut left: u64) -> Result<(), Problem> {
        let mut wanted = 1;
        while left > 0 {
            self.check_memory()?;
            let position = input.position();
            let available = input.peek(wanted);
            if available.len() < wanted {
                return Err(Problem::Truncated);
            }
            let bytes = &available[..available.len().min(usize::try_from(left).unwrap_or(usize::MAX))];
            let (read, stop) = records::parse(bytes, self.classes.id_bytes, self);
            let span = self.tally.take_span();
            if span.0 <= span.1 {
                self.values.search(&bytes[..read], span, &self.classes);
                self.blocks.push(Block { position, bytes: read, span });
            }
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
                    input.skip(body).then_some(()).ok_or(Problem::Truncated)?;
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

    fn check_memory(&self) -> Result<(), Problem> {
        let blocks = self.blocks.len() * size_of::<Block>();
        let bytes = self.classes.bytes() + self.field_bytes + self.tally.bytes() + self.values.bytes + blocks;
        if bytes > MOST_TABLE_BYTES { Err(Problem::TooManyClasses) } else { Ok(()) }
    }

    /// Goes back for the values that the pass came by before it knew that they were wanted.
    pub fn find_values(&mut self, input: &mut Input) {
        for _ in ["loaders", "strings", "arrays"] {
            let before = self.values.bytes;
            for block in &self.blocks {
                if self.values.wants_any(block.span) && self.check_memory().is_ok() {
                    let bytes = input.go_to(block.position).then(|| input.peek(block.bytes).get(..block.bytes));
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
        let is_named = |name: &str| class.loader == 0 && self.classes.internal_name(class.address) == name.as_bytes();
        if VERSIONS.into_iter().any(is_named) {
            self.version = self.classes.static_object(&class, "java_version");
            self.values.want(self.version.unwrap_or(0));
        }
        if is_named("jdk/internal/vm/StackChunk") {
            self.tally.stack_chunk = self.classes.field(&class, "size").map(|(offset, _)| (class.address, offset));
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
