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
const PLENTY: usize = 128;
const KEPT_CAPACITY: usize = 4;

/// An object that has been reached, with the number that it got then.
#[derive(Clone, Copy)]
pub struct Waiting {
    word: u16,
    pub number: u32,
}

struct Block {
    start: Id,
    /// `None` if its objects are fleeting.
    version: Option<u64>,
    queue: Vec<Waiting>,
    /// How many of the queue belong to the present level.
    due: usize,
    is_in_next_level: bool,
    reached: [u64; 64],
}

/// The position of a block.
#[derive(Clone, Copy)]
pub struct BlockIndex(usize);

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
    pub fn first(&self) -> Option<(Id, u32)> {
        self.objects
            .get(self.done)
            .map(|waiting| (self.start + 8 * u64::from(waiting.word), waiting.number))
    }

    #[inline(always)]
    pub fn drop_first(&mut self) {
        self.done += 1;
    }
}

pub struct Frontier {
    settled: Vec<Settled>,
    /// The heap can be sparse in a huge address space, so blocks are made as they are needed. Each is in a box, since a
    /// vector that doubles would need three times the room.
    #[allow(clippy::vec_box)]
    blocks: Vec<Box<Block>>,
    indexes: HashMap<Id, u32>,
    /// By the low bits of a block's number, the index that it most likely has. That spares the look-up in `indexes`.
    hints: Vec<u32>,
    /// Blocks, the last one first.
    level: Vec<u32>,
    next_level: Vec<u32>,
    early: Vec<u32>,
    waiting: usize,
}

fn version_at(settled: &[Settled], id: Id) -> Option<u64> {
    let before = &settled[..settled.partition_point(|settled| settled.ids.start <= id)];
    before
        .last()
        .filter(|settled| settled.ids.contains(&id))
        .map(|settled| settled.version)
}

impl Frontier {
    pub fn new(settled: Vec<Settled>) -> Frontier {
        let (blocks, indexes, level, next_level, early) = Default::default();
        Frontier {
            settled,
            blocks,
            indexes,
            hints: vec![0; HINTS],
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
    pub fn block_of(&mut self, id: Id) -> BlockIndex {
        let hint = self.hints[(id / BLOCK_BYTES) as usize % HINTS] as usize;
        match self.blocks.get(hint) {
            Some(block) if block.start == id - id % BLOCK_BYTES => BlockIndex(hint),
            _ => self.find_block(id - id % BLOCK_BYTES),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_block(&mut self, start: Id) -> BlockIndex {
        let index = *self.indexes.entry(start).or_insert_with(|| {
            let version = version_at(&self.settled, start);
            let block = Block {
                start,
                version,
                queue: Vec::new(),
                due: 0,
                is_in_next_level: false,
                reached: [0; 64],
            };
            self.blocks.push(Box::new(block));
            self.blocks.len() as u32 - 1
        });
        self.hints[(start / BLOCK_BYTES) as usize % HINTS] = index;
        BlockIndex(index as usize)
    }

    #[inline(always)]
    pub fn is_settled(&self, block: BlockIndex) -> bool {
        self.blocks[block.0].version.is_some()
    }

    #[inline(always)]
    pub fn has(&self, block: BlockIndex, id: Id) -> bool {
        let word = (id % BLOCK_BYTES / 8) as usize;
        self.blocks[block.0].reached[word / 64] >> (word % 64) & 1 == 1
    }

    /// Queues an object under this number unless it has been reached before, and tells whether it is new.
    #[inline(always)]
    pub fn reach(&mut self, BlockIndex(index): BlockIndex, id: Id, number: u32) -> bool {
        let (block, word) = (&mut self.blocks[index], (id % BLOCK_BYTES / 8) as usize);
        let bit = 1 << (word % 64);
        if block.reached[word / 64] & bit != 0 {
            return false;
        }
        block.reached[word / 64] |= bit;
        block.queue.push(Waiting {
            word: word as u16,
            number,
        });
        self.waiting += 1;
        if !block.is_in_next_level {
            block.is_in_next_level = true;
            self.next_level.push(index as u32);
        }
        if block.queue.len() % PLENTY == 0 && self.waiting > CROWD {
            self.early.push(index as u32);
        }
        true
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

    fn begin_level(&mut self) {
        std::mem::swap(&mut self.level, &mut self.next_level);
        for &index in &self.level {
            let block = &mut self.blocks[index as usize];
            block.due = block.queue.len();
            block.is_in_next_level = false;
        }
        self.level
            .sort_unstable_by_key(|&index| std::cmp::Reverse(self.blocks[index as usize].start));
    }

    fn take(&mut self, index: u32, count: usize, batch: &mut Batch) {
        if self.waiting > CROWD {
            // What its objects lead to in the same block is cheapest now, while its pages are at hand.
            self.early.push(index);
        }
        let block = &mut self.blocks[index as usize];
        (batch.start, batch.is_settled, batch.done) = (block.start, block.version.is_some(), 0);
        batch.objects.clear();
        batch.objects.extend_from_slice(&block.queue[..count]);
        block.queue.drain(..count);
        if block.queue.is_empty() && block.queue.capacity() > KEPT_CAPACITY {
            block.queue = Vec::new();
        }
        block.due = 0;
        self.waiting -= count;
    }

    /// Whether each settled object that has been reached is still where it was.
    pub fn has_stayed(&self, settled: &[Settled]) -> bool {
        self.blocks.iter().all(|block| {
            block.version.is_none()
                || block.version == version_at(settled, block.start)
                || block.reached == [0; 64]
        })
    }

    /// Forgets the fleeting objects. The settled ones have all stayed.
    pub fn forget_fleeting(&mut self, settled: Vec<Settled>) {
        self.blocks
            .retain(|block| block.version.is_some() && block.reached != [0; 64]);
        self.settled = settled;
        self.indexes.clear();
        self.level.clear();
        self.next_level.clear();
        self.early.clear();
        self.waiting = 0;
        for (index, block) in (0..).zip(&self.blocks) {
            self.indexes.insert(block.start, index);
            self.waiting += block.queue.len();
            if block.due > 0 {
                self.level.push(index);
            }
            if block.is_in_next_level {
                self.next_level.push(index);
            }
        }
        self.level
            .sort_unstable_by_key(|&index| std::cmp::Reverse(self.blocks[index as usize].start));
    }
}
