//! The first hashes of a window, kept to judge their quality.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

const CAPACITY: usize = 1 << 16;

static RING: [AtomicU32; CAPACITY] = [const { AtomicU32::new(0) }; CAPACITY];
static RECORDED: AtomicUsize = AtomicUsize::new(0);
static WANTED: AtomicUsize = AtomicUsize::new(0);

/// Asks for the next hashes, and gives the position of the first.
pub fn begin() -> usize {
    let position = RECORDED.load(Relaxed);
    WANTED.fetch_max(position + CAPACITY, Relaxed);
    position
}

/// Tells whether more are wanted.
#[inline]
pub fn record(hash: u32) -> bool {
    let position = RECORDED.fetch_add(1, Relaxed);
    let wanted = WANTED.load(Relaxed);
    if position < wanted {
        RING[position % CAPACITY].store(hash, Relaxed);
    }
    position + 1 < wanted
}

pub fn since(position: usize) -> Vec<u32> {
    let end = RECORDED.load(Relaxed).min(WANTED.load(Relaxed));
    let kept = position.max(end.saturating_sub(CAPACITY))..end;
    // A slot that is claimed but not yet written can still be 0, which is no hash.
    kept.map(|position| RING[position % CAPACITY].load(Relaxed)).filter(|&hash| hash != 0).collect()
}
