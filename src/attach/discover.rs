//! Which processes are JVMs, and what state they are in. Nothing here disturbs a process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::perfdata::PerfData;
use super::{Refusal, startup};
use crate::os::credentials::Credentials;
use crate::os::process::{Process, Status};
use crate::protocol::wire::SOCKET_PREFIX;
use crate::report::ListedJvm;

/// A process younger than this may be a script that is about to become a JVM, or a JVM that is still starting.
const INFANCY: Duration = Duration::from_secs(1);

/// One look at a process.
pub struct Sighting {
    pub process: Process,
    pub status: Status,
    /// `None` if we may not look.
    mapped: Option<Vec<PathBuf>>,
    counters: Option<PerfData>,
}

impl Sighting {
    fn of(process: Process) -> Option<Sighting> {
        let status = process.status().filter(|status| !status.ended)?;
        let mapped = process.mapped_files().ok();
        let counters = mapped.as_ref().and_then(|mapped| PerfData::of(process, status.inner_pid, mapped));
        Some(Sighting { process, status, mapped, counters })
    }

    /// Refuses a process that is not, and is not about to be, a HotSpot JVM that we may command.
    pub fn of_target(process: Process) -> Result<Sighting, Refusal> {
        let pid = process.pid;
        let seen = Sighting::of(process).ok_or(format!("there is no process {pid}; `idhash ps` lists the JVMs"))?;
        let (name, user, own) = (&seen.status.name, seen.status.credentials, Credentials::own());
        let launching = seen.maps("libjli.so") || seen.is_infant();
        if seen.status.process_id != pid {
            Err(format!("{pid} is a thread of process {}; give that pid", seen.status.process_id))
        } else if user.uid != own.uid && !own.is_root() {
            Err(format!(
                "process {pid} belongs to {user}, and you are {own}; run idhash as that user or as root: \
                 sudo -u '#{}' idhash ...",
                user.uid
            ))
        } else if seen.mapped.is_none() {
            Err(format!(
                "Linux does not let {own}, gid {}, look into process {pid} of {user}, gid {}; run idhash with the \
                 same ids, or as root (in a container, with CAP_SYS_PTRACE)",
                own.gid, user.gid
            ))
        } else if seen.maps("libj9") {
            Err(format!("process {pid} is an OpenJ9 JVM, and idhash works on HotSpot only"))
        } else if !seen.is_jvm() && !launching {
            Err(format!("process {pid} ({name}) is not a HotSpot JVM; `idhash ps` lists the JVMs"))
        } else if seen.status.stopped {
            Err(format!("process {pid} is stopped; let it continue first: kill -CONT {pid}"))
        } else {
            Ok(seen)
        }
    }

    fn maps(&self, library: &str) -> bool {
        let mut names = self.mapped.iter().flatten().filter_map(|path| path.file_name()?.to_str());
        names.any(|name| name.starts_with(library))
    }

    fn is_infant(&self) -> bool {
        self.process.age().is_some_and(|age| age < INFANCY)
    }

    fn is_jvm(&self) -> bool {
        match self.mapped {
            Some(_) => self.maps("libjvm.so") && !self.maps("libj9"),
            None => self.process.thread_names().contains("VM Thread"),
        }
    }

    /// Until then it dies of a signal or drops it, and cannot load an agent.
    pub fn has_started(&self) -> bool {
        let listens =
            || self.process.folder(Path::new("/tmp")).is_ok_and(|tmp| tmp.path().join(self.socket()).exists());
        self.is_jvm()
            && match &self.counters {
                Some(counters) => counters.is_accessible(),
                None => !self.is_infant() && (self.process.thread_names().contains("Service Thread") || listens()),
            }
    }

    /// The name of HotSpot's attach socket in /tmp.
    pub fn socket(&self) -> String {
        format!(".java_pid{}", self.status.inner_pid)
    }

    pub fn has_attach_disabled(&self) -> bool {
        match self.counter("sun.rt.jvmCapabilities") {
            Some(capabilities) => capabilities.starts_with('0'),
            None => startup::disables_attach(self.process),
        }
    }

    /// SIGQUIT has a handler, and it is HotSpot's. Early builds of JDK 8 do not name their threads.
    pub fn handles_sigquit(&self) -> bool {
        let threads = self.process.thread_names();
        self.status.catches(libc::SIGQUIT) && (threads.contains("Signal Dispatch") || !threads.contains("VM Thread"))
    }

    fn counter(&self, name: &str) -> Option<String> {
        self.counters.as_ref()?.text(name).filter(|text| !text.is_empty())
    }

    fn listed(&self) -> ListedJvm {
        let published = || Some(self.counter("sun.rt.javaCommand")?.split(' ').next()?.to_owned());
        let user = self.status.credentials;
        ListedJvm {
            pid: self.process.pid,
            user: user.user_name().unwrap_or_else(|| user.uid.to_string()),
            version: self.counter("java.property.java.version"),
            main: startup::main_of(&self.process.arguments()).map(str::to_owned).or_else(published),
            agent: self.process.abstract_sockets(SOCKET_PREFIX).ok().map(|sockets| !sockets.is_empty()),
        }
    }
}

pub fn list() -> Vec<ListedJvm> {
    // A JVM's forked child, such as the one that takes a snapshot, has a single thread.
    let threaded = Process::all().into_iter().filter(|process| process.status().is_some_and(|it| it.threads > 1));
    threaded.filter_map(Sighting::of).filter(Sighting::is_jvm).map(|seen| seen.listed()).collect()
}

/// The JVMs whose main class or jar has this name. A match in exact letter case hides the others.
pub fn resolve(name: &str) -> Vec<ListedJvm> {
    let jvms = list();
    let matching = |same: fn(&str, &str) -> bool| -> Vec<ListedJvm> {
        let named = |main: &String| names_of(main).into_iter().any(|known| same(known, name));
        jvms.iter().filter(|jvm| jvm.main.as_ref().is_some_and(named)).cloned().collect()
    };
    Some(matching(str::eq)).filter(|exact| !exact.is_empty()).unwrap_or_else(|| matching(str::eq_ignore_ascii_case))
}

/// In full, without the folder or module, and without the package or extension.
fn names_of(main: &str) -> [&str; 3] {
    let file = main.rsplit('/').next().unwrap_or(main);
    let short = match file.rsplit_once('.') {
        Some((stem, "jar" | "war" | "java")) => stem,
        Some((_, class)) => class,
        None => file,
    };
    [main, file, short]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jvm_goes_by_its_short_names_too() {
        assert_eq!(names_of("/srv/shop-1.2.jar"), ["/srv/shop-1.2.jar", "shop-1.2.jar", "shop-1.2"]);
        assert_eq!(names_of("shop/com.acme.App"), ["shop/com.acme.App", "com.acme.App", "App"]);
    }
}
