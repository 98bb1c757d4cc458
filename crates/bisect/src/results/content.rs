//! Reading and comparing what runs have written, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use idhash_report::render::bisect::other_than_a_file;

use super::archive::Archive;
use super::excerpt::{self, Excerpts};
use super::pieces::{lines, pieces};
use walkdir::WalkDir;

/// The path and all that is under it; nothing if it is not there. Links are not followed.
pub fn walk(root: &Path) -> io::Result<Vec<PathBuf>> {
    if root.symlink_metadata().is_err() {
        return Ok(Vec::new());
    }
    WalkDir::new(root)
        .follow_root_links(false)
        .into_iter()
        .map(|entry| Ok(entry?.into_path()))
        .collect()
}

/// A digest of each file and link under the path, by its name there. Dates, modes and empty folders do not count.
fn digests(root: &Path) -> io::Result<BTreeMap<PathBuf, u64>> {
    let mut digests = BTreeMap::new();
    for path in walk(root)? {
        let mut hasher = DefaultHasher::new();
        if path.is_symlink() {
            path.read_link()?.hash(&mut hasher);
        } else if !path.is_file() {
            continue;
        } else if let Some(archive) = Archive::open(&path) {
            archive.entries.hash(&mut hasher);
        } else {
            for piece in pieces(File::open(&path)?) {
                hasher.write(&piece?);
            }
        }
        digests.insert(
            path.strip_prefix(root).unwrap_or(&path).to_owned(),
            hasher.finish(),
        );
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
    let name = names
        .into_iter()
        .find(|&name| left.get(name) != right.get(name))
        .cloned()
        .unwrap_or_default();
    let files = roots.map(|root| PathBuf::from_iter(root.iter().chain(&name)));
    if files
        .iter()
        .all(|file| file.is_file() && !file.is_symlink())
    {
        if let [Some(left), Some(right)] = files.each_ref().map(|file| Archive::open(file)) {
            return Ok((files, left.first_difference(right)?));
        }
        let excerpts =
            excerpt::first_difference([File::open(&files[0])?, File::open(&files[1])?].map(lines));
        return Ok((files, excerpts.unwrap_or_default()));
    }
    let describe =
        |file: &PathBuf| other_than_a_file(file.read_link().ok().as_deref(), file.exists());
    let texts = files.each_ref().map(describe);
    Ok((
        files,
        Excerpts {
            first_line: None,
            texts,
            entry: None,
        },
    ))
}

/// The end of a run's standard output and error, and whether that is all of them.
pub fn last_words(run: &Path, count: usize) -> io::Result<(String, bool)> {
    let [out, err] = [
        File::open(run.join("stdout"))?,
        File::open(run.join("stderr"))?,
    ]
    .map(|it| excerpt::tail(lines(it), count));
    Ok((out.0 + &err.0, out.1 && err.1))
}

/// The lines of a run's standard output and error, without colours.
pub fn printed(run: &Path) -> io::Result<impl Iterator<Item = String>> {
    let both = lines(File::open(run.join("stdout"))?).chain(lines(File::open(run.join("stderr"))?));
    Ok(both.map(|line| excerpt::without_colours(&String::from_utf8_lossy(&line))))
}
