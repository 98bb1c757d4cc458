//! Checking a run's test reports against what else is known of it: the build's own count, and the seeded JVMs.

use std::collections::{BTreeSet, HashSet};

use super::junit_xml::TestReport;

/// What a build tool says of its tests.
#[derive(Debug, Default, PartialEq)]
pub struct BuildLog {
    pub failures: usize,
    pub failed_classes: BTreeSet<String>,
    /// A JVM for tests died, or some modules were not reached.
    pub ended_early: bool,
}

impl BuildLog {
    /// The lines have no colours.
    pub fn read(lines: impl Iterator<Item = String>) -> BuildLog {
        // Surefire's and Gradle's words for a dead fork, and Maven's for modules that it did not reach.
        const EARLY_ENDS: [&str; 4] = [
            "forked VM terminated",
            "finished with non-zero exit value",
            ". SKIPPED",
            " -rf :",
        ];
        let mut log = BuildLog::default();
        for line in lines {
            log.ended_early |= EARLY_ENDS.iter().any(|sign| line.contains(sign));
            let line = line.trim();
            if let Some((_, counts)) = line
                .split_once("Tests run: ")
                .filter(|(lead, _)| lead.is_empty() || lead.ends_with("[ERROR] "))
            {
                log.add_surefire(counts);
            } else if let Some((_, counts)) = line
                .split_once(" completed, ")
                .filter(|(lead, _)| lead.ends_with(" test") || lead.ends_with(" tests"))
            {
                log.failures += counts
                    .split_once(" failed")
                    .and_then(|(count, _)| count.parse().ok())
                    .unwrap_or(0);
            }
        }
        log
    }

    /// A class's line has a time, and the sum of an execution has none.
    fn add_surefire(&mut self, counts: &str) {
        let count = |label| {
            counts
                .split(", ")
                .find_map(|part| part.strip_prefix(label)?.parse::<usize>().ok())
        };
        let (Some(failures), Some(errors)) = (count("Failures: "), count("Errors: ")) else {
            return;
        };
        if !counts.contains("Time elapsed") {
            self.failures += failures + errors;
        } else if let Some((_, class)) =
            counts.split_once("- in ").filter(|_| failures + errors > 0)
        {
            self.failed_classes.insert(class.to_owned());
        }
    }
}

pub fn reported_failures(reports: &[TestReport]) -> usize {
    reports
        .iter()
        .flat_map(|report| &report.cases)
        .filter(|case| case.failure.is_some())
        .count()
}

/// A JVM that had the seed.
pub struct Seeded<'a> {
    pub main: &'a str,
    pub is_build_tool: bool,
    pub classes: HashSet<&'a str>,
}

/// For each report, whether its tests ran in one of these JVMs. `is_class` tells whether a name in a report is that of a
/// class in the project, since a report can call its tests anything.
pub fn had_seed(
    reports: &[TestReport],
    jvms: &[Seeded],
    mut is_class: impl FnMut(&str) -> bool,
) -> Vec<bool> {
    let has_loaded =
        |jvm: &Seeded, report: &TestReport| report.names().any(|name| jvm.classes.contains(name));
    let has_seed = |report: &TestReport| {
        let has_command = |jvm: &&Seeded| {
            report
                .java_command
                .as_ref()
                .is_none_or(|command| command.contains(jvm.main))
        };
        let candidates = Vec::from_iter(jvms.iter().filter(has_command));
        let loaders = Vec::from_iter(candidates.iter().filter(|jvm| has_loaded(jvm, report)));
        if loaders.is_empty() {
            let is_elsewhere = jvms.iter().any(|jvm| has_loaded(jvm, report));
            return !is_elsewhere
                && candidates.iter().any(|jvm| !jvm.is_build_tool)
                && !report.names().any(&mut is_class);
        }
        // Each module that has a class of this name needs a JVM of its own, unless the report names its JVM.
        let first = report.names().next();
        let modules = reports
            .iter()
            .filter(|other| other.names().next() == first)
            .map(|other| &other.module);
        report.java_command.is_some()
            || loaders.iter().any(|jvm| jvm.is_build_tool)
            || HashSet::<_>::from_iter(modules).len() <= loaders.len()
    };
    reports.iter().map(has_seed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_counted_once_in_the_words_of_each_tool() {
        let log = "[ERROR] Tests run: 3, Failures: 1, Errors: 1, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in a.B
                   [INFO] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 s -- in a.C
                   [ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 0
                   Tests run: 9, Failures: 4, Errors: 0, Skipped: 1
                   a test prints Tests run: 9, Failures: 9, Errors: 9, Skipped: 0
                   20 tests completed, 10 failed, 1 skipped";
        let expected = BuildLog {
            failures: 16,
            failed_classes: ["a.B".to_owned()].into(),
            ended_early: false,
        };
        assert_eq!(BuildLog::read(log.lines().map(str::to_owned)), expected);
    }

    #[test]
    fn a_report_needs_a_seeded_jvm_of_its_own() {
        let report = |module: &str, class: &str, command: Option<&str>| TestReport {
            module: module.into(),
            suites: vec![class.into()],
            java_command: command.map(str::to_owned),
            ..TestReport::default()
        };
        let jvms = [Seeded {
            main: "fork1.jar",
            is_build_tool: false,
            classes: ["a.B"].into(),
        }];
        let check =
            |reports: &[TestReport]| had_seed(reports, &jvms, |name| name.starts_with("a."));
        assert_eq!(
            check(&[
                report("x", "a.B", None),
                report("y", "a.C", None),
                report("y", "Login", None)
            ]),
            [true, false, true]
        );
        assert_eq!(
            check(&[
                report("x", "a.B", Some("fork1.jar x")),
                report("y", "a.B", Some("fork2.jar"))
            ]),
            [true, false]
        );
        assert_eq!(
            check(&[report("x", "a.B", None), report("y", "a.B", None)]),
            [false, false]
        );
    }
}
