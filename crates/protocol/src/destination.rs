//! The file that a report goes to. A report replaces what a plain file holds, and is added to a stream.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

pub struct Destination {
    file: File,
    is_stream: bool,
}

impl Destination {
    /// What the file holds stays until [`Destination::write`].
    pub fn open(path: &Path) -> io::Result<Destination> {
        let file = standard_stream(path)
            .map_or_else(|| File::options().append(true).create(true).open(path), Ok)?;
        Ok(Destination {
            file,
            is_stream: is_stream(path),
        })
    }

    pub fn write(mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.is_stream {
            self.file.set_len(0)?;
        }
        self.file.write_all(bytes)
    }
}

/// Whether the path is a device, a pipe, or a file that is open already, as the log behind `/dev/stdout` is.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file())
        || standard_stream(path).is_some()
        || names_a_descriptor(path)
}

/// A copy of the descriptor shares its position in the file, so that neither writer overwrites the other.
fn standard_stream(path: &Path) -> Option<File> {
    let wanted = path.metadata().ok()?;
    let copies = [
        io::stdout().as_fd().try_clone_to_owned(),
        io::stderr().as_fd().try_clone_to_owned(),
    ];
    let is_same = |file: &File| {
        file.metadata()
            .is_ok_and(|it| (it.dev(), it.ino()) == (wanted.dev(), wanted.ino()))
    };
    copies.into_iter().flatten().map(File::from).find(is_same)
}

/// Whether the path leads through `/proc/PID/fd`.
fn names_a_descriptor(path: &Path) -> bool {
    let follow = |link: &std::path::PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let steps = std::iter::successors(std::path::absolute(path).ok(), follow).take(MAX_LINKS);
    let mut folders = steps.filter_map(|step| step.parent()?.canonicalize().ok());
    folders.any(|folder| folder.starts_with("/proc") && folder.ends_with("fd"))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_file_is_replaced_by_its_name_and_added_to_by_its_descriptor() {
        let folder = tempfile::tempdir().unwrap();
        let (log, link) = (folder.path().join("log"), folder.path().join("link"));
        let write = |path: &Path, text: &str| {
            Destination::open(path)
                .unwrap()
                .write(text.as_bytes())
                .unwrap()
        };
        write(&log, "a long first line\n");
        write(&log, "one\n");
        let held = File::open(&log).unwrap();
        let descriptor = format!("/dev/fd/{}", held.as_raw_fd());
        write(Path::new(&descriptor), "two\n");
        std::os::unix::fs::symlink(descriptor, &link).unwrap();
        write(&link, "three\n");
        assert_eq!(fs::read_to_string(log).unwrap(), "one\ntwo\nthree\n");
    }
}
