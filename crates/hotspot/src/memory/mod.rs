//! Where a JVM's bytes come from: the agent's own process, another process, or a core file. None of them is trusted.

mod cache;
mod native_threads;

pub use cache::Cached;
pub use native_threads::{NativeThreads, NoNativeThreads, Registers, Usage};

use std::ops::Range;

pub const PAGE_BYTES: u64 = 4096;

/// No process has an address this high, so an offset can be added to any pointer below it.
pub const ADDRESS_LIMIT: u64 = 1 << 56;

/// Whether a JVM can change while it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// By a signal or a debugger, which can let it go on at any time.
    Stopped,
    /// In a pause of ours, or in a core file.
    Frozen,
    Ended,
}

pub trait Memory: Sync {
    /// Fills `into` from `address` on, and tells whether all of it could be read.
    fn read(&self, address: u64, into: &mut [u8]) -> bool;

    fn activity(&self) -> Activity;

    fn native_threads(&self) -> &dyn NativeThreads {
        &NoNativeThreads
    }

    /// A stretch of the heap: a copy in `buffer`, unless the source can lend the bytes themselves.
    fn lend<'a>(&'a self, range: Range<u64>, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let length = usize::try_from(range.end.checked_sub(range.start)?).ok()?;
        if buffer.len() < length {
            buffer.resize(length, 0);
        }
        self.read(range.start, &mut buffer[..length])
            .then(|| &buffer[..length])
    }

    /// Fills equal parts of `into`, one from each address, at less cost than a read for each.
    fn read_each(&self, addresses: &[u64], into: &mut [u8]) -> bool {
        let part = (into.len() / addresses.len().max(1)).max(1);
        addresses
            .iter()
            .zip(into.chunks_mut(part))
            .all(|(&address, part)| self.read(address, part))
    }
}

/// The names that libjvm exports, as addresses in the JVM.
pub trait Symbols {
    fn exported(&self, name: &str) -> Option<u64>;
}

/// A little-endian integer.
pub trait Integer: Copy + Default {
    fn from_bytes(bytes: &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            #[inline(always)]
            fn from_bytes(bytes: &[u8]) -> Option<$type> {
                bytes.first_chunk().map(|bytes| <$type>::from_le_bytes(*bytes))
            }
        }
    )*};
}
integers!(u8, i8, u16, i16, u32, i32, u64, i64);

/// The integer at `offset` in a copy of some memory.
#[inline(always)]
pub fn integer_at<T: Integer>(bytes: &[u8], offset: u64) -> Option<T> {
    T::from_bytes(bytes.get(usize::try_from(offset).ok()?..)?)
}

pub fn is_pointer(value: &u64) -> bool {
    (1..ADDRESS_LIMIT).contains(value)
}

/// The most that one read of the JVM's own records may allocate.
const MAX_COPY_BYTES: u64 = 256 << 20;

impl dyn Memory + '_ {
    pub fn get<T: Integer>(&self, address: u64) -> Option<T> {
        let bytes = &mut [0; 8][..size_of::<T>()];
        self.read(address, bytes).then(|| T::from_bytes(bytes))?
    }

    /// A pointer that is not null.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        self.get(address).filter(is_pointer)
    }

    pub fn bytes(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        // A damaged length seldom ends in readable memory, which is cheaper to learn than the allocation.
        if length > MAX_COPY_BYTES
            || length > 1 << 20 && self.get::<u8>(address.checked_add(length - 1)?).is_none()
        {
            return None;
        }
        let mut bytes = vec![0; length as usize];
        (length == 0 || self.read(address, &mut bytes)).then_some(bytes)
    }

    pub fn array<T: Integer>(&self, address: u64, count: u64) -> Option<Vec<T>> {
        let bytes = self.bytes(address, count.checked_mul(size_of::<T>() as u64)?)?;
        bytes
            .chunks_exact(size_of::<T>())
            .map(T::from_bytes)
            .collect()
    }

    /// One of the VM's structures, as it was at one moment.
    pub fn record(&self, address: u64, length: u64) -> Option<Record> {
        self.bytes(address, length).map(Record)
    }

    /// A C string, cut at `limit` bytes.
    pub fn c_string(&self, address: u64, limit: usize) -> Option<String> {
        let mut text = Vec::new();
        while text.len() < limit && !text.contains(&0) {
            let next = address.checked_add(text.len() as u64)?;
            text.extend(self.bytes(next, 64 - next % 64)?);
        }
        text.truncate(limit);
        Some(String::from_utf8_lossy(text.split(|&byte| byte == 0).next()?).into_owned())
    }
}

/// A copy of a structure. What lies outside it reads as 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(pub Vec<u8>);

impl Record {
    pub fn get<T: Integer>(&self, offset: u64) -> T {
        integer_at(&self.0, offset).unwrap_or_default()
    }

    /// 0 for a value that cannot be a pointer.
    pub fn pointer(&self, offset: u64) -> u64 {
        Some(self.get(offset)).filter(is_pointer).unwrap_or(0)
    }
}
