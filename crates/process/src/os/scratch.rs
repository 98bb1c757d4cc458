//! Memory that a private file stands behind, so that the kernel can take it back where memory is short.

#![allow(unsafe_code)]

use std::path::PathBuf;
use std::{env, io};

use memmap2::MmapMut;
use rustix::fs::{FallocateFlags, fallocate, fstatfs, statvfs};

/// The file systems whose files are memory themselves: tmpfs and ramfs.
const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];

/// A folder on a disk.
#[derive(Clone)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// The one in `TMPDIR`, or else the first usual one that will do.
    pub fn find() -> io::Result<Scratch> {
        match env::var_os("TMPDIR") {
            Some(folder) => Scratch::at(folder.into()),
            None => Scratch::at("/var/tmp".into()).or_else(|_| Scratch::at("/tmp".into())),
        }
    }

    fn at(folder: PathBuf) -> io::Result<Scratch> {
        let problem = match tempfile::tempfile_in(&folder).and_then(|file| Ok(fstatfs(file)?)) {
            Ok(system) if IN_MEMORY.contains(&(system.f_type as u32)) => {
                "is itself memory".to_owned()
            }
            Ok(_) => return Ok(Scratch(folder)),
            Err(error) => format!("cannot be written: {}", error.kind()),
        };
        Err(io::Error::other(format!("{} {problem}", folder.display())))
    }

    pub fn free_bytes(&self) -> u64 {
        statvfs(&self.0).map_or(0, |system| system.f_bavail.saturating_mul(system.f_frsize))
    }

    /// So many zeros. The file has no name, and so is gone when idhash ends, however that comes.
    pub fn map(&self, bytes: u64) -> io::Result<MmapMut> {
        let file = tempfile::tempfile_in(&self.0)?;
        // A full disk fails here, and not with a signal at some later write.
        fallocate(&file, FallocateFlags::empty(), 0, bytes)?;
        // SAFETY: the file has no name and its descriptor is closed here, so nothing else can change it.
        unsafe { MmapMut::map_mut(&file) }
    }
}
