//! What qualifies a verdict: the notes and reasons of a report, and the note of a test.

use std::fmt;

use super::RunEnd;
use crate::render::{count, counted, few};

#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    // About a search.
    Interrupted,
    OutOfTime {
        has_state: bool,
    },
    NotExplained,
    SeedsDiffered([i64; 2]),
    Recalled {
        runs: u64,
    },
    MissingReads,
    SilentJvms(u64),
    Uncontrolled {
        classes: u64,
        example: String,
    },
    MissingShards {
        numbers: Vec<u32>,
        of: u32,
    },

    // About a command with one result.
    NoSmallSet,
    MoreCulprits,
    SomethingElseVaries {
        shuffles_methods: bool,
    },
    NoRunPassed {
        last_end: RunEnd,
    },
    FewerJvms {
        main: Option<String>,
    },
    GradleAlone,
    DaemonUnseeded,
    StatusVaried,
    OutputVaried,
    ComparedStatus,

    // About a suite.
    NoTestPassed,
    Unfinished {
        seeds: u64,
        replay: String,
    },
    UnreportedFailures {
        seeds: u64,
        classes: Vec<String>,
        replay: String,
    },
    UnseededTests {
        tests: u64,
        modules: Vec<String>,
    },
    OpenTests(u64),
    NarrowingLosesTests,
    NarrowingChangesFailure {
        test: String,
    },
    NeedsClean,

    // About one test.
    Random,
    SometimesSkipped,
    NoResult {
        seeds: u64,
    },
    ChangedLater,
    PassesWithoutAgent,
    PassesByLuck,
    Unseeded,
    MayHaveFailedUnreported,
    NotInEveryShard,
    DiffersBetweenShards,
    NoReplayYet,
    FailureIsForgiven,
    ReplayRunsOthers(u64),
    PassesAlone,
    CannotRunAlone,
}

pub const NOT_SEEDED: &str = "ran in no JVM that had a seed. That happens when JAVA_TOOL_OPTIONS does not reach them, as in a container \
                              or where the build sets that variable, or when a cache supplies their results";
pub const CLEAN: &str = "If the command skips work that is up to date, make it clean first";

impl Remark {
    /// As one note, if there are any.
    pub fn joined(remarks: &[Remark]) -> Option<String> {
        let texts = remarks.iter().map(Remark::to_string);
        texts.reduce(|left, right| format!("{left}; {right}"))
    }
}

impl From<Remark> for String {
    fn from(remark: Remark) -> String {
        remark.to_string()
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Remark::*;
        let text = match self {
            Interrupted => "the search was stopped",
            OutOfTime { has_state: true } => {
                "the time limit ended the search; the same command goes on from here"
            }
            OutOfTime { has_state: false } => {
                "the time limit ended the search; with --state DIR, a later one goes on from there"
            }
            NotExplained => "the search ended after the seeds, as --no-explain asks",
            SeedsDiffered([one, other]) => {
                &format!("seeds {one} and {other} gave different results")
            }
            Recalled { runs } => &format!(
                "{} of the runs came from the state of an earlier search",
                count(*runs)
            ),
            MissingReads => {
                "some reads are missing: there were too many stacks, a JVM left no report, or native code or the VM reads the hashes"
            }
            SilentJvms(jvms) => &format!(
                "{} left no report; one that crashes or is killed does not name its classes",
                counted(*jvms, "JVM")
            ),
            Uncontrolled { classes, example } => &format!(
                "in some runs the VM hashed {} before idhash could choose, such as {example}",
                counted(*classes, "Class object")
            ),
            MissingShards { numbers, of } => {
                let shards = few(numbers.iter().map(|number| format!("{number}/{of}")), 20);
                &format!("there is no report of shard {shards}, so not every seed was tried")
            }

            NoSmallSet => "no small set of the classes that the JVMs reported explains it",
            MoreCulprits => "the result also depends on other classes; mend this, and bisect again",
            SomethingElseVaries { shuffles_methods } => {
                let remedy = match shuffles_methods {
                    true => "Hold that still, or compare a result that it does not reach",
                    false => {
                        "If it is the order in which reflection lists methods, --shuffle methods finds it"
                    }
                };
                &format!(
                    "something else varies, such as thread timing, the clock, or what an earlier run left behind. {remedy}"
                )
            }
            NoRunPassed { last_end } => &format!(
                "no run passed (the last: {last_end}). If one broken test hides the others, use --compare tests"
            ),
            FewerJvms { main } => &format!(
                "later runs did not start every JVM that the first did, such as {}. {CLEAN}",
                main.as_deref().unwrap_or("an unnamed JVM")
            ),
            GradleAlone => {
                "Gradle started no JVM for its work, so the seeds may not have reached it. Give it --no-daemon --rerun-tasks, or use --compare tests"
            }
            DaemonUnseeded => {
                "the seeds reached the JVMs that Gradle started, not the work of its daemon. To cover the compiler and the plugins too, give Gradle --no-daemon --rerun-tasks"
            }
            StatusVaried => "the exit status was not the same in every run; try --compare status",
            OutputVaried => "the standard output changed with the seed; try --compare stdout",
            ComparedStatus => {
                "under some seeds the build had failures that its test reports lack, so its exit status was compared"
            }

            NoTestPassed => "no test passed in any run",
            Unfinished { seeds, replay } => &format!(
                "under {}, a JVM died, a report was cut off or the build stopped early, so there may be tests that have no result. To see why, run: {replay}",
                counted(*seeds, "seed")
            ),
            UnreportedFailures {
                seeds,
                classes,
                replay,
            } => {
                let place = if classes.is_empty() {
                    String::new()
                } else {
                    format!(", in {}", few(classes.iter().cloned(), 3))
                };
                &format!(
                    "under {}, the build had failures that its test reports lack{place}. A module may write no XML, a second execution may overwrite that of the first, or \
                     there may be tests that have no result. --compare status looks for the cause; to see the failure, run: {replay}",
                    counted(*seeds, "seed")
                )
            }
            UnseededTests { tests, modules } => {
                let place = if modules.is_empty() {
                    String::new()
                } else {
                    format!(" of {}", few(modules.iter().cloned(), 10))
                };
                &format!("{}{place} {NOT_SEEDED}", counted(*tests, "test"))
            }
            OpenTests(tests) => &format!("there is no verdict for {}", counted(*tests, "test")),
            NarrowingLosesTests => {
                "the command did not run the tests that it was asked for, so each run takes them all"
            }
            NarrowingChangesFailure { test } => &format!(
                "{test} fails in another way when only some tests are run, so each run takes them all"
            ),
            NeedsClean => {
                "a test fails on what an earlier run left behind, so each run cleans and compiles"
            }

            Random => "its failures did not follow the seed",
            SometimesSkipped => "some runs skipped it, or had no result for it",
            NoResult { seeds } => &format!(
                "{} had no result for it: its JVM died or timed out, or its class failed to start",
                counted(*seeds, "seed")
            ),
            ChangedLater => "every seed gave one result, and a later run gave the other",
            PassesWithoutAgent => {
                "it passed without idhash: it may expect an order that no seed gave, or be disturbed by the agent"
            }
            PassesByLuck => {
                "it passes with the JVM's own hashes, which happen to give the order that it expects"
            }
            Unseeded => "it ran in a JVM that had no seed",
            MayHaveFailedUnreported => {
                "the build had a failure that no report shows, which may be this test's"
            }
            NotInEveryShard => "not every shard has a result for it",
            DiffersBetweenShards => "it had one result in some shards, and another in the rest",
            NoReplayYet => "the search was stopped before it had a replay",
            FailureIsForgiven => {
                "the test fails in the replay, but the build reruns it or ignores that, and succeeds"
            }
            ReplayRunsOthers(others) => {
                &format!("the replay also runs {}", counted(*others, "other test"))
            }
            PassesAlone => {
                "it did not fail in the same way alone or with its class, so the replay runs all tests"
            }
            CannotRunAlone => {
                "the replay runs all tests, since idhash cannot tell this command to run one"
            }
        };
        out.write_str(text)
    }
}
