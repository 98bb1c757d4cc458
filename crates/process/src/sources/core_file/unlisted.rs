//! Where libjvm and the class archive were mapped, for a core file that has no list of mapped files.
//!
//! Linux leaves the list out if it would take more than 4 MiB, as it does in a JVM that maps many files. But the
//! dynamic linker and the JVM keep lists of their own, which are in the memory that was dumped.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache, pod};

use super::{Extent, find_on_disk};
use crate::sources::exports::Exports;
use idhash_hotspot::memory::{Memory, PAGE_BYTES, integer_at};
use idhash_hotspot::runtime::tables::Tables;

const MAX_PATH_BYTES: usize = 4096;
const MAX_LIBRARIES: usize = 10_000;

/// Offsets in the dynamic linker's `r_debug` and `link_map`.
const FIRST_LIBRARY: u64 = 8;
const LIBRARY_NAME: u64 = 8;
const NEXT_LIBRARY: u64 = 24;

/// No class archive has more.
const MAX_REGIONS: u64 = 9;

/// An archive's magic number, checksum and version.
const ARCHIVE_ID_BYTES: u64 = 12;

/// Where libjvm's first page lies, and its path. `auxv` is the note of what the kernel told the program at its start.
pub fn libjvm(memory: &dyn Memory, auxv: &[u8]) -> Option<(u64, PathBuf)> {
    let mut library = memory.pointer(linkers_record(memory, auxv)? + FIRST_LIBRARY)?;
    for _ in 0..MAX_LIBRARIES {
        let name = memory
            .pointer(library + LIBRARY_NAME)
            .and_then(|name| memory.c_string(name, MAX_PATH_BYTES));
        if let Some(path) = name
            .map(PathBuf::from)
            .filter(|path| path.ends_with("libjvm.so"))
        {
            return Some((memory.pointer(library)?, path));
        }
        library = memory.pointer(library + NEXT_LIBRARY)?;
    }
    None
}

/// The linker leaves the address of its `r_debug` in the program's dynamic section.
fn linkers_record(memory: &dyn Memory, auxv: &[u8]) -> Option<u64> {
    let endian = LittleEndian;
    let (address, count) = (
        value_of(auxv, libc::AT_PHDR)?,
        value_of(auxv, libc::AT_PHNUM)?,
    );
    let segments = memory.bytes(
        address,
        count.checked_mul(size_of::<ProgramHeader64<LittleEndian>>() as u64)?,
    )?;
    let segments = pod::slice_from_all_bytes::<ProgramHeader64<LittleEndian>>(&segments).ok()?;
    let segment = |kind| {
        segments
            .iter()
            .find(|segment| segment.p_type(endian) == kind)
    };
    let base = address.wrapping_sub(segment(elf::PT_PHDR)?.p_vaddr(endian));
    let dynamic = segment(elf::PT_DYNAMIC)?;
    let entries = memory.bytes(
        base.wrapping_add(dynamic.p_vaddr(endian)),
        dynamic.p_memsz(endian).min(PAGE_BYTES),
    )?;
    value_of(&entries, elf::DT_DEBUG.into()).filter(idhash_hotspot::memory::is_pointer)
}

/// In a list of a key and a value, a word each.
fn value_of(pairs: &[u8], key: u64) -> Option<u64> {
    integer_at(
        pairs
            .chunks_exact(16)
            .find(|pair| integer_at(pair, 0) == Some(key))?,
        8,
    )
}

/// The parts of a library that the linker maps from its file.
pub fn segments(library: &File, base: u64) -> Option<Vec<Extent>> {
    let (data, endian) = (&ReadCache::new(library), LittleEndian);
    let segments = FileHeader64::<LittleEndian>::parse(data)
        .ok()?
        .program_headers(endian, data)
        .ok()?;
    let extent = |segment: &ProgramHeader64<LittleEndian>| {
        let (start, (offset, bytes)) = (
            base.checked_add(segment.p_vaddr(endian))?,
            segment.file_range(endian),
        );
        Some(Extent {
            addresses: start..start.checked_add(bytes)?,
            offset,
        })
    };
    segments
        .iter()
        .filter(|segment| segment.p_type(endian) == elf::PT_LOAD)
        .map(extent)
        .collect()
}

pub struct Archive {
    pub path: PathBuf,
    pub file: File,
    pub regions: Vec<Extent>,
}

/// The JDK's class archive and the application's own, as far as they are found on disk.
pub fn archives(memory: &dyn Memory, library: u64, java: Option<&Path>) -> Option<Vec<Archive>> {
    let tables = Tables::read(memory, &Exports::read(memory, library)?).ok()?;
    // The tables name the first archive's record only. That of the second is a variable beside it.
    let first = tables.address("FileMapInfo::_current_info").ok()?;
    let variables = (first.saturating_sub(32)..=first + 32).step_by(8);
    Some(
        variables
            .filter_map(|variable| archive(&tables, memory.pointer(variable)?, java))
            .collect(),
    )
}

/// `None` unless `record` holds the path of a file, and a copy of that file's header.
fn archive(tables: &Tables, record: u64, java: Option<&Path>) -> Option<Archive> {
    let memory = tables.memory;
    let header = tables.follow(record, "FileMapInfo::_header").ok()?;
    let id = memory.bytes(header, ARCHIVE_ID_BYTES)?;
    let mut members = (0..tables.size_of("FileMapInfo").ok()?).step_by(8);
    let (path, file) = members.find_map(|offset| {
        let path =
            PathBuf::from(memory.c_string(memory.pointer(record + offset)?, MAX_PATH_BYTES)?);
        let (file, mut its_id) = (find_on_disk(&path, java)?, [0; ARCHIVE_ID_BYTES as usize]);
        (file.read_exact_at(&mut its_id, 0).is_ok() && its_id == *id).then_some((path, file))
    })?;

    let regions = header
        + tables
            .offset("FileMapHeader::_regions[0]|FileMapHeader::_space[0]")
            .ok()?;
    let (stride, used) = (
        tables.size_of("CDSFileMapRegion").ok()?,
        tables.offset("CDSFileMapRegion::_used").ok()?,
    );
    let region = |index: u64| {
        let region = regions + index * stride;
        let start = tables
            .follow(
                region,
                "CDSFileMapRegion::_mapped_base|CDSFileMapRegion::_addr._base",
            )
            .ok()?;
        // The region's place in the file stands two words before its size.
        let (offset, bytes) = (
            memory.get::<u64>(region + used - 16)?,
            memory.get::<u64>(region + used)?,
        );
        let is_in_file = offset.checked_add(bytes)? <= file.metadata().ok()?.len();
        let is_mapping = bytes > 0 && offset > 0 && (start | offset).is_multiple_of(PAGE_BYTES);
        (is_in_file && is_mapping).then_some(Extent {
            addresses: start..start + bytes,
            offset,
        })
    };
    let regions = (0..MAX_REGIONS).filter_map(region).collect();
    Some(Archive {
        path,
        file,
        regions,
    })
}
