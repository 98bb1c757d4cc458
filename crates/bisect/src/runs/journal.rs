//! `--state`: the result of each run, in a folder of its own.
//!
//! A search that gets the same results makes the same runs. So it goes on after a kill by starting again, and taking
//! from here each run that it finds. A run is known by what it was asked to do, so the folders of several shards can be
//! copied into one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use idhash_report::render::bisect::{Refusal, StateFault};
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::ended::Ended;
use super::{code, shelter};
use crate::request::Request;

const ORIGIN: &str = "search.json";
const RECORD: &str = "run.json";
const PART: &str = ".idhash-part-";

pub struct Journal {
    folder: PathBuf,
    /// Shared, so that shards can use one folder; it keeps another search from clearing our unfinished part.
    _lock: File,
    command: Vec<OsString>,
    /// Until the first run has shown which files the command writes itself.
    unsaved: Option<Origin>,
    /// How often each job has been asked for.
    counts: HashMap<u64, u32>,
}

/// What the runs are runs of.
#[derive(Serialize, Deserialize)]
struct Origin {
    idhash: String,
    command: Vec<String>,
    compare: Option<String>,
    shuffle: String,
    code: BTreeMap<String, u64>,
    /// The files that look like code, and that the command writes.
    written: BTreeSet<String>,
}

impl Origin {
    fn of(request: &Request, folder: &Path) -> Origin {
        Origin {
            idhash: env!("CARGO_PKG_VERSION").to_owned(),
            command: request
                .command
                .iter()
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
            compare: request.compare.as_ref().map(ToString::to_string),
            shuffle: request.shuffle.to_string(),
            code: code::digests(&request.command, folder),
            written: BTreeSet::new(),
        }
    }

    fn changed_files<'o>(
        &'o self,
        code: &'o BTreeMap<String, u64>,
    ) -> impl Iterator<Item = &'o String> {
        self.code
            .keys()
            .chain(code.keys())
            .filter(|file| self.code.get(*file) != code.get(*file) && !self.written.contains(*file))
    }

    fn difference(&self, now: &Origin) -> Option<StateFault> {
        if self.idhash != now.idhash {
            Some(StateFault::OtherVersion(self.idhash.clone()))
        } else if self.command != now.command {
            Some(StateFault::OtherCommand(self.command.clone()))
        } else if (&self.compare, &self.shuffle) != (&now.compare, &now.shuffle) {
            Some(StateFault::OtherOptions)
        } else {
            // Any other new file is one that a later run has written.
            let counts = |file: &&String| {
                self.code.contains_key(*file) || code::has_name_of_code(Path::new(file))
            };
            self.changed_files(&now.code)
                .find(counts)
                .map(|file| StateFault::OtherCode { file: file.clone() })
        }
    }
}

impl Journal {
    pub fn open(request: &Request, folder: &Path) -> Result<Journal, Refusal> {
        let refuse = |fault| Refusal::State(folder.to_owned(), fault);
        let unusable = |error| Refusal::CannotKeepState(folder.to_owned(), error);
        fs::create_dir_all(folder).map_err(unusable)?;
        let lock = File::open(folder).map_err(unusable)?;
        if flock(&lock, FlockOperation::NonBlockingLockExclusive).is_ok() {
            remove_parts(folder);
        }
        // Not every file system has locks.
        let _ = flock(&lock, FlockOperation::LockShared);
        drop(part(folder).map_err(unusable)?);
        let now = Origin::of(request, folder);
        let unsaved = match fs::read(folder.join(ORIGIN)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !has_runs(folder) => Some(now),
            Err(error) => return Err(refuse(StateFault::Unreadable(ORIGIN, error))),
            Ok(bytes) => {
                let saved: Origin = serde_json::from_slice(&bytes)
                    .map_err(|error| refuse(StateFault::Damaged(error)))?;
                if let Some(other) = saved.difference(&now) {
                    return Err(refuse(other));
                }
                None
            }
        };
        Ok(Journal {
            folder: folder.to_owned(),
            _lock: lock,
            command: request.command.clone(),
            unsaved,
            counts: HashMap::new(),
        })
    }

    /// Where the next run of this job is, or will be.
    pub fn next_place(&mut self, job: u64) -> PathBuf {
        let count = self.counts.entry(job).or_default();
        *count += 1;
        self.folder.join(format!("run-{job:016x}-{count}"))
    }

    /// `None` if there is no such run, or it is damaged. Its files are copied into `folder`.
    pub fn recall(place: &Path, folder: TempDir) -> Option<Ended> {
        let record = serde_json::from_slice(&fs::read(place.join(RECORD)).ok()?).ok()?;
        copy_contents(place, folder.path()).ok()?;
        fs::remove_file(folder.path().join(RECORD)).ok()?;
        Some(Ended { folder, record })
            .filter(|ended| ended.file("stdout").exists() && ended.file("stderr").exists())
    }

    /// A run gets its name only when it is whole.
    pub fn keep(&mut self, place: &Path, ended: &Ended) -> io::Result<()> {
        let part = part(&self.folder)?;
        if let Some(mut origin) = self.unsaved.take() {
            origin.written = origin
                .changed_files(&code::digests(&self.command, &self.folder))
                .cloned()
                .collect();
            fs::write(part.path().join(ORIGIN), serde_json::to_vec(&origin)?)?;
            fs::rename(part.path().join(ORIGIN), self.folder.join(ORIGIN))?;
        }
        copy_contents(ended.folder.path(), part.path())?;
        fs::write(part.path().join(RECORD), serde_json::to_vec(&ended.record)?)?;
        let _ = fs::remove_dir_all(place);
        match fs::rename(part.path(), place) {
            // Another shard has just made the same run.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            renamed => renamed,
        }
    }
}

fn part(folder: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(PART).tempdir_in(folder)
}

fn entries_named(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}

fn has_runs(folder: &Path) -> bool {
    entries_named(folder, "run-").any(|run| run.join(RECORD).exists())
}

fn remove_parts(folder: &Path) {
    for part in entries_named(folder, PART) {
        let _ = fs::remove_dir_all(part);
    }
}

fn copy_contents(from: &Path, to: &Path) -> io::Result<()> {
    shelter::tool(Command::new("cp").args(["-RPT", "--"]).args([from, to]))
}
