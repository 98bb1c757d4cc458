//! What a run leaves behind.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use idhash_header::hash::group::Group;
use idhash_header::vm::roles;
use idhash_report::render::bisect::{Refusal, RunEnd};
use idhash_report::{Iteration, Run, Stack};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::results::audit::Seeded;
use crate::results::content;
use crate::results::junit_xml::TestReport;

/// The lines shown of the end of a run that went well, and of one that did not.
const LAST_LINES: [usize; 2] = [8, 24];

pub struct Ended {
    /// Holds `stdout`, `stderr` and perhaps `built`.
    pub folder: TempDir,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// As `wait` gives it; `None` if the run timed out.
    pub status: Option<i32>,
    /// Each JVM that left a report.
    pub jvms: Vec<Jvm>,
    /// How many JVMs left none, not counting build daemons.
    pub silent_jvms: u64,
    pub reports: Vec<TestReport>,
}

/// The part of a JVM's report that a search uses.
#[derive(Serialize, Deserialize)]
pub struct Jvm {
    pub main: Option<String>,
    pub groups: Vec<String>,
    pub uncontrolled: Vec<String>,
    pub stacks: Vec<Stack>,
    pub iterations: Vec<Iteration>,
    pub has_every_stack: bool,
}

impl Jvm {
    pub fn of(run: Run) -> Jvm {
        let (groups, uncontrolled, iterations) = run
            .control
            .map(|it| (it.groups, it.uncontrolled, it.iterations))
            .unwrap_or_default();
        let has_every_stack = run
            .stack_recording
            .is_some_and(|recording| recording.overflowed == 0);
        Jvm {
            main: run.vm.main,
            groups,
            uncontrolled,
            stacks: run.stacks,
            iterations,
            has_every_stack,
        }
    }

    pub fn is_build_tool(&self) -> bool {
        self.main.as_deref().is_some_and(roles::is_build_tool)
    }

    /// A seed gives each class its hash as it is loaded, so the groups name them all.
    pub fn seeded(&self) -> Seeded<'_> {
        let loaded = self
            .groups
            .iter()
            .filter_map(|group| match Group::parse(group) {
                Group::ClassObject(class) => Some(class),
                _ => None,
            });
        let classes = loaded
            .chain(self.uncontrolled.iter().map(String::as_str))
            .collect();
        Seeded {
            main: self.main.as_deref().unwrap_or_default(),
            is_build_tool: self.is_build_tool(),
            classes,
        }
    }
}

impl Ended {
    pub fn status(&self) -> Option<ExitStatus> {
        self.record.status.map(ExitStatus::from_raw)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn badness(&self) -> u8 {
        self.status().map_or(2, |status| (!status.success()).into())
    }

    pub fn end(&self) -> RunEnd {
        match self.status().map(|status| (status.code(), status.signal())) {
            None => RunEnd::TimedOut,
            Some((Some(code), _)) => RunEnd::Status(code),
            Some((None, signal)) => RunEnd::Signal(signal.unwrap_or_default()),
        }
    }

    pub fn last_words(&self) -> io::Result<(String, bool)> {
        content::last_words(
            self.folder.path(),
            LAST_LINES[usize::from(self.badness() > 0)],
        )
    }

    pub fn with_its_end(&self, cause: Refusal) -> Refusal {
        let (last_words, _) = self.last_words().unwrap_or_default();
        Refusal::WithLastRun {
            cause: Box::new(cause),
            end: self.end(),
            last_words,
        }
    }

    pub fn had_no_jvm(&self) -> bool {
        self.record.jvms.is_empty() && self.record.silent_jvms == 0
    }

    pub fn has_tests(&self) -> bool {
        self.record
            .reports
            .iter()
            .any(|report| !report.cases.is_empty())
    }

    /// Whether the JVMs recorded every read that happened.
    pub fn has_every_stack(&self) -> bool {
        self.record.silent_jvms == 0 && self.record.jvms.iter().all(|jvm| jvm.has_every_stack)
    }
}
