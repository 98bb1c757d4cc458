//! Reading another process's memory. Linux asks for the right to ptrace it, but nothing is attached or stopped.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::process::Process;

/// The most places that one system call takes.
const MAX_PLACES: usize = 1024;

/// Gives Linux back what idhash itself has freed in many small pieces.
pub fn release_freed() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only the allocator's own free lists, under their locks.
    unsafe {
        libc::malloc_trim(0);
    }
}

pub struct ProcessMemory {
    /// `None` for memory that an agent has lent.
    pid: Option<libc::pid_t>,
    /// Slower, but a container's system call filter cannot deny it. `None` if only its owner may open it.
    file: Option<File>,
}

impl ProcessMemory {
    /// `mapped` is an address that can be read.
    pub fn open(process: Process, mapped: u64) -> io::Result<ProcessMemory> {
        let pid = Some(
            process
                .pid
                .try_into()
                .map_err(|_| io::ErrorKind::NotFound)?,
        );
        match File::open(process.path("mem")) {
            Ok(file) => Ok(ProcessMemory {
                pid,
                file: Some(file),
            }),
            // A container may have SYS_PTRACE and no other capability, which is enough for the system call.
            Err(error) => Some(ProcessMemory { pid, file: None })
                .filter(|memory| memory.read(&[mapped], &mut [0]))
                .ok_or(error),
        }
    }

    pub fn lent(file: File) -> ProcessMemory {
        ProcessMemory {
            pid: None,
            file: Some(file),
        }
    }

    /// Fills equal parts of `into`, one from each address, and tells whether all could be read.
    pub fn read(&self, addresses: &[u64], into: &mut [u8]) -> bool {
        let part = (into.len() / addresses.len().max(1)).max(1);
        let from_file = |addresses: &[u64], into: &mut [u8]| {
            let mut parts = addresses.iter().zip(into.chunks_mut(part));
            let file = self.file.as_ref();
            file.is_some_and(|file| parts.all(|(&at, part)| file.read_exact_at(part, at).is_ok()))
        };
        let Some(pid) = self.pid else {
            return from_file(addresses, into);
        };
        addresses
            .chunks(MAX_PLACES)
            .zip(into.chunks_mut(part * MAX_PLACES))
            .all(|(addresses, into)| {
                let place = |&address: &u64| libc::iovec {
                    iov_base: address as *mut _,
                    iov_len: part,
                };
                let remote: Vec<libc::iovec> = addresses.iter().map(place).collect();
                let local = libc::iovec {
                    iov_base: into.as_mut_ptr().cast(),
                    iov_len: into.len(),
                };
                // SAFETY: the kernel writes only to `into`, and checks the other process's addresses itself.
                let copied = unsafe {
                    libc::process_vm_readv(pid, &local, 1, remote.as_ptr(), remote.len() as _, 0)
                };
                if copied < 0
                    && matches!(
                        io::Error::last_os_error().raw_os_error(),
                        Some(libc::EPERM | libc::ENOSYS)
                    )
                {
                    return from_file(addresses, into);
                }
                copied == into.len() as isize
            })
    }
}
