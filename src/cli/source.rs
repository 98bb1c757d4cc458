//! How `census`, `find` and `locks` get at their JVM: through its memory, its agent or its core file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};

use super::input;
use super::outcome::{Failure, note};
use super::outside::{Answer, Outside};
use super::progress::Progress;
use super::target::Target;
use idhash_hotspot::heap::Error;
use idhash_process::attach;
use idhash_process::os::process::Process;
use idhash_process::sources::core_file::{self, CoreFile};
use idhash_process::sources::file_kind;
use idhash_process::sources::process::{Refusal, RunningJvm};
use idhash_protocol::wire::Request;
use idhash_report::{Body, Origin, Report, Via};

/// A process this young may still be setting up its JVM, and is given this long to finish.
const STARTING: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Way {
    Auto,
    Memory,
    Agent,
}

#[derive(Args)]
#[command(mut_arg("jvm", |jvm| jvm.value_name("TARGET").help("A pid, a main class or jar name that only one JVM has, or a core file")))]
pub struct Source {
    #[command(flatten)]
    target: Target,
    /// memory reads from outside, with no pause; agent loads the agent and pauses; auto uses the agent only where it must
    #[arg(long, value_name = "WAY", default_value = "auto", ignore_case = true)]
    via: Way,
    /// For a core file: the JDK that it ran, if that is no longer where it was
    #[arg(long, value_name = "PATH")]
    java: Option<PathBuf>,
}

enum Unread {
    NoJvm,
    Failed(String),
}

impl Source {
    /// For a command that names its JVM in a flag.
    pub fn new(jvm: String, via: Way) -> Source {
        Source { target: Target::new(jvm), via, java: None }
    }

    /// As the user typed it.
    pub fn text(&self) -> &str {
        self.target.text()
    }

    /// Refuses the flags that a file has no use for. `agent_flag` is one that needs the agent, if one was given.
    pub fn check_for_file(&self, kind: &str, agent_flag: Option<&str>) -> Result<(), Failure> {
        match agent_flag.or((self.via != Way::Auto).then_some("--via")) {
            Some(flag) => Err(Failure::usage(format!(
                "{} is {kind}, and {flag} needs a running JVM",
                input::name(Path::new(self.text()))
            ))),
            None => Ok(()),
        }
    }

    pub fn read(&self, request: &Request, agent_flag: Option<&str>) -> Result<Report, Failure> {
        if let Some(file) = self.core_file()? {
            self.check_for_file("a core file", agent_flag)?;
            return self.read_core(file, request);
        } else if self.java.is_some() {
            return Err(Failure::usage("--java is for a core file; a running JVM has its JDK loaded, so leave it out"));
        }
        let pid = self.target.pid();
        let mut report = self.read_running(request, agent_flag)?;
        add_host_pid(&mut report.body, pid?);
        Ok(report)
    }

    fn read_running(&self, request: &Request, agent_flag: Option<&str>) -> Result<Report, Failure> {
        match (self.via, agent_flag) {
            (Way::Memory, Some(flag)) => {
                Err(Failure::usage(format!("{flag} needs the agent; leave out either that or --via memory")))
            }
            (Way::Agent, _) | (_, Some(_)) => self.ask_agent(request, None),
            (Way::Memory, None) => match self.read_memory(request)? {
                Ok(answer) => Ok(Report::new(answer.body)),
                Err(Unread::Failed(reason)) => {
                    Err(Failure::unreachable(format!("{reason}.\nWithout --via memory, idhash tries the agent.")))
                }
                Err(Unread::NoJvm) => Err(Failure::unreachable(attach::why_no_jvm(self.target.pid()?))),
            },
            (Way::Auto, None) => self.read_either_way(request),
        }
    }

    fn read_either_way(&self, request: &Request) -> Result<Report, Failure> {
        match self.read_memory(request)? {
            Ok(Answer { body, needs_pause: None }) => Ok(Report::new(body)),
            Ok(Answer { mut body, needs_pause: Some(reason) }) => {
                self.ask_agent(request, Some(&reason)).or_else(|failure| {
                    add_note(&mut body, format!("The agent might tell more, but: {}", failure.message));
                    Ok(Report::new(body))
                })
            }
            Err(Unread::NoJvm) => self.ask_agent(request, None),
            Err(Unread::Failed(reason)) => self.ask_agent(request, Some(&reason)).map_err(|failure| Failure {
                message: format!("{}\nIt cannot be read from outside either: {reason}.", failure.message),
                ..failure
            }),
        }
    }

    fn ask_agent(&self, request: &Request, reason: Option<&str>) -> Result<Report, Failure> {
        let process = Process { pid: self.target.pid()? };
        let mut report = self.target.ask(request)?;
        let (vm, origin) = match &mut report.body {
            Body::Census(it) => (&mut it.vm, &mut it.origin),
            Body::Find(it) => (&mut it.vm, &mut it.origin),
            Body::Locks(it) => (&mut it.vm, &mut it.origin),
            Body::Layout(it) => (&mut it.vm, &mut it.origin),
            _ => return Ok(report),
        };
        vm.uptime_ms = process.age().map(|age| age.as_millis() as u64);
        // The agent of release 0.1.0 does not tell.
        origin.via.is_none().then(|| *origin = Origin::now(Via::Agent));
        reason
            .into_iter()
            .for_each(|reason| add_note(&mut report.body, format!("The agent was used, since {reason}.")));
        Ok(report)
    }

    fn read_memory(&self, request: &Request) -> Result<Result<Answer, Unread>, Failure> {
        let (process, began) = (Process { pid: self.target.pid()? }, Instant::now());
        let progress = Progress::start(format_args!("reading JVM {}", process.pid));
        loop {
            let (uptime, patience) = (process.age(), self.target.given_timeout());
            let read = RunningJvm::open(process).map(|jvm| {
                // As the agent reports it: in a container, the pid by which the JVM knows itself.
                let (origin, pid) = (Origin::now(Via::Memory), process.status().map(|status| status.inner_pid));
                Outside { memory: &jvm, library: jvm.library, origin, pid, uptime, patience }.answer(request, &progress)
            });
            let may_be_starting =
                uptime.is_some_and(|uptime| uptime < STARTING) && patience.is_none_or(|it| began.elapsed() < it);
            return Ok(match read {
                Ok(Err(Error::Model(_))) | Err(Refusal::NoJvm)
                    if may_be_starting && attach::may_become_a_jvm(process) =>
                {
                    std::thread::sleep(Duration::from_millis(20));
                    continue;
                }
                Ok(Err(_)) if !process.is_alive() => {
                    return Err(Failure::unreachable(format!("JVM {} ended while it was read", process.pid)));
                }
                Ok(answer) => answer.map_err(|error| Unread::Failed(error.to_string())),
                Err(Refusal::Denied(reason)) => Err(Unread::Failed(reason)),
                Err(Refusal::NoJvm) => Err(Unread::NoJvm),
            });
        }
    }

    /// `None` if the target stands for a running JVM.
    fn core_file(&self) -> Result<Option<File>, Failure> {
        let (text, path) = (self.text(), Path::new(self.text()));
        if text.trim().bytes().all(|byte| byte.is_ascii_digit()) || !path.exists() && !text.contains('/') {
            return Ok(None);
        }
        let mut start = [0; 512];
        let opened = if path.exists() && !path.is_file() {
            Err(std::io::Error::other("it is no regular file"))
        } else {
            File::open(path)
        };
        let problem = match opened.and_then(|file| Ok((file.read_at(&mut start, 0)?, file))) {
            Ok((bytes, file)) if core_file::is_core(&start[..bytes]) => return Ok(Some(file)),
            Ok(_) if start.starts_with(b"JAVA PROFILE") => {
                "is a heap dump, which has no object headers or locks".to_owned()
            }
            Ok(_) if start.starts_with(b"\x1f\x8b") => {
                "is gzipped; if it holds a core file, unpack it first".to_owned()
            }
            Ok((bytes, _)) => format!("is {}", file_kind::describe(&start[..bytes])),
            Err(error) => format!("cannot be read: {error}"),
        };
        // A jar's name stands for the JVM that runs it, also where that jar lies.
        match attach::resolve(text.trim()).is_empty() {
            true => Err(Failure::usage(format!(
                "{} {problem}.\nThis command takes a running JVM or a core file.",
                input::name(path)
            ))),
            false => Ok(None),
        }
    }

    fn read_core(&self, file: File, request: &Request) -> Result<Report, Failure> {
        let name = input::name(Path::new(self.text()));
        let progress = Progress::start(format_args!("reading {name}"));
        let core = CoreFile::open(file, self.java.as_deref())
            .map_err(|problem| Failure::usage(format!("{name} {problem}")))?;
        let origin = Origin::at(Via::Core, core.time);
        let outside =
            Outside { memory: &core, library: core.library, origin, pid: core.pid, uptime: None, patience: None };
        let answer = outside.answer(request, &progress);
        drop(progress);
        let losses: Vec<String> = core.losses().iter().map(|loss| format!("The core file {loss}.")).collect();
        let mut body = answer
            .map_err(|error| {
                Failure::usage(format!("{name} cannot be read: {error}.\n{}", losses.join("\n")).trim_end())
            })?
            .body;
        for loss in losses {
            note(format_args!("warning: {loss}"));
            add_note(&mut body, loss);
        }
        Ok(Report::new(body))
    }
}

fn add_host_pid(body: &mut Body, pid: u32) {
    let vm = match body {
        Body::Census(it) => &mut it.vm,
        Body::Find(it) => &mut it.vm,
        Body::Locks(it) => &mut it.vm,
        Body::Layout(it) => &mut it.vm,
        _ => return,
    };
    if vm.pid != Some(pid) {
        vm.host_pid = Some(pid);
    }
}

fn add_note(body: &mut Body, note: String) {
    match body {
        Body::Census(it) => it.census.notes.insert(0, note),
        Body::Find(it) => it.notes.insert(0, note),
        Body::Locks(it) => it.notes.insert(0, note),
        Body::Layout(it) => it.notes.push(note),
        _ => {}
    }
}
