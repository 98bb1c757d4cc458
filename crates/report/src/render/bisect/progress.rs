//! What a search says while it goes on.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use super::Remark;
use crate::render::{counted, few};

/// Why a run is made.
#[derive(Clone, Debug)]
pub enum Errand {
    /// Of a command with one result. `other` is another seed, and how many groups get it.
    Whole {
        step: Step,
        seed: i64,
        other: Option<(i64, u64)>,
    },
    Sweep {
        seed: i64,
        number: usize,
        of: usize,
        pass: Pass,
    },
    WithoutSeed,
    Recording {
        tests: u64,
    },
    Searching {
        tests: u64,
    },
    VaryingLines,
    Replaying {
        test: String,
        seed: i64,
        number: usize,
        of: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    TrySeed,
    Repeat,
    Narrow,
    Confirm,
    Record,
}

/// Which of a seed's runs of a suite this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    First,
    PastFailedModule,
    AfterCleaning,
    OfFailedTests,
}

/// What stays worth reading after the run that it is about.
#[derive(Debug)]
pub enum Notice {
    Remark(Remark),
    /// In the words of the code that starts commands with the agent.
    Launch(String),
    Swept {
        seeds: u64,
        failed: Vec<FailedTest>,
    },
    NothingBuilt {
        run: u64,
    },
    TimedOut {
        run: u64,
        after: Duration,
    },
    SetAside {
        given: PathBuf,
        now: PathBuf,
    },
    /// What a killed search had set aside, and the folder with what had taken its place.
    Recovered {
        files: Vec<PathBuf>,
        displaced: Option<PathBuf>,
    },
    CannotRecover(PathBuf, io::Error),
    CannotPutBack(Sheltered, PathBuf, io::Error),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FailedTest {
    pub title: String,
    pub failed_seeds: u64,
    pub seeds: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Sheltered {
    TestReports,
    ComparedFile,
}

impl Errand {
    pub fn of_run(&self, run: u64) -> String {
        format!("run {run}: {self}")
    }
}

impl fmt::Display for Errand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Errand::Whole { step, seed, other } => {
                let verb = match step {
                    Step::TrySeed => "trying",
                    Step::Repeat => "repeating",
                    Step::Narrow => "narrowing down with",
                    Step::Confirm => "confirming with",
                    Step::Record => "recording reads with",
                };
                write!(out, "{verb} seed {seed}")?;
                if let Some((seed, groups)) = other {
                    write!(out, ", and seed {seed} for {}", counted(*groups, "class"))?;
                }
                Ok(())
            }
            Errand::Sweep {
                seed,
                number,
                of,
                pass,
            } => {
                let pass = match pass {
                    Pass::First => "",
                    Pass::PastFailedModule => ", past the failed module",
                    Pass::AfterCleaning => ", after cleaning",
                    Pass::OfFailedTests => " on the tests that failed",
                };
                write!(out, "trying seed {seed} ({number} of {of}){pass}")
            }
            Errand::WithoutSeed => {
                out.write_str("trying the tests that always failed without a seed")
            }
            Errand::Recording { tests } => {
                write!(out, "recording what {} read", counted(*tests, "test"))
            }
            Errand::Searching { tests } => {
                let tests = counted(*tests, "test");
                write!(out, "searching for the causes of {tests}")
            }
            Errand::VaryingLines => out.write_str("varying single lines"),
            Errand::Replaying {
                test,
                seed,
                number,
                of,
            } => write!(out, "replaying {test} under seed {seed} ({number} of {of})"),
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Notice::Remark(remark) => remark.fmt(out),
            Notice::Launch(message) => out.write_str(message),
            Notice::Swept { seeds, failed } => out.write_str(&swept(*seeds, failed)),
            Notice::NothingBuilt { run } => write!(out, "run {run} built no such file"),
            Notice::TimedOut { run, after } => write!(out, "run {run} timed out after {after:.0?}"),
            Notice::SetAside { given, now } => write!(
                out,
                "until bisect ends, {} is set aside as {}",
                given.display(),
                now.display()
            ),
            Notice::Recovered { files, displaced } => {
                let files = few(files.iter().map(|file| file.display().to_string()), 3);
                write!(
                    out,
                    "an earlier search was killed while {files} was set aside, so it is put back now"
                )?;
                if let Some(folder) = displaced {
                    write!(out, "; what had taken its place is in {}", folder.display())?;
                }
                Ok(())
            }
            Notice::CannotRecover(folder, error) => write!(
                out,
                "cannot put back what a killed search left in {}: {error}",
                folder.display()
            ),
            Notice::CannotPutBack(what, folder, error) => {
                let what = match what {
                    Sheltered::TestReports => "your test reports",
                    Sheltered::ComparedFile => "the file to compare",
                };
                let folder = folder.display();
                write!(out, "cannot put back {what}: {error}; look in {folder}")
            }
        }
    }
}

fn swept(seeds: u64, failed: &[FailedTest]) -> String {
    let seeds = counted(seeds, "seed");
    if failed.is_empty() {
        return format!("no report has a failed test under the {seeds}");
    }
    let line = |test: &FailedTest| {
        format!(
            "\n  {}: failed under {} of {}",
            test.title, test.failed_seeds, test.seeds
        )
    };
    format!(
        "{} failed under the {seeds}; Ctrl-C gives what is known{}",
        counted(failed.len() as u64, "test"),
        String::from_iter(failed.iter().map(line))
    )
}
