//! Which objects a search has reached, and which of them it has yet to look into.

use super::ByAddress;

/// A block has a bit for each 8 bytes of this many.
const BLOCK_BYTES: u64 = 8 * 64 * 64;
/// One for each block of a heap of 32 GiB. Those that are never written take no memory.
const HINTS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Bits {
    /// A bit for each of the words that is not 0.
    summary: u64,
    words: [u64; 64],
}

struct Block {
    reached: [u64; 64],
    /// For this level of the search and for the next, in turns.
    queued: [Bits; 2],
}

/// The heap can be sparse in a huge address space, so blocks are made as they are needed.
pub struct Marks {
    indexes: ByAddress<usize>,
    /// Each with its number, and in a box, since a vector that doubles would need three times the room.
    blocks: Vec<(u64, Box<Block>)>,
    /// By the low bits of a block's number, the index that it most likely has. That spares the look-up in `indexes`.
    hints: Vec<u32>,
    /// The blocks that have objects in the next level, and which of their two queues that is.
    next: Vec<(u64, usize)>,
    turn: usize,
}

/// The objects of one level, in address order.
#[derive(Default)]
pub struct Level {
    /// The last one first.
    blocks: Vec<(u64, usize)>,
    /// The queued bits of the word that is being used up, and the address of its first bit.
    word: u64,
    address: u64,
}

impl Default for Marks {
    fn default() -> Marks {
        Marks { indexes: ByAddress::default(), blocks: Vec::new(), hints: vec![0; HINTS], next: Vec::new(), turn: 0 }
    }
}

impl Marks {
    pub fn bytes(&self) -> u64 {
        self.blocks.len() as u64 * (size_of::<Block>() as u64 + 96)
    }

    pub fn has(&self, address: u64) -> bool {
        self.is_set(address, |block| &block.reached)
    }

    pub fn is_in_next_level(&self, address: u64) -> bool {
        self.is_set(address, |block| &block.queued[self.turn % 2].words)
    }

    fn is_set(&self, address: u64, words: impl FnOnce(&Block) -> &[u64; 64]) -> bool {
        let bit = address % BLOCK_BYTES / 8;
        let block = self.indexes.get(&(address / BLOCK_BYTES));
        block.is_some_and(|&index| words(&self.blocks[index].1)[bit as usize / 64] >> (bit % 64) & 1 == 1)
    }

    /// Queues an object for the next level, and tells whether it is new.
    #[inline(always)]
    pub fn reach(&mut self, address: u64) -> bool {
        let number = address / BLOCK_BYTES;
        let hint = self.hints[number as usize % HINTS] as usize;
        let index =
            if matches!(self.blocks.get(hint), Some((its, _)) if *its == number) { hint } else { self.find(number) };
        let (block, bit) = (&mut self.blocks[index].1, address % BLOCK_BYTES / 8);
        let (word, mask) = (bit as usize / 64, 1 << (bit % 64));
        if block.reached[word] & mask != 0 {
            return false;
        }
        block.reached[word] |= mask;
        let queue = &mut block.queued[self.turn % 2];
        if queue.summary == 0 {
            self.next.push((number, index));
        }
        queue.summary |= 1 << word;
        queue.words[word] |= mask;
        true
    }

    #[cold]
    #[inline(never)]
    fn find(&mut self, number: u64) -> usize {
        let index = *self.indexes.entry(number).or_insert_with(|| {
            let block = Block { reached: [0; 64], queued: [Bits { summary: 0, words: [0; 64] }; 2] };
            self.blocks.push((number, Box::new(block)));
            self.blocks.len() - 1
        });
        self.hints[number as usize % HINTS] = index as u32;
        index
    }

    /// Moves what is queued into `level`, which has been used up, and tells whether there is anything.
    #[inline]
    pub fn advance(&mut self, level: &mut Level) -> bool {
        std::mem::swap(&mut self.next, &mut level.blocks);
        if level.blocks.len() > 1 {
            level.blocks.sort_unstable_by(|a, b| b.cmp(a));
        }
        self.turn += 1;
        !level.blocks.is_empty()
    }

    #[inline(always)]
    pub fn take(&mut self, level: &mut Level) -> Option<u64> {
        if level.word == 0 {
            let &(number, index) = level.blocks.last()?;
            let queue = &mut self.blocks[index].1.queued[(self.turn + 1) % 2];
            let word = queue.summary.trailing_zeros() as usize % 64;
            level.word = std::mem::take(&mut queue.words[word]);
            level.address = number * BLOCK_BYTES + 8 * 64 * word as u64;
            queue.summary &= queue.summary.wrapping_sub(1);
            if queue.summary == 0 {
                level.blocks.pop();
            }
        }
        let bit = level.word.trailing_zeros();
        level.word &= level.word.wrapping_sub(1);
        Some(level.address + 8 * u64::from(bit))
    }
}
