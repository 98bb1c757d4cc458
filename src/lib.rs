//! The entry points of the agent, `libidhash.so`. ARCHITECTURE.md describes the crates behind them.

use std::ffi::{c_char, c_void};

use idhash_agent::{JavaVm, Loading, enter};

/// # Safety
/// Only the JVM calls this, with null or terminated options.
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(vm: JavaVm, options: *const c_char, _: *mut c_void) -> i32 {
    // SAFETY: by the contract above.
    unsafe { enter(Loading::AtStart, vm, options) }
}

/// # Safety
/// As for [`Agent_OnLoad`].
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnAttach(
    vm: JavaVm,
    options: *const c_char,
    _: *mut c_void,
) -> i32 {
    // SAFETY: by the contract above.
    unsafe { enter(Loading::Attached, vm, options) }
}
