//! What a thread keeps for itself, without the C library's thread-locals: reaching one from a loaded library costs a
//! call, and registering its destructor waits for any `dlopen` under way.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use once_cell::sync::OnceCell;

const SLOT_BITS: u32 = 11;

/// A cache: a thread whose slot another has taken finds nothing in it.
pub struct PerThread<T>([(AtomicU64, AtomicPtr<T>); 1 << SLOT_BITS]);

impl<T: Sync> PerThread<T> {
    pub const fn new() -> Self {
        PerThread([const { (AtomicU64::new(0), AtomicPtr::new(null_mut())) }; 1 << SLOT_BITS])
    }

    #[inline(always)]
    fn slot(&self) -> (u64, &(AtomicU64, AtomicPtr<T>)) {
        let thread = this_thread();
        (
            thread,
            &self.0[((thread as u32).wrapping_mul(0x9e37_79b9) >> (32 - SLOT_BITS)) as usize],
        )
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        let (thread, (owner, value)) = self.slot();
        if owner.load(Relaxed) != thread {
            return None;
        }
        // SAFETY: a thread stores a static reference right after it takes a slot, and nobody else writes to it then.
        Some(unsafe { value.load(Relaxed).as_ref().unwrap_unchecked() })
    }

    /// The thread must [`PerThread::clear`] it before it ends.
    pub fn set(&self, new: &'static T) {
        let (thread, (owner, value)) = self.slot();
        if owner.load(Relaxed) == 0 && owner.compare_exchange(0, thread, Acquire, Relaxed).is_ok() {
            value.store(std::ptr::from_ref(new).cast_mut(), Relaxed);
        }
    }

    pub fn clear(&self) {
        let (thread, (owner, _)) = self.slot();
        let _ = owner.compare_exchange(thread, 0, Release, Relaxed);
    }
}

/// Differs between any two live threads, and is never 0.
#[inline(always)]
fn this_thread() -> u64 {
    let thread;
    // SAFETY: the ABI keeps the thread pointer at this address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) thread, options(nostack, pure, readonly, preserves_flags));
    }
    // SAFETY: takes nothing.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        thread = libc::pthread_self() as u64;
    }
    thread
}

/// Has `work` run when the current thread ends, in place of any given before.
pub fn at_thread_end(work: fn()) {
    extern "C" fn run(work: *mut libc::c_void) {
        // SAFETY: the key's only values are those set below.
        let _ = std::panic::catch_unwind(unsafe {
            std::mem::transmute::<*mut libc::c_void, fn()>(work)
        });
    }
    static KEY: OnceCell<Option<libc::pthread_key_t>> = OnceCell::new();
    let create = || {
        let mut key = 0;
        // SAFETY: writes the key. The library is never unloaded, so `run` stays.
        (unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0).then_some(key)
    };
    if let Some(key) = *KEY.get_or_init(create) {
        // SAFETY: a key of our own.
        unsafe { libc::pthread_setspecific(key, work as *const _) };
    }
}
