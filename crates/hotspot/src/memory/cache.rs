//! Many small reads of memory that does not change, for one read of each page.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::{Activity, Memory, PAGE_BYTES};

const MAX_PAGES: usize = 2048;

pub struct Cached<'m> {
    source: &'m dyn Memory,
    pages: Mutex<HashMap<u64, Vec<u8>>>,
}

impl<'m> Cached<'m> {
    pub fn new(source: &'m dyn Memory) -> Cached<'m> {
        Cached {
            source,
            pages: Mutex::default(),
        }
    }
}

impl Memory for Cached<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let (page, offset) = (address & !(PAGE_BYTES - 1), (address % PAGE_BYTES) as usize);
        let wanted = offset..offset + into.len();
        if wanted.end > PAGE_BYTES as usize {
            return self.source.read(address, into);
        }
        let mut pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bytes) = pages.get(&page) {
            into.copy_from_slice(&bytes[wanted]);
            return true;
        }
        // A truncated core file can end within a page.
        let Some(bytes) = self.source.bytes(page, PAGE_BYTES) else {
            return self.source.read(address, into);
        };
        into.copy_from_slice(&bytes[wanted]);
        if pages.len() == MAX_PAGES {
            pages.clear();
        }
        pages.insert(page, bytes);
        true
    }

    fn activity(&self) -> Activity {
        self.source.activity()
    }
}
