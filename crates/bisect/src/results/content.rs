//! Reading and comparing what runs have written, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::archive::Archive;
use idhash_bisect::excerpt::{self, Excerpts};

const PIECE_BYTES: u64 = 1 << 20;

/// Every JVM says this, followed by options that hold the seed, and `2>&1` can carry it into any output.
const ANNOUNCEMENT: &[u8] = b"Picked up JAVA_TOOL_OPTIONS: ";

pub fn pieces(file: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut reader = BufReader::new(file);
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        let read = reader.by_ref().take(PIECE_BYTES).read_until(b'\n', &mut piece);
        read.map(|length| (length > 0).then_some(piece)).transpose()
    });
    let is_ours = |piece: &Vec<u8>| piece.windows(ANNOUNCEMENT.len()).any(|window| window == ANNOUNCEMENT);
    pieces.filter(move |piece| !piece.as_ref().is_ok_and(is_ours))
}

pub fn lines(file: impl Read) -> impl Iterator<Item = Vec<u8>> {
    pieces(file).map_while(Result::ok)
}

/// The path and all that is under it. Links are not followed.
pub fn walk(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::from_iter(root.symlink_metadata().is_ok().then(|| root.to_owned()));
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        if path.symlink_metadata()?.is_dir() {
            paths.extend(fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
        }
        next += 1;
    }
    Ok(paths)
}

/// A digest of each file and link under the path, by its name there. Dates, modes and empty folders do not count.
fn digests(root: &Path) -> io::Result<BTreeMap<PathBuf, u64>> {
    let mut digests = BTreeMap::new();
    for path in walk(root)? {
        let mut hasher = DefaultHasher::new();
        if path.is_symlink() {
            path.read_link()?.hash(&mut hasher);
        } else if let Some(archive) = path.is_file().then(|| Archive::open(&path)).flatten() {
            archive.entries.hash(&mut hasher);
        } else if path.is_file() {
            pieces(File::open(&path)?).try_for_each(|piece| piece.map(|piece| hasher.write(&piece)))?;
        } else {
            continue;
        }
        digests.insert(path.strip_prefix(root).unwrap_or(&path).to_owned(), hasher.finish());
    }
    Ok(digests)
}

/// `None` if there is no file.
pub fn digest(root: &Path) -> io::Result<Option<u64>> {
    let (digests, mut hasher) = (digests(root)?, DefaultHasher::new());
    digests.hash(&mut hasher);
    Ok((!digests.is_empty()).then(|| hasher.finish()))
}

/// The first file that differs under two paths, on each side, and the place where it does.
pub fn first_difference(roots: [PathBuf; 2]) -> io::Result<([PathBuf; 2], Excerpts)> {
    let (left, right) = (digests(&roots[0])?, digests(&roots[1])?);
    let names = BTreeSet::from_iter(left.keys().chain(right.keys()));
    let name = names.into_iter().find(|&name| left.get(name) != right.get(name)).cloned().unwrap_or_default();
    let files = roots.map(|root| PathBuf::from_iter(root.iter().chain(&name)));
    if files.iter().all(|file| file.is_file() && !file.is_symlink()) {
        if let [Some(left), Some(right)] = files.each_ref().map(|file| Archive::open(file)) {
            return Ok((files, left.first_difference(right)?));
        }
        let excerpts = excerpt::first_difference([File::open(&files[0])?, File::open(&files[1])?].map(lines));
        return Ok((files, excerpts.unwrap_or_default()));
    }
    let describe = |file: &PathBuf| match file.read_link() {
        Ok(target) => format!("(a link to {})\n", target.display()),
        Err(_) => format!("({})\n", if file.exists() { "written" } else { "not written" }),
    };
    let texts = files.each_ref().map(describe);
    Ok((files, Excerpts { first_line: None, texts, entry: None }))
}

/// The end of a run's standard output and error, and whether that is all of them.
pub fn last_words(run: &Path, count: usize) -> io::Result<(String, bool)> {
    let [out, err] =
        [File::open(run.join("stdout"))?, File::open(run.join("stderr"))?].map(|it| excerpt::tail(lines(it), count));
    Ok((out.0 + &err.0, out.1 && err.1))
}

/// Whether a line of a run's standard output or error holds one of these texts.
pub fn says(run: &Path, texts: &[&str]) -> io::Result<bool> {
    let mut all = lines(File::open(run.join("stdout"))?.chain(File::open(run.join("stderr"))?));
    Ok(all.any(|line| {
        let line = String::from_utf8_lossy(&line);
        texts.iter().any(|text| line.contains(text))
    }))
}
