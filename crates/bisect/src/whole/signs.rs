//! What the runs show beside their result. When they all agree, that can prove nothing, or less than it seems to.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use idhash_report::render::bisect::{Remark, RunEnd};

use crate::runs::ended::{Ended, Jvm};

#[derive(Default)]
pub struct Signs {
    pub has_report: bool,
    pub has_run_without_jvm: bool,
    has_passed: bool,
    /// How many JVMs of each main class the first run started, and one that a later run started fewer of.
    first_jvms: Option<BTreeMap<String, usize>>,
    dropped_jvm: Option<String>,
    has_gradle: bool,
    /// A daemon of Gradle's ended with its run, and so had that run's seed.
    has_fresh_daemon: bool,
    /// Some JVM was not a build tool's own.
    has_other_jvm: bool,
    ends: BTreeSet<RunEnd>,
    /// The digest of each run's standard output.
    printed: Vec<Option<u64>>,
}

impl Signs {
    pub fn note(&mut self, ended: &Ended, printed: Option<u64>) {
        self.has_report |= !ended.record.jvms.is_empty();
        self.has_run_without_jvm |= ended.had_no_jvm();
        self.has_passed |= ended.badness() == 0;
        self.printed.push(printed);
        self.ends.insert(ended.end());
        let mut jvms: BTreeMap<String, usize> = BTreeMap::new();
        for jvm in &ended.record.jvms {
            let main = stable_main(jvm);
            self.has_gradle |= jvm.is_build_tool() && main.contains("gradle");
            self.has_fresh_daemon |= main.ends_with("GradleDaemon");
            // Whether a build tool starts a daemon or a probe depends on what it has from earlier builds.
            if !jvm.is_build_tool() {
                *jvms.entry(main).or_default() += 1;
            }
        }
        self.has_other_jvm |= !jvms.is_empty();
        let first = self.first_jvms.get_or_insert_with(|| jvms.clone());
        if self.dropped_jvm.is_none() {
            let dropped = first
                .iter()
                .find(|(main, count)| jvms.get(*main).unwrap_or(&0) < count);
            self.dropped_jvm = dropped.map(|(main, _)| main.clone());
        }
    }

    fn covers_gradle(&self, words: &[OsString]) -> bool {
        self.has_fresh_daemon
            && words
                .iter()
                .any(|word| word.to_string_lossy().contains("--rerun-tasks"))
    }

    /// Why the agreement proves nothing.
    pub fn doubt(&self, words: &[OsString], last: &Ended) -> Option<Remark> {
        if !self.has_passed {
            Some(Remark::NoRunPassed {
                last_end: last.end(),
            })
        } else if let Some(main) = self.dropped_jvm.clone() {
            Some(Remark::FewerJvms {
                main: Some(main).filter(|main| !main.is_empty()),
            })
        } else if self.has_gradle && !self.has_other_jvm && !self.covers_gradle(words) {
            Some(Remark::GradleAlone)
        } else {
            None
        }
    }

    /// What else varied, or was not reached.
    pub fn remarks(&self, words: &[OsString]) -> Vec<Remark> {
        let mut remarks = Vec::new();
        if self.ends.len() > 1 {
            remarks.push(Remark::StatusVaried);
        }
        if matches!(&self.printed[..], [first, again, others @ ..] if first == again && others.iter().any(|it| it != first))
        {
            remarks.push(Remark::OutputVaried);
        }
        if self.has_gradle && self.has_other_jvm && !self.covers_gradle(words) {
            remarks.push(Remark::DaemonUnseeded);
        }
        remarks
    }
}

/// Surefire's jar has the date in its name, and temporary folders have other names in each run.
fn stable_main(jvm: &Jvm) -> String {
    let main = jvm
        .main
        .as_deref()
        .and_then(|main| main.rsplit('/').next())
        .unwrap_or_default();
    if main.ends_with(".jar") {
        main.replace(|c: char| c.is_ascii_digit(), "")
    } else {
        main.into()
    }
}
