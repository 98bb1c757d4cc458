//! A heap dump in the HPROF format: its census in one pass, and its graph of objects.

#![forbid(unsafe_code)]

pub mod answers;
mod classes;
mod contents;
mod format;
mod graph;
mod hidden;
mod index;
mod input;
mod records;
#[cfg(test)]
mod samples;
mod scan;
mod sizes;
mod stacks;
mod tally;
#[cfg(test)]
mod tests;
mod values;

use std::fs::File;
use std::path::PathBuf;
use std::{env, io};

pub use self::graph::DumpGraph;

use self::contents::Contents;
use self::index::Indexer;
use self::input::Input;
use self::records::Cursor;
use self::scan::Scan;
use idhash_header::vm::flags::Flags;
use idhash_report::CensusReport;

const MAGIC: &[u8] = b"JAVA PROFILE 1.0";

/// The name of the format with its version, the width of an id, and the time.
const HEADER_BYTES: usize = 19 + 4 + 8;

/// A file that may be a heap dump.
pub struct Dump(Input);

impl Dump {
    pub fn open(file: File) -> io::Result<Dump> {
        Input::new(file).map(Dump)
    }

    /// The start of the file, unpacked if it is gzipped.
    pub fn start(&mut self) -> &[u8] {
        self.0.peek(4096)
    }

    pub fn is_gzipped(&self) -> bool {
        self.0.is_gzipped()
    }

    pub fn is_hprof(&mut self) -> bool {
        self.start().starts_with(MAGIC)
    }

    /// Takes memory that follows the dump's classes, not its objects. An error is the rest of a sentence that starts with
    /// the file's name.
    pub fn census(mut self, flags: &Flags) -> Result<CensusReport, String> {
        let (id_bytes, milliseconds) = header(&mut self.0)?;
        Ok(Contents::read(self.0, Scan::new(id_bytes), milliseconds, flags)?.census(None))
    }

    /// Indexes the objects, in at most `budget` bytes of memory. An error is as for [`Dump::census`].
    pub fn graph(mut self, flags: &Flags, budget: u64) -> Result<DumpGraph, String> {
        let (id_bytes, milliseconds) = header(&mut self.0)?;
        let folder = temporary_folder();
        let no_copy = |error: io::Error| {
            let folder = folder.display();
            format!(
                "needs a temporary copy, which cannot be written in {folder} ({error}); name another folder in TMPDIR, or unpack the dump into a file"
            )
        };
        let indexer =
            Indexer::new(&self.0, id_bytes, || tempfile::tempfile_in(&folder)).map_err(no_copy)?;
        let scan = Scan::indexing(
            id_bytes,
            indexer,
            usize::try_from(budget).unwrap_or(usize::MAX),
        );
        let mut contents = Contents::read(self.0, scan, milliseconds, flags)?;
        let indexer = contents
            .scan
            .indexer
            .take()
            .expect("the scan was given one");
        DumpGraph::new(contents, indexer).map_err(no_copy)
    }
}

/// On a disk if possible, since /tmp is often memory.
fn temporary_folder() -> PathBuf {
    let on_disk = PathBuf::from("/var/tmp");
    if env::var_os("TMPDIR").is_none() && tempfile::tempfile_in(&on_disk).is_ok() {
        on_disk
    } else {
        env::temp_dir()
    }
}

/// The width of an id, and the time of the dump in milliseconds.
fn header(input: &mut Input) -> Result<(usize, u64), String> {
    let mut header = Cursor {
        rest: input.peek(HEADER_BYTES),
        id_bytes: 0,
    };
    let read = match (
        header
            .take(MAGIC.len() + 3)
            .map(|name| &name[MAGIC.len()..]),
        header.u32(),
        header.u64(),
    ) {
        (Some(b".1\0" | b".2\0"), Some(id_bytes @ (4 | 8)), Some(time)) => {
            Ok((id_bytes as usize, time))
        }
        (Some(b".3\0"), ..) => {
            Err("is a heap dump of Android's runtime, whose objects are not laid out as HotSpot's")
        }
        (_, _, None) => {
            Err("is a heap dump that is truncated within its header; dump or copy it again")
        }
        _ => Err("is a heap dump with a damaged or unknown header; dump or copy it again"),
    };
    input.skip(HEADER_BYTES as u64);
    read.map_err(str::to_owned)
}
