//! Which objects a trace has reached, and in which order it looks into them.
//!
//! The order is breadth first, so that paths are short, and by address within a level, so that few pages are copied.
//! Only when very many objects wait, a block that has plenty of them is taken before its level.

use foldhash::HashMap;

use crate::graph::{Id, Settled};

/// A block has a bit for each 8 bytes of this many. It never spans two of a collector's regions.
const BLOCK_BYTES: u64 = 8 * 64 * 64;
/// One for each block of a heap of 32 GiB. Those that are never written take no memory.
const HINTS: usize = 1 << 20;
/// While more objects than this wait, a block with [`PLENTY`] of them is taken early.
const CROWD: usize = if cfg!(test) { 2000 } else { 1 << 18 };
/// A power of two.
const PLENTY: usize = 128;
/// What is read of so many objects stays in the processor's first cache.
const SKIMMED: usize = 128;
const KEPT_CAPACITY: usize = 4;

/// An object that has been reached: the number that it got then, above its word in its block.
#[derive(Clone, Copy)]
struct Waiting(u64);

impl Waiting {
    #[inline(always)]
    fn id(self, block_start: Id) -> Id {
        block_start + 8 * (self.0 & 0xffff_ffff)
    }
}

struct Block {
    start: Id,
    /// `None` if its objects are fleeting.
    version: Option<u64>,
    /// So many of its first bytes hold no object that has been forgotten, which is one that was fleeting or has been promoted.
    kept_bytes: u64,
    queue: Vec<Waiting>,
    /// How many of the queue belong to the present level.
    due: usize,
    is_in_next_level: bool,
    reached: [u64; 64],
}

/// Objects of one block that are to be looked into.
#[derive(Default)]
pub struct Batch {
    start: Id,
    pub is_settled: bool,
    objects: Vec<Waiting>,
    done: usize,
}

impl Batch {
    #[inline(always)]
    pub fn first(&self) -> Option<Id> {
        Some(self.objects.get(self.done)?.id(self.start))
    }

    /// The first few.
    #[inline(always)]
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        let (start, end) = (self.start, self.objects.len().min(self.done + SKIMMED));
        self.objects[self.done..end]
            .iter()
            .map(move |waiting| waiting.id(start))
    }

    /// Gives its number.
    #[inline(always)]
    pub fn take_first(&mut self) -> u32 {
        self.done += 1;
        (self.objects[self.done - 1].0 >> 32) as u32
    }
}

pub struct Frontier {
    settled: Vec<Settled>,
    /// What was settled when the fleeting objects were last followed.
    settled_before: Vec<Settled>,
    /// The heap can be sparse in a huge address space, so blocks are made as they are needed. Each is in a box, since a
    /// vector that doubles would need three times the room.
    #[allow(clippy::vec_box)]
    blocks: Vec<Box<Block>>,
    indexes: HashMap<Id, u32>,
    /// By the low bits of a block's number, the index that it most likely has. That spares the look-up in `indexes`.
    hints: Box<[u32; HINTS]>,
    /// Blocks, the last one first.
    level: Vec<u32>,
    next_level: Vec<u32>,
    early: Vec<u32>,
    waiting: usize,
}

fn settled_at(settled: &[Settled], id: Id) -> Option<&Settled> {
    let before = &settled[..settled.partition_point(|settled| settled.ids.start <= id)];
    before.last().filter(|settled| settled.ids.contains(&id))
}

fn version_at(settled: &[Settled], id: Id) -> Option<u64> {
    settled_at(settled, id).map(|settled| settled.version)
}

fn kept_bytes(settled_before: &[Settled], start: Id, version: Option<u64>) -> u64 {
    settled_at(settled_before, start)
        .filter(|before| Some(before.version) == version)
        .map_or(0, |before| (before.ids.end - start).min(BLOCK_BYTES))
}

impl Frontier {
    pub fn new(settled: Vec<Settled>) -> Frontier {
        let (blocks, indexes, level, next_level, early) = Default::default();
        Frontier {
            settled_before: settled.clone(),
            settled,
            blocks,
            indexes,
            hints: vec![0; HINTS].try_into().expect("it has that length"),
            level,
            next_level,
            early,
            waiting: 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        (self.blocks.len() * (size_of::<Block>() + 96) + 2 * self.waiting * size_of::<Waiting>())
            as u64
    }

    #[inline(always)]
    fn block_at(&mut self, start: Id) -> usize {
        let hint = self.hints[(start / BLOCK_BYTES) as usize % HINTS] as usize;
        match self.blocks.get(hint) {
            Some(block) if block.start == start => hint,
            _ => self.find_block(start),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_block(&mut self, start: Id) -> usize {
        let index = *self.indexes.entry(start).or_insert_with(|| {
            let version = version_at(&self.settled, start);
            let block = Block {
                start,
                version,
                kept_bytes: kept_bytes(&self.settled_before, start, version),
                queue: Vec::new(),
                due: 0,
                is_in_next_level: false,
                reached: [0; 64],
            };
            self.blocks.push(Box::new(block));
            self.blocks.len() as u32 - 1
        });
        self.hints[(start / BLOCK_BYTES) as usize % HINTS] = index;
        index as usize
    }

    pub fn has(&mut self, id: Id) -> bool {
        let (index, word) = (self.block_at(id - id % BLOCK_BYTES), id % BLOCK_BYTES / 8);
        self.blocks[index].reached[word as usize / 64] >> (word % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    /// Queues an object under this number unless it has been reached before, and tells whether it is new.
    pub fn reach(&mut self, id: Id, number: u32, skips_forgotten: bool) -> bool {
        let mut was_new = false;
        self.reach_all(&[((), id)], number, skips_forgotten, |_, is_new| {
            was_new = is_new
        });
        was_new
    }

    /// The same for several, with ascending numbers. `tell` learns of each whether it is new, but not of a 0, nor of an
    /// object that is skipped. Tells whether one was fleeting or was skipped.
    #[inline(always)]
    pub fn reach_all<T>(
        &mut self,
        mut targets: &[(T, Id)],
        mut number: u32,
        skips_forgotten: bool,
        mut tell: impl FnMut(&(T, Id), bool),
    ) -> bool {
        let mut has_fleeting = false;
        while let Some((&(_, first), rest)) = targets.split_first() {
            if first == 0 {
                targets = rest;
                continue;
            }
            let start = first - first % BLOCK_BYTES;
            let index = self.block_at(start);
            let block = &mut *self.blocks[index];
            has_fleeting |= block.version.is_none();
            let mut followed_bytes = BLOCK_BYTES;
            if skips_forgotten {
                followed_bytes = block.kept_bytes;
                if first - start >= followed_bytes {
                    (has_fleeting, targets) = (true, rest);
                    continue;
                }
            }
            // Neighbours mostly lie in one block.
            let queued = block.queue.len();
            while let Some((target, rest)) = targets.split_first()
                && target.1 ^ start < followed_bytes.min(BLOCK_BYTES)
            {
                let word = (target.1 ^ start) / 8;
                let (bits, bit) = (&mut block.reached[word as usize / 64], 1 << (word % 64));
                let is_new = *bits & bit == 0;
                if is_new {
                    *bits |= bit;
                    block.queue.push(Waiting(u64::from(number) << 32 | word));
                    number += 1;
                }
                tell(target, is_new);
                targets = rest;
            }
            if block.queue.len() > queued {
                self.waiting += block.queue.len() - queued;
                if !block.is_in_next_level {
                    block.is_in_next_level = true;
                    self.next_level.push(index as u32);
                }
                if block.queue.len() ^ queued >= PLENTY && self.waiting > CROWD {
                    self.early.push(index as u32);
                }
            }
        }
        has_fleeting
    }

    /// Fills `batch` from a block that is to be taken early, and tells whether there is one.
    #[inline]
    pub fn take_early(&mut self, batch: &mut Batch) -> bool {
        while let Some(index) = self.early.pop() {
            let all = self.blocks[index as usize].queue.len();
            if all > 0 {
                self.take(index, all, batch);
                return true;
            }
        }
        false
    }

    /// Fills `batch` from the next block, of this level or the next, and tells whether there is one.
    #[inline]
    pub fn take_in_order(&mut self, batch: &mut Batch) -> bool {
        loop {
            let Some(index) = self.level.pop() else {
                if self.next_level.is_empty() {
                    return false;
                }
                self.begin_level();
                continue;
            };
            let due = self.blocks[index as usize].due;
            if due > 0 {
                self.take(index, due, batch);
                return true;
            }
        }
    }

    #[inline(always)]
    fn begin_level(&mut self) {
        std::mem::swap(&mut self.level, &mut self.next_level);
        for &index in &self.level {
            let block = &mut self.blocks[index as usize];
            block.due = block.queue.len();
            block.is_in_next_level = false;
        }
        if self.level.len() > 1 {
            self.sort_level();
        }
    }

    fn sort_level(&mut self) {
        self.level
            .sort_unstable_by_key(|&index| std::cmp::Reverse(self.blocks[index as usize].start));
    }

    #[inline(always)]
    fn take(&mut self, index: u32, count: usize, batch: &mut Batch) {
        if self.waiting > CROWD {
            // What its objects lead to in the same block is cheapest now, while its pages are at hand.
            self.early.push(index);
        }
        let block = &mut self.blocks[index as usize];
        (batch.start, batch.is_settled, batch.done) = (block.start, block.version.is_some(), 0);
        batch.objects.clear();
        if count == block.queue.len() {
            std::mem::swap(&mut batch.objects, &mut block.queue);
        } else {
            batch.objects.extend(block.queue.drain(..count));
        }
        if block.queue.is_empty() && block.queue.capacity() > KEPT_CAPACITY {
            block.queue = Vec::new();
        }
        block.due = 0;
        self.waiting -= count;
    }

    pub fn settled_objects(&self) -> u64 {
        let settled = self.blocks.iter().filter(|block| block.version.is_some());
        settled
            .flat_map(|block| block.reached)
            .map(|bits| u64::from(bits.count_ones()))
            .sum()
    }

    /// Whether each settled object that has been reached is still where it was.
    pub fn has_stayed(&self, settled: &[Settled]) -> bool {
        self.blocks.iter().all(|block| {
            block.version.is_none()
                || block.version == version_at(settled, block.start)
                || block.reached == [0; 64]
        })
    }

    /// Forgets the fleeting objects, if any `were_followed` since the last time. The settled ones have all stayed.
    pub fn forget_fleeting(&mut self, settled: Vec<Settled>, were_followed: bool) {
        self.blocks
            .retain(|block| block.version.is_some() && block.reached != [0; 64]);
        let last = std::mem::replace(&mut self.settled, settled);
        if were_followed {
            self.settled_before = last;
        }
        self.indexes.clear();
        self.level.clear();
        self.next_level.clear();
        self.early.clear();
        self.waiting = 0;
        for (index, block) in (0..).zip(&mut self.blocks) {
            block.kept_bytes = kept_bytes(&self.settled_before, block.start, block.version);
            self.indexes.insert(block.start, index);
            self.waiting += block.queue.len();
            if block.due > 0 {
                self.level.push(index);
            }
            if block.is_in_next_level {
                self.next_level.push(index);
            }
        }
        self.sort_level();
    }
}
