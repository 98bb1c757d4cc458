//! Work for the end of a thread. A Rust destructor would do, but registering one waits for any `dlopen` under way.

use once_cell::sync::OnceCell;

/// Has `work` run when the current thread ends, in place of any given before.
pub fn at_thread_end(work: fn()) {
    extern "C" fn run(work: *mut libc::c_void) {
        // SAFETY: the key's only values are those set below.
        let _ = std::panic::catch_unwind(unsafe { std::mem::transmute::<*mut libc::c_void, fn()>(work) });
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
