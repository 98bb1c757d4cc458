//! What `census`, `find` and `locks` are aimed at, and how they may get at it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::input;
use super::outcome::{Failure, note};
use super::progress::Progress;
use super::reading::{Answer, Opened, pause_and_notes};
use super::running::{self, Moment, Way};
use super::target::{Target, seconds};
use idhash_process::attach;
use idhash_process::os::headroom;
use idhash_process::sources::core_file::{self, CoreFile};
use idhash_process::sources::file_kind;
use idhash_report::{Body, Origin, Report, Via};

/// No pause is meant to last longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 3600);

#[derive(Args)]
#[command(mut_arg("jvm", |jvm| jvm.value_name("TARGET").help("A pid, a main class or jar name that only one JVM has, or a core file")))]
pub struct Source {
    #[command(flatten)]
    pub target: Target,
    /// memory reads from outside; agent loads the agent and borrows the memory from it; auto reads from outside, or borrows from an agent that is already loaded
    #[arg(long, value_name = "WAY", default_value = "auto", ignore_case = true)]
    via: Way,
    /// Stop the JVM to see one moment, for at most this long [default: 5]
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "5", value_parser = seconds)]
    pause: Option<Duration>,
    /// For a core file: the JDK that it ran, if that is no longer where it was
    #[arg(long, value_name = "PATH")]
    java: Option<PathBuf>,
}

/// The flags of a command that need the agent.
#[derive(Clone, Copy, Default)]
pub struct AgentFlags {
    pub live: bool,
    pub snapshot: bool,
}

impl AgentFlags {
    fn first(self) -> Option<&'static str> {
        [(self.live, "--live"), (self.snapshot, "--snapshot")]
            .into_iter()
            .find(|it| it.0)
            .map(|it| it.1)
    }
}

impl Source {
    /// For a command that names its JVM in a flag.
    pub fn new(jvm: String, via: Way) -> Source {
        Source {
            target: Target::new(jvm),
            via,
            pause: None,
            java: None,
        }
    }

    /// As the user typed it.
    pub fn text(&self) -> &str {
        self.target.text()
    }

    /// Refuses the flags that a file has no use for.
    pub fn check_for_file(&self, kind: &str, flags: AgentFlags) -> Result<(), Failure> {
        let own = [
            (self.via != Way::Auto, "--via"),
            (self.pause.is_some(), "--pause"),
        ];
        match flags
            .first()
            .or(own.into_iter().find(|it| it.0).map(|it| it.1))
        {
            Some(flag) => Err(self.not_for_file(kind, flag)),
            None => Ok(()),
        }
    }

    pub fn read(&self, flags: AgentFlags, answer: Answer) -> Result<Report, Failure> {
        let body = match self.core_file()? {
            Some(file) => self
                .check_for_file("a core file", flags)
                .and_then(|()| self.read_core(file, answer))?,
            None => {
                let (way, moment) = self.way_to_running(flags)?;
                running::read(&self.target, way, moment, answer)?
            }
        };
        Ok(Report::new(body))
    }

    /// Refuses a core file, for which `flag` has no meaning.
    pub fn needs_running_jvm(&self, flag: &str) -> Result<(), Failure> {
        match self.core_file()? {
            Some(_) => Err(self.not_for_file("a core file", flag)),
            None => Ok(()),
        }
    }

    fn not_for_file(&self, kind: &str, flag: &str) -> Failure {
        Failure::usage(format!(
            "{} is {kind}, and {flag} needs a running JVM",
            input::name(Path::new(self.text()))
        ))
    }

    /// Refuses flags that do not go with a running JVM, or with each other.
    pub fn way_to_running(&self, flags: AgentFlags) -> Result<(Way, Moment), Failure> {
        if self.core_file()?.is_some() {
            self.check_for_file("a core file", flags)?;
        } else if self.java.is_some() {
            return Err(Failure::usage(
                "--java is for a core file; a running JVM has its JDK loaded, so leave it out",
            ));
        }
        let way = match (self.via, flags.first()) {
            (Way::Memory, Some(flag)) => {
                return Err(Failure::usage(format!(
                    "{flag} needs the agent; leave out either that or --via memory"
                )));
            }
            (_, Some(_)) => Way::Agent,
            (way, None) => way,
        };
        let moment = match self.pause {
            Some(_) if flags.snapshot => {
                return Err(Failure::usage(
                    "a snapshot is one moment already; leave out --pause",
                ));
            }
            Some(limit) => Moment::Paused(limit.min(LONGEST_PAUSE)),
            None if flags.snapshot => Moment::Snapshot,
            // What the application made during the count would be counted as live.
            None if flags.live => Moment::Paused(self.target.agent_timeout().min(LONGEST_PAUSE)),
            None => Moment::Running,
        };
        Ok((way, moment))
    }

    /// `None` if the target stands for a running JVM.
    fn core_file(&self) -> Result<Option<File>, Failure> {
        let (text, path) = (self.text(), Path::new(self.text()));
        if text.trim().bytes().all(|byte| byte.is_ascii_digit())
            || !path.exists() && !text.contains('/')
        {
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

    fn read_core(&self, file: File, answer: Answer) -> Result<Body, Failure> {
        let name = input::name(Path::new(self.text()));
        let progress = Progress::start(format_args!("reading {name}"));
        let core = CoreFile::open(file, self.java.as_deref())
            .map_err(|problem| Failure::usage(format!("{name} {problem}")))?;
        let opened = Opened {
            memory: &core,
            library: core.library,
            origin: Origin::at(Via::Core, core.time),
            pid: core.pid,
            host_pid: None,
            uptime: None,
            patience: None,
            spare_bytes: headroom::spare_bytes(),
            pace: None,
        };
        let answered = opened.read(&progress, answer);
        drop(progress);
        let losses: Vec<String> = core
            .losses()
            .iter()
            .map(|loss| format!("The core file {loss}."))
            .collect();
        let mut body = answered.map_err(|error| {
            Failure::usage(
                format!("{name} cannot be read: {error}.\n{}", losses.join("\n")).trim_end(),
            )
        })?;
        for loss in losses {
            note(format_args!("warning: {loss}"));
            if let Some((_, notes)) = pause_and_notes(&mut body) {
                notes.insert(0, loss);
            }
        }
        Ok(body)
    }
}
