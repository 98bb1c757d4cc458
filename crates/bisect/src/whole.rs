//! The search for a command that has one result: its exit status, its output, or a file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use super::built::Built;
use super::runner::{Ended, Halt, Job, Runner, is_build_tool};
use super::test_reports::Listing;
use super::{Arguments, Compare, MISSING_READS, content};
use crate::cli::build_tool;
use idhash_bisect::excerpt::Excerpts;
use idhash_bisect::readers::Trace;
use idhash_bisect::{self as bisect, Command, Dependence, Plan, Seen, Step, Verdict};
use idhash_report::render::counted;
use idhash_report::{Bisect, BisectOutcome, RunOutput};

/// How many files are looked at only to see whether the command writes test reports.
const MAX_LISTED: usize = 200_000;

/// A run's result, as far as it is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fingerprint {
    Status(i32),
    Content(u64),
    NotWritten,
    TimedOut,
}

/// What qualifies a verdict.
#[derive(Default)]
struct Signs {
    has_report: bool,
    has_run_without_jvm: bool,
    has_passed: bool,
    writes_test_reports: bool,
    /// How many JVMs of each main class the first run started, and one that a later run started fewer of.
    first_jvms: Option<BTreeMap<String, usize>>,
    dropped_jvm: Option<String>,
    has_gradle: bool,
    /// A daemon of Gradle's ended with its run, and so had that run's seed.
    has_fresh_daemon: bool,
    /// Some JVM was not a build tool's own.
    has_other_jvm: bool,
    ends: BTreeSet<String>,
    /// The digest of each run's standard output.
    printed: Vec<Option<u64>>,
}

struct Whole<'a> {
    arguments: &'a Arguments,
    words: Vec<OsString>,
    runner: Runner<'a>,
    built: Option<Built>,
    /// The last run that gave each result.
    latest: HashMap<Fingerprint, (Plan, Ended)>,
    signs: Signs,
}

/// However it ends, the user's files are back in place by then.
pub fn investigate(arguments: &Arguments) -> Result<Bisect, Halt> {
    let runner = Runner::new(arguments)?;
    let built = match &arguments.compare {
        Compare::File(path) => Some(Built::set_aside(path, &[runner.folder(), &std::env::temp_dir()])?),
        _ => None,
    };
    // What a build prints or writes can come from Gradle's own JVM, and from any task.
    let afresh = ["--no-daemon".as_ref(), "--rerun-tasks".as_ref()];
    let options = if arguments.compare == Compare::Status { &[][..] } else { &afresh };
    let words = build_tool::with_gradle_options(&arguments.command, options);
    let mut whole = Whole { arguments, words, runner, built, latest: HashMap::new(), signs: Signs::default() };
    let verdict = bisect::search(&mut whole, arguments.seeds)?;
    let mut report = arguments.report();
    match verdict {
        Verdict::Independent(result) => whole.doubt_agreement(result, &mut report)?,
        Verdict::Unstable(results) => {
            report.outcome = BisectOutcome::Unstable;
            report.outputs = whole.keep(results)?;
            report.notes.push(whole.why_unstable());
        }
        Verdict::Dependent(dependence) => {
            report.outcome = BisectOutcome::Dependent;
            report.replay = Some(whole.runner.replay(dependence.bad_seed, &whole.words));
            whole.blame(&dependence, &mut report)?;
            report.outputs = whole.keep(dependence.results)?;
        }
    }
    report.notes.extend(whole.signs.writes_test_reports.then(|| TRY_TESTS.to_owned()));
    report.notes.extend(whole.runner.gaps());
    (report.runs, report.seeds) = (whole.runner.count(), whole.runner.seeds());
    Ok(report)
}

impl Command for Whole<'_> {
    type Result = Fingerprint;
    type Error = Halt;

    fn run(&mut self, plan: &Plan, step: Step, left: usize) -> Result<Seen<Fingerprint>, Halt> {
        let purpose = match step {
            Step::TrySeed => "trying",
            Step::Repeat => "repeating",
            Step::Narrow => "narrowing down with",
            Step::Confirm => "confirming with",
        };
        let before = (self.runner.count() == 0).then(|| Listing::of(Path::new("."), MAX_LISTED));
        let mut ended = self.execute(plan, purpose, &[], left)?;
        if before.is_some_and(|before| !Listing::of(Path::new("."), MAX_LISTED).reports_since(&before).is_empty()) {
            self.signs.writes_test_reports = true;
            self.runner.say(TRY_TESTS);
        }
        let printed = content::digest(&ended.folder.path().join("stdout"))?;
        let result = match (ended.status, &self.arguments.compare) {
            (None, _) => Fingerprint::TimedOut,
            (_, Compare::Stdout) => Fingerprint::Content(printed.unwrap_or_default()),
            (_, Compare::File(_)) => content::digest(&ended.folder.path().join("built"))?
                .map_or(Fingerprint::NotWritten, Fingerprint::Content),
            (Some(status), _) => Fingerprint::Status(status.into_raw()),
        };
        if result == Fingerprint::NotWritten {
            self.runner.say(format_args!("run {} built no such file", self.runner.count()));
        }
        self.signs.note(&ended, printed);
        let groups = ended.jvms.drain(..).flat_map(|jvm| jvm.control).flat_map(|control| control.groups).collect();
        let badness = ended.badness();
        self.latest.insert(result, (plan.clone(), ended));
        Ok(Seen { result, badness, groups })
    }
}

impl Signs {
    fn note(&mut self, ended: &Ended, printed: Option<u64>) {
        self.has_report |= !ended.jvms.is_empty();
        self.has_run_without_jvm |= ended.had_no_jvm();
        self.has_passed |= ended.badness() == 0;
        self.printed.push(printed);
        self.ends.insert(ended.end());
        let mut jvms: BTreeMap<String, usize> = BTreeMap::new();
        for jvm in &ended.jvms {
            // Surefire's jar has the date in its name, and temporary folders have other names in each run.
            let main = jvm.vm.main.as_deref().and_then(|main| main.rsplit('/').next()).unwrap_or("an unnamed JVM");
            let main =
                if main.ends_with(".jar") { main.replace(|c: char| c.is_ascii_digit(), "") } else { main.into() };
            self.has_gradle |= is_build_tool(jvm) && main.contains("gradle");
            self.has_fresh_daemon |= main.ends_with("GradleDaemon");
            // Whether a build tool starts a daemon or a probe depends on what it has from earlier builds.
            if !is_build_tool(jvm) {
                *jvms.entry(main).or_default() += 1;
            }
        }
        self.has_other_jvm |= !jvms.is_empty();
        let first = self.first_jvms.get_or_insert_with(|| jvms.clone());
        let dropped = first.iter().find(|(main, count)| jvms.get(*main).unwrap_or(&0) < count);
        self.dropped_jvm = self.dropped_jvm.take().or(dropped.map(|(main, _)| main.clone()));
    }
}

impl Whole<'_> {
    fn execute(&mut self, plan: &Plan, purpose: &str, reads: &[String], left: usize) -> Result<Ended, Halt> {
        let mut purpose = format!("{purpose} seed {}", plan.seed);
        if let Some(seed) = plan.others.values().next() {
            purpose += &format!(", and seed {seed} for {}", counted(plan.others.len() as u64, "class"));
        }
        self.built.iter().try_for_each(Built::prepare)?;
        let ended =
            self.runner.run(Job { words: &self.words, plan: Some(plan), reads, keeps_going: false, purpose, left });
        let leftover = tempfile::tempdir()?;
        let folder = ended.as_ref().map_or(leftover.path(), |ended| ended.folder.path());
        self.built.iter().try_for_each(|built| built.take(&folder.join("built")))?;
        ended
    }

    fn blame(&mut self, dependence: &Dependence<Fingerprint>, report: &mut Bisect) -> Result<(), Halt> {
        let Dependence { culprits, changed, good_seed, .. } = dependence;
        if culprits.is_empty() {
            report.notes.push("no small set of the classes that the JVMs reported explains the difference".to_owned());
            return Ok(());
        }
        let (mut trace, mut is_complete) = (Trace::default(), false);
        // A JVM that hangs or crashes under the bad seed has told nothing.
        for plan in [changed, &Plan::of(*good_seed)] {
            if trace.stacks.is_empty() {
                is_complete = self.execute(plan, "recording reads with", culprits, 0)?.add_to(&mut trace);
            }
        }
        report.culprits = culprits.iter().map(|group| trace.culprit(group)).collect();
        if !is_complete || report.culprits.iter().any(|culprit| culprit.stacks.is_empty()) {
            report.notes.push(MISSING_READS.to_owned());
        }
        if dependence.is_partial {
            report.notes.push("the result also depends on other classes; mend this, and bisect again".into());
        }
        Ok(())
    }

    /// Keeps the last runs that gave these results, and shows where they differ.
    fn keep(&mut self, results: [Fingerprint; 2]) -> Result<Vec<RunOutput>, Halt> {
        let mut runs = results.map(|result| self.latest.remove(&result).expect("two different results of runs"));
        runs.sort_by_key(|(_, run)| run.badness());
        let in_each = |name: &str| runs.each_ref().map(|(_, run)| run.folder.path().join(name));
        let (kept, Excerpts { first_line, texts, entry }) = match self.arguments.compare {
            Compare::Stdout => content::first_difference(in_each("stdout"))?,
            Compare::File(_) => content::first_difference(in_each("built"))?,
            _ => {
                let (good, bad) = (runs[0].1.last_words()?, runs[1].1.last_words()?);
                let first_line = (good.1 && bad.1).then_some(1);
                (in_each(""), Excerpts { first_line, texts: [good.0, bad.0], entry: None })
            }
        };
        let sides = runs.into_iter().zip(kept).zip(texts).map(|(((plan, mut run), kept), excerpt)| {
            run.folder.disable_cleanup(true);
            let (seed, other_seed, kept) = (plan.seed, plan.others.into_values().next(), kept.display().to_string());
            RunOutput { seed, other_seed, end: run.end(), kept, excerpt, first_line, entry: entry.clone() }
        });
        Ok(sides.collect())
    }

    fn why_unstable(&self) -> String {
        let remedy = match self.arguments.shuffles_methods() {
            true => "Hold that still, or compare a result that it does not reach",
            false => "If it is the order in which reflection lists methods, --shuffle methods finds it",
        };
        format!("something else varies, such as thread timing, the clock, or what an earlier run left behind. {remedy}")
    }

    /// All runs gave this result. That can prove nothing, or less than it seems to.
    fn doubt_agreement(&self, result: Fingerprint, report: &mut Bisect) -> Result<(), Halt> {
        let (signs, (_, last)) = (&self.signs, &self.latest[&result]);
        match result {
            Fingerprint::TimedOut => return Err(last.refusal(2, "every run timed out; --timeout allows more time")),
            _ if !signs.has_report => return Err(last.refusal(3, "no JVM reported that its hashes were seeded")),
            Fingerprint::NotWritten => return Err(last.refusal(2, NEVER_BUILT)),
            _ if signs.has_run_without_jvm => {
                return Err(last.refusal(2, &format!("some runs started no JVM. {CLEAN}")));
            }
            _ => {}
        }
        let reruns_tasks = self.words.iter().any(|word| word.to_string_lossy().contains("--rerun-tasks"));
        let covers_gradle = signs.has_fresh_daemon && reruns_tasks;
        report.reason = match &signs.dropped_jvm {
            _ if !signs.has_passed => Some(format!(
                "no run passed (the last: {}). If one broken test hides the others, use --compare tests",
                last.end()
            )),
            Some(main) => {
                Some(format!("later runs did not start every JVM that the first did, such as {main}. {CLEAN}"))
            }
            None if signs.has_gradle && !signs.has_other_jvm && !covers_gradle => Some(GRADLE_ALONE.to_owned()),
            None => None,
        };
        if report.reason.is_some() {
            report.outcome = BisectOutcome::Undecided;
        }
        if signs.ends.len() > 1 {
            report.notes.push("the exit status was not the same in every run; try --compare status".to_owned());
        }
        let printed = &signs.printed;
        if printed[0] == printed[1] && printed.iter().any(|digest| *digest != printed[0]) {
            report.notes.push("the standard output changed with the seed; try --compare stdout".to_owned());
        }
        if signs.has_gradle && report.reason.is_none() && !covers_gradle {
            report.notes.push(DAEMON.to_owned());
        }
        Ok(())
    }
}

const TRY_TESTS: &str = "the command writes test reports; --compare tests gives a verdict for each test";

const NEVER_BUILT: &str = "no run built the file or folder to compare. Check its path, and that it holds nothing that \
                           the command needs, since each run starts without it";

const CLEAN: &str = "If the command skips work that is up to date, make it clean first";

const GRADLE_ALONE: &str = "Gradle started no JVM for its work, so the seeds may not have reached it. Give it --no-daemon --rerun-tasks, or use \
                            --compare tests";

const DAEMON: &str = "the seeds reached the JVMs that Gradle started, not the work of its daemon. To cover the compiler \
                      and the plugins too, give Gradle --no-daemon --rerun-tasks";
