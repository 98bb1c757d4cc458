//! Reading records here and there in a file, through a cache of bounded size.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;

const PAGE_BYTES: u64 = 4096;
const SLOTS: usize = 4096;

/// A page is read with so many bytes of the next, so that a small record is whole in the page where it starts.
pub const OVERLAP: usize = 256;

/// The most memory that the cache takes.
pub const MOST_BYTES: u64 = SLOTS as u64 * (PAGE_BYTES + OVERLAP as u64);

pub struct Pages {
    file: File,
    /// The number of a page and its bytes, in the slot of the number's low bits.
    slots: Vec<(u64, Vec<u8>)>,
    large: Vec<u8>,
}

impl Pages {
    pub fn new(file: File) -> Pages {
        Pages {
            file,
            slots: vec![(u64::MAX, Vec::new()); SLOTS],
            large: Vec::new(),
        }
    }

    /// At least [`OVERLAP`] bytes from this place on, unless the file ends before that.
    #[inline(always)]
    pub fn from(&mut self, place: u64) -> &[u8] {
        let number = place / PAGE_BYTES;
        let (held, bytes) = &mut self.slots[number as usize % SLOTS];
        if *held != number {
            read(
                &self.file,
                number * PAGE_BYTES,
                PAGE_BYTES as usize + OVERLAP,
                bytes,
            );
            *held = number;
        }
        bytes
            .get((place % PAGE_BYTES) as usize..)
            .unwrap_or_default()
    }

    /// `None` if the file ends before them.
    #[inline(always)]
    pub fn exactly(&mut self, place: u64, length: usize) -> Option<&[u8]> {
        if length <= (PAGE_BYTES - place % PAGE_BYTES) as usize + OVERLAP {
            return self.from(place).get(..length);
        }
        read(&self.file, place, length, &mut self.large);
        self.large.get(..length)
    }
}

/// Leaves as many of the bytes in `into` as can be read.
#[inline(never)]
fn read(file: &File, place: u64, length: usize, into: &mut Vec<u8>) {
    into.resize(length, 0);
    let mut filled = 0;
    while filled < length {
        match file.read_at(&mut into[filled..], place + filled as u64) {
            Ok(bytes @ 1..) => filled += bytes,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            _ => break,
        }
    }
    into.truncate(filled);
}
