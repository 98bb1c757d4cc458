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

#[derive(Default)]
pub struct Modes(AtomicU32);

impl Modes {
    #[inline(always)]
    pub fn current(&self) -> u32 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, mode: Mode, on: bool) {
        match on {
            true => self.0.fetch_or(mode as u32, Ordering::AcqRel),
            false => self.0.fetch_and(!(mode as u32), Ordering::AcqRel),
        };
    }
}

impl Mode {
    #[inline(always)]
    pub fn is_in(self, modes: u32) -> bool {
        modes & self as u32 != 0
    }
}
