//! Memory for the child of a snapshot. It cannot use `malloc`, whose locks it has inherited as the JVM's threads held them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The C library's allocator, until [`enter`].
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// The child has one thread, so these are atomic only to be statics. `START` is 0 in the JVM.
static START: AtomicUsize = AtomicUsize::new(0);
static NEXT: AtomicUsize = AtomicUsize::new(0);
static END: AtomicUsize = AtomicUsize::new(0);
/// For each power of two, a list of free blocks, linked through their first words.
static FREE: [AtomicUsize; usize::BITS as usize] = [const { AtomicUsize::new(0) }; usize::BITS as usize];

const PAGE: usize = 4096;

/// Tells whether there was address space for it.
///
/// # Safety
/// This process has one thread, and starts no other.
pub unsafe fn enter() -> bool {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    (24..=36).rev().map(|log2| 1_usize << log2).any(|bytes| {
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe { libc::mmap(null_mut(), bytes, access, kind, -1, 0) };
        if start != libc::MAP_FAILED {
            [(&START, 0), (&NEXT, 0), (&END, bytes)].iter().for_each(|(it, at)| it.store(start as usize + at, Relaxed));
        }
        start != libc::MAP_FAILED
    })
}

fn block_bytes(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(size_of::<usize>()).next_power_of_two()
}

fn free_list(layout: Layout) -> &'static AtomicUsize {
    &FREE[block_bytes(layout).ilog2() as usize]
}

// SAFETY: a block is aligned to its size or to a page, lies in the mapping, and has one owner until it is freed.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if START.load(Relaxed) == 0 {
            // SAFETY: the caller's contract is the same.
            return unsafe { System.alloc(layout) };
        }
        let (bytes, free) = (block_bytes(layout), free_list(layout).load(Relaxed));
        let fresh = NEXT.load(Relaxed).next_multiple_of(bytes.min(PAGE));
        if layout.align() > PAGE {
            null_mut()
        } else if free != 0 {
            // SAFETY: a free block begins with the address of the next.
            free_list(layout).store(unsafe { *(free as *const usize) }, Relaxed);
            free as *mut u8
        } else if bytes <= END.load(Relaxed) - fresh {
            NEXT.store(fresh + bytes, Relaxed);
            fresh as *mut u8
        } else {
            null_mut()
        }
    }

    // Without this, a large block of zeros would be written to, and so take memory before it is used.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same, and a new block has this size.
        unsafe {
            if START.load(Relaxed) == 0 {
                return System.alloc_zeroed(layout);
            }
            let (untouched, block) = (NEXT.load(Relaxed), self.alloc(layout));
            if !block.is_null() && (block as usize) < untouched {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is the caller's to give up. One from before the fork is left alone in the child.
        unsafe {
            if START.load(Relaxed) == 0 {
                System.dealloc(block, layout);
            } else if (START.load(Relaxed)..END.load(Relaxed)).contains(&(block as usize)) {
                *block.cast() = free_list(layout).swap(block as usize, Relaxed);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block, and that the new size makes a layout.
        unsafe {
            if START.load(Relaxed) == 0 {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
