//! The agent that travels inside this program, put where a JVM can load it.
//!
//! Its path is the same each time, since a JVM takes a copy at another path for a second library.

use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::StatVfsMountFlags;

use super::Refusal;
use crate::os::credentials::Credentials;
use crate::os::process::Process;

static AGENT: OnceLock<&[u8]> = OnceLock::new();

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// Names the library that this program carries. It is called once, at the start.
pub fn carry(agent: &'static [u8]) {
    AGENT.get_or_init(|| agent);
}

fn agent() -> &'static [u8] {
    AGENT.get().copied().unwrap_or_default()
}

/// The agent's path, for JVMs that this user starts.
pub fn unpack() -> Result<PathBuf, Refusal> {
    unpack_for(
        Process {
            pid: std::process::id(),
        },
        Credentials::own(),
    )
}

/// The agent's path as `process` sees it, owned by its user.
pub(super) fn unpack_for(process: Process, user: Credentials) -> Result<PathBuf, Refusal> {
    let mut hasher = DefaultHasher::new();
    hasher.write(agent());
    let file = PathBuf::from(format!(
        "idhash-{}/libidhash-{:016x}.so",
        user.uid,
        hasher.finish()
    ));
    let mut obstacles = String::new();
    for base in bases(process) {
        let placed = process.folder(&base).and_then(|folder| {
            check_ancestors(process, &base, user)?;
            user.act(|| Ok(()), || place(&folder.path(), &file, user))
        });
        match placed {
            Ok(()) => return Ok(base.join(file)),
            Err(error) => obstacles += &format!("\n  {}: {error}", base.display()),
        }
    }
    Err(format!(
        "there is no folder to unpack the agent into:{obstacles}\nSet TMPDIR to a folder that {user} can write to and \
         run programs from."
    ))
}

fn bases(process: Process) -> Vec<PathBuf> {
    let variable = |name| process.variable(name).map(PathBuf::from);
    let fixed = |path: &str| Some(PathBuf::from(path));
    let candidates = [
        std::env::var_os("TMPDIR").map(PathBuf::from),
        variable("TMPDIR"),
        fixed("/tmp"),
        fixed("/var/tmp"),
        variable("XDG_RUNTIME_DIR"),
        variable("HOME").map(|home| home.join(".cache")),
        fixed("/dev/shm"),
        variable("HOME"),
    ];
    let mut bases = Vec::new();
    for base in candidates.into_iter().flatten() {
        // `-agentpath` ends the path at an equals sign, and JAVA_TOOL_OPTIONS cannot escape a quote.
        if base.is_absolute()
            && base.to_str().is_some_and(|text| !text.contains(['=', '"']))
            && !bases.contains(&base)
        {
            bases.push(base);
        }
    }
    bases
}

/// Whoever can rename a folder on the way can put another library in the agent's place.
fn check_ancestors(process: Process, base: &Path, user: Credentials) -> io::Result<()> {
    let root_owner = fs::metadata(process.folder(Path::new("/"))?.path())?.uid();
    for ancestor in base.ancestors() {
        let found = fs::metadata(process.folder(ancestor)?.path())?;
        let open_to_all = found.mode() & WRITABLE_BY_OTHERS != 0 && found.mode() & STICKY == 0;
        if open_to_all || ![0, root_owner, user.uid].contains(&found.uid()) {
            return Err(io::Error::other(format!(
                "other users can replace what is in {}",
                ancestor.display()
            )));
        }
    }
    Ok(())
}

fn place(base: &Path, file: &Path, user: Credentials) -> io::Result<()> {
    if rustix::fs::statvfs(base)?
        .f_flag
        .contains(StatVfsMountFlags::NOEXEC)
    {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let path = base.join(file);
    let folder = path.parent().unwrap_or(base);
    match DirBuilder::new().mode(0o755).create(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let is_own =
        |found: &fs::Metadata| found.uid() == user.uid && found.mode() & WRITABLE_BY_OTHERS == 0;
    if !is_own(&fs::symlink_metadata(folder)?) {
        return Err(io::Error::other(format!(
            "its idhash-{} is not this user's alone",
            user.uid
        )));
    }
    if fs::symlink_metadata(&path).is_ok_and(|found| found.is_file() && is_own(&found))
        && fs::read(&path)? == agent()
    {
        return Ok(());
    }
    // A rename, since a running JVM may have the old file mapped.
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    copy.as_file_mut().write_all(agent())?;
    copy.as_file()
        .set_permissions(Permissions::from_mode(0o555))?;
    copy.persist(&path)?;
    Ok(())
}
