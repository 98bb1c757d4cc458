//! A file that is mapped into memory, to be read.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr;

pub struct Mapped {
    start: *mut libc::c_void,
    length: usize,
}

impl Mapped {
    pub fn open(path: &Path) -> Option<Mapped> {
        // Opening a pipe would wait for ever.
        let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
        let length = file.metadata().ok()?.len() as usize;
        // SAFETY: a new read-only mapping, at an address of the kernel's choice.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                length,
                libc::PROT_READ,
                libc::MAP_PRIVATE,
                file.as_raw_fd(),
                0,
            )
        };
        (start != libc::MAP_FAILED).then(|| Mapped { start, length })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: mapped until `self` is dropped. A package manager replaces a file, and never truncates it.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.length) }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: our own mapping, which nothing borrows any more.
        unsafe { libc::munmap(self.start, self.length) };
    }
}
