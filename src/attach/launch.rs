//! Commands whose JVMs, however deeply nested, load the agent and leave their reports in a private folder.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use tempfile::TempDir;

use super::{Refusal, unpack};
use crate::report::Report;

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
            tempfile::Builder::new().prefix("run-").permissions(Permissions::from_mode(0o700)).tempdir_in(base)
        };
        let folder = private(agent.parent().unwrap_or(&agent))
            .or_else(|error| {
                ["/var/tmp", "/dev/shm"].iter().find_map(|base| private(Path::new(base)).ok()).ok_or(error)
            })
            .map_err(|error| format!("there is no folder for the reports: {error}; set TMPDIR to one"))?;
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

    /// `NAME=VALUE` as an agent option that needs no quotes.
    pub fn option(name: &str, value: impl Into<OsString>) -> String {
        let escape = |&byte: &u8| match byte {
            b'/' | b'.' | b'-' | b'_' | b'*' | b'$' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        format!("{name}={}", value.into().as_bytes().iter().map(escape).collect::<String>())
    }

    /// `words` is the program and its arguments, `options` are the agent's, and `flags` the JVM's.
    pub fn command(&self, words: &[OsString], options: &[String], flags: &[&str]) -> Command {
        let file = Launcher::option("file", self.folder()) + "/%p.json";
        let mut agent = format!("-agentpath:{}={}", self.agent.display(), [&[file], options].concat().join(","));
        if agent.contains(|character: char| character.is_whitespace() || character == '\'') {
            agent = format!("\"{agent}\"");
        }
        // First, so that it unlocks a -XX:hashCode wherever the user has put that.
        let flags = [&["-XX:+UnlockExperimentalVMOptions"], flags].concat().join(" ");
        let all = before_users("JAVA_TOOL_OPTIONS", &format!("{flags} {agent}"));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if all.len() <= JDK_8_VARIABLE_BYTES {
            command.env("JAVA_TOOL_OPTIONS", all);
        } else {
            command.env("JAVA_TOOL_OPTIONS", before_users("JAVA_TOOL_OPTIONS", &flags));
            command.env("_JAVA_OPTIONS", before_users("_JAVA_OPTIONS", &agent));
        }
        command
    }

    /// Takes what JVMs have left since the last call, in the order that they ended.
    pub fn collect(&self) -> io::Result<Vec<Left>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(self.folder())? {
            let path = entry?.path();
            let pid = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json")?.parse().ok());
            if let Some(pid) = pid {
                let report = serde_json::from_slice(&fs::read(&path)?).ok();
                found.push((fs::metadata(&path)?.modified()?, Left { pid, report }));
                fs::remove_file(path)?;
            }
        }
        found.sort_by_key(|(ended, left)| (*ended, left.pid));
        Ok(found.into_iter().map(|(_, left)| left).collect())
    }
}

fn before_users(variable: &str, ours: &str) -> OsString {
    let mut all = OsString::from(ours);
    if let Some(users) = env::var_os(variable) {
        all.push(" ");
        all.push(users);
    }
    all
}
