//! What the hook is to do with each hash.

use std::sync::atomic::{AtomicU32, Ordering};

/// A bit each. With none, the hook only passes the call on.
#[derive(Clone, Copy)]
pub enum Mode {
    Count = 1,
    KeepRecent = 2,
    SampleStacks = 4,
    AllStacks = 8,
    ChooseByRules = 16,
    ChooseInScopes = 32,
    Reads = 64,
}

static MODES: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn current() -> u32 {
    MODES.load(Ordering::Acquire)
}

impl Mode {
    pub fn set(self, on: bool) {
        match on {
            true => MODES.fetch_or(self as u32, Ordering::AcqRel),
            false => MODES.fetch_and(!(self as u32), Ordering::AcqRel),
        };
    }

    #[inline(always)]
    pub fn is_in(self, modes: u32) -> bool {
        modes & self as u32 != 0
    }
}
