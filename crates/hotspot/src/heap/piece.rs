//! Reading a piece of a heap, object by object.

use std::ops::Range;
use std::sync::Arc;

use idhash_graph::Gap;

use super::Heap;
use super::classes::{HeapClass, MetClasses};
use super::collections::Epoch;
use super::collectors::{Area, MarkCopy, Stability};
use super::survey::Buffer;
use crate::memory::{ADDRESS_LIMIT, PAGE_BYTES, integer_at};
use crate::runtime::settings::Settings;
use idhash_header::mark::{TAG_MASK, TAG_UNLOCKED};

/// The most that is copied at once. It stays in the processor's cache until it has been parsed.
const WINDOW_BYTES: u64 = 256 << 10;

/// How far the start of an object is looked for, and how many must follow it in a row.
const GUESS_BYTES: u64 = 16 << 10;
const GUESS_CHAIN: usize = 16;

/// An object, as a walk meets it.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub address: u64,
    pub word: u64,
    /// An index into the classes of its part.
    pub class: usize,
    pub size: u64,
    /// 0 unless it is an array.
    pub length: u32,
}

/// A piece may be read again, and then its visitor is dropped. So a visitor changes nothing but itself.
pub trait Visitor: Send {
    /// `bytes` begin with the object, and may end before it does.
    fn visit(&mut self, object: Object, classes: &[Arc<HeapClass>], bytes: &[u8]);
}

/// What one piece of a heap holds.
pub struct Part<V> {
    pub visitor: V,
    pub classes: Vec<Arc<HeapClass>>,
    /// What could not be parsed, or read at all.
    pub skipped_bytes: u64,
    /// The size of each unused end of an allocation buffer.
    pub unused: Vec<u64>,
}

pub struct Walked<V> {
    pub parts: Vec<Part<V>>,
    /// The addresses of young objects are good only in this epoch.
    pub epoch: Epoch,
    /// How many collections the JVM ran meanwhile.
    pub collections: u32,
    pub used_bytes: u64,
    /// If only what the roots reach was visited: why some of that may have been missed.
    pub gaps_of_trace: Option<Vec<Gap>>,
}

impl<V> Walked<V> {
    pub fn skipped_bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.skipped_bytes).sum()
    }
}

/// Why a piece has no result.
#[derive(Debug)]
pub enum Setback {
    Collected,
    /// What is at this address is no object, or not yet.
    Unparsable(u64),
    /// An object reaches across this address, where the piece was guessed to end.
    WrongCut(u64),
}

pub struct Reader<'r, V> {
    heap: &'r Heap<'r>,
    classes: MetClasses,
    part: Part<V>,
    window: Vec<u8>,
    /// Forwarded objects are leftovers, unless a collection is under way.
    is_collecting: bool,
}

impl<'r, V: Visitor> Reader<'r, V> {
    pub fn new(heap: &'r Heap<'r>, visitor: V, is_collecting: bool) -> Reader<'r, V> {
        let part = Part {
            visitor,
            classes: Vec::new(),
            skipped_bytes: 0,
            unused: Vec::new(),
        };
        Reader {
            heap,
            classes: MetClasses::default(),
            part,
            window: Vec::new(),
            is_collecting,
        }
    }

    pub fn finish(self) -> Part<V> {
        Part {
            classes: self.classes.all,
            ..self.part
        }
    }

    /// Visits the objects that begin in `range`, which lies in `area`. Where `may_skip` allows it, what is no object
    /// is stepped over.
    pub fn read(
        &mut self,
        range: Range<u64>,
        area: &Area,
        buffers: &[Buffer],
        epoch: Epoch,
        may_skip: &dyn Fn(u64) -> bool,
    ) -> Result<(), Setback> {
        let marks = area
            .marks
            .and_then(|marks| marks.copy(self.heap.access.memory, area.used.start));
        let epoch = (area.stability == Stability::UntilNextCollection).then_some(epoch);
        let first = buffers.partition_point(|buffer| buffer.unused.start < range.start);
        let mut buffers = buffers[first..]
            .iter()
            .take_while(|buffer| buffer.unused.start < range.end)
            .peekable();
        let mut address = range.start;
        while address < range.end {
            // Damage, or a torn read of a thread, can make buffers overlap.
            while buffers
                .next_if(|buffer| buffer.unused.start < address)
                .is_some()
            {}
            let buffer = buffers.peek().copied();
            let end = buffer.map_or(range.end, |buffer| buffer.unused.start);
            let limit = if buffer.is_some() { end } else { area.limit };
            address = match self.read_run(address..end, limit, area.used.end, marks.as_ref(), epoch)
            {
                // The newest object of a buffer, like a humongous one, is counted in before it has a header.
                Err(Setback::Unparsable(at)) if buffer.is_some_and(|buffer| buffer.start <= at) => {
                    end
                }
                Err(Setback::Unparsable(at)) if area.is_humongous && self.has_no_class(at) => end,
                Err(Setback::Unparsable(at)) if may_skip(at) => {
                    let next = self.next_object(at, end);
                    self.part.skipped_bytes += next - at;
                    next
                }
                reached => reached?,
            };
            if let Some(buffer) = buffers.next_if(|buffer| buffer.unused.start == address) {
                address = buffer.unused.end.clamp(address, area.used.end);
                self.part.unused.push(address - buffer.unused.start);
            }
        }
        if address > range.end && range.end < area.used.end {
            Err(Setback::WrongCut(range.end))
        } else {
            Ok(())
        }
    }

    fn has_no_class(&self, address: u64) -> bool {
        self.heap
            .jvm
            .header_at(address)
            .is_some_and(|(_, class_word)| class_word == 0)
    }

    /// Gives the address after the last object. The heap is in use up to `readable`.
    fn read_run(
        &mut self,
        Range {
            start: mut address,
            end,
        }: Range<u64>,
        limit: u64,
        readable: u64,
        marks: Option<&MarkCopy>,
        epoch: Option<Epoch>,
    ) -> Result<u64, Setback> {
        let (heap, mut window_bytes) = (self.heap, PAGE_BYTES);
        address = marks.map_or(address, |marks| marks.next_live(address));
        while address < end {
            let start = address;
            let window = heap
                .access
                .memory
                .lend(start..readable.min(start + window_bytes), &mut self.window);
            if epoch.is_some_and(|epoch| heap.collections.now() != Ok(epoch)) {
                return Err(Setback::Collected);
            }
            let window = Window {
                start,
                bytes: window.unwrap_or_default(),
                end,
                limit,
                is_collecting: self.is_collecting,
            };
            let (classes, visitor) = (&mut self.classes, &mut self.part.visitor);
            address = match marks {
                Some(marks) => {
                    window.read(heap, classes, visitor, |address| marks.next_live(address))
                }
                None => window.read(heap, classes, visitor, |address| address),
            };
            // The copies grow while they are used up, and are small again after a long jump or a failure.
            window_bytes = match address - start {
                0 if window_bytes <= PAGE_BYTES => return Err(Setback::Unparsable(address)),
                passed if passed == 0 || passed > 8 * window_bytes => PAGE_BYTES,
                _ => WINDOW_BYTES.min(4 * window_bytes),
            };
        }
        Ok(address)
    }

    /// Where objects seem to go on after `failed`, or `end`.
    fn next_object(&mut self, failed: u64, end: u64) -> u64 {
        let (memory, mut start) = (self.heap.access.memory, failed + 8);
        while start < end {
            let mut step = GUESS_BYTES;
            if let Some(found) = guess_object(self.heap, &mut self.classes, start..end, 2) {
                return found;
            }
            // What a truncated core file lacks can be long.
            while memory.get::<u8>(start + step).is_none()
                && memory.get::<u8>(start + 2 * step).is_none()
                && start + step < end
            {
                step *= 2;
            }
            start += step;
        }
        end
    }
}

/// A copy of the heap from `start` on. Its objects begin before `end`, and none reaches past `limit`.
struct Window<'w> {
    start: u64,
    bytes: &'w [u8],
    end: u64,
    limit: u64,
    is_collecting: bool,
}

impl Window<'_> {
    /// Gives the address of the first object that it could not visit. Out of line, so that the loop has the registers
    /// to itself.
    #[inline(never)]
    fn read(
        &self,
        heap: &Heap,
        classes: &mut MetClasses,
        visitor: &mut impl Visitor,
        next_live: impl Fn(u64) -> u64,
    ) -> u64 {
        let (settings, mut offset) = (heap.jvm.settings, 0);
        let (last, room) = (
            (self.end - self.start).min(self.bytes.len() as u64),
            self.limit.saturating_sub(self.start),
        );
        while offset < last {
            let bytes = &self.bytes[offset as usize..];
            let Some(object) = parse(heap, &settings, classes, self.start + offset, bytes, |_| {
                None
            }) else {
                break;
            };
            if offset + object.size > room
                || object.word & TAG_MASK == TAG_MASK && !self.is_collecting
            {
                break;
            }
            visitor.visit(object, &classes.all, bytes);
            offset = next_live(self.start + offset + object.size) - self.start;
        }
        self.start + offset
    }
}

/// `beyond` reads at an offset that `bytes` do not reach.
#[inline(always)]
fn parse(
    heap: &Heap,
    settings: &Settings,
    classes: &mut MetClasses,
    address: u64,
    bytes: &[u8],
    beyond: impl FnOnce(u64) -> Option<u32>,
) -> Option<Object> {
    let word = integer_at(bytes, 0)?;
    let second = if settings.mark.class.is_some() {
        0
    } else {
        integer_at(bytes, 8)?
    };
    let (class, sizing) = classes.look_up(&heap.classes, settings.class_word(word, || second))?;
    let (size, length) = sizing.measure(settings, move |offset| {
        integer_at(bytes, offset).or_else(|| beyond(offset))
    })?;
    (size != 0).then_some(Object {
        address,
        word,
        class,
        size,
        length,
    })
}

/// An address near the start of `range` where a chain of `objects` objects seems to begin, or one that fills the range.
fn guess_object(
    heap: &Heap,
    classes: &mut MetClasses,
    range: Range<u64>,
    objects: usize,
) -> Option<u64> {
    let (memory, settings) = (heap.access.memory, &heap.jvm.settings);
    let bytes = memory.bytes(range.start, GUESS_BYTES.min(range.end - range.start))?;
    let mut skip = |address: u64, _| {
        if address == range.end {
            return Some(address);
        }
        let near = bytes
            .get((address - range.start) as usize..)
            .filter(|near| near.len() >= 16);
        let far = near.is_none().then(|| memory.bytes(address, 16)).flatten();
        let object = parse(
            heap,
            settings,
            classes,
            address,
            near.or(far.as_deref())?,
            |offset| memory.get(address + offset),
        )?;
        Some(address + object.size)
            .filter(|&next| next <= range.end && object.word & TAG_MASK != TAG_MASK)
    };
    let is_unlocked = |word: u64| {
        word & TAG_MASK == TAG_UNLOCKED && (settings.mark.class.is_some() || word < ADDRESS_LIMIT)
    };
    let words = (range.start..)
        .step_by(8)
        .zip(bytes.chunks_exact(8).filter_map(|word| integer_at(word, 0)));
    let mut starts = words.filter(|&(address, word)| {
        is_unlocked(word) && address.is_multiple_of(settings.alignment.into())
    });
    starts
        .find(|&(address, _)| (0..objects).try_fold(address, &mut skip).is_some())
        .map(|(address, _)| address)
}

/// Where a long space might be cut, near the start of `range`. Only the walk up to there can prove it.
pub fn guess_cut(heap: &Heap, classes: &mut MetClasses, range: Range<u64>) -> Option<u64> {
    guess_object(heap, classes, range, GUESS_CHAIN)
}
