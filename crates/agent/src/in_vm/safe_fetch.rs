//! HotSpot's `SafeFetch`: a load that gives a default instead of faulting, for the price of a call.
//!
//! A plain load from the heap can fault: the collector may move the object and give its page back while this thread is
//! descheduled. The JVM's signal handler knows these two routines, and no other agent can change what they do.

use super::library::{Kind, Library};
use idhash_hotspot::memory::{Activity, Memory};

#[derive(Clone, Copy)]
pub struct SafeFetch {
    int: extern "C" fn(address: u64, default: u32) -> u32,
    word: extern "C" fn(address: u64, default: u64) -> u64,
}

impl SafeFetch {
    /// `None` if libjvm is stripped. The JVM must have installed its signal handlers.
    pub(super) fn find(library: &Library, memory: &dyn Memory) -> Option<SafeFetch> {
        let compiled = || library.symbols(Kind::Function, ["SafeFetch32_impl", "SafeFetchN_impl"]);
        // Older releases generate them as they start.
        let stubs = [
            "_ZN12StubRoutines18_safefetch32_entryE",
            "_ZN12StubRoutines17_safefetchN_entryE",
        ];
        let [int, word] = match compiled()? {
            [Some(int), Some(word)] => [int.address, word.address],
            _ => match library.symbols(Kind::Variable, stubs)? {
                [Some(int), Some(word)] => {
                    [memory.pointer(int.address)?, memory.pointer(word.address)?]
                }
                _ => return None,
            },
        };
        // SAFETY: every release declares them so, and they take any address.
        let fetch = unsafe {
            SafeFetch {
                int: std::mem::transmute::<usize, extern "C" fn(u64, u32) -> u32>(int as usize),
                word: std::mem::transmute::<usize, extern "C" fn(u64, u64) -> u64>(word as usize),
            }
        };
        // The fault costs what a NullPointerException does.
        let (known, unmapped) = (0x1d4a_5401_1d4a_5402_u64, 8);
        let address = std::ptr::from_ref(std::hint::black_box(&known)) as u64;
        let read = [
            fetch.word(address),
            fetch.int(address).into(),
            (fetch.word)(unmapped, 7),
            fetch.int(unmapped).into(),
        ];
        (read == [known, known & 0xffff_ffff, 7, 0]).then_some(fetch)
    }

    /// 0 where nothing is mapped.
    #[inline(always)]
    pub fn int(self, address: u64) -> u32 {
        (self.int)(address, 0)
    }

    /// 0 where nothing is mapped.
    #[inline(always)]
    pub fn word(self, address: u64) -> u64 {
        (self.word)(address, 0)
    }
}

impl Memory for SafeFetch {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let (mut place, mut skipped, mut rest) = (address & !7, (address % 8) as usize, into);
        while !rest.is_empty() {
            let word = self.word(place);
            if word == 0 && (self.word)(place, 1) == 1 {
                return false;
            }
            let (part, after) = rest.split_at_mut(rest.len().min(8 - skipped));
            part.copy_from_slice(&word.to_le_bytes()[skipped..][..part.len()]);
            (place, skipped, rest) = (place.wrapping_add(8), 0, after);
        }
        true
    }

    fn activity(&self) -> Activity {
        Activity::Running
    }
}
