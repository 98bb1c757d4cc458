//! A heap dump as the input of a command.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::Path;

use super::input;
use super::outcome::{Failure, Status, note};
use super::progress::Progress;
use super::source::{AgentFlags, Source};
use idhash_header::vm::flags::Flags;
use idhash_hprof::{Dump, DumpGraph};
use idhash_process::attach;
use idhash_process::os::headroom;
use idhash_process::sources::core_file::is_core;
use idhash_process::sources::file_kind;
use idhash_report::{CensusReport, Via};

const REMEDY: &str = "This command takes a pid, a core file, or a heap dump as `jcmd PID GC.heap_dump FILE` writes it.";

/// A heap dump that a command was aimed at.
pub struct Aimed {
    dump: Dump,
    name: String,
    flags: Flags,
}

impl Aimed {
    /// `None` if the target is for another reader: a JVM or a core file.
    pub fn at(
        source: &Source,
        flags: &[String],
        agent_flags: AgentFlags,
    ) -> Result<Option<Aimed>, Failure> {
        let target = source.text();
        let name = input::name(Path::new(target));
        let Some(dump) =
            open(target).map_err(|problem| Failure::usage(format!("{name} {problem}")))?
        else {
            let refusal = "--flags is for a heap dump; a JVM and a core file tell their own flags, so leave it out";
            return if flags.is_empty() {
                Ok(None)
            } else {
                Err(Failure::usage(refusal))
            };
        };
        source.check_for_file("a heap dump", agent_flags)?;
        Ok(Some(Aimed {
            dump,
            name,
            flags: Flags::parse(&flags.join(" ")).map_err(Failure::usage)?,
        }))
    }

    pub fn census(self) -> Result<CensusReport, Failure> {
        count(self.dump, &self.name, &self.flags)
    }

    /// Has `answer` work on its graph of objects, and tells whether the dump is whole.
    pub fn search<T>(
        self,
        answer: impl FnOnce(&mut DumpGraph) -> Result<T, String>,
    ) -> Result<(T, bool), Failure> {
        let Aimed { dump, name, flags } = self;
        let failure = |problem| Failure::usage(format!("{name} {problem}"));
        let progress = Progress::start(format_args!("reading {name}"));
        let mut graph = dump
            .graph(&flags, headroom::spare_bytes() / 2)
            .map_err(failure)?;
        progress.show(format_args!("following the references in {name}"));
        let answered = answer(&mut graph).map_err(failure)?;
        drop(progress);
        if let Some(damage) = graph.damage() {
            note(format_args!(
                "warning: {name} {damage}. This report is of a part of the heap."
            ));
        }
        Ok((answered, graph.damage().is_none()))
    }
}

/// `None` unless it is a regular file that holds a heap dump.
pub fn in_file(file: &Path) -> Option<Dump> {
    let mut dump = file
        .is_file()
        .then(|| File::open(file).and_then(Dump::open))?
        .ok()?;
    dump.is_hprof().then_some(dump)
}

pub fn count(dump: Dump, name: &str, flags: &Flags) -> Result<CensusReport, Failure> {
    let progress = Progress::start(format_args!("reading {name}"));
    let census = dump
        .census(flags)
        .map_err(|problem| Failure::usage(format!("{name} {problem}")))?;
    drop(progress);
    if let Some(problem) = census
        .census
        .notes
        .first()
        .filter(|_| census.census.truncated)
    {
        note(format_args!("warning: {name} is not whole. {problem}"));
    }
    Ok(census)
}

/// A script must not take the census of a damaged dump for that of the whole heap.
pub fn status_of(report: &CensusReport) -> Status {
    if report.census.truncated && report.origin.via == Some(Via::Hprof) {
        Status::Partial
    } else {
        Status::Done
    }
}

/// An error is the rest of a sentence that starts with the file's name.
fn open(target: &str) -> Result<Option<Dump>, String> {
    if target.trim().bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(None);
    }
    let file = if target == "-" {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(target)
    };
    let looks_like_a_file = target.contains('/')
        || [".hprof", ".gz"]
            .iter()
            .any(|it| target.to_lowercase().ends_with(it));
    let problem = match file.and_then(Dump::open) {
        Ok(mut dump) => {
            if dump.is_hprof() {
                return Ok(Some(dump));
            }
            if !dump.is_gzipped() && is_core(dump.start()) {
                return Ok(None);
            }
            match (dump.is_gzipped(), dump.start()) {
                (true, []) => format!("is a gzip file that is empty or damaged.\n{REMEDY}"),
                (true, start) => format!(
                    "is gzipped, and inside it is {}.\n{REMEDY}",
                    file_kind::describe(start)
                ),
                (false, start) => format!("is {}.\n{REMEDY}", file_kind::describe(start)),
            }
        }
        Err(error) if error.kind() == ErrorKind::NotFound && !looks_like_a_file => return Ok(None),
        Err(error) if error.kind() == ErrorKind::IsADirectory => format!("is a folder.\n{REMEDY}"),
        Err(error) => format!("cannot be read: {error}"),
    };
    // A jar's name stands for the JVM that runs it, also where that jar lies.
    if attach::resolve(target.trim()).is_empty() {
        Err(problem)
    } else {
        Ok(None)
    }
}
