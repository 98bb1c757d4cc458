//! A folder for the user's files while a search runs. It says where they belong, so that the next search can put them
//! back if this one is killed.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use idhash_process::attach::Launcher;
use idhash_report::render::bisect::Notice;
use rustix::fs::{FlockOperation, flock};
use tempfile::TempDir;

use crate::request::Listener;

const PREFIX: &str = "idhash-set-aside-";
/// Holds paths, each ended by a zero byte: the working directory, the launcher's folder, and where each file belongs.
/// It is locked for as long as the search lives.
const INDEX: &str = "index";

pub struct Shelter {
    folder: TempDir,
    index: File,
    /// Where each file belongs, by its number.
    places: Vec<PathBuf>,
}

/// Not beside the files, where `mvn clean` would reach them; and by choice in a place that outlasts a restart.
fn bases() -> [PathBuf; 2] {
    ["/var/tmp".into(), env::temp_dir()]
}

impl Shelter {
    pub fn new(launcher: &Launcher) -> io::Result<Shelter> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700));
        let [lasting, temporary] = bases();
        let folder = builder
            .tempdir_in(lasting)
            .or_else(|_| builder.tempdir_in(temporary))?;
        let index = File::create(folder.path().join(INDEX))?;
        flock(&index, FlockOperation::LockExclusive)?;
        let mut shelter = Shelter {
            folder,
            index,
            places: Vec::new(),
        };
        shelter.write(&env::current_dir()?)?;
        shelter.write(launcher.folder())?;
        Ok(shelter)
    }

    fn write(&mut self, path: &Path) -> io::Result<()> {
        self.index
            .write_all(&[path.as_os_str().as_bytes(), b"\0"].concat())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Has `store` make a copy of the file at `place`, and gives the path of that copy. It counts only once it is whole.
    pub fn admit(
        &mut self,
        place: &Path,
        store: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let copy = self.folder().join(self.places.len().to_string());
        store(&copy)?;
        self.write(place)?;
        self.places.push(place.to_owned());
        Ok(copy)
    }

    /// Each place, and the copy of what belongs there.
    pub fn contents(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        self.places
            .iter()
            .enumerate()
            .map(|(number, place)| (place.as_path(), self.folder().join(number.to_string())))
    }

    /// For when something could not be put back.
    pub fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }
}

/// Ends the JVMs and puts back the files of each killed search that ran here, or that had set aside `wanted`.
pub fn recover(wanted: Option<&Path>, listener: &dyn Listener) {
    let entries = bases()
        .into_iter()
        .flat_map(|base| fs::read_dir(base).into_iter().flatten().flatten());
    for entry in entries.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()))
    {
        // Anybody can make a folder of that name.
        let is_ours = entry.metadata().is_ok_and(|it| {
            it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o077 == 0
        });
        if is_ours && let Err(error) = recover_one(&entry.path(), wanted, listener) {
            listener.tell(Notice::CannotRecover(entry.path(), error));
        }
    }
}

fn recover_one(folder: &Path, wanted: Option<&Path>, listener: &dyn Listener) -> io::Result<()> {
    let Ok(index) = File::open(folder.join(INDEX)) else {
        return Ok(());
    };
    if flock(&index, FlockOperation::NonBlockingLockExclusive).is_err() {
        return Ok(());
    }
    let Ok(bytes) = fs::read(folder.join(INDEX)) else {
        return Ok(());
    };
    let whole = bytes
        .split_inclusive(|&byte| byte == 0)
        .filter_map(|path| path.strip_suffix(b"\0"));
    let paths = Vec::from_iter(whole.map(|path| Path::new(OsStr::from_bytes(path))));
    let [working, launcher, places @ ..] = &paths[..] else {
        return Ok(());
    };
    if *working != env::current_dir()? && !wanted.is_some_and(|wanted| places.contains(&wanted)) {
        return Ok(());
    }
    Launcher::end_abandoned(launcher);
    let (mut restored, mut has_displaced) = (Vec::new(), false);
    for (number, place) in places.iter().enumerate() {
        let copy = folder.join(number.to_string());
        if copy.symlink_metadata().is_err() {
            continue;
        }
        // It can be the killed run's output, or something that the user has made since.
        if place.symlink_metadata().is_ok() {
            relocate(
                place,
                &folder.join(format!(
                    "{number}-{}",
                    place.file_name().unwrap_or_default().display()
                )),
            )?;
            has_displaced = true;
        }
        fs::create_dir_all(place.parent().unwrap_or(place))?;
        relocate(&copy, place)?;
        restored.push(place.to_path_buf());
    }
    if !restored.is_empty() {
        listener.tell(Notice::Recovered {
            files: restored,
            displaced: has_displaced.then(|| folder.to_owned()),
        });
    }
    if has_displaced {
        fs::remove_file(folder.join(INDEX))
    } else {
        fs::remove_dir_all(folder)
    }
}

/// `mv` crosses file systems, keeps modes and dates, and removes nothing before the copy is whole.
pub fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    tool(Command::new("mv").args(["-T", "--"]).args([from, to]))
}

/// Out of reach of Ctrl-C, so that it is not stopped halfway.
pub fn tool(command: &mut Command) -> io::Result<()> {
    let output = command.process_group(0).output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        )),
    }
}
