//! This process's memory during a pause, when the used parts of the heap can be read without a system call.

use std::ops::Range;

use crate::in_vm::memory::OwnMemory;
use idhash_hotspot::heap::collections::Epoch;
use idhash_hotspot::heap::collectors::Areas;
use idhash_hotspot::memory::{Activity, Memory, PAGE_BYTES};
use idhash_hotspot::runtime::Jvm;

pub struct PausedMemory {
    /// Whole pages, in address order.
    used: Vec<Range<u64>>,
}

impl PausedMemory {
    /// # Safety
    /// `jvm` is this process's own, and stays at a safepoint for as long as the result lives.
    pub unsafe fn new(jvm: &Jvm) -> PausedMemory {
        // ZGC and Shenandoah can free pages at a safepoint, so none of theirs is listed.
        let areas = Areas::of(jvm, None)
            .and_then(|areas| areas.list(Epoch::default()))
            .unwrap_or_default();
        let mut used: Vec<Range<u64>> = Vec::new();
        for area in areas {
            let pages =
                area.used.start & !(PAGE_BYTES - 1)..area.used.end.next_multiple_of(PAGE_BYTES);
            match used.last_mut().filter(|last| last.end >= pages.start) {
                Some(last) => last.end = pages.end,
                None => used.push(pages),
            }
        }
        PausedMemory { used }
    }

    fn in_heap(&self, range: &Range<u64>) -> Option<&[u8]> {
        let before = &self.used[..self.used.partition_point(|used| used.start <= range.start)];
        before
            .last()
            .filter(|used| range.start <= range.end && range.end <= used.end)?;
        // SAFETY: the collector has these pages in use, and at a safepoint it neither frees them nor moves what is in them.
        Some(unsafe {
            std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
        })
    }
}

impl Memory for PausedMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let bytes = self.in_heap(&(address..address.wrapping_add(into.len() as u64)));
        bytes.map(|bytes| into.copy_from_slice(bytes)).is_some() || OwnMemory.read(address, into)
    }

    fn activity(&self) -> Activity {
        Activity::Frozen
    }

    fn lend<'a>(&'a self, range: Range<u64>, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        self.in_heap(&range)
            .or_else(|| OwnMemory.lend(range, buffer))
    }
}
