//! Reads of this process's memory that fail instead of faulting. Each is a system call.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use idhash_hotspot::memory::{Activity, Integer, Memory};

/// The memory of the JVM that the agent is in.
pub struct OwnMemory;

/// As many ranges as Linux takes in one call.
const MAX_RANGES: usize = 1024;

impl Memory for OwnMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        gather(&[range(address, into.len())], into)
    }

    fn read_each(&self, addresses: &[u64], into: &mut [u8]) -> bool {
        let part = (into.len() / addresses.len().max(1)).max(1);
        addresses
            .chunks(MAX_RANGES)
            .zip(into.chunks_mut(part * MAX_RANGES))
            .all(|(addresses, into)| {
                gather(
                    &Vec::from_iter(addresses.iter().map(|&address| range(address, part))),
                    into,
                )
            })
    }

    fn activity(&self) -> Activity {
        Activity::Running
    }
}

fn range(address: u64, length: usize) -> libc::iovec {
    libc::iovec {
        iov_base: address as *mut _,
        iov_len: length,
    }
}

/// Reads each range, in order, into the next part of `into`.
fn gather(ranges: &[libc::iovec], into: &mut [u8]) -> bool {
    let local = range(into.as_mut_ptr() as u64, into.len());
    // SAFETY: the kernel writes only to `into`, and checks the other addresses itself. An old C library's `getpid`
    // would give the JVM's pid in the child of a snapshot.
    let copied = unsafe {
        libc::process_vm_readv(
            libc::syscall(libc::SYS_getpid) as _,
            &local,
            1,
            ranges.as_ptr(),
            ranges.len() as _,
            0,
        )
    };
    if copied < 0
        && matches!(
            io::Error::last_os_error().raw_os_error(),
            Some(libc::EPERM | libc::ENOSYS)
        )
    {
        return gather_from_proc(ranges, into).is_ok();
    }
    copied == into.len() as isize
}

/// For containers whose seccomp profile denies `process_vm_readv`.
#[cold]
fn gather_from_proc(ranges: &[libc::iovec], mut into: &mut [u8]) -> io::Result<()> {
    let memory = File::open("/proc/self/mem")?;
    for range in ranges {
        let (part, rest) = into
            .split_at_mut_checked(range.iov_len)
            .ok_or(io::ErrorKind::InvalidInput)?;
        memory.read_exact_at(part, range.iov_base as u64)?;
        into = rest;
    }
    Ok(())
}

/// A plain load, for hot loops.
///
/// # Safety
/// `address` is mapped, and aligned for `T`.
#[inline(always)]
pub(super) unsafe fn load<T: Integer>(address: u64) -> T {
    // SAFETY: by the contract above. Volatile, since the JVM writes there too.
    unsafe { (address as *const T).read_volatile() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_is_mapped_and_fails_elsewhere() {
        let words = [7_u64, 9];
        let address = words.as_ptr() as u64;
        let memory: &dyn Memory = &OwnMemory;
        assert_eq!(memory.array::<u64>(address, 2), Some(words.to_vec()));
        assert_eq!([memory.get::<u64>(8), memory.get(u64::MAX - 3)], [None; 2]);

        let mut bytes = [0; 3000];
        assert!(memory.read_each(&[address + 8, address].repeat(1500), &mut bytes));
        assert_eq!(bytes[..], [9, 7].repeat(1500));
        assert!(!memory.read_each(&[address, 8], &mut bytes[..2]));

        let mut bytes = [0; 2];
        gather_from_proc(&[range(address + 8, 1), range(address, 1)], &mut bytes).unwrap();
        assert_eq!(bytes, [9, 7]);
        assert!(gather_from_proc(&[range(8, 2)], &mut bytes).is_err());
    }
}
