//! The file or folder that the command builds. Each run must start without it, or an earlier run's output would pass
//! for its own. What the user had there is set aside meanwhile, and is never deleted.

use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::content;
use crate::cli::outcome::{Failure, note};

pub struct Built {
    path: PathBuf,
    /// Where the user's own is.
    original: Option<PathBuf>,
    /// The folders that it had, which the command may count on.
    folders: Vec<PathBuf>,
}

impl Built {
    /// `ours` are folders that must stay where they are.
    pub fn set_aside(given: &Path, ours: &[&Path]) -> Result<Built, Failure> {
        Built::try_set_aside(given, ours)
            .map_err(|error| Failure::usage(format!("cannot compare {}: {error}", given.display())))
    }

    fn try_set_aside(given: &Path, ours: &[&Path]) -> io::Result<Built> {
        let path = match given.canonicalize() {
            Ok(path) => path,
            // With `..` after a folder that is yet to be made, the path can come to mean anything.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !given.is_symlink() && !climbs(given) => {
                return Ok(Built {
                    path: path::absolute(given)?.iter().collect(),
                    original: None,
                    folders: Vec::new(),
                });
            }
            Err(error) => return Err(error),
        };
        if !path.is_file() && !path.is_dir() {
            return Err(io::Error::other(
                "it is neither a file nor a folder; for standard output use --compare stdout",
            ));
        }
        // Not beside it, where `mvn clean` would reach it; and by choice in a place that outlasts a restart.
        let mut builder = tempfile::Builder::new();
        builder.prefix("idhash-set-aside-");
        let shelter = builder.tempdir_in("/var/tmp").or_else(|_| builder.tempdir())?;
        for needed in [&env::current_dir()?, shelter.path()].iter().chain(ours) {
            if needed.canonicalize()?.starts_with(&path) {
                let remedy = "give a file or folder that holds only what the command builds";
                return Err(io::Error::other(format!("it holds {}; {remedy}", needed.display())));
            }
        }
        let folders = content::walk(&path)?.into_iter().filter(|entry| entry.is_dir() && !entry.is_symlink()).collect();
        let original = shelter.keep().join(path.file_name().unwrap_or_default());
        note(format_args!("until bisect ends, {} is set aside as {}", given.display(), original.display()));
        relocate(&path, &original)?;
        Ok(Built { path, original: Some(original), folders })
    }

    pub fn prepare(&self) -> io::Result<()> {
        self.folders.iter().try_for_each(fs::create_dir_all)
    }

    /// Moves away what a run has built, if anything.
    pub fn take(&self, to: &Path) -> io::Result<()> {
        match self.path.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                tool(Command::new("cp").args(["-RH", "--"]).args([&self.path, to]))?;
                fs::remove_file(&self.path)
            }
            Ok(_) => relocate(&self.path, to),
            Err(_) => Ok(()),
        }
    }

    fn restore(&self, original: &Path) -> io::Result<()> {
        // After a failure, a run's output can still be in the way.
        let leftover = tempfile::tempdir()?;
        self.take(&leftover.path().join("built"))?;
        fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        relocate(original, &self.path)?;
        let _ = original.parent().map(fs::remove_dir);
        Ok(())
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        if let Some(original) = &self.original
            && let Err(error) = self.restore(original)
        {
            note(format_args!("cannot put {} back: {error}; it is in {}", self.path.display(), original.display()));
        }
    }
}

fn climbs(path: &Path) -> bool {
    path.ancestors().take_while(|ancestor| !ancestor.exists()).any(|missing| missing.ends_with(".."))
}

/// `mv` crosses file systems, keeps modes and dates, and removes nothing before the copy is whole.
fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    tool(Command::new("mv").args(["-T", "--"]).args([from, to]))
}

/// Out of reach of Ctrl-C, so that it is not stopped halfway.
fn tool(command: &mut Command) -> io::Result<()> {
    let output = command.process_group(0).output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}
