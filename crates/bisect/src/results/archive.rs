//! Jars and other zip files. Their entries count, in their order, and their dates do not.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufReader, Read};
use std::path::Path;

use idhash_report::render::bisect::LIST_OF_ENTRIES;
use zip::ZipArchive;

use super::excerpt::{self, Excerpts};
use super::pieces::{lines, pieces};

pub struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The name and the digest of each.
    pub entries: Vec<(String, u64)>,
}

impl Archive {
    /// `None` unless the file is a zip, all of which can be read.
    pub fn open(path: &Path) -> Option<Archive> {
        let (mut file, mut magic) = (File::open(path).ok()?, [0; 4]);
        file.read_exact(&mut magic)
            .ok()
            .filter(|()| magic == *b"PK\x03\x04")?;
        let mut zip = ZipArchive::new(BufReader::new(file)).ok()?;
        let count = zip.len();
        let entry = |index| {
            let (entry, mut hasher) = (zip.by_index(index)?, DefaultHasher::new());
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            for piece in pieces(entry) {
                hasher.write(&piece?);
            }
            Ok((name, hasher.finish()))
        };
        let entries = (0..count).map(entry).collect::<io::Result<_>>().ok()?;
        Some(Archive { zip, entries })
    }

    /// The first entry whose content differs, or else the place where the lists of entries do.
    pub fn first_difference(mut self, mut other: Archive) -> io::Result<Excerpts> {
        let theirs = HashMap::<_, _>::from_iter(
            other
                .entries
                .iter()
                .enumerate()
                .map(|(index, (name, digest))| (name, (index, digest))),
        );
        let differing = self
            .entries
            .iter()
            .enumerate()
            .find_map(|(index, (name, digest))| {
                theirs
                    .get(name)
                    .filter(|(_, other)| *other != digest)
                    .map(|&(other, _)| (name.clone(), index, other))
            });
        let Some((name, left, right)) = differing else {
            let names = [self, other].map(|it| {
                it.entries
                    .into_iter()
                    .map(|(name, _)| (name + "\n").into_bytes())
            });
            let entry = Some(LIST_OF_ENTRIES.to_owned());
            return Ok(Excerpts {
                entry,
                ..excerpt::first_difference(names).unwrap_or_default()
            });
        };
        let sides = [self.zip.by_index(left)?, other.zip.by_index(right)?].map(lines);
        Ok(Excerpts {
            entry: Some(name),
            ..excerpt::first_difference(sides).unwrap_or_default()
        })
    }
}
