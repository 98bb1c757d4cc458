//! The file or folder that the command builds. Each run must start without it, or an earlier run's output would pass
//! for its own. What the user had there is set aside meanwhile, and is never deleted.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use idhash_report::render::bisect::{Notice, Refusal};

use super::shelter::{Shelter, relocate, tool};
use crate::request::Listener;
use crate::results::content;

pub struct Built {
    path: PathBuf,
    /// Where the user's own is.
    original: Option<PathBuf>,
    /// The folders that it had, which the command may count on.
    folders: Vec<PathBuf>,
}

/// The one path of a file that may not be there yet.
pub fn place_of(given: &Path) -> io::Result<PathBuf> {
    match given.canonicalize() {
        // With `..` after a folder that is yet to be made, the path can come to mean anything.
        Err(error)
            if error.kind() == io::ErrorKind::NotFound && !given.is_symlink() && !climbs(given) =>
        {
            Ok(path::absolute(given)?.iter().collect())
        }
        found => found,
    }
}

impl Built {
    /// `ours` are folders that must stay where they are.
    pub fn set_aside(
        given: &Path,
        ours: &[PathBuf],
        shelter: &mut Shelter,
        listener: &dyn Listener,
    ) -> Result<Built, Refusal> {
        let failed = |error| Refusal::CannotCompare(given.to_owned(), error);
        let path = place_of(given).map_err(failed)?;
        for needed in [
            env::current_dir().map_err(failed)?,
            shelter.folder().to_owned(),
        ]
        .iter()
        .chain(ours)
        {
            if place_of(needed).map_err(failed)?.starts_with(&path) {
                return Err(Refusal::HoldsNeededFolder {
                    compared: given.to_owned(),
                    needed: needed.clone(),
                });
            }
        }
        if !path.exists() {
            return Ok(Built {
                path,
                original: None,
                folders: Vec::new(),
            });
        }
        if !path.is_file() && !path.is_dir() {
            return Err(Refusal::SpecialFile(given.to_owned()));
        }
        let mut folders = content::walk(&path).map_err(failed)?;
        folders.retain(|entry| entry.is_dir() && !entry.is_symlink());
        // The shelter knows of it before it moves, since `mv` finishes even if we are killed.
        let original = shelter.admit(&path, |_| Ok(())).map_err(failed)?;
        listener.tell(Notice::SetAside {
            given: given.to_owned(),
            now: original.clone(),
        });
        relocate(&path, &original)
            .inspect_err(|_| shelter.keep())
            .map_err(failed)?;
        Ok(Built {
            path,
            original: Some(original),
            folders,
        })
    }

    pub fn prepare(&self) -> io::Result<()> {
        self.folders.iter().try_for_each(fs::create_dir_all)
    }

    /// Moves away what a run has built, if anything.
    pub fn take(&self, to: &Path) -> io::Result<()> {
        match self.path.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                tool(
                    Command::new("cp")
                        .args(["-RH", "--"])
                        .args([&self.path, to]),
                )?;
                fs::remove_file(&self.path)
            }
            Ok(_) => relocate(&self.path, to),
            Err(_) => Ok(()),
        }
    }

    pub fn restore(&self) -> io::Result<()> {
        let Some(original) = &self.original else {
            return Ok(());
        };
        // After a failure, a run's output can still be in the way.
        let leftover = tempfile::tempdir()?;
        self.take(&leftover.path().join("built"))?;
        fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        relocate(original, &self.path)
    }
}

fn climbs(path: &Path) -> bool {
    path.ancestors()
        .take_while(|ancestor| !ancestor.exists())
        .any(|missing| missing.ends_with(".."))
}
