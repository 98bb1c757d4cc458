//! Where the JVM calls in. Every entry point catches panics, so none crosses into the JVM.

#![allow(unsafe_code)]

mod copies;
mod events;
mod exit_report;
mod guard;
mod hook;
mod java;
mod live;
mod loading;
mod orders;
mod socket;
mod state;

use std::ffi::{CStr, c_char, c_void};

use jni::sys::{JNI_ERR, JNI_OK};

use self::guard::{guarded, warn};
use crate::jvmti::JavaVm;
use crate::service::Result;

type Entry = unsafe extern "system" fn(JavaVm, *const c_char, *mut c_void) -> i32;

/// # Safety
/// Only the JVM calls this, with null or terminated options.
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(vm: JavaVm, options: *const c_char, _: *mut c_void) -> i32 {
    // SAFETY: by the contract above.
    unsafe { enter("Agent_OnLoad", vm, options, loading::on_load) }
}

/// # Safety
/// As for [`Agent_OnLoad`].
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnAttach(vm: JavaVm, options: *const c_char, _: *mut c_void) -> i32 {
    // SAFETY: by the contract above.
    unsafe { enter("Agent_OnAttach", vm, options, loading::on_attach) }
}

/// # Safety
/// `name` is the entry point that was called, and `options` is null or terminated.
unsafe fn enter(name: &str, vm: JavaVm, options: *const c_char, start: fn(JavaVm, &[u8]) -> Result<()>) -> i32 {
    let code = guarded(|| {
        if let Some(entry) = copies::in_first_copy(name) {
            // SAFETY: the same entry point of another copy of this library, with the same arguments.
            return unsafe { std::mem::transmute::<usize, Entry>(entry as usize)(vm, options, std::ptr::null_mut()) };
        }
        // SAFETY: by the contract above.
        let options = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } };
        start(vm, options.to_bytes()).inspect_err(|error| warn(error)).map_or(JNI_ERR, |()| JNI_OK)
    });
    code.unwrap_or(JNI_ERR)
}
