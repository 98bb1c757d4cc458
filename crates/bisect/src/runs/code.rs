//! The files that make up the code under test, so that results are never taken for those of other code.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// Of the files under one folder, as when the command names `/`.
const MOST_ENTRIES: usize = 500_000;
const EXTENSIONS: [&str; 14] = [
    "java",
    "kt",
    "kts",
    "scala",
    "sbt",
    "groovy",
    "gradle",
    "clj",
    "class",
    "jar",
    "sh",
    "properties",
    "toml",
    "feature",
];

/// A digest of each source and build file under the working directory, and of the code that the command names.
pub fn digests(command: &[OsString], state: &Path) -> BTreeMap<String, u64> {
    let mut digests = BTreeMap::new();
    let state = state.canonicalize().ok();
    let is_state =
        |entry: &DirEntry| entry.file_type().is_dir() && entry.path().canonicalize().ok() == state;
    for root in named_paths(command).into_iter().chain([".".into()]) {
        let entries = WalkDir::new(root)
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !is_output(entry) && !is_state(entry));
        for entry in entries.take(MOST_ENTRIES).flatten().filter(is_code) {
            let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
            if let Ok(digest) = digest(path) {
                digests.insert(path.display().to_string(), digest);
            }
        }
    }
    digests
}

/// The words of the command and of a script in it that are paths, and the entries of class paths.
fn named_paths(command: &[OsString]) -> Vec<PathBuf> {
    let texts = Vec::from_iter(
        command
            .iter()
            .cloned()
            .chain(env::var_os("CLASSPATH"))
            .map(|word| word.to_string_lossy().into_owned()),
    );
    let parts = texts.iter().flat_map(|text| {
        text.split([':', '=', ' ', '\n', ';', '"', '\''])
            .chain(text.split(':'))
    });
    let mut paths = Vec::from_iter(parts.map(|part| PathBuf::from(part.trim_end_matches('*'))));
    paths.retain(|path| {
        path.exists()
            && path.parent().is_some()
            && !path.starts_with("/proc")
            && !path.starts_with("/dev")
    });
    paths.sort();
    paths.dedup();
    paths
}

fn is_in_sources(path: &Path) -> bool {
    path.iter().any(|part| part == "src")
}

/// A package can be called `build` too.
fn is_output(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_built =
        ["target", "build", "node_modules"].contains(&&*name) && !is_in_sources(entry.path());
    entry.file_type().is_dir() && (is_built || name.starts_with('.') && name != ".mvn")
}

/// A file that the command names can be a script of any name. An empty one is a mark that the command looks for.
fn is_code(entry: &DirEntry) -> bool {
    let has_content = entry
        .path()
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() > 0);
    has_content && (entry.depth() == 0 || has_name_of_code(entry.path()))
}

pub fn has_name_of_code(path: &Path) -> bool {
    let has_extension = path
        .extension()
        .is_some_and(|extension| EXTENSIONS.iter().any(|it| extension == *it));
    let is_build_file = ["pom.xml", "build.xml", "testng.xml", "Makefile"]
        .iter()
        .any(|name| path.ends_with(name));
    has_extension || is_build_file || is_in_sources(path)
}

fn digest(path: &Path) -> io::Result<u64> {
    let (mut file, mut hasher) = (BufReader::new(File::open(path)?), DefaultHasher::new());
    loop {
        let piece = file.fill_buf()?;
        if piece.is_empty() {
            return Ok(hasher.finish());
        }
        hasher.write(piece);
        let length = piece.len();
        file.consume(length);
    }
}
