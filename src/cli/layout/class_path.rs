//! A class path that a JVM can search, made from one that holds Spring Boot jars or wars.
//!
//! Their classes and libraries lie in folders inside the archive, where only their own launcher would look.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use zip::{ZipArchive, ZipWriter};

use idhash_report::render::{bytes, counted};

const CLASS_FOLDERS: [&str; 2] = ["BOOT-INF/classes/", "WEB-INF/classes/"];
const LIBRARY_FOLDERS: [&str; 3] = ["BOOT-INF/lib/", "WEB-INF/lib/", "WEB-INF/lib-provided/"];

/// For all that is unpacked.
const MOST_BYTES: u64 = 4 << 30;

pub struct ClassPath {
    entries: Vec<OsString>,
    /// The entries that were added for each application, and what to call them in a message.
    added: Vec<(String, String)>,
}

impl ClassPath {
    /// Unpacks into `scratch`, which must last as long as the class path is used.
    pub fn of(given: &OsStr, scratch: &Path) -> Result<ClassPath, String> {
        let mut class_path = ClassPath {
            entries: Vec::new(),
            added: Vec::new(),
        };
        let mut unpacker = Unpacker {
            scratch,
            files: 0,
            bytes_left: MOST_BYTES,
        };
        for entry in std::env::split_paths(given) {
            let applications = if entry.ends_with("*") {
                jars_in(&entry.with_file_name("."))
            } else {
                vec![entry.clone()]
            };
            for application in applications {
                let inner = match application.is_dir() {
                    true => of_folder(&application),
                    false => unpacker
                        .unpack(&application)
                        .map_err(|it| format!("{}: {it}", application.display()))?,
                };
                class_path.add(&application, inner);
            }
            class_path.entries.push(entry.into());
        }
        Ok(class_path)
    }

    fn add(&mut self, application: &Path, inner: Vec<PathBuf>) {
        if !inner.is_empty() {
            let inner: Vec<OsString> = inner.into_iter().map(Into::into).collect();
            let name = format!(
                "({} inside {})",
                counted(inner.len() as u64, "place"),
                application.display()
            );
            self.added.push((
                inner.join(":".as_ref()).to_string_lossy().into_owned(),
                name,
            ));
            self.entries.extend(inner);
        }
    }

    pub fn argument(&self) -> OsString {
        self.entries.join(":".as_ref())
    }

    /// A message of the JVM's, without the names of files that will be gone when it is read.
    pub fn in_users_words(&self, message: String) -> String {
        self.added.iter().fold(message, |message, (entries, name)| {
            message.replace(entries, name)
        })
    }
}

fn jars_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut jars: Vec<PathBuf> = files
        .filter(|file| {
            file.extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("jar"))
        })
        .collect();
    jars.sort_unstable();
    jars
}

/// For an application that is unpacked already, as in an image's layers or a server's `webapps`.
fn of_folder(folder: &Path) -> Vec<PathBuf> {
    let classes = CLASS_FOLDERS
        .iter()
        .map(|name| folder.join(name))
        .filter(|classes| classes.is_dir());
    classes
        .chain(
            LIBRARY_FOLDERS
                .iter()
                .flat_map(|name| jars_in(&folder.join(name))),
        )
        .collect()
}

type Archive = ZipArchive<BufReader<File>>;

/// The index of each entry that lies in one of these folders, and its name below that folder.
fn entries(archive: &Archive, folders: &[&str], ending: &str) -> Vec<(usize, String)> {
    let inside = |index| {
        let name = archive.name_for_index(index)?;
        let name = folders
            .iter()
            .find_map(|folder| name.strip_prefix(folder))?;
        name.to_lowercase()
            .ends_with(ending)
            .then(|| (index, name.to_owned()))
    };
    (0..archive.len()).filter_map(inside).collect()
}

/// Names its files by number, so that no name in an archive decides where anything is written.
struct Unpacker<'s> {
    scratch: &'s Path,
    files: usize,
    bytes_left: u64,
}

impl Unpacker<'_> {
    /// The application's own classes as a jar, then its libraries in the archive's order. Nothing for a plain jar.
    fn unpack(&mut self, application: &Path) -> Result<Vec<PathBuf>, String> {
        // A JVM passes over an entry that is missing or is no archive.
        let file = application
            .is_file()
            .then(|| File::open(application).ok())
            .flatten();
        let Some(mut archive) = file.and_then(|file| ZipArchive::new(BufReader::new(file)).ok())
        else {
            return Ok(Vec::new());
        };
        let parts = self
            .classes(&mut archive)
            .and_then(|classes| Ok([classes, self.libraries(&mut archive)?].concat()));
        parts.map_err(|error| format!("cannot unpack its classes and libraries ({error})"))
    }

    fn classes(&mut self, archive: &mut Archive) -> io::Result<Vec<PathBuf>> {
        let classes = entries(archive, &CLASS_FOLDERS, ".class");
        if classes.is_empty() {
            return Ok(Vec::new());
        }
        let (path, file) = self.new_file()?;
        let mut jar = ZipWriter::new(BufWriter::new(file));
        for (index, name) in classes {
            let packed = archive.by_index_raw(index)?;
            self.spend(packed.compressed_size())?;
            jar.raw_copy_file_rename(packed, name)?;
        }
        jar.finish()?.flush()?;
        Ok(vec![path])
    }

    fn libraries(&mut self, archive: &mut Archive) -> io::Result<Vec<PathBuf>> {
        let mut jars = Vec::new();
        for (index, _) in entries(archive, &LIBRARY_FOLDERS, ".jar") {
            let library = archive.by_index(index)?;
            let size = library.size();
            self.spend(size)?;
            let (path, mut file) = self.new_file()?;
            io::copy(&mut library.take(size), &mut file)?;
            jars.push(path);
        }
        Ok(jars)
    }

    fn new_file(&mut self) -> io::Result<(PathBuf, File)> {
        self.files += 1;
        let path = self.scratch.join(format!("{}.jar", self.files));
        File::create(&path).map(|file| (path, file))
    }

    fn spend(&mut self, size: u64) -> io::Result<()> {
        let too_much = || io::Error::other(format!("they take more than {}", bytes(MOST_BYTES)));
        self.bytes_left = self.bytes_left.checked_sub(size).ok_or_else(too_much)?;
        Ok(())
    }
}
