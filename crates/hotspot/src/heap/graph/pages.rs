//! The pages that a search has read last. Each copy is checked to be of one epoch.

use std::ops::Range;

use idhash_graph::Copies;

use crate::heap::Heap;
use crate::heap::collections::Epoch;
use crate::memory::{Integer, PAGE_BYTES, integer_at};

const PAGES: usize = 512;
/// While each copy borders on the one before, they double up to this many pages.
const RUN: u64 = 16;
/// ZGC's forwardings are hash tables, which are read all over.
const FORWARDING_PAGES: usize = 4096;
const ABSENT: u64 = u64::MAX;

type Page = [u8; PAGE_BYTES as usize];

pub struct Pages<'p> {
    heap: &'p Heap<'p>,
    numbers: Box<[u64; PAGES]>,
    bytes: Box<[Page; PAGES]>,
    /// The pages of the newest copy, and how many it could have had.
    newest: Range<u64>,
    ahead: u64,
    epoch: Epoch,
    is_interrupted: bool,
    /// The addresses that held objects when the epoch was surveyed, in ascending order.
    filled: Vec<Range<u64>>,
    /// The copies of pages that reach beyond those.
    unfinished: Vec<u64>,
    /// Pages that tell where objects have moved to, each with its number. They stay as they are for a whole epoch.
    forwardings: Vec<(u64, Box<[u8]>)>,
}

impl<'p> Pages<'p> {
    pub fn new(heap: &'p Heap<'p>, epoch: Epoch) -> Pages<'p> {
        Pages {
            heap,
            numbers: Box::new([ABSENT; PAGES]),
            bytes: vec![[0; PAGE_BYTES as usize]; PAGES]
                .try_into()
                .expect("it has that length"),
            newest: 0..0,
            ahead: 1,
            epoch,
            is_interrupted: epoch.is_collecting && !heap.collections.is_frozen(),
            filled: Vec::new(),
            unfinished: Vec::new(),
            forwardings: Vec::new(),
        }
    }

    pub fn begin_epoch(&mut self, epoch: Epoch, filled: Vec<Range<u64>>) {
        (self.epoch, self.filled, self.is_interrupted) = (epoch, filled, false);
        self.forwardings
            .iter_mut()
            .for_each(|(number, _)| *number = ABSENT);
        self.forget(Copies::All);
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    #[inline(always)]
    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    /// Asks the JVM whether all that was read so far, here or not, is of this epoch.
    pub fn is_of_one_epoch(&mut self) -> bool {
        if !self.is_interrupted && self.heap.collections.now() != Ok(self.epoch) {
            self.is_interrupted = true;
            self.forget(Copies::All);
        }
        !self.is_interrupted
    }

    #[inline(always)]
    pub fn forget(&mut self, copies: Copies) {
        if copies == Copies::All {
            self.numbers.fill(ABSENT);
        }
        while let Some(page) = self.unfinished.pop() {
            self.numbers[page as usize % PAGES] = ABSENT;
        }
    }

    /// The part of the heap around this address that held objects when the epoch was surveyed.
    pub fn filled_around(&self, address: u64) -> Option<&Range<u64>> {
        let before = &self.filled[..self
            .filled
            .partition_point(|filled| filled.start <= address)];
        before.last().filter(|filled| filled.contains(&address))
    }

    /// `address` is aligned, so that the value lies in one page.
    #[inline(always)]
    pub fn get<T: Integer>(&mut self, address: u64) -> Option<T> {
        T::from_bytes(self.rest_of_page(address)?)
    }

    #[inline(always)]
    fn page(&mut self, page: u64) -> Option<&Page> {
        if self.numbers[page as usize % PAGES] != page {
            self.copy(page)?;
        }
        Some(&self.bytes[page as usize % PAGES])
    }

    #[inline(always)]
    pub fn rest_of_page(&mut self, address: u64) -> Option<&[u8]> {
        Some(&self.page(address / PAGE_BYTES)?[(address % PAGE_BYTES) as usize..])
    }

    /// A word that tells where an object has moved to.
    #[inline(always)]
    pub fn forwarding_word(&mut self, address: u64) -> Option<u64> {
        let page = address / PAGE_BYTES;
        match self.forwardings.get(page as usize % FORWARDING_PAGES) {
            Some((number, bytes)) if *number == page => integer_at(bytes, address % PAGE_BYTES),
            _ => self.copy_forwardings(address),
        }
    }

    #[cold]
    #[inline(never)]
    fn copy_forwardings(&mut self, address: u64) -> Option<u64> {
        let page = address / PAGE_BYTES;
        let bytes = self.heap.access.memory.bytes(page * PAGE_BYTES, PAGE_BYTES);
        if !self.is_of_one_epoch() {
            return None;
        }
        let bytes = bytes?;
        let word = integer_at(&bytes, address % PAGE_BYTES);
        self.forwardings
            .resize(FORWARDING_PAGES, (ABSENT, Box::default()));
        self.forwardings[page as usize % FORWARDING_PAGES] = (page, bytes.into());
        word
    }

    #[cold]
    #[inline(never)]
    fn copy(&mut self, page: u64) -> Option<()> {
        if self.is_interrupted {
            return None;
        }
        // Reading beyond what is filled could make Linux give the JVM pages that it has never touched.
        let filled = self.filled_around(page * PAGE_BYTES);
        let whole_pages = filled.map_or(0..0, |it| {
            it.start.div_ceil(PAGE_BYTES)..it.end / PAGE_BYTES
        });
        let run = self.run_around(page);
        let run = run.start.max(whole_pages.start)..run.end.min(whole_pages.end);
        if !run.contains(&page) && !self.heap.collections.is_frozen() {
            self.unfinished.push(page);
        }
        let is_read = run.contains(&page) && self.read(run) || self.read(page..page + 1);
        (self.is_of_one_epoch() && is_read).then_some(())
    }

    /// The pages that are worth copying with this one. They do not wrap around the slots.
    fn run_around(&mut self, page: u64) -> Range<u64> {
        let is_above = page.wrapping_sub(self.newest.end) <= 1;
        let is_below = self.newest.start.wrapping_sub(page + 1) <= 1;
        self.ahead = if is_above || is_below {
            RUN.min(2 * self.ahead)
        } else {
            1
        };
        let first = page - page % PAGES as u64;
        if is_below {
            first.max((page + 1).saturating_sub(self.ahead))..page + 1
        } else {
            page..(first + PAGES as u64).min(page + self.ahead)
        }
    }

    fn read(&mut self, pages: Range<u64>) -> bool {
        let slots = pages.start as usize % PAGES..(pages.end - 1) as usize % PAGES + 1;
        let bytes = self.bytes[slots.clone()].as_flattened_mut();
        let is_read = self
            .heap
            .access
            .memory
            .read(pages.start * PAGE_BYTES, bytes);
        self.newest = pages.clone();
        for (number, page) in self.numbers[slots].iter_mut().zip(pages) {
            *number = if is_read { page } else { ABSENT };
        }
        is_read
    }
}
