//! What keeps our failures from the application: panics are caught, and messages go to stderr alone.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

/// `None` after a panic, which has by then been reported on stderr.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// One more in a count, for as long as it lives, also through a panic.
pub struct Counted(&'static AtomicUsize);

impl Counted {
    pub fn new(count: &'static AtomicUsize) -> Counted {
        count.fetch_add(1, Ordering::SeqCst);
        Counted(count)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

pub fn warn(message: impl std::fmt::Display) {
    print(&format!("idhash: {message}\n"));
}

/// Unlike `eprint!`, this does not panic on a closed stderr.
pub fn print(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn exit(status: i32) -> ! {
    // SAFETY: ends the process without running the destructors of a JVM that is half started.
    unsafe { libc::_exit(status) }
}
