//! Which processes are JVMs, and what state they are in. Nothing here disturbs a process.

use std::path::PathBuf;
use std::time::Duration;

use super::perfdata::PerfData;
use super::{Refusal, startup};
use crate::os::credentials::Credentials;
use crate::os::process::{Process, Status};
use idhash_protocol::wire::SOCKET_PREFIX;
use idhash_report::ListedJvm;

/// A process younger than this may be a script that is about to become a JVM, or a JVM that is still starting.
const INFANCY: Duration = Duration::from_secs(1);

/// A JVM that gives no other sign has finished starting by this age.
const MATURITY: Duration = Duration::from_secs(5);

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
        let counters = mapped
            .as_ref()
            .and_then(|mapped| PerfData::of(process, status.inner_pid, mapped));
        Some(Sighting {
            process,
            status,
            mapped,
            counters,
        })
    }

    /// Refuses a process that is not, and is not about to be, a HotSpot JVM that we may command.
    pub fn of_target(process: Process) -> Result<Sighting, Refusal> {
        let pid = process.pid;
        let seen = Sighting::of(process).ok_or(format!(
            "there is no process {pid}; `idhash ps` lists the JVMs"
        ))?;
        let (name, user, own) = (
            &seen.status.name,
            seen.status.credentials,
            Credentials::own(),
        );
        let launching = seen.maps("libjli.so") || seen.is_infant();
        if seen.status.process_id != pid {
            Err(format!(
                "{pid} is a thread of process {}; give that pid",
                seen.status.process_id
            ))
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
            Err(format!(
                "process {pid} is an OpenJ9 JVM, and idhash works on HotSpot only"
            ))
        } else if !seen.is_jvm() && !launching {
            Err(format!(
                "process {pid} ({name}) is not a HotSpot JVM; `idhash ps` lists the JVMs"
            ))
        } else if seen.status.stopped {
            Err(format!(
                "process {pid} is stopped; let it continue first: kill -CONT {pid}"
            ))
        } else {
            Ok(seen)
        }
    }

    fn maps(&self, library: &str) -> bool {
        let mut names = self
            .mapped
            .iter()
            .flatten()
            .filter_map(|path| path.file_name()?.to_str());
        names.any(|name| name.starts_with(library))
    }

    fn is_infant(&self) -> bool {
        self.process.age().is_some_and(|age| age < INFANCY)
    }

    fn is_jvm(&self) -> bool {
        match self.mapped {
            Some(_) => self.maps("libjvm.so") && !self.maps("libj9"),
            // HotSpot handles these signals under any flags. Another program may do that too, or have such a name.
            None => {
                [libc::SIGSEGV, libc::SIGILL, libc::SIGFPE]
                    .into_iter()
                    .all(|signal| self.status.catches(signal))
                    && (self.status.name == "java" || self.has_thread("VM Thread"))
            }
        }
    }

    pub fn runs_on_musl(&self) -> bool {
        self.maps("ld-musl-")
    }

    fn has_thread(&self, name: &str) -> bool {
        self.process
            .thread_names()
            .iter()
            .any(|shown| is_short_for(shown, name))
    }

    /// Until then it dies of a signal or drops it, and cannot load an agent.
    pub fn has_started(&self) -> bool {
        let is_mature = self.process.age().is_some_and(|age| age > MATURITY);
        let takes_signals = || {
            self.status.catches(libc::SIGQUIT) && (is_mature || self.has_thread("Service Thread"))
        };
        self.is_jvm()
            && match &self.counters {
                Some(counters) => counters.is_accessible(),
                None => {
                    !self.is_infant()
                        && (takes_signals()
                            || self.has_attach_listener()
                            || is_mature && self.reduces_signals())
                }
            }
    }

    /// Whether it holds an attach socket, even one whose file was deleted.
    pub fn has_attach_listener(&self) -> bool {
        // HotSpot binds the socket under a temporary name, and then renames the file.
        let bound = format!("/{}.tmp", self.socket());
        self.process
            .sockets(|name| name.ends_with(&bound))
            .is_ok_and(|sockets| !sockets.is_empty())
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

    /// SIGQUIT has a handler, and it is HotSpot's: under `-Xrs` it would be the application's.
    pub fn handles_sigquit(&self) -> bool {
        // A program that embeds a JVM gives it options that no file in /proc shows.
        let are_options_known = self.counters.is_some() || self.maps("libjli.so");
        self.status.catches(libc::SIGQUIT)
            && !self.reduces_signals()
            && (are_options_known || self.has_thread("Signal Dispatcher"))
    }

    fn reduces_signals(&self) -> bool {
        let published = self.counter("java.rt.vmArgs").unwrap_or_default();
        startup::reduces_signals(self.process, &published)
    }

    fn counter(&self, name: &str) -> Option<String> {
        self.counters
            .as_ref()?
            .text(name)
            .filter(|text| !text.is_empty())
    }

    fn listed(&self) -> ListedJvm {
        let published = || {
            Some(
                self.counter("sun.rt.javaCommand")?
                    .split(' ')
                    .next()?
                    .to_owned(),
            )
        };
        let user = self.status.credentials;
        ListedJvm {
            pid: self.process.pid,
            user: user.user_name().unwrap_or_else(|| user.uid.to_string()),
            version: self.counter("java.property.java.version"),
            main: startup::main_of(&self.process.arguments())
                .map(str::to_owned)
                .or_else(published),
            agent: self
                .process
                .abstract_sockets(SOCKET_PREFIX)
                .ok()
                .map(|sockets| !sockets.is_empty()),
        }
    }
}

/// Whether it is a JVM, Java's launcher, or so young that it may be a script which is about to run one.
pub fn may_become_a_jvm(process: Process) -> bool {
    Sighting::of(process)
        .is_some_and(|seen| seen.is_jvm() || seen.maps("libjli.so") || seen.is_infant())
}

/// What a process is that has no HotSpot JVM loaded.
pub fn why_no_jvm(pid: u32) -> Refusal {
    let unloaded =
        format!("process {pid} has not loaded a HotSpot JVM; `idhash ps` lists the JVMs");
    Sighting::of_target(Process { pid })
        .err()
        .unwrap_or(unloaded)
}

pub fn list() -> Vec<ListedJvm> {
    // A JVM's forked child, such as the one that takes a snapshot, has a single thread.
    let threaded = Process::all()
        .into_iter()
        .filter(|process| process.status().is_some_and(|it| it.threads > 1));
    threaded
        .filter_map(Sighting::of)
        .filter(Sighting::is_jvm)
        .map(|seen| seen.listed())
        .collect()
}

/// The JVMs whose main class or jar has this name. A match in exact letter case hides the others.
pub fn resolve(name: &str) -> Vec<ListedJvm> {
    let jvms = list();
    let matching = |same: fn(&str, &str) -> bool| -> Vec<ListedJvm> {
        let named = |main: &String| names_of(main).into_iter().any(|known| same(known, name));
        jvms.iter()
            .filter(|jvm| jvm.main.as_ref().is_some_and(named))
            .cloned()
            .collect()
    };
    Some(matching(str::eq))
        .filter(|exact| !exact.is_empty())
        .unwrap_or_else(|| matching(str::eq_ignore_ascii_case))
}

/// Linux keeps 15 bytes of a thread's name. HotSpot cuts a longer one at its end or, from JDK 26, in the middle.
fn is_short_for(shown: &str, name: &str) -> bool {
    match shown.split_once("..") {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name.get(..15).unwrap_or(name) == shown,
    }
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
    fn a_thread_is_known_by_either_short_form_of_its_name() {
        let shown = [
            "Signal Dispatch",
            "Signal ..atcher",
            "Signal",
            "Service Thread",
        ];
        assert_eq!(
            shown.map(|it| is_short_for(it, "Signal Dispatcher")),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_jvm_goes_by_its_short_names_too() {
        assert_eq!(
            names_of("/srv/shop-1.2.jar"),
            ["/srv/shop-1.2.jar", "shop-1.2.jar", "shop-1.2"]
        );
        assert_eq!(
            names_of("shop/com.acme.App"),
            ["shop/com.acme.App", "com.acme.App", "App"]
        );
    }
}
