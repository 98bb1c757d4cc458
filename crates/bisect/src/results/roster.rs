//! The tests of a suite: which case of one run's reports is which of another's, and what is known of each.

use std::collections::{BTreeMap, HashMap, HashSet};

use idhash_header::vm::roles;
use idhash_report::Frame;

use super::junit_xml::{Case, TestReport, Thrown};
use super::names::{enclosing_method, is_identifier, is_written, method_in, stem, without_hashes};
use crate::request::digest;
use crate::search::suite::{Ending, Endings, Test};

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub module: String,
    pub folder: String,
    pub class: String,
    pub name: String,
    pub unique_id: Option<String>,
    /// How many cases before it in its report have the same name.
    pub namesakes: usize,
    /// It stands for what its class does before and after its tests.
    pub is_set_up: bool,
    /// The first line of its first failure.
    pub failure: Option<String>,
    /// The line of the test that this failure came through. Its class can be a superclass.
    pub thrown_in: Option<Frame>,
}

impl Entry {
    /// A name in a report can be any text that the test displays.
    pub fn method(&self) -> Option<&str> {
        let in_id = self
            .unique_id
            .as_deref()
            .and_then(|id| Some(method_in(id)?.split_once('(')?.0));
        let thrown_in = self
            .thrown_in
            .as_ref()
            .map(|frame| enclosing_method(&frame.method));
        let in_name = self
            .name
            .split(['(', '[', '{'])
            .next()
            .filter(|name| is_identifier(name));
        // What failed can be a method that comes before each test; a single word can be a display name.
        let is_sure =
            self.name.contains(['(', '[', '{']) || self.name.starts_with(char::is_lowercase);
        in_id
            .or(in_name.filter(|_| is_sure))
            .or(thrown_in)
            .or(in_name)
            .filter(|_| !self.is_set_up)
    }

    /// The class that declares its method, if a failure has shown that.
    pub fn declaring_class(&self) -> Option<&str> {
        self.thrown_in.as_ref().map(|frame| frame.class.as_str())
    }

    /// The class that a build tool can be asked to run.
    pub fn java_class(&self) -> Option<&str> {
        let is_class = |name: &&str| name.split('.').all(is_identifier);
        Some(self.class.as_str())
            .filter(is_class)
            .or(self.declaring_class())
    }
}

/// What tells a test from all others.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    module: String,
    class: String,
    /// Without hashes; empty for a class's set-up.
    name: String,
    namesakes: usize,
}

impl Identity {
    /// The tests among which one can change its name.
    fn family(&self) -> (String, String, String) {
        (self.module.clone(), self.class.clone(), stem(&self.name))
    }
}

#[derive(Default)]
pub struct Roster {
    pub entries: Vec<Entry>,
    numbers: HashMap<Identity, Test>,
    /// Each in the order in which its tests first ran.
    families: HashMap<(String, String, String), Vec<Test>>,
}

impl Roster {
    /// Each case with its test and the number of its report. A class's set-up has no case unless it fails.
    pub fn identify<'r>(
        &mut self,
        reports: &'r [TestReport],
    ) -> Vec<(Test, usize, Option<&'r Case>)> {
        let mut cases = Vec::new();
        for (number, report) in reports.iter().enumerate() {
            let mut seen: HashMap<_, usize> = HashMap::new();
            for case in &report.cases {
                let name = if is_set_up(case) {
                    String::new()
                } else {
                    without_hashes(&case.name)
                };
                let earlier = *seen
                    .entry((&case.class, name.clone()))
                    .and_modify(|count| *count += 1)
                    .or_default();
                let namesakes = if name.is_empty() { 0 } else { earlier };
                cases.push((
                    Identity {
                        module: report.module.clone(),
                        class: case.class.clone(),
                        name,
                        namesakes,
                    },
                    number,
                    case,
                ));
            }
        }
        self.follow_new_names(cases.iter().map(|(identity, ..)| identity));
        let mut found = Vec::new();
        for (identity, number, case) in cases {
            let set_up = Identity {
                name: String::new(),
                namesakes: 0,
                ..identity.clone()
            };
            found.push((
                self.enter(set_up, &reports[number], &Case::default()),
                number,
                None,
            ));
            let test = self.enter(identity, &reports[number], case);
            let entry = &mut self.entries[test];
            if let Some(thrown) = case.failure.as_ref().filter(|_| entry.failure.is_none()) {
                entry.name = case.name.clone();
                entry.failure = Some(first_line(thrown).to_owned());
                entry.thrown_in = test_frame(&thrown.trace);
            }
            found.push((test, number, Some(case)));
        }
        found
    }

    /// A name can hold a port, a time or a temporary folder. Where as many names of one method are new as are gone,
    /// they are the same tests, in the same order.
    fn follow_new_names<'i>(&mut self, identities: impl Iterator<Item = &'i Identity>) {
        let (mut present, mut new) = (HashSet::new(), HashMap::<_, Vec<&Identity>>::new());
        for identity in identities {
            match self.numbers.get(identity) {
                Some(&test) => drop(present.insert(test)),
                None => new.entry(identity.family()).or_default().push(identity),
            }
        }
        for (family, new) in new {
            let known = self.families.get(&family).into_iter().flatten();
            let gone = Vec::from_iter(known.copied().filter(|test| !present.contains(test)));
            if gone.len() == new.len() {
                self.numbers.extend(new.into_iter().cloned().zip(gone));
            }
        }
    }

    fn enter(&mut self, identity: Identity, report: &TestReport, case: &Case) -> Test {
        if let Some(&test) = self.numbers.get(&identity) {
            return test;
        }
        let test = self.entries.len();
        self.entries.push(Entry {
            module: identity.module.clone(),
            folder: report.folder.clone(),
            class: identity.class.clone(),
            name: case.name.clone(),
            unique_id: case.unique_id.clone(),
            namesakes: identity.namesakes,
            is_set_up: identity.name.is_empty(),
            ..Entry::default()
        });
        self.families
            .entry(identity.family())
            .or_default()
            .push(test);
        self.numbers.insert(identity, test);
        test
    }

    /// The test that comes first among those of this one's name.
    pub fn first_namesake(&self, test: Test) -> Test {
        let Entry {
            module,
            class,
            name,
            ..
        } = self.entries[test].clone();
        *self
            .numbers
            .get(&Identity {
                module,
                class,
                name: without_hashes(&name),
                namesakes: 0,
            })
            .unwrap_or(&test)
    }
}

/// A test that several reports have fails if it does in any.
pub fn endings_of(cases: &[(Test, usize, Option<&Case>)]) -> Endings {
    let mut endings = BTreeMap::new();
    for &(test, _, case) in cases {
        let ending = case.map_or(Ending::Passed, ending);
        endings
            .entry(test)
            .and_modify(|known: &mut Ending| *known = ending.max(*known))
            .or_insert(ending);
    }
    endings
}

/// The same for two failures of one kind: the class of the exception, and the line of the test that it came through.
pub fn kind_of(thrown: &Thrown) -> u64 {
    let exception = thrown
        .trace
        .split([':', '\n'])
        .next()
        .filter(|name| name.split('.').all(is_identifier));
    digest((exception, test_line(&thrown.trace)))
}

fn is_set_up(case: &Case) -> bool {
    const NAMES: [&str; 4] = ["", "initializationError", "executionError", "classMethod"];
    NAMES.contains(&case.name.as_str()) || case.name == case.class
}

fn ending(case: &Case) -> Ending {
    match &case.failure {
        Some(thrown) if thrown.message.is_empty() => {
            Ending::Failed(digest(without_hashes(first_line(thrown))))
        }
        Some(thrown) => Ending::Failed(digest(without_hashes(&thrown.message))),
        None if case.is_skipped => Ending::Skipped,
        None => Ending::Passed,
    }
}

fn first_line(thrown: &Thrown) -> &str {
    thrown
        .message
        .lines()
        .chain(thrown.trace.lines())
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default()
}

/// The frame that the runner called, in a printed stack trace.
fn test_frame(trace: &str) -> Option<Frame> {
    let (class, method, place) = test_line(trace)?;
    let place = place.split(')').next().and_then(|it| it.split_once(':'));
    Some(Frame {
        class: class.to_owned(),
        method: method.to_owned(),
        file: place.map(|(file, _)| file.to_owned()),
        line: place.and_then(|(_, line)| line.parse().ok()),
    })
}

/// The class, the method, and the file with the line.
fn test_line(trace: &str) -> Option<(&str, &str, &str)> {
    let lines = trace
        .lines()
        .map(str::trim)
        .skip_while(|line| !line.starts_with("at "));
    let frames = lines.map_while(|line| {
        let (place, file) = line.strip_prefix("at ")?.rsplit_once('(')?;
        // Before the last slash are the class loader and the module.
        let (class, method) = place.rsplit('/').next()?.rsplit_once('.')?;
        Some((class, method, file))
    });
    let inside = frames.take_while(|(class, ..)| !roles::is_test_runner(class));
    inside.filter(|(class, ..)| is_written(class)).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Roster {
        /// The roster after one run with one report.
        pub fn of(cases: Vec<Case>) -> Roster {
            let mut roster = Roster::default();
            roster.identify(&[TestReport {
                cases,
                ..TestReport::default()
            }]);
            roster
        }

        fn endings(&mut self, reports: &[TestReport]) -> Endings {
            endings_of(&self.identify(reports))
        }
    }

    fn report(module: &str, cases: &[(&str, Option<&str>)]) -> TestReport {
        let case = |&(name, trace): &(&str, Option<&str>)| Case {
            class: "a.KeyTest".into(),
            name: name.into(),
            failure: trace.map(|trace| Thrown {
                message: "no".into(),
                trace: trace.into(),
            }),
            ..Case::default()
        };
        TestReport {
            module: module.into(),
            folder: "test".into(),
            cases: cases.iter().map(case).collect(),
            ..TestReport::default()
        }
    }

    fn failures(roster: &mut Roster, reports: &[TestReport]) -> Vec<(Test, bool)> {
        roster
            .endings(reports)
            .into_iter()
            .map(|(test, ending)| (test, ending.is_failure()))
            .collect()
    }

    #[test]
    fn a_test_keeps_its_number_though_its_name_holds_a_hash() {
        let mut roster = Roster::default();
        let first = [
            ("[1] a.Key@1b6d3586", None),
            ("[2] a.T$$Lambda$7/0x0000a8@77e9807f", None),
            ("me@bad.org", None),
        ];
        let later = [
            ("[1] a.Key@4554617", None),
            ("[2] a.T$$Lambda$9/0x0000f0@5e265ba4", None),
            ("me@fed.org", None),
        ];
        roster.endings(&[report("", &first)]);
        assert_eq!(
            Vec::from_iter(roster.endings(&[report("", &later)]).into_keys()),
            [0, 1, 2, 3]
        );
    }

    #[test]
    fn a_name_may_change_between_runs_but_another_method_is_another_test() {
        let mut roster = Roster::default();
        let mut run = |names: &[&str]| {
            let cases = Vec::from_iter(names.iter().map(|&name| (name, None)));
            Vec::from_iter(roster.endings(&[report("", &cases)]).into_keys())
        };
        assert_eq!(
            run(&["works[80]", "works[x]", "works[81]", "plain"]),
            [0, 1, 2, 3, 4]
        );
        assert_eq!(
            run(&["works[90]", "works[x]", "works[91]", "other"]),
            [0, 1, 2, 3, 5]
        );
        assert_eq!(run(&["works[70]", "works[x]"]), [0, 2, 6]);
    }

    #[test]
    fn namesakes_and_modules_are_told_apart_and_a_set_up_has_a_result_in_every_run() {
        let mut roster = Roster::default();
        let reports = [
            report("a", &[("[1] x", Some("")), ("[1] x", None)]),
            report("b", &[("[1] x", None)]),
        ];
        assert_eq!(
            failures(&mut roster, &reports),
            [(0, false), (1, true), (2, false), (3, false), (4, false)]
        );
        assert_eq!(
            failures(
                &mut roster,
                &[report("a", &[("initializationError", Some(""))])]
            ),
            [(0, true)]
        );
    }

    #[test]
    fn the_method_behind_a_display_name_comes_from_the_failure() {
        let trace = "a.Oops: no\n\tat app//org.junit.jupiter.api.Assertions.fail(Assertions.java:1)\n\
                     \tat app//a.Helper.check(Helper.java:2)\n\tat app//a.Base.lambda$sorts$0(Base.java:3)\n\
                     \tat java.base/java.lang.reflect.Method.invoke(Method.java:4)\n\
                     \tat org.junit.platform.commons.util.ReflectionUtils.invoke(ReflectionUtils.java:5)\n\
                     \tat a.Launcher.main(Launcher.java:6)";
        let mut roster = Roster::default();
        roster.endings(&[report(
            "",
            &[
                ("It sorts", Some(trace)),
                ("keeps(String)[2]", Some(trace)),
                ("[3] y", None),
            ],
        )]);
        assert_eq!(
            Vec::from_iter(roster.entries.iter().map(Entry::method)),
            [None, Some("sorts"), Some("keeps"), None]
        );
    }
}
