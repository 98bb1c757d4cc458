//! Why a search or a merge gives no report. Each message names the cause and the remedy.

use std::path::PathBuf;
use std::{fmt, io};

use super::RunEnd;
use super::remark::{CLEAN, NOT_SEEDED};

#[derive(Debug)]
pub enum Refusal {
    // Of the options.
    NoSuchComparison,
    NoSuchShare,
    SeedTooLarge,
    TooFewSeeds {
        seeds: u32,
        shards: u32,
    },
    HoldsNeededFolder {
        compared: PathBuf,
        needed: PathBuf,
    },
    SpecialFile(PathBuf),
    CannotCompare(PathBuf, io::Error),
    CannotKeepState(PathBuf, io::Error),
    State(PathBuf, StateFault),

    // Of the command and its runs.
    /// In the words of the code that starts commands with the agent.
    Launch(String),
    RefusesAgents {
        flag: &'static str,
    },
    Files(io::Error),
    EveryRunTimedOut,
    NoJvmSeeded,
    NeverBuilt,
    RunsWithoutJvm,
    TestsUnseeded,
    NoTestReports {
        root: Option<PathBuf>,
    },
    /// Another refusal, with the run that shows it.
    WithLastRun {
        cause: Box<Refusal>,
        end: RunEnd,
        last_words: String,
    },

    // Of the reports to merge, by the names of their files.
    NothingToMerge,
    NotAShard(String),
    DifferentSearches([String; 2]),
    SecondOfShard {
        file: String,
        number: u32,
        of: u32,
    },
}

/// Why the runs in a folder cannot stand for those of this search.
#[derive(Debug)]
pub enum StateFault {
    Unreadable(&'static str, io::Error),
    Damaged(serde_json::Error),
    OtherVersion(String),
    OtherCommand(Vec<String>),
    OtherOptions,
    OtherCode { file: String },
}

impl std::error::Error for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Refusal::*;
        let text = match self {
            NoSuchComparison => "give status, stdout, file:PATH, tests or tests:PATH",
            NoSuchShare => "give K/N, where K counts from 1 to N, as in 2/5",
            SeedTooLarge => "the last seed would be too large; give a smaller --first-seed",
            TooFewSeeds { seeds, shards } => &format!(
                "{seeds} seeds are too few for {shards} shards; give --seeds {}, or fewer shards",
                2 * u64::from(*shards) - 1
            ),
            HoldsNeededFolder { compared, needed } => &format!(
                "cannot compare {}: it holds {}; give a file or folder that holds only what the command builds",
                compared.display(),
                needed.display()
            ),
            SpecialFile(path) => &format!(
                "cannot compare {}: it is neither a file nor a folder; for standard output use --compare stdout",
                path.display()
            ),
            CannotCompare(path, error) => &format!("cannot compare {}: {error}", path.display()),
            CannotKeepState(folder, error) => &format!(
                "cannot keep the state in {}: {error}; give --state a folder that you can write to",
                folder.display()
            ),
            State(folder, fault) => &format!(
                "the state in {} {fault}; delete that folder, or give --state another",
                folder.display()
            ),

            Launch(message) => message,
            RefusesAgents { flag } => {
                &format!("a JVM with {flag} refuses every agent, so no seed reaches it")
            }
            Files(error) => &format!("cannot keep or read what the command wrote: {error}"),
            EveryRunTimedOut => "every run timed out; --timeout allows more time",
            NoJvmSeeded => "no JVM reported that its hashes were seeded",
            NeverBuilt => {
                "no run built the file or folder to compare. Check its path, and that it holds nothing that the command needs, since each run starts without it"
            }
            RunsWithoutJvm => &format!("some runs started no JVM. {CLEAN}"),
            TestsUnseeded => &format!("the tests {NOT_SEEDED}"),
            NoTestReports { root } => {
                let root = match root {
                    Some(root) => root.display().to_string(),
                    None => "the working directory".to_owned(),
                };
                &format!(
                    "the command wrote no JUnit XML with a test in it under {root}. Give the folder of the reports as --compare \
                     tests:PATH; the console launcher writes them only with --reports-dir"
                )
            }
            WithLastRun {
                cause,
                end,
                last_words,
            } => {
                let quoted = String::from_iter(last_words.lines().map(|it| format!("\n  | {it}")));
                &format!("{cause}\nThe last run: {end}{quoted}")
            }

            NothingToMerge => "there is no report to merge",
            NotAShard(file) => &format!(
                "{file} is not the report of a shard; only those of `bisect --shard` can be merged"
            ),
            DifferentSearches([one, other]) => &format!(
                "{one} and {other} are of different searches; give every shard the same command, options and number of shards"
            ),
            SecondOfShard { file, number, of } => {
                &format!("{file} is a second report of shard {number}/{of}; give each once")
            }
        };
        out.write_str(text)
    }
}

impl fmt::Display for StateFault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use StateFault::*;
        match self {
            Unreadable(file, error) => write!(out, "has no {file} that can be read ({error})"),
            Damaged(error) => write!(out, "is damaged ({error})"),
            OtherVersion(version) => write!(out, "is from idhash {version}"),
            OtherCommand(words) => write!(out, "is from another command: {}", words.join(" ")),
            OtherOptions => write!(out, "is from a search with another --compare or --shuffle"),
            OtherCode { file } => write!(out, "is from other code: {file} has changed"),
        }
    }
}
