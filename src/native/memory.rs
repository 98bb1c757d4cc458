//! Reads of this process's memory that fail instead of faulting. Each is a system call.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::memory::{Activity, Memory};

/// The memory of the JVM that the agent is in.
pub struct OwnMemory;

impl Memory for OwnMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        gather(&[(address, into.len())], into)
    }

    fn activity(&self) -> Activity {
        Activity::Running
    }
}

/// A type for which any bytes are a value.
///
/// # Safety
/// It has no padding and no invalid bit patterns.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: an integer.
        unsafe impl Plain for $type {}
    )*};
}
plain!(u8, i8, u16, i16, u32, i32, u64, i64, usize);

// SAFETY: an array has no padding between its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

pub fn read<T: Plain>(address: u64) -> Option<T> {
    // SAFETY: zeros are a value of a `Plain` type.
    let mut value: [T; 1] = unsafe { std::mem::zeroed() };
    gather(&[(address, size_of::<T>())], &mut value).then_some(value[0])
}

pub fn read_vec<T: Plain + Default>(address: u64, count: usize) -> Option<Vec<T>> {
    let mut values = vec![T::default(); count];
    gather(&[(address, count * size_of::<T>())], &mut values).then_some(values)
}

/// A pointer that is not null.
pub fn read_pointer(address: u64) -> Option<u64> {
    read::<u64>(address).filter(|&pointer| pointer != 0)
}

/// Reads each range of (address, bytes), in order, into the next part of `into`.
pub fn gather<T: Plain, const N: usize>(ranges: &[(u64, usize); N], into: &mut [T]) -> bool {
    // SAFETY: any bytes are a value of a `Plain` type.
    let bytes = unsafe { std::slice::from_raw_parts_mut(into.as_mut_ptr().cast::<u8>(), size_of_val(into)) };
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let remote = ranges.map(|(address, length)| libc::iovec { iov_base: address as *mut _, iov_len: length });
    // SAFETY: the kernel writes only to `bytes`, and checks the other addresses itself. An old C library's `getpid`
    // would give the JVM's pid in the child of a snapshot.
    let copied =
        unsafe { libc::process_vm_readv(libc::syscall(libc::SYS_getpid) as _, &local, 1, remote.as_ptr(), N as _, 0) };
    if copied < 0 && matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EPERM | libc::ENOSYS)) {
        return gather_from_proc(ranges, bytes).is_ok();
    }
    copied == bytes.len() as isize
}

/// For containers whose seccomp profile denies `process_vm_readv`.
#[cold]
fn gather_from_proc(ranges: &[(u64, usize)], mut into: &mut [u8]) -> io::Result<()> {
    let memory = File::open("/proc/self/mem")?;
    for &(address, length) in ranges {
        let (part, rest) = into.split_at_mut(length);
        memory.read_exact_at(part, address)?;
        into = rest;
    }
    Ok(())
}

/// A plain load, for hot loops.
///
/// # Safety
/// `address` is mapped, and aligned for `T`.
#[inline(always)]
pub(super) unsafe fn load<T: Plain>(address: u64) -> T {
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
        assert_eq!(read::<[u64; 2]>(address), Some(words));
        assert_eq!(read::<u64>(8), None);
        assert_eq!(read::<u64>(u64::MAX - 3), None);

        let mut bytes = [0; 2];
        gather_from_proc(&[(address + 8, 1), (address, 1)], &mut bytes).unwrap();
        assert_eq!(bytes, [9, 7]);
        assert!(gather_from_proc(&[(8, 2)], &mut bytes).is_err());
    }
}
