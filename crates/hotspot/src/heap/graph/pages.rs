//! The pages of the heap that a search has read last.

use crate::heap::Heap;
use crate::heap::collections::Epoch;
use crate::memory::{Integer, PAGE_BYTES};

const PAGES: usize = 512;
/// While reads stay close to each other, this many pages are copied at once.
const RUN: u64 = 16;
/// After so many copies, the pages are dropped if there has been a collection.
const COPIES_PER_CHECK: u32 = 64;
const ABSENT: u64 = u64::MAX;

pub struct Pages<'p> {
    heap: &'p Heap<'p>,
    numbers: Box<[u64; PAGES]>,
    bytes: Vec<u8>,
    /// The first and the last page of the newest copy.
    newest: [u64; 2],
    copies: u32,
    epoch: Option<Epoch>,
}

impl<'p> Pages<'p> {
    pub fn new(heap: &'p Heap<'p>) -> Pages<'p> {
        let bytes = vec![0; PAGES * PAGE_BYTES as usize];
        Pages { heap, numbers: Box::new([ABSENT; PAGES]), bytes, newest: [0; 2], copies: 0, epoch: None }
    }

    pub fn clear(&mut self) {
        self.numbers.fill(ABSENT);
    }

    /// `address` is aligned, so that the value lies in one page.
    #[inline(always)]
    pub fn get<T: Integer>(&mut self, address: u64) -> Option<T> {
        let page = address / PAGE_BYTES;
        if self.numbers[page as usize % PAGES] != page {
            self.copy(page)?;
        }
        T::from_bytes(self.bytes.get(address as usize % (PAGES * PAGE_BYTES as usize)..)?)
    }

    #[cold]
    #[inline(never)]
    fn copy(&mut self, page: u64) -> Option<()> {
        self.copies = self.copies.wrapping_add(1);
        if self.copies.is_multiple_of(COPIES_PER_CHECK) {
            let now = self.heap.collections.now().ok();
            if std::mem::replace(&mut self.epoch, now) != now {
                self.clear();
            }
        }
        let is_close = self.newest.iter().any(|end| end.abs_diff(page) <= RUN / 4);
        (is_close && self.read(page - page % RUN, RUN) || self.read(page, 1)).then_some(())
    }

    fn read(&mut self, first: u64, count: u64) -> bool {
        let slots = first as usize % PAGES..first as usize % PAGES + count as usize;
        let bytes = &mut self.bytes[slots.start * PAGE_BYTES as usize..slots.end * PAGE_BYTES as usize];
        let is_read = self.heap.means.memory.read(first * PAGE_BYTES, bytes);
        self.numbers[slots]
            .iter_mut()
            .zip(first..)
            .for_each(|(slot, page)| *slot = if is_read { page } else { ABSENT });
        self.newest = [first, first + count - 1];
        is_read
    }
}
