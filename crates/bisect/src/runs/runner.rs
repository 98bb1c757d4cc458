//! Making each run, or taking it from the state of an earlier search.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use idhash_header::vm::{class_name, roles};
use idhash_process::attach::{Archiving, Launcher, Left};
use idhash_process::os::children::{End, run_contained, why_not_started};
use idhash_process::os::process::Process;
use idhash_process::os::signals::Interrupt;
use idhash_report::Body;
use idhash_report::render::bisect::{Notice, Refusal, Remark, Sheltered};
use tempfile::TempDir;

use super::build_tool::{self, Tool};
use super::built::{self, Built};
use super::ended::{Ended, Jvm, Record};
use super::job::Job;
use super::journal::Journal;
use super::shelter::{self, Shelter};
use super::test_reports::TestReports;
use crate::error::{Error, Halt, unless_stopped};
use crate::request::{Compare, Listener, Request};

/// Of the time limit, a tenth and at most this much is kept for ending the last run and writing the report.
const MOST_RESERVED: Duration = Duration::from_secs(30);

enum Stop {
    Signal(i32),
    TimeLimit,
}

pub struct Runner<'a> {
    pub request: &'a Request,
    listener: &'a dyn Listener,
    interrupt: Interrupt,
    deadline: Option<Instant>,
    stop: Option<Stop>,
    journal: Option<Journal>,
    /// A run that has been made ahead of its turn, and the key of its job.
    previewed: Option<(u64, Ended)>,

    built: Option<Built>,
    reports: Option<TestReports>,
    shelter: Shelter,
    launcher: Launcher,
    /// The build daemons that runs have started, and later runs use.
    daemons: Vec<Process>,
    /// Whether the command has been seen to build everything, here.
    has_built: bool,
    longest: Option<Duration>,

    count: u64,
    recalled: u64,
    silent_jvms: u64,
    uncontrolled: BTreeSet<String>,
}

impl<'a> Runner<'a> {
    pub fn new(request: &'a Request, listener: &'a dyn Listener) -> Result<Runner<'a>, Error> {
        let deadline = request
            .time_limit
            .and_then(|limit| Instant::now().checked_add(limit - (limit / 10).min(MOST_RESERVED)));
        let interrupt = Interrupt::catch()?;
        let launcher = Launcher::new().map_err(Refusal::Launch)?;
        match Archiving::of(&request.command) {
            Some(Archiving::Only(flag)) => {
                return Err(Refusal::RefusesAgents { flag }.into());
            }
            Some(archiving) => listener.tell(Notice::Launch(archiving.to_string())),
            None => {}
        }
        let compared = match &request.compare {
            Some(Compare::File(path)) => built::place_of(path).ok(),
            _ => None,
        };
        shelter::recover(compared.as_deref(), listener);
        let mut runner = Runner {
            request,
            listener,
            interrupt,
            deadline,
            stop: None,
            journal: None,
            previewed: None,
            built: None,
            reports: None,
            shelter: Shelter::new(&launcher)?,
            launcher,
            daemons: Vec::new(),
            has_built: false,
            longest: None,
            count: 0,
            recalled: 0,
            silent_jvms: 0,
            uncontrolled: BTreeSet::new(),
        };
        runner.shelter_files()?;
        if let Some(folder) = &request.state {
            runner.journal = Some(Journal::open(request, folder)?);
        }
        Ok(runner)
    }

    fn shelter_files(&mut self) -> Result<(), Error> {
        match &self.request.compare {
            Some(Compare::File(path)) => {
                let ours = Vec::from_iter(
                    [self.launcher.folder(), &std::env::temp_dir()]
                        .map(Path::to_owned)
                        .into_iter()
                        .chain(self.request.state.clone()),
                );
                let built = Built::set_aside(path, &ours, &mut self.shelter, self.listener);
                self.built = Some(built?);
            }
            Some(Compare::Tests(root)) => {
                self.reports = Some(TestReports::watch(
                    root.as_deref(),
                    usize::MAX,
                    &mut self.shelter,
                )?)
            }
            // The command may have no tests at all, so a huge folder is not searched to its end.
            None => self.reports = Some(TestReports::watch(None, 1_000_000, &mut self.shelter)?),
            Some(Compare::Status | Compare::Stdout) => {}
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn tell(&self, notice: Notice) {
        self.listener.tell(notice);
    }

    pub fn signal(&self) -> Option<i32> {
        match self.stop {
            Some(Stop::Signal(signal)) => Some(signal),
            _ => None,
        }
    }

    pub fn why_stopped(&self) -> Option<Remark> {
        Some(match self.stop.as_ref()? {
            Stop::Signal(_) => Remark::Interrupted,
            Stop::TimeLimit => Remark::OutOfTime {
                has_state: self.journal.is_some(),
            },
        })
    }

    /// Whether this job writes test reports; `None` if the search was stopped. The run counts for the job's next turn.
    pub fn preview(&mut self, job: Job) -> Result<Option<bool>, Error> {
        let key = job.key();
        let Some(ended) = unless_stopped(self.run(job))? else {
            return Ok(None);
        };
        let has_tests = ended.has_tests();
        if !has_tests {
            self.put_back_reports();
        }
        self.previewed = Some((key, ended));
        Ok(Some(has_tests))
    }

    pub fn run(&mut self, job: Job) -> Result<Ended, Halt> {
        if let Some((_, ended)) = self.previewed.take().filter(|(key, _)| *key == job.key()) {
            return Ok(ended);
        }
        if let Some(signal) = self.interrupt.take() {
            self.stop = Some(Stop::Signal(signal));
        }
        if self.stop.is_some() {
            return Err(Halt::Stopped);
        }
        let place = self
            .journal
            .as_mut()
            .map(|journal| journal.next_place(job.key()));
        let recalled = match &place {
            Some(place) => Journal::recall(place, self.new_folder()?),
            None => None,
        };
        self.recalled += u64::from(recalled.is_some());
        let ended = match recalled {
            Some(ended) => ended,
            None => {
                let ended = self.execute(&job)?;
                if self.count == 0 && ended.had_no_jvm() && ended.status().is_some() {
                    let cause = Refusal::Launch(Launcher::why_no_jvm(&job.words));
                    return Err(ended.with_its_end(cause).into());
                }
                if let Some((journal, place)) = self.journal.as_mut().zip(place) {
                    journal.keep(&place, &ended)?;
                }
                ended
            }
        };
        self.count += 1;
        self.note_gaps(&ended.record, job.keying.by_test);
        Ok(ended)
    }

    fn new_folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix(&format!("idhash-run-{}-", self.count + 1))
            .tempdir()
    }

    fn execute(&mut self, job: &Job) -> Result<Ended, Halt> {
        let (start, timeout) = (Instant::now(), self.timeout());
        let time_left = self.deadline.map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(start)
        });
        if time_left.is_zero() {
            return Err(self.halt(Stop::TimeLimit));
        }
        self.listener.on_run(self.count + 1, &job.errand);
        let folder = self.new_folder()?;
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(folder.path().join(name)));
        let mut command = self.command(job)?;
        command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?);
        self.built.iter().try_for_each(Built::prepare)?;
        self.reports.iter_mut().for_each(TestReports::clear);

        let end = run_contained(&mut command, timeout.min(time_left), &self.interrupt);
        let (jvms, silent_jvms) = self.collect(job)?;
        self.built
            .iter()
            .try_for_each(|built| built.take(&folder.path().join("built")))?;
        let status =
            match end.map_err(|error| Refusal::Launch(why_not_started(&job.words[0], &error)))? {
                End::Exited(status) => Some(status),
                End::TimedOut if time_left <= timeout => return Err(self.halt(Stop::TimeLimit)),
                End::TimedOut => None,
                End::Interrupted(signal) => return Err(self.halt(Stop::Signal(signal))),
            };
        match status {
            // A suite with a broken test never succeeds.
            Some(status) if status.success() || job.keying.by_test => {
                self.longest = self.longest.max(Some(start.elapsed()))
            }
            Some(_) => {}
            None => self.tell(Notice::TimedOut {
                run: self.count + 1,
                after: timeout,
            }),
        }
        // Gradle fails for a failed test, and finds out by itself what is left to build.
        let is_gradle = matches!(Tool::of(&job.words), Some((Tool::Gradle, _)));
        self.has_built |=
            job.words == self.request.command && status.is_some_and(|it| it.success() || is_gradle);
        let reports = self
            .reports
            .as_mut()
            .map(TestReports::read)
            .transpose()?
            .unwrap_or_default();
        Ok(Ended {
            folder,
            record: Record {
                status: status.map(ExitStatusExt::into_raw),
                jvms,
                silent_jvms,
                reports,
            },
        })
    }

    fn halt(&mut self, stop: Stop) -> Halt {
        self.stop = Some(stop);
        Halt::Stopped
    }

    fn command(&self, job: &Job) -> io::Result<Command> {
        let mut words = job.words.clone();
        if job.may_reuse_build && self.has_built {
            words = build_tool::reusing_build(&words);
        }
        words = build_tool::with_fresh_tests(&words, self.launcher.folder())?;
        if job.keeps_going {
            words = build_tool::with_gradle_options(&words, &["--continue".as_ref()]);
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if let Some(seeding) = &job.seeding {
            let mut options = job.keying.agent_options();
            options.push(format!("seed={}", seeding.seed));
            let others = Vec::from_iter(
                seeding
                    .others
                    .iter()
                    .map(|(group, seed)| format!("{seed} {group}")),
            );
            for (option, lines) in [("group-seeds", &others), ("reads", &job.reads)] {
                if !lines.is_empty() {
                    options.push(self.list(option, lines)?);
                }
            }
            // In a file, so that a program sees the same options in every run.
            command = self
                .launcher
                .command(&words, &[self.list("options", &options)?], &[]);
        }
        // These reach a build tool inside a script too.
        if job.forgives {
            build_tool::add_option(
                &mut command,
                "MAVEN_OPTS",
                "-Dmaven.test.failure.ignore=true",
            );
        }
        if job.keeps_going {
            build_tool::add_option(
                &mut command,
                "GRADLE_OPTS",
                "-Dorg.gradle.caching=false -Dorg.gradle.continue=true",
            );
        }
        Ok(command)
    }

    /// A seed can make the command hang, and the search then meets that hang a dozen times.
    fn timeout(&self) -> Duration {
        let by_experience = self
            .longest
            .map(|longest| (20 * longest).max(Duration::from_secs(60)));
        self.request
            .timeout
            .or(by_experience)
            .unwrap_or(Duration::from_secs(3600))
    }

    /// The agent option that names a file of these lines.
    fn list(&self, option: &str, lines: &[String]) -> io::Result<String> {
        let file = self.launcher.folder().join(option);
        fs::write(&file, lines.join("\n"))?;
        Ok(Launcher::option(option, file))
    }

    /// The JVMs that left a report, and how many did not.
    fn collect(&mut self, job: &Job) -> io::Result<(Vec<Jvm>, u64)> {
        // Tests run in JVMs of their own, but what a build prints or writes can come from its daemon.
        let needs_daemon_seeded = matches!(
            self.request.compare,
            Some(Compare::Stdout | Compare::File(_))
        );
        let keeps_daemons =
            !needs_daemon_seeded && !job.words.iter().any(|word| word == "--no-daemon");
        let is_kept = |jvm: &Process| keeps_daemons && build_tool::is_daemon(&jvm.arguments());
        let (kept, ended): (Vec<_>, Vec<_>) =
            self.launcher.running().into_iter().partition(is_kept);
        self.daemons.extend(kept);
        self.launcher.stop(&ended);
        let (mut jvms, mut silent) = (Vec::new(), 0);
        for Left { pid, report } in self.launcher.collect()? {
            match report.map(|report| report.body) {
                Some(Body::Run(run)) => jvms.push(Jvm::of(*run)),
                _ => silent += u64::from(!self.daemons.contains(&Process { pid })),
            }
        }
        Ok((jvms, silent))
    }

    fn note_gaps(&mut self, record: &Record, is_of_tests: bool) {
        // No application has these as keys, and the threads of a test runner race to load the others.
        let is_runners = |class: &str| class_name::is_of_jdk(class) || roles::is_tooling(class);
        let is_visible = |class: &&String| {
            !(class.starts_with("jdk.internal.") || is_of_tests && is_runners(class))
        };
        let uncontrolled = record
            .jvms
            .iter()
            .filter(|jvm| !jvm.is_build_tool())
            .flat_map(|jvm| &jvm.uncontrolled);
        self.uncontrolled
            .extend(uncontrolled.filter(is_visible).cloned());
        self.silent_jvms += record.silent_jvms;
    }

    /// What the seeds did not reach, and where the runs came from.
    pub fn remarks(&self) -> Vec<Remark> {
        let mut remarks = Vec::new();
        if self.silent_jvms > 0 {
            remarks.push(Remark::SilentJvms(self.silent_jvms));
        }
        if let Some(example) = self.uncontrolled.first().cloned() {
            remarks.push(Remark::Uncontrolled {
                classes: self.uncontrolled.len() as u64,
                example,
            });
        }
        if self.recalled > 0 {
            remarks.push(Remark::Recalled {
                runs: self.recalled,
            });
        }
        remarks
    }

    fn put_back_reports(&mut self) {
        if let Some(mut reports) = self.reports.take() {
            let restored = reports.restore(&self.shelter);
            self.check_restored(Sheltered::TestReports, restored);
        }
    }

    fn check_restored(&mut self, what: Sheltered, restored: io::Result<()>) {
        if let Err(error) = restored {
            self.shelter.keep();
            let folder = self.shelter.folder().to_owned();
            self.tell(Notice::CannotPutBack(what, folder, error));
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        // A daemon would take its seed into the user's next build, and could still write a report.
        self.launcher.stop(&self.daemons);
        self.put_back_reports();
        if let Some(built) = self.built.take() {
            self.check_restored(Sheltered::ComparedFile, built.restore());
        }
    }
}
