//! The first hashes of a window, kept to judge their quality.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

const CAPACITY: usize = 1 << 16;

pub struct Recent {
    ring: Box<[AtomicU32]>,
    recorded: AtomicUsize,
    wanted: AtomicUsize,
}

impl Recent {
    pub fn new() -> Recent {
        let ring = (0..CAPACITY).map(|_| AtomicU32::new(0)).collect();
        Recent {
            ring,
            recorded: AtomicUsize::new(0),
            wanted: AtomicUsize::new(0),
        }
    }

    /// Asks for the next hashes, and gives the position of the first.
    pub fn begin(&self) -> usize {
        let position = self.recorded.load(Relaxed);
        self.wanted.fetch_max(position + CAPACITY, Relaxed);
        position
    }

    /// Tells whether more are wanted.
    #[inline]
    pub fn record(&self, hash: u32) -> bool {
        let position = self.recorded.fetch_add(1, Relaxed);
        let wanted = self.wanted.load(Relaxed);
        if position < wanted {
            self.ring[position % CAPACITY].store(hash, Relaxed);
        }
        position + 1 < wanted
    }

    pub fn since(&self, position: usize) -> Vec<u32> {
        let end = self.recorded.load(Relaxed).min(self.wanted.load(Relaxed));
        let kept = position.max(end.saturating_sub(CAPACITY))..end;
        // A slot that is claimed but not yet written can still be 0, which is no hash.
        kept.map(|position| self.ring[position % CAPACITY].load(Relaxed))
            .filter(|&hash| hash != 0)
            .collect()
    }
}
