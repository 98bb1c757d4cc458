//! A core file, from the kernel or from `gcore`. What it leaves out of libjvm and the class archive comes from disk.

mod unlisted;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};

use idhash_hotspot::memory::{Activity, Memory, NativeThreads, PAGE_BYTES, Registers, integer_at};
use idhash_report::render::{bytes, percent};

const MAX_NOTE_BYTES: u64 = 256 << 20;
/// Where a process's pid is in its `NT_PRPSINFO`.
const PID_OFFSET: u64 = 24;
/// Where a thread's id and its registers are in its `NT_PRSTATUS`.
const TID_OFFSET: u64 = 32;
const REGISTERS_OFFSET: usize = 112;
/// Only these are read from disk, whatever a core file names: a library, and a static or dynamic class archive.
const MAGIC_NUMBERS: [[u8; 4]; 3] = [
    elf::ELFMAG,
    0xf00b_aba2_u32.to_le_bytes(),
    0xf00b_aba8_u32.to_le_bytes(),
];

/// Addresses whose bytes are in a file, from this offset on.
struct Extent {
    addresses: Range<u64>,
    offset: u64,
}

pub struct CoreFile {
    file: File,
    /// Each in address order.
    dumped: Vec<Extent>,
    mapped: Vec<(Extent, PathBuf)>,
    /// Memory that was never written to, which the kernel leaves out.
    zeros: Vec<Extent>,
    on_disk: HashMap<PathBuf, File>,
    /// The files that a read has needed and not found.
    missed: Mutex<BTreeSet<PathBuf>>,
    /// Where libjvm's first page lies.
    pub library: u64,
    pub pid: Option<u32>,
    /// By the id of their thread.
    registers: HashMap<u32, Registers>,
    pub time: Option<SystemTime>,
    /// Its size, and the size that it should have.
    pub truncated: Option<(u64, u64)>,
}

pub fn is_core(start: &[u8]) -> bool {
    start.starts_with(&elf::ELFMAG) && start.get(16..18) == Some(&elf::ET_CORE.to_le_bytes())
}

impl CoreFile {
    /// `java` is the JDK that it ran. An error is the rest of a sentence that starts with the file's name.
    pub fn open(file: File, java: Option<&Path>) -> Result<CoreFile, String> {
        let metadata = file
            .metadata()
            .map_err(|error| format!("cannot be read: {error}"))?;
        let (data, endian) = (&ReadCache::new(&file), LittleEndian);
        let header = FileHeader64::<LittleEndian>::parse(data)
            .ok()
            .filter(|header| header.is_little_endian());
        let header =
            header.ok_or("is truncated within its header, or not the core file of a 64-bit, little-endian process")?;
        let segments = header
            .program_headers(endian, data)
            .map_err(|_| "is truncated or damaged within its list of segments")?;
        let (mut dumped, mut zeros, mut mapped, mut pid) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        let mut auxv: &[u8] = &[];
        let machine = if cfg!(target_arch = "x86_64") {
            elf::EM_X86_64
        } else {
            elf::EM_AARCH64
        };
        let (is_of_this_machine, mut registers) =
            (header.e_machine(endian) == machine, HashMap::new());
        for segment in segments {
            let (start, (offset, bytes)) = (segment.p_vaddr(endian), segment.file_range(endian));
            let [middle, end] =
                [bytes, segment.p_memsz(endian)].map(|bytes| start.saturating_add(bytes));
            if segment.p_type(endian) == elf::PT_LOAD {
                dumped.push(Extent {
                    addresses: start..middle,
                    offset,
                });
                zeros.extend(
                    (segment.p_flags(endian) & elf::PF_W != 0).then_some(Extent {
                        addresses: middle..end,
                        offset: 0,
                    }),
                );
            } else if let Ok(Some(notes)) = if bytes < MAX_NOTE_BYTES {
                segment.notes(endian, data)
            } else {
                Ok(None)
            } {
                for note in notes
                    .map_while(Result::ok)
                    .filter(|note| note.name() == elf::ELF_NOTE_CORE)
                {
                    match note.n_type(endian) {
                        elf::NT_FILE => mapped = mapped_files(note.desc()).unwrap_or_default(),
                        elf::NT_AUXV => auxv = note.desc(),
                        elf::NT_PRSTATUS if is_of_this_machine => {
                            registers.extend(thread_registers(note.desc()))
                        }
                        elf::NT_PRPSINFO => pid = integer_at(note.desc(), PID_OFFSET),
                        _ => {}
                    }
                }
            }
        }
        let ends = segments
            .iter()
            .map(|it| it.file_range(endian))
            .filter(|it| it.1 > 0)
            .map(|(offset, bytes)| offset.saturating_add(bytes));
        let truncated = ends
            .max()
            .filter(|&whole| whole > metadata.len())
            .map(|whole| (metadata.len(), whole));
        for extents in [&mut dumped, &mut zeros] {
            extents.retain(|extent| !extent.addresses.is_empty());
            extents.sort_by_key(|extent| extent.addresses.start);
        }
        let (time, on_disk, missed) = (metadata.modified().ok(), HashMap::new(), Mutex::default());
        let auxv = auxv.to_vec();
        let mut core = CoreFile {
            file,
            dumped,
            mapped,
            zeros,
            on_disk,
            missed,
            library: 0,
            pid,
            registers,
            time,
            truncated,
        };
        if core.mapped.is_empty() {
            core.open_unlisted_files(&auxv, java)?;
        } else {
            core.open_listed_files(java)?;
        }
        Ok(core)
    }

    fn open_listed_files(&mut self, java: Option<&Path>) -> Result<(), String> {
        self.mapped
            .sort_by_key(|(extent, _)| extent.addresses.start);
        let library = self
            .mapped
            .iter()
            .find(|(extent, path)| extent.offset == 0 && path.ends_with("libjvm.so"));
        let (extent, path) =
            library.ok_or("is the core file of a process that was no HotSpot JVM")?;
        self.library = extent.addresses.start;
        let paths: BTreeSet<&PathBuf> = self.mapped.iter().map(|(_, path)| path).collect();
        self.on_disk = paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), find_on_disk(path, java)?)))
            .collect();
        self.check_library(path, java)
    }

    fn open_unlisted_files(&mut self, auxv: &[u8], java: Option<&Path>) -> Result<(), String> {
        let Some((library, path)) = unlisted::libjvm(self, auxv) else {
            let problem = "has no list of mapped files, and no libjvm is among the libraries that its memory names";
            return Err(match self.truncated {
                Some(sizes) => format!("{}, and {problem}", truncation(sizes)),
                None => problem.to_owned(),
            });
        };
        self.library = library;
        if let Some(file) = find_on_disk(&path, java) {
            self.add_mapped(
                &path,
                unlisted::segments(&file, library).unwrap_or_default(),
                file,
            );
        }
        self.check_library(&path, java)?;
        for archive in unlisted::archives(self, library, java).unwrap_or_default() {
            self.add_mapped(&archive.path, archive.regions, archive.file);
        }
        Ok(())
    }

    fn add_mapped(&mut self, path: &Path, extents: Vec<Extent>, file: File) {
        self.mapped
            .extend(extents.into_iter().map(|extent| (extent, path.to_owned())));
        self.mapped
            .sort_by_key(|(extent, _)| extent.addresses.start);
        self.on_disk.insert(path.to_owned(), file);
    }

    /// The first page of a library holds the sizes of its segments and its build id. `strip` changes only its header.
    fn check_library(&self, path: &Path, java: Option<&Path>) -> Result<(), String> {
        let remedy = "give the very JDK that it ran with --java";
        let Some(library) = self.on_disk.get(path) else {
            return Err(match java {
                Some(java) => format!(
                    "ran {}, and {} holds no such library; {remedy}",
                    path.display(),
                    java.display()
                ),
                None => format!(
                    "ran {}, which is not on this machine; {remedy}",
                    path.display()
                ),
            });
        };
        let (mut ran, mut found, start) = (
            [0; PAGE_BYTES as usize],
            [0; PAGE_BYTES as usize],
            size_of::<FileHeader64<LittleEndian>>(),
        );
        if library.read_exact_at(&mut found, 0).is_err()
            || self.read(self.library, &mut ran) && ran[start..] != found[start..]
        {
            return Err(format!(
                "ran another JDK than the one in {}, which does not match it; {remedy}",
                java.unwrap_or(path).display()
            ));
        }
        Ok(())
    }

    /// What reads have found missing so far, each as the rest of a sentence that starts with the file's name.
    pub fn losses(&self) -> Vec<String> {
        let missed = self.missed.lock().unwrap_or_else(PoisonError::into_inner);
        let missed = missed.iter().map(|path| {
            format!(
                "leaves out {}, which was not found on disk either",
                path.display()
            )
        });
        self.truncated
            .map(truncation)
            .into_iter()
            .chain(missed)
            .collect()
    }

    /// Fills the start of `into`, and gives the number of bytes.
    fn read_some(&self, address: u64, into: &mut [u8]) -> Option<usize> {
        let mut from = |file: Option<&File>, extent: &Extent, end: u64| {
            let bytes = (into.len() as u64).min(extent.addresses.end.min(end) - address) as usize;
            match file {
                Some(file) => file
                    .read_exact_at(
                        &mut into[..bytes],
                        extent
                            .offset
                            .checked_add(address - extent.addresses.start)?,
                    )
                    .ok()?,
                None => into[..bytes].fill(0),
            }
            Some(bytes)
        };
        if let Some(extent) = holding(&self.dumped, |it| it, address) {
            return from(Some(&self.file), extent, u64::MAX);
        }
        let next_dumped = self.dumped.get(
            self.dumped
                .partition_point(|it| it.addresses.start <= address),
        );
        let end = next_dumped.map_or(u64::MAX, |extent| extent.addresses.start);
        let Some((extent, path)) = holding(&self.mapped, |it| &it.0, address) else {
            return from(None, holding(&self.zeros, |it| it, address)?, end);
        };
        if !self.on_disk.contains_key(path) {
            self.missed
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(path.clone());
        }
        from(Some(self.on_disk.get(path)?), extent, end)
    }
}

fn truncation((size, whole): (u64, u64)) -> String {
    format!(
        "is truncated: it has {} of its {} ({})",
        bytes(size),
        bytes(whole),
        percent(size, whole)
    )
}

fn holding<T>(sorted: &[T], extent: impl Fn(&T) -> &Extent, address: u64) -> Option<&T> {
    let before = &sorted[..sorted.partition_point(|it| extent(it).addresses.start <= address)];
    before
        .last()
        .filter(|it| address < extent(it).addresses.end)
}

/// The note has a count and a page size, then a start, an end and a page for each mapping, and then their names.
fn mapped_files(note: &[u8]) -> Option<Vec<(Extent, PathBuf)>> {
    let word = |index: u64| integer_at::<u64>(note, index.checked_mul(8)?);
    let (count, page_bytes) = (word(0)?, word(1)?);
    let names = note
        .get(usize::try_from(count.checked_mul(24)?.checked_add(16)?).ok()?..)?
        .split(|&byte| byte == 0);
    let mapping = |(index, name): (u64, &[u8])| {
        let extent = Extent {
            addresses: word(2 + 3 * index)?..word(3 + 3 * index)?,
            offset: word(4 + 3 * index)?.checked_mul(page_bytes)?,
        };
        Some((
            extent,
            OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into(),
        ))
    };
    (0..count).zip(names).map(mapping).collect()
}

/// Under `java` if it is given: a JDK's folder, or its launcher. An application's own archive is not there.
fn find_on_disk(path: &Path, java: Option<&Path>) -> Option<File> {
    let java = java.and_then(|java| java.canonicalize().ok());
    let home = java.as_deref().and_then(|java| {
        if java.is_file() {
            java.ancestors().nth(2)
        } else {
            Some(java)
        }
    });
    // A JDK 8 has its libraries in `jre`, and conda's has all of it in `lib/jvm`.
    let homes = home
        .into_iter()
        .flat_map(|home| ["", "jre", "lib/jvm"].map(|inside| home.join(inside)));
    let endings = || {
        path.ancestors()
            .skip(1)
            .take(4)
            .filter_map(|start| path.strip_prefix(start).ok())
    };
    let as_named = (java.is_none() || !path.ends_with("libjvm.so")).then(|| path.to_owned());
    homes
        .flat_map(|home| endings().map(move |ending| home.join(ending)))
        .chain(as_named)
        .find_map(|path| {
            // Opening a pipe or a device could block, or do something.
            let path = Some(path).filter(|path| path.is_file())?;
            let (file, mut magic) = (
                OpenOptions::new()
                    .read(true)
                    .custom_flags(libc::O_NONBLOCK)
                    .open(path)
                    .ok()?,
                [0; 4],
            );
            (file.read_exact_at(&mut magic, 0).is_ok() && MAGIC_NUMBERS.contains(&magic))
                .then_some(file)
        })
}

fn thread_registers(note: &[u8]) -> Option<(u32, Registers)> {
    Some((
        integer_at(note, TID_OFFSET)?,
        crate::os::threads::registers_in(note.get(REGISTERS_OFFSET..)?)?,
    ))
}

impl NativeThreads for CoreFile {
    fn while_stopped(&self, tid: u32, look: &mut dyn FnMut(Registers)) {
        if let Some(&registers) = self.registers.get(&tid) {
            look(registers);
        }
    }
}

impl Memory for CoreFile {
    fn native_threads(&self) -> &dyn NativeThreads {
        self
    }

    fn read(&self, mut address: u64, mut into: &mut [u8]) -> bool {
        while !into.is_empty() {
            let Some(bytes) = self.read_some(address, into) else {
                return false;
            };
            (address, into) = (address + bytes as u64, &mut into[bytes..]);
        }
        true
    }

    fn activity(&self) -> Activity {
        Activity::Frozen
    }
}
