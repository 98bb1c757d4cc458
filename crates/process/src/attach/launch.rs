//! Commands whose JVMs, however deeply nested, load the agent and leave their reports in a private folder.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use tempfile::TempDir;

use super::archive::{Archiving, find_program, start_of};
use super::{MUSL, Refusal, WITHOUT_AGENT, unpack};
use crate::os::poll;
use crate::os::process::Process;
use idhash_report::Report;

/// JDK 8 ignores a longer variable of options, the user's own included, and says nothing.
const JDK_8_VARIABLE_BYTES: usize = 1023;

pub struct Launcher {
    agent: PathBuf,
    folder: TempDir,
}

/// What one JVM left behind.
pub struct Left {
    pub pid: u32,
    /// `None` if it was killed, or still runs.
    pub report: Option<Report>,
}

impl Launcher {
    pub fn new() -> Result<Launcher, Refusal> {
        let agent = unpack()?;
        // Beside the agent, unless that was unpacked earlier and its folder has become read-only or full since.
        let private = |base: &Path| {
            tempfile::Builder::new()
                .prefix("run-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(base)
        };
        let folder = private(agent.parent().unwrap_or(&agent))
            .or_else(|error| {
                ["/var/tmp", "/dev/shm"]
                    .iter()
                    .find_map(|base| private(Path::new(base)).ok())
                    .ok_or(error)
            })
            .map_err(|error| {
                format!("there is no folder for the reports: {error}; set TMPDIR to one")
            })?;
        Ok(Launcher { agent, folder })
    }

    pub fn agent(&self) -> &Path {
        &self.agent
    }

    /// For the caller's own files too; it is removed with the launcher.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// For when a JVM lives on: any JVM that it starts would stop at once if it found the folder gone.
    pub fn keep_folder(self) {
        let _ = self.folder.keep();
    }

    /// The JVMs that have started since the last [`Self::collect`], and still run.
    pub fn running(&self) -> Vec<Process> {
        running_in(self.folder())
    }

    /// Ends those of these JVMs that it has started, and waits until they have written their reports.
    pub fn stop(&self, jvms: &[Process]) {
        end(jvms
            .iter()
            .copied()
            .filter(|&jvm| was_started_in(self.folder(), jvm))
            .collect());
    }

    /// Ends the JVMs of a launcher whose own process was killed. Without its folder, no more of them can start.
    pub fn end_abandoned(folder: &Path) {
        let jvms = running_in(folder);
        if folder.join("options").exists() {
            let _ = fs::remove_dir_all(folder);
        }
        end(jvms);
    }

    /// `NAME=VALUE` as an agent option that needs no quotes.
    pub fn option(name: &str, value: impl Into<OsString>) -> String {
        let escape = |&byte: &u8| match byte {
            b'/' | b'.' | b'-' | b'_' | b'*' | b'$' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        format!(
            "{name}={}",
            value
                .into()
                .as_bytes()
                .iter()
                .map(escape)
                .collect::<String>()
        )
    }

    /// `words` is the program and its arguments, `options` are the agent's, and `flags` the JVM's. Where
    /// [`Archiving::of`] finds something in `words`, the caller tells the user.
    pub fn command(&self, words: &[OsString], options: &[String], flags: &[&str]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let undoing = match Archiving::of(words) {
            Some(Archiving::Only(_)) => return command,
            found => found
                .map(|archiving| archiving.undoing_flags())
                .unwrap_or_default(),
        };
        let file = Launcher::option("file", self.folder()) + "/%p.json";
        let mut agent = format!(
            "-agentpath:{}={}",
            self.agent.display(),
            [&[file], options].concat().join(",")
        );
        if agent.contains(|character: char| character.is_whitespace() || character == '\'') {
            agent = format!("\"{agent}\"");
        }
        // First, so that it unlocks a -XX:hashCode wherever the user has put that.
        let mut early = [&["-XX:+UnlockExperimentalVMOptions"], flags].concat();
        // The command can start older JVMs too, which have no such flags to undo.
        early.extend((!undoing.is_empty()).then_some("-XX:+IgnoreUnrecognizedVMOptions"));
        let with_agent = around_users("JAVA_TOOL_OPTIONS", &[&early[..], &[&agent]].concat(), &[]);
        let fits = with_agent.len() <= JDK_8_VARIABLE_BYTES;
        command.env(
            "JAVA_TOOL_OPTIONS",
            if fits {
                with_agent
            } else {
                around_users("JAVA_TOOL_OPTIONS", &early, &[])
            },
        );
        // A JVM reads this variable after its command line.
        let late = Vec::from_iter((!fits).then_some(agent.as_str()));
        if !late.is_empty() || !undoing.is_empty() {
            command.env(
                "_JAVA_OPTIONS",
                around_users("_JAVA_OPTIONS", &late, &undoing),
            );
        }
        command
    }

    /// Why a command may have left no report at all.
    pub fn why_no_jvm(words: &[OsString]) -> String {
        let in_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/java"));
        let named = [&words[0].to_string_lossy(), "java"].map(find_program);
        let is_musl = |program: &PathBuf| {
            let start = start_of(program)
                .filter(|bytes| bytes.starts_with(b"\x7fELF"))
                .unwrap_or_default();
            start
                .windows(9)
                .take(4096)
                .any(|bytes| bytes == b"/ld-musl-")
        };
        match named.into_iter().chain([in_home]).flatten().find(is_musl) {
            Some(java) => format!("{} {MUSL}; use a JDK and an image with glibc, such as Debian's.\n{WITHOUT_AGENT}", java.display()),
            None => "the command started no JVM that loaded the agent. A JVM is missed if it was running already, as \
                     a build daemon is, or if JAVA_TOOL_OPTIONS does not reach it, as through sudo or docker. A JVM \
                     that writes a class archive refuses the agent, and says so itself"
                .to_owned(),
        }
    }

    /// Takes what JVMs have left since the last call, in the order that they ended.
    pub fn collect(&self) -> io::Result<Vec<Left>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(self.folder())? {
            let path = entry?.path();
            if let Some(pid) = pid_of(&path) {
                let report = serde_json::from_slice(&fs::read(&path)?).ok();
                found.push((fs::metadata(&path)?.modified()?, Left { pid, report }));
                fs::remove_file(path)?;
            }
        }
        found.sort_by_key(|(ended, left)| (*ended, left.pid));
        Ok(found.into_iter().map(|(_, left)| left).collect())
    }
}

/// Whether the process runs, and has the options of the launcher with this folder. Its pid alone could be another's by now.
fn was_started_in(folder: &Path, process: Process) -> bool {
    let ours = Launcher::option("file", folder);
    let options = ["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"].map(|name| process.variable(name));
    process.is_alive()
        && options
            .iter()
            .flatten()
            .any(|options| options.contains(&ours))
}

fn running_in(folder: &Path) -> Vec<Process> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let jvms = files.filter_map(|file| {
        Some(Process {
            pid: pid_of(&file.path())?,
        })
    });
    jvms.filter(|&jvm| was_started_in(folder, jvm)).collect()
}

fn end(mut jvms: Vec<Process>) {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        jvms.iter().for_each(|jvm| drop(jvm.signal(signal)));
        poll(Duration::from_secs(10), || {
            jvms.retain(|jvm| jvm.is_alive());
            jvms.is_empty().then_some(())
        });
    }
}

fn pid_of(report: &Path) -> Option<u32> {
    report
        .file_name()?
        .to_str()?
        .strip_suffix(".json")?
        .parse()
        .ok()
}

/// A variable of options, with ours before and after the user's own.
fn around_users(variable: &str, before: &[&str], after: &[&str]) -> OsString {
    let ours = |options: &[&str]| Vec::from_iter(options.iter().map(OsString::from));
    [
        ours(before),
        Vec::from_iter(env::var_os(variable)),
        ours(after),
    ]
    .concat()
    .join(" ".as_ref())
}
