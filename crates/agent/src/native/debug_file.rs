//! The separate file in which a distribution keeps the symbols of a stripped library, found as gdb finds it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::ptr;

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object};
use once_cell::sync::OnceCell;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

#[derive(Default)]
pub struct DebugFile {
    /// The file whose checksum was right, since computing that reads hundreds of megabytes.
    checked: OnceCell<Version>,
}

/// A file's device, inode, and time of last change.
type Version = (u64, u64, i64, i64);

impl DebugFile {
    /// Only one that was made from this very library: the agent calls functions at the addresses in it.
    pub fn open(&self, library: &Path, bytes: &[u8]) -> Option<Mapped> {
        let elf = ElfFile64::<NativeEndian>::parse(bytes).ok()?;
        let (build_id, link) = (elf.build_id().ok()?, elf.gnu_debuglink().ok()?);
        let belongs = |file: &Mapped| match (build_id, link) {
            (Some(id), _) => {
                ElfFile64::<NativeEndian>::parse(file.bytes()).is_ok_and(|it| it.build_id() == Ok(Some(id)))
            }
            _ if self.checked.get() == Some(&file.version) => true,
            (_, link) => {
                let is_right = link.is_some_and(|(_, checksum)| crc32fast::hash(file.bytes()) == checksum);
                is_right && *self.checked.get_or_init(|| file.version) == file.version
            }
        };
        let folder = library.canonicalize().ok()?.parent()?.to_owned();
        let name = link.map(|(name, _)| Path::new(OsStr::from_bytes(name)));
        places(&folder, build_id, name).iter().filter_map(|path| Mapped::open(path)).find(belongs)
    }
}

fn places(folder: &Path, build_id: Option<&[u8]>, link: Option<&Path>) -> Vec<PathBuf> {
    let by_id = build_id.and_then(<[u8]>::split_first).map(|(first, rest)| {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        Path::new(DEBUG_FOLDER).join(format!(".build-id/{first:02x}/{rest}.debug"))
    });
    let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
    let by_link = [folder.to_owned(), folder.join(".debug"), mirrored].map(|folder| Some(folder.join(link?)));
    by_id.into_iter().chain(by_link.into_iter().flatten()).collect()
}

pub struct Mapped {
    start: *mut libc::c_void,
    length: usize,
    version: Version,
}

impl Mapped {
    pub fn open(path: &Path) -> Option<Mapped> {
        // Opening a pipe would wait for ever.
        let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
        let found = file.metadata().ok()?;
        let (length, version) = (found.len() as usize, (found.dev(), found.ino(), found.ctime(), found.ctime_nsec()));
        // SAFETY: a new read-only mapping, at an address of the kernel's choice.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
        (start != libc::MAP_FAILED).then(|| Mapped { start, length, version })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_places_are_those_that_gdb_searches() {
        let expected = [
            "/usr/lib/debug/.build-id/0a/bc01.debug",
            "/jdk/lib/libjvm.debuginfo",
            "/jdk/lib/.debug/libjvm.debuginfo",
            "/usr/lib/debug/jdk/lib/libjvm.debuginfo",
        ];
        let found = places(Path::new("/jdk/lib"), Some(&[0x0a, 0xbc, 0x01]), Some(Path::new("libjvm.debuginfo")));
        assert_eq!(found, expected.map(PathBuf::from));
    }
}
