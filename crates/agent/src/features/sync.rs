//! No lock that the hook takes is held across a call into the JVM, where a debugger could suspend its holder.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic leaves our tables incomplete at worst, so a poisoned lock is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
