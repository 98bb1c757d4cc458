//! A JVM can hold several copies of this library: from `-agentpath`, from an attach, from the jar in each class loader.
//! The first one loaded does all the work, and the others pass their calls on to it.

use std::ffi::{CStr, CString, c_int, c_void};

use crate::in_vm::library::Library;
use idhash_hotspot::memory::Symbols;

/// Exported by every copy, and by nothing else.
const MARKER: &str = "Java_idhash_Native_bind";

/// The address of an entry point in the first copy, unless this is the first.
pub fn in_first_copy(entry: &str) -> Option<u64> {
    let marker = loaded_paths()
        .iter()
        .find_map(|path| Library::loaded(path)?.exported(MARKER))?;
    let (first, own) = (
        Library::holding(marker)?,
        Library::holding(in_first_copy as *const () as u64)?,
    );
    first
        .exported(entry)
        .filter(|_| own.exported(MARKER) != Some(marker))
}

/// In the order of loading.
fn loaded_paths() -> Vec<CString> {
    unsafe extern "C" fn collect(
        info: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record with a terminated name, and the vector from below.
        unsafe {
            (*paths.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).to_owned())
        };
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: the callback runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut paths).cast()) };
    paths.retain(|path| !path.is_empty());
    paths
}
