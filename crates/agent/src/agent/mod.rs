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
mod maps;
mod orders;
mod requests;
mod socket;
mod state;

use std::ffi::{CStr, c_char, c_void};

use jni::sys::{JNI_ERR, JNI_OK};

use self::guard::{guarded, warn};
use crate::features::Result;
use crate::jvmti::JavaVm;

type Start = fn(JavaVm, &[u8]) -> Result<()>;
type Entry = unsafe extern "system" fn(JavaVm, *const c_char, *mut c_void) -> i32;

/// The entry point that the JVM has called.
#[derive(Clone, Copy)]
pub enum Loading {
    AtStart,
    Attached,
}

/// # Safety
/// The arguments are those that the JVM gave to that entry point, so `options` is null or terminated.
pub unsafe fn enter(loading: Loading, vm: JavaVm, options: *const c_char) -> i32 {
    let (name, start): (&str, Start) = match loading {
        Loading::AtStart => ("Agent_OnLoad", loading::on_load),
        Loading::Attached => ("Agent_OnAttach", loading::on_attach),
    };
    let code = guarded(|| {
        if let Some(entry) = copies::in_first_copy(name) {
            // SAFETY: the same entry point of another copy of this library, with the same arguments.
            return unsafe {
                std::mem::transmute::<usize, Entry>(entry as usize)(
                    vm,
                    options,
                    std::ptr::null_mut(),
                )
            };
        }
        let options = if options.is_null() {
            c""
        } else {
            // SAFETY: by the contract above.
            unsafe { CStr::from_ptr(options) }
        };
        start(vm, options.to_bytes())
            .inspect_err(|error| warn(error))
            .map_or(JNI_ERR, |()| JNI_OK)
    });
    code.unwrap_or(JNI_ERR)
}
