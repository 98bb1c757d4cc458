//! Running the user's command for the search, and what those runs leave behind.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::built::Built;
use super::{Arguments, Compare, content};
use crate::attach::{Archiving, Launcher};
use crate::bisect::excerpt::Excerpts;
use crate::bisect::{Command, Plan, Seen, Step};
use crate::cli::outcome::Failure;
use crate::cli::progress::Progress;
use crate::cli::run::cannot_start;
use crate::os::children::{End, run_contained};
use crate::os::signals::Interrupt;
use crate::render::counted;
use crate::report::{Body, Run, RunOutput, Stack};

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

/// A run's result, as far as it is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fingerprint {
    Status(i32),
    Content(u64),
    NotWritten,
    TimedOut,
}

/// A run that has ended.
struct Ended {
    plan: Plan,
    /// `None` if it timed out.
    status: Option<ExitStatus>,
    /// Holds `stdout`, `stderr` and `built`.
    folder: TempDir,
}

impl Ended {
    fn badness(&self) -> u8 {
        self.status.map_or(2, |status| (!status.success()).into())
    }

    fn end(&self) -> String {
        match self.status.map(|status| (status.code(), status.signal())) {
            None => "timed out".to_owned(),
            Some((Some(code), _)) => format!("exit status {code}"),
            Some((None, signal)) => format!("signal {}", signal.unwrap_or_default()),
        }
    }

    fn last_words(&self) -> io::Result<(String, bool)> {
        content::last_words(self.folder.path(), LAST_LINES[usize::from(self.badness() > 0)])
    }
}

/// What qualifies a verdict.
#[derive(Default)]
struct Signs {
    reports: u64,
    missing_reports: u64,
    runs_without_jvm: u64,
    uncontrolled: BTreeSet<String>,
    ends: BTreeSet<String>,
    /// The digest of each run's standard output.
    printed: Vec<Option<u64>>,
}

pub struct Runs<'a> {
    arguments: &'a Arguments,
    progress: Progress,
    interrupt: Interrupt,
    launcher: Launcher,
    built: Option<Built>,
    /// The last run that gave each result.
    latest: HashMap<Fingerprint, Ended>,
    count: u64,
    seeds: HashSet<i64>,
    longest_success: Option<Duration>,
    signs: Signs,
}

impl Command for Runs<'_> {
    type Result = Fingerprint;
    type Error = Halt;

    fn run(&mut self, plan: &Plan, step: Step) -> Result<Seen<Fingerprint>, Halt> {
        let purpose = match step {
            Step::TrySeed => "trying",
            Step::Repeat => "repeating",
            Step::Narrow => "narrowing down with",
            Step::Confirm => "confirming with",
        };
        let (ended, reports) = self.execute(plan, purpose, &[])?;
        let printed = content::digest(&ended.folder.path().join("stdout"))?;
        let result = match (ended.status, &self.arguments.compare) {
            (None, _) => Fingerprint::TimedOut,
            (Some(status), Compare::Status) => Fingerprint::Status(status.into_raw()),
            (_, Compare::Stdout) => Fingerprint::Content(printed.unwrap_or_default()),
            (_, Compare::File(_)) => content::digest(&ended.folder.path().join("built"))?
                .map_or(Fingerprint::NotWritten, Fingerprint::Content),
        };
        match result {
            Fingerprint::TimedOut => {
                self.progress.note(format_args!("run {} timed out after {:.0?}", self.count, self.time_limit()));
            }
            Fingerprint::NotWritten => self.progress.note(format_args!("run {} built no such file", self.count)),
            _ => {}
        }
        let mut groups = Vec::new();
        for control in reports.into_iter().filter_map(|report| report?.control) {
            groups.extend(control.groups);
            // No application has these as keys.
            let is_internal = |class: &String| class.starts_with("jdk.internal.");
            self.signs.uncontrolled.extend(control.uncontrolled.into_iter().filter(|class| !is_internal(class)));
        }
        self.signs.printed.push(printed);
        self.signs.ends.insert(ended.end());
        let badness = ended.badness();
        self.latest.insert(result, ended);
        Ok(Seen { result, badness, groups })
    }
}

impl<'a> Runs<'a> {
    pub fn prepare(arguments: &'a Arguments) -> Result<Runs<'a>, Halt> {
        let interrupt = Interrupt::catch()?;
        let launcher = Launcher::new().map_err(Failure::usage)?;
        Archiving::of(&arguments.command).iter().for_each(crate::cli::outcome::note);
        let built = match &arguments.compare {
            Compare::File(path) => Some(Built::set_aside(path, &[launcher.folder(), &std::env::temp_dir()])?),
            _ => None,
        };
        let (progress, latest, seeds, signs) = (Progress::start(""), HashMap::new(), HashSet::new(), Signs::default());
        Ok(Runs {
            arguments,
            progress,
            interrupt,
            launcher,
            built,
            latest,
            count: 0,
            seeds,
            longest_success: None,
            signs,
        })
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn seeds(&self) -> u64 {
        self.seeds.len() as u64
    }

    /// The stacks that read the hashes of these groups, and whether they are all.
    pub fn trace(&mut self, plan: &Plan, groups: &[String]) -> Result<(Vec<Stack>, bool), Halt> {
        let (_, reports) = self.execute(plan, "recording reads with", groups)?;
        let is_whole = |run: &Run| run.stack_recording.as_ref().is_some_and(|recording| recording.overflowed == 0);
        let is_complete = reports.iter().all(|report| report.as_ref().is_some_and(is_whole));
        Ok((reports.into_iter().flatten().flat_map(|run| run.stacks).collect(), is_complete))
    }

    /// One run, and the report of each JVM in it.
    fn execute(&mut self, plan: &Plan, purpose: &str, reads: &[String]) -> Result<(Ended, Vec<Option<Run>>), Halt> {
        self.count += 1;
        self.seeds.insert(plan.seed);
        let mut message = format!("run {}: {purpose} seed {}", self.count, plan.seed);
        let mut options = vec![format!("seed={}", plan.seed)];
        if let Some((seed, groups)) = &plan.other {
            message += &format!(", and seed {seed} for {}", counted(groups.len() as u64, "class"));
            options.extend([format!("other-seed={seed}"), self.list("other-groups", groups)?]);
        }
        if !reads.is_empty() {
            options.push(self.list("reads", reads)?);
        }
        if self.progress.is_hidden() {
            self.progress.note(message)
        } else {
            self.progress.show(message)
        }

        let folder = tempfile::Builder::new().prefix(&format!("idhash-run-{}-", self.count)).tempdir()?;
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(folder.path().join(name)));
        let words = &self.arguments.command;
        // In a file, so that a program sees the same options in every run.
        let mut command = self.launcher.command(words, &[self.list("options", &options)?], &[]);
        command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?);
        self.built.iter().try_for_each(Built::prepare)?;
        let start = Instant::now();
        let end = run_contained(&mut command, self.time_limit(), &self.interrupt);
        if matches!(end, Ok(End::Exited(status)) if status.success()) {
            self.longest_success = self.longest_success.max(Some(start.elapsed()));
        }
        self.built.iter().try_for_each(|built| built.take(&folder.path().join("built")))?;
        let status = match end.map_err(|error| Failure::usage(cannot_start(words, &error).message))? {
            End::Exited(status) => Some(status),
            End::TimedOut => None,
            End::Interrupted(signal) => return Err(Halt::Interrupted(signal)),
        };
        let ended = Ended { plan: plan.clone(), status, folder };
        let reports = self.collect()?;
        if reports.is_empty() && self.count == 1 {
            return Err(Failure::usage(with_last_words(&Launcher::why_no_jvm(words), &ended)?).into());
        }
        Ok((ended, reports))
    }

    /// A seed can make the command hang, and the search then meets that hang a dozen times.
    fn time_limit(&self) -> Duration {
        let by_experience = self.longest_success.map(|longest| (20 * longest).max(Duration::from_secs(60)));
        self.arguments.timeout.or(by_experience).unwrap_or(Duration::from_secs(3600))
    }

    /// The agent option that names a file of these groups.
    fn list(&self, option: &str, groups: &[String]) -> io::Result<String> {
        let file = self.launcher.folder().join(option);
        fs::write(&file, groups.join("\n"))?;
        Ok(Launcher::option(option, file))
    }

    fn collect(&mut self) -> io::Result<Vec<Option<Run>>> {
        let reports = Vec::from_iter(self.launcher.collect()?.into_iter().map(|left| match left.report?.body {
            Body::Run(run) => Some(*run),
            _ => None,
        }));
        let whole = reports.iter().flatten().count();
        self.signs.reports += whole as u64;
        self.signs.missing_reports += (reports.len() - whole) as u64;
        self.signs.runs_without_jvm += u64::from(reports.is_empty());
        Ok(reports)
    }

    /// Keeps the last runs that gave these results, and shows where they differ.
    pub fn keep(&mut self, results: [Fingerprint; 2]) -> Result<Vec<RunOutput>, Halt> {
        let mut runs = results.map(|result| self.latest.remove(&result).expect("two different results of runs"));
        runs.sort_by_key(Ended::badness);
        let in_each = |name: &str| runs.each_ref().map(|run| run.folder.path().join(name));
        let (kept, Excerpts { first_line, texts }) = match self.arguments.compare {
            Compare::Stdout => content::first_difference(in_each("stdout"))?,
            Compare::File(_) => content::first_difference(in_each("built"))?,
            Compare::Status => {
                let (good, bad) = (runs[0].last_words()?, runs[1].last_words()?);
                (in_each(""), Excerpts { first_line: (good.1 && bad.1).then_some(1), texts: [good.0, bad.0] })
            }
        };
        let output = |((mut run, kept), excerpt): ((Ended, PathBuf), String)| {
            run.folder.disable_cleanup(true);
            let (seed, other_seed) = (run.plan.seed, run.plan.other.as_ref().map(|(seed, _)| *seed));
            RunOutput { seed, other_seed, end: run.end(), kept: kept.display().to_string(), excerpt, first_line }
        };
        Ok(runs.into_iter().zip(kept).zip(texts).map(output).collect())
    }

    /// Refuses an agreement of all runs that proves nothing, and gives the notes that qualify any other.
    pub fn doubt_agreement(&self, result: Fingerprint) -> Result<Vec<String>, Halt> {
        let (Signs { ends, printed, .. }, last) = (&self.signs, &self.latest[&result]);
        let refusal = match result {
            Fingerprint::TimedOut => Some((2, "every run timed out; --timeout allows more time")),
            _ if self.signs.reports == 0 => Some((3, "no JVM reported that its hashes were seeded")),
            Fingerprint::NotWritten => Some((2, NEVER_BUILT)),
            _ if self.signs.runs_without_jvm > 0 => Some((2, SKIPPED)),
            _ => None,
        };
        if let Some((status, reason)) = refusal {
            return Err(Failure { status, message: with_last_words(reason, last)? }.into());
        }
        let mut notes = Vec::new();
        if ends.len() > 1 {
            notes.push("the exit status was not the same in every run; try --compare status".to_owned());
        } else if last.badness() > 0 {
            notes.push(format!("every run ended with {}; check that the command works", last.end()));
        }
        if printed[0] == printed[1] && printed.iter().any(|digest| *digest != printed[0]) {
            notes.push("the standard output changed with the seed; try --compare stdout".to_owned());
        }
        Ok(notes)
    }

    /// What the seeds did not reach.
    pub fn gaps(&self) -> Vec<String> {
        let Signs { missing_reports, uncontrolled, .. } = &self.signs;
        let mut notes = Vec::new();
        if *missing_reports > 0 {
            notes.push(format!(
                "{} left no report; one that is killed does not name its classes, and one that outlives its run, as a \
                 build daemon does, keeps the seed that it started with",
                counted(*missing_reports, "JVM")
            ));
        }
        if let Some(first) = uncontrolled.first() {
            let objects = counted(uncontrolled.len() as u64, "Class object");
            notes.push(format!("in some runs the VM hashed {objects} before idhash could choose, such as {first}"));
        }
        notes
    }
}

const NEVER_BUILT: &str = "no run built the file or folder to compare. Check its path, and that it holds nothing that \
                           the command needs, since each run starts without it";

const SKIPPED: &str = "some runs started no JVM. If the command skips work that is up to date, make it clean first";

fn with_last_words(reason: &str, run: &Ended) -> io::Result<String> {
    let words: String = run.last_words()?.0.lines().map(|line| format!("\n  | {line}")).collect();
    Ok(format!("{reason}\nThe last run: {}{words}", run.end()))
}
