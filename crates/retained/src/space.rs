//! The memory for all that grows with the number of objects. What does not fit in the budget goes into files.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use memmap2::MmapMut;

/// What the index of a usual heap takes at most.
pub const BYTES_PER_OBJECT: u64 = 24;

/// Neither memory nor a file could be had.
#[derive(Debug)]
pub struct NoRoom {
    /// What was in use, with what was asked for.
    pub bytes: u64,
    pub error: io::Error,
}

/// Maps a new file of so many zeros.
type InFile = Box<dyn Fn(u64) -> io::Result<MmapMut>>;

pub struct Space {
    budget: u64,
    in_file: InFile,
    memory_bytes: Cell<u64>,
    file_bytes: Cell<u64>,
    has_used_files: Cell<bool>,
    /// Of a write that had no way to fail.
    failure: RefCell<Option<NoRoom>>,
}

impl Space {
    pub fn new(budget: u64, in_file: impl Fn(u64) -> io::Result<MmapMut> + 'static) -> Rc<Space> {
        let (memory_bytes, file_bytes, has_used_files, failure) = Default::default();
        Rc::new(Space {
            budget,
            in_file: Box::new(in_file),
            memory_bytes,
            file_bytes,
            has_used_files,
            failure,
        })
    }

    pub(crate) fn has_used_files(&self) -> bool {
        self.has_used_files.get()
    }

    pub(crate) fn budget(&self) -> u64 {
        self.budget
    }

    /// So many zeros.
    pub(crate) fn region(self: &Rc<Space>, bytes: usize) -> Result<Region, NoRoom> {
        let (length, wanted) = (bytes.max(1), bytes.max(1) as u64);
        let fits = self.memory_bytes.get() + wanted <= self.budget;
        let in_memory = if fits {
            MmapMut::map_anon(length).ok()
        } else {
            None
        };
        let is_in_file = in_memory.is_none();
        let no_room = |error| NoRoom {
            bytes: self.memory_bytes.get() + self.file_bytes.get() + wanted,
            error,
        };
        let map = in_memory.map_or_else(|| (self.in_file)(wanted).map_err(no_room), Ok)?;
        let used = self.used(is_in_file);
        used.set(used.get() + wanted);
        self.has_used_files
            .set(self.has_used_files.get() || is_in_file);
        Ok(Region {
            space: self.clone(),
            map,
            is_in_file,
        })
    }

    /// So many numbers, each 0.
    pub(crate) fn column(self: &Rc<Space>, length: usize) -> Result<Column, NoRoom> {
        Ok(Column {
            region: self.region(4 * length)?,
            length,
        })
    }

    fn used(&self, is_in_file: bool) -> &Cell<u64> {
        if is_in_file {
            &self.file_bytes
        } else {
            &self.memory_bytes
        }
    }

    pub(crate) fn fail(&self, failure: NoRoom) {
        self.failure.borrow_mut().get_or_insert(failure);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    /// Whether each write so far has found room.
    pub(crate) fn check(&self) -> Result<(), NoRoom> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

pub struct Region {
    space: Rc<Space>,
    pub map: MmapMut,
    is_in_file: bool,
}

impl Drop for Region {
    fn drop(&mut self) {
        let used = self.space.used(self.is_in_file);
        used.set(used.get() - self.map.len() as u64);
    }
}

pub struct Column {
    region: Region,
    length: usize,
}

impl Column {
    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }
}

impl Deref for Column {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        bytemuck::cast_slice(&self.region.map[..4 * self.length])
    }
}

impl DerefMut for Column {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.region.map[..4 * self.length])
    }
}
