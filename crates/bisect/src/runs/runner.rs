//! Running the user's command under a plan, and what such a run leaves behind.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{Arguments, Compare, content, replay};
use crate::cli::build_tool;
use crate::cli::outcome::{Failure, note};
use crate::cli::progress::Progress;
use crate::cli::run::cannot_start;
use idhash_bisect::Plan;
use idhash_bisect::readers::Trace;
use idhash_header::vm::{class_name, roles};
use idhash_process::attach::{Archiving, Launcher, Left};
use idhash_process::os::children::{End, run_contained};
use idhash_process::os::process::Process;
use idhash_process::os::signals::Interrupt;
use idhash_report::render::counted;
use idhash_report::{Body, Run};

/// The lines shown of the end of a run that went well, and of one that did not.
const LAST_LINES: [usize; 2] = [8, 24];

pub enum Halt {
    Failed(Failure),
    Interrupted(i32),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Halt {
        Halt::Failed(Failure::usage(format!("cannot keep or read what the command wrote: {error}")))
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Halt {
        Halt::Failed(failure)
    }
}

/// One run to make.
pub struct Job<'a> {
    pub words: &'a [OsString],
    /// Without one, the command runs without the agent.
    pub plan: Option<&'a Plan>,
    /// The groups whose reads are recorded.
    pub reads: &'a [String],
    /// A build tool is told to go on after a failed test.
    pub keeps_going: bool,
    pub purpose: String,
    /// About how many runs come after it.
    pub left: usize,
}

/// A run that has ended.
pub struct Ended {
    /// `None` if it timed out.
    pub status: Option<ExitStatus>,
    /// Holds `stdout` and `stderr`.
    pub folder: TempDir,
    /// The report of each JVM that left one.
    pub jvms: Vec<Run>,
    /// How many JVMs left none, not counting build daemons.
    pub silent_jvms: u64,
}

impl Ended {
    pub fn badness(&self) -> u8 {
        self.status.map_or(2, |status| (!status.success()).into())
    }

    pub fn end(&self) -> String {
        match self.status.map(|status| (status.code(), status.signal())) {
            None => "timed out".to_owned(),
            Some((Some(code), _)) => format!("exit status {code}"),
            Some((None, signal)) => format!("signal {}", signal.unwrap_or_default()),
        }
    }

    pub fn last_words(&self) -> io::Result<(String, bool)> {
        content::last_words(self.folder.path(), LAST_LINES[usize::from(self.badness() > 0)])
    }

    /// An error that shows how this run ended.
    pub fn refusal(&self, status: u8, reason: &str) -> Halt {
        let last = self.last_words().map(|(words, _)| words).unwrap_or_default();
        let words: String = last.lines().map(|line| format!("\n  | {line}")).collect();
        Failure { status, message: format!("{reason}\nThe last run: {}{words}", self.end()) }.into()
    }

    pub fn had_no_jvm(&self) -> bool {
        self.jvms.is_empty() && self.silent_jvms == 0
    }

    /// Adds what the JVMs recorded, and tells whether that is all that happened.
    pub fn add_to(self, trace: &mut Trace) -> bool {
        let is_whole = |jvm: &Run| jvm.stack_recording.as_ref().is_some_and(|recording| recording.overflowed == 0);
        let is_complete = self.silent_jvms == 0 && self.jvms.iter().all(is_whole);
        for jvm in self.jvms {
            trace.stacks.extend(jvm.stacks);
            trace.iterations.extend(jvm.control.into_iter().flat_map(|control| control.iterations));
        }
        is_complete
    }
}

pub fn is_build_tool(jvm: &Run) -> bool {
    jvm.vm.main.as_deref().is_some_and(roles::is_build_tool)
}

pub struct Runner<'a> {
    arguments: &'a Arguments,
    progress: Progress,
    interrupt: Interrupt,
    launcher: Launcher,
    count: u64,
    seeds: HashSet<i64>,
    longest: Option<Duration>,
    /// The build daemons that runs have started, and later runs use.
    daemons: Vec<Process>,
    silent_jvms: u64,
    uncontrolled: BTreeSet<String>,
}

impl<'a> Runner<'a> {
    pub fn new(arguments: &'a Arguments) -> Result<Runner<'a>, Halt> {
        let interrupt = Interrupt::catch()?;
        let launcher = Launcher::new().map_err(Failure::usage)?;
        match Archiving::of(&arguments.command) {
            Some(Archiving::Only(flag)) => {
                return Err(
                    Failure::usage(format!("a JVM with {flag} refuses every agent, so no seed reaches it")).into()
                );
            }
            found => found.iter().for_each(note),
        }
        let (seeds, longest, daemons, uncontrolled) = Default::default();
        let progress = Progress::start("");
        Ok(Runner {
            arguments,
            progress,
            interrupt,
            launcher,
            count: 0,
            seeds,
            longest,
            daemons,
            silent_jvms: 0,
            uncontrolled,
        })
    }

    pub fn folder(&self) -> &Path {
        self.launcher.folder()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn seeds(&self) -> u64 {
        self.seeds.len() as u64
    }

    pub fn say(&self, message: impl Display) {
        self.progress.note(message);
    }

    /// What, beside the seed, decides the hashes and orders of every run: the name and the value of each option.
    fn keying(&self) -> Vec<(&'static str, &'static str)> {
        let shuffle = self.arguments.shuffles_methods().then_some(("shuffle", "methods"));
        shuffle.into_iter().chain(self.compares_tests().then_some(("key", "test"))).collect()
    }

    fn compares_tests(&self) -> bool {
        matches!(self.arguments.compare, Compare::Tests(_))
    }

    /// The shell command that runs these words under this seed.
    pub fn replay(&self, seed: i64, words: &[OsString]) -> String {
        replay::command(seed, &self.keying(), words)
    }

    pub fn run(&mut self, job: Job) -> Result<Ended, Halt> {
        self.count += 1;
        self.seeds.extend(job.plan.map(|plan| plan.seed));
        let left =
            if job.left == 0 { String::new() } else { format!("; about {} left", counted(job.left as u64, "run")) };
        let message = format!("run {}: {}{left}", self.count, job.purpose);
        if self.progress.is_hidden() {
            self.progress.note(message)
        } else {
            self.progress.show(message)
        }

        let folder = tempfile::Builder::new().prefix(&format!("idhash-run-{}-", self.count)).tempdir()?;
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(folder.path().join(name)));
        let mut command = self.command(&job)?;
        command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?);
        let (start, limit) = (Instant::now(), self.time_limit());
        let end = run_contained(&mut command, limit, &self.interrupt);
        let (jvms, silent_jvms) = self.collect(job.words)?;
        let status = match end.map_err(|error| Failure::usage(cannot_start(job.words, &error).message))? {
            End::Exited(status) => Some(status),
            End::TimedOut => None,
            End::Interrupted(signal) => return Err(Halt::Interrupted(signal)),
        };
        match status {
            // A suite with a broken test never succeeds.
            Some(status) if status.success() || self.compares_tests() => {
                self.longest = self.longest.max(Some(start.elapsed()));
            }
            Some(_) => {}
            None => self.say(format_args!("run {} timed out after {limit:.0?}", self.count)),
        }
        self.silent_jvms += silent_jvms;
        let ended = Ended { status, folder, jvms, silent_jvms };
        if ended.had_no_jvm() && self.count == 1 {
            return Err(ended.refusal(2, &Launcher::why_no_jvm(job.words)));
        }
        Ok(ended)
    }

    fn command(&self, job: &Job) -> io::Result<Command> {
        let mut words = build_tool::with_fresh_tests(job.words, self.folder())?;
        if job.keeps_going {
            words = build_tool::with_gradle_options(&words, &["--continue".as_ref()]);
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if let Some(plan) = job.plan {
            let mut options = vec![format!("seed={}", plan.seed)];
            options.extend(self.keying().iter().map(|(name, value)| format!("{name}={value}")));
            let others = Vec::from_iter(plan.others.iter().map(|(group, seed)| format!("{seed} {group}")));
            for (option, lines) in [("group-seeds", &others[..]), ("reads", job.reads)] {
                options.extend((!lines.is_empty()).then(|| self.list(option, lines)).transpose()?);
            }
            // In a file, so that a program sees the same options in every run.
            command = self.launcher.command(&words, &[self.list("options", &options)?], &[]);
        }
        // These reach a build tool inside a script too.
        if job.keeps_going {
            build_tool::add_option(&mut command, "MAVEN_OPTS", "-Dmaven.test.failure.ignore=true");
            build_tool::add_option(
                &mut command,
                "GRADLE_OPTS",
                "-Dorg.gradle.caching=false -Dorg.gradle.continue=true",
            );
        }
        Ok(command)
    }

    /// A seed can make the command hang, and the search then meets that hang a dozen times.
    fn time_limit(&self) -> Duration {
        let by_experience = self.longest.map(|longest| (20 * longest).max(Duration::from_secs(60)));
        self.arguments.timeout.or(by_experience).unwrap_or(Duration::from_secs(3600))
    }

    /// The agent option that names a file of these lines.
    fn list(&self, option: &str, lines: &[String]) -> io::Result<String> {
        let file = self.folder().join(option);
        fs::write(&file, lines.join("\n"))?;
        Ok(Launcher::option(option, file))
    }

    fn collect(&mut self, words: &[OsString]) -> io::Result<(Vec<Run>, u64)> {
        // Tests run in JVMs of their own, but what a build prints or writes can come from its daemon.
        let needs_daemon_seeded = matches!(self.arguments.compare, Compare::Stdout | Compare::File(_));
        let keeps_daemons = !needs_daemon_seeded && !words.iter().any(|word| word == "--no-daemon");
        let is_kept = |jvm: &Process| keeps_daemons && build_tool::is_daemon(&jvm.arguments());
        let (kept, ended): (Vec<_>, Vec<_>) = self.launcher.running().into_iter().partition(is_kept);
        self.daemons.extend(kept);
        self.launcher.stop(&ended);
        let (mut jvms, mut silent) = (Vec::new(), 0);
        for Left { pid, report } in self.launcher.collect()? {
            match report.map(|report| report.body) {
                Some(Body::Run(run)) => jvms.push(*run),
                _ => silent += u64::from(!self.daemons.contains(&Process { pid })),
            }
        }
        let uncontrolled = jvms.iter().filter(|jvm| !is_build_tool(jvm)).flat_map(|jvm| &jvm.control);
        // No application has these as keys, and the threads of a test runner race to load the others.
        let is_runners = |class: &str| class_name::is_of_jdk(class) || roles::is_tooling(class);
        let is_of_tests = self.compares_tests();
        let is_visible = |class: &&String| !(class.starts_with("jdk.internal.") || is_of_tests && is_runners(class));
        self.uncontrolled.extend(uncontrolled.flat_map(|control| &control.uncontrolled).filter(is_visible).cloned());
        Ok((jvms, silent))
    }

    /// What the seeds did not reach.
    pub fn gaps(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.silent_jvms > 0 {
            let jvms = counted(self.silent_jvms, "JVM");
            notes.push(format!("{jvms} left no report; one that crashes or is killed does not name its classes"));
        }
        if let Some(first) = self.uncontrolled.first() {
            let objects = counted(self.uncontrolled.len() as u64, "Class object");
            notes.push(format!("in some runs the VM hashed {objects} before idhash could choose, such as {first}"));
        }
        notes
    }
}

impl Drop for Runner<'_> {
    /// A daemon would take its seed into the user's next build.
    fn drop(&mut self) {
        self.launcher.stop(&self.daemons);
    }
}
