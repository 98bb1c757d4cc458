//! Another process, as /proc shows it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs_core::process::{MMapPath, MemoryMap, MemoryMaps, Stat};
use procfs_core::{FromBufRead, FromRead};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use rustix::time::ClockId;

use super::credentials::Credentials;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub name: String,
    pub ended: bool,
    pub stopped: bool,
    /// Differs from the pid asked for if that names a thread.
    pub process_id: u32,
    /// The pid by which the process knows itself, in its own namespace.
    pub inner_pid: u32,
    pub credentials: Credentials,
    pub threads: u32,
    /// What a forked child would keep alive if the process then wrote to every page.
    pub private_bytes: Option<u64>,
    caught: u64,
    ignored: u64,
}

/// A part of a file that a process has mapped.
pub struct Mapping {
    pub path: PathBuf,
    pub start: u64,
    pub offset: u64,
}

impl Status {
    pub fn catches(&self, signal: i32) -> bool {
        self.caught >> (signal - 1) & 1 == 1
    }

    pub fn ignores(&self, signal: i32) -> bool {
        self.ignored >> (signal - 1) & 1 == 1
    }

    fn parse(text: &str) -> Option<Status> {
        let status = procfs_core::process::Status::from_buf_read(text.as_bytes()).ok()?;
        let inner_pid = status
            .nstgid
            .and_then(|mut pids| pids.pop())
            .unwrap_or(status.tgid);
        Some(Status {
            ended: status.state.starts_with(['Z', 'X']),
            stopped: status.state.starts_with(['T', 't']),
            process_id: status.tgid.try_into().ok()?,
            inner_pid: inner_pid.try_into().ok()?,
            credentials: Credentials {
                uid: status.euid,
                gid: status.egid,
            },
            threads: status.threads.try_into().ok()?,
            private_bytes: status
                .rssanon
                .or(status.vmrss)
                .map(|kilobytes| kilobytes << 10),
            caught: status.sigcgt,
            ignored: status.sigign,
            name: status.name,
        })
    }
}

impl Process {
    pub fn all() -> Vec<Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| {
                Some(Process {
                    pid: entry.file_name().to_str()?.parse().ok()?,
                })
            })
            .collect()
    }

    pub fn path(self, entry: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/{entry}", self.pid))
    }

    /// Names in there can hold any bytes.
    fn text(self, entry: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.path(entry))?).into_owned())
    }

    /// `None` if there is no such process.
    pub fn status(self) -> Option<Status> {
        Status::parse(&self.text("status").ok()?)
    }

    pub fn is_alive(self) -> bool {
        self.status().is_some_and(|status| !status.ended)
    }

    pub fn age(self) -> Option<Duration> {
        let ticks = Stat::from_read(self.text("stat").ok()?.as_bytes())
            .ok()?
            .starttime;
        let started = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        let now = Duration::try_from(rustix::time::clock_gettime(ClockId::Boottime)).ok()?;
        Some(now.saturating_sub(started))
    }

    pub fn arguments(self) -> Vec<String> {
        self.text("cmdline")
            .unwrap_or_default()
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }

    /// A variable of the environment that it started with.
    pub fn variable(self, name: &str) -> Option<String> {
        let environment = self.text("environ").ok()?;
        environment
            .split('\0')
            .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
            .map(str::to_owned)
    }

    /// Our ids for its threads.
    pub fn threads(self) -> Vec<u32> {
        let threads = fs::read_dir(self.path("task"))
            .into_iter()
            .flatten()
            .flatten();
        threads
            .filter_map(|thread| thread.file_name().to_str()?.parse().ok())
            .collect()
    }

    /// Linux cuts each name to 15 bytes.
    pub fn thread_names(self) -> HashSet<String> {
        let threads = fs::read_dir(self.path("task"))
            .into_iter()
            .flatten()
            .flatten();
        let names =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
        names.map(|name| name.trim_end().to_owned()).collect()
    }

    /// Its mapped files, in address order. Fails for another user's process.
    pub fn mappings(self) -> io::Result<Vec<Mapping>> {
        let of_file = |map: MemoryMap| match map.pathname {
            MMapPath::Path(path) if path.is_absolute() => {
                let path = path.to_string_lossy().trim_end_matches(" (deleted)").into();
                Some(Mapping {
                    path,
                    start: map.address.0,
                    offset: map.offset,
                })
            }
            _ => None,
        };
        let maps =
            MemoryMaps::from_buf_read(self.text("maps")?.as_bytes()).map_err(io::Error::other)?;
        Ok(maps.into_iter().filter_map(of_file).collect())
    }

    pub fn mapped_files(self) -> io::Result<Vec<PathBuf>> {
        let mut paths: Vec<PathBuf> = self
            .mappings()?
            .into_iter()
            .map(|mapping| mapping.path)
            .collect();
        paths.dedup();
        Ok(paths)
    }

    /// The abstract Unix sockets with this prefix that it holds open itself, as opposed to any that a neighbour made.
    pub fn abstract_sockets(self, prefix: &str) -> io::Result<Vec<String>> {
        let names = self.sockets(|name| {
            name.strip_prefix('@')
                .is_some_and(|name| name.starts_with(prefix))
        })?;
        Ok(names.iter().map(|name| name[1..].to_owned()).collect())
    }

    /// The names of the Unix sockets that it holds open and `wanted` accepts. An abstract one starts with `@`.
    pub fn sockets(self, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
        let table = self.text("net/unix")?;
        let rows = table.lines().filter_map(|row| {
            let mut columns = row.split_whitespace().skip(6);
            Some((columns.next()?, columns.next().filter(|name| wanted(name))?))
        });
        let links = fs::read_dir(self.path("fd"))?
            .flatten()
            .filter_map(|entry| fs::read_link(entry.path()).ok());
        let held: HashSet<PathBuf> = links.collect();
        let own = rows.filter(|(inode, _)| held.contains(Path::new(&format!("socket:[{inode}]"))));
        let mut names: Vec<String> = own.map(|(_, name)| name.to_owned()).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Linux gives the file to root once a process has changed its user or gained a capability.
    pub fn may_open_own_memory(self) -> bool {
        let owner = fs::metadata(self.path("mem"))
            .map(|memory| memory.uid())
            .ok();
        owner == self.status().map(|status| status.credentials.uid)
    }

    /// Its network namespace, if that is not ours.
    pub fn foreign_network(self) -> io::Result<Option<File>> {
        let theirs = File::open(self.path("ns/net"))?;
        Ok(
            (theirs.metadata()?.ino() != fs::metadata("/proc/self/ns/net")?.ino())
                .then_some(theirs),
        )
    }

    /// A folder by the path that the process itself would use, whatever its mounts and root.
    pub fn folder(self, path: &Path) -> io::Result<Folder> {
        self.open(path, OFlags::PATH | OFlags::DIRECTORY)
            .map(Folder)
    }

    /// The start of a regular file, by the path that the process itself would use.
    pub fn read(self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        // Opening a pipe or a device could block, or do something.
        let found = File::from(self.open(path, OFlags::PATH)?);
        if !found.metadata()?.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut bytes = Vec::new();
        File::open(descriptor_path(&found))?
            .take(limit)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn open(self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let flags = flags | OFlags::CLOEXEC;
        let Ok(from_root) = path.strip_prefix("/") else {
            return Ok(rustix::fs::open(
                self.path("cwd").join(path),
                flags,
                Mode::empty(),
            )?);
        };
        let root = rustix::fs::open(
            self.path("root"),
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        match rustix::fs::openat2(&root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
            // Linux before 5.6, or a system call filter.
            Err(Errno::NOSYS | Errno::PERM | Errno::AGAIN) => Ok(rustix::fs::openat(
                &root,
                Path::new(".").join(from_root),
                flags,
                Mode::empty(),
            )?),
            opened => Ok(opened?),
        }
    }

    pub fn signal(self, signal: i32) -> io::Result<()> {
        let pid = i32::try_from(self.pid)
            .ok()
            .and_then(Pid::from_raw)
            .ok_or(ErrorKind::InvalidInput)?;
        Ok(rustix::process::kill_process(
            pid,
            Signal::from_named_raw(signal).ok_or(ErrorKind::InvalidInput)?,
        )?)
    }
}

/// An open folder, possibly of another mount namespace.
pub struct Folder(OwnedFd);

impl Folder {
    /// Valid in this process only, while the folder is open.
    pub fn path(&self) -> PathBuf {
        descriptor_path(&self.0)
    }
}

fn descriptor_path(descriptor: &impl AsRawFd) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}", descriptor.as_raw_fd()))
}
