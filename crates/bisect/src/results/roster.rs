//! The tests of a suite: which case of one run's reports is which of another's, and what is known of each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::frames;
use super::junit_xml::{Case, Thrown};
use super::readers::Owner;
use super::suite::{Ending, Test};
use idhash_header::vm::{class_name, roles};
use idhash_report::Frame;

/// One file of JUnit XML.
pub struct TestReport {
    /// The folder of its module; empty for the working directory.
    pub module: String,
    /// The name of the folder that holds it, which tells the Gradle task or the Maven plugin.
    pub folder: String,
    pub cases: Vec<Case>,
    pub is_whole: bool,
}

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
    /// The test's method, as that failure's stack trace has it: its class, which can be a superclass, and its name.
    thrown_in: Option<(String, String)>,
}

impl Entry {
    /// A name in a report can be any text that the test displays.
    pub fn method(&self) -> Option<&str> {
        let in_id = self.unique_id.as_deref().and_then(|id| Some(method_in(id)?.split_once('(')?.0));
        let thrown_in = self.thrown_in.as_ref().map(|(_, method)| method.as_str());
        let in_name = self.name.split(['(', '[', '{']).next().filter(|name| is_identifier(name));
        // What failed can be a method that comes before each test; a single word can be a display name.
        let is_sure = self.name.contains(['(', '[', '{']) || self.name.starts_with(char::is_lowercase);
        in_id.or(in_name.filter(|_| is_sure)).or(thrown_in).or(in_name).filter(|_| !self.is_set_up)
    }

    /// The class that a build tool can be asked to run.
    pub fn java_class(&self) -> Option<&str> {
        let is_class = |name: &&str| name.split('.').all(is_identifier);
        Some(self.class.as_str()).filter(is_class).or(self.thrown_in.as_ref().map(|(class, _)| class.as_str()))
    }
}

/// The method and its parameter types in one of Jupiter's unique ids.
pub fn method_in(unique_id: &str) -> Option<&str> {
    let kinds = ["/[method:", "/[test-template:", "/[test-factory:"];
    let is_jupiter = unique_id.contains("[engine:junit-jupiter]");
    kinds.iter().find_map(|kind| unique_id.split_once(kind)?.1.split(']').next()).filter(|_| is_jupiter)
}

fn is_identifier(name: &str) -> bool {
    let is_part = |character: char| character.is_alphanumeric() || "_$".contains(character);
    name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(is_part)
}

#[derive(Default)]
pub struct Roster {
    pub entries: Vec<Entry>,
    numbers: HashMap<(String, String, String, usize), Test>,
}

impl Roster {
    /// How each test of one run ended. A test that several reports have fails if it does in any.
    pub fn endings(&mut self, reports: &[TestReport]) -> BTreeMap<Test, Ending> {
        let mut endings = BTreeMap::new();
        let mut note = |test: Test, ending: Ending| {
            endings.entry(test).and_modify(|known: &mut Ending| *known = ending.max(*known)).or_insert(ending);
        };
        for report in reports {
            let mut seen: HashMap<_, usize> = HashMap::new();
            for case in &report.cases {
                // A report has a case for a class's set-up only when that fails.
                let set_up = self.enter(report, &Case { class: case.class.clone(), ..Case::default() }, "", 0);
                note(set_up, Ending::Passed);
                let name = without_hashes(&case.name);
                let earlier = *seen.entry((&case.class, name.clone())).and_modify(|count| *count += 1).or_default();
                let test = if is_set_up(case) { set_up } else { self.enter(report, case, &name, earlier) };
                let entry = &mut self.entries[test];
                if let Some(thrown) = case.failure.as_ref().filter(|_| entry.failure.is_none()) {
                    entry.name = case.name.clone();
                    entry.failure = Some(first_line(thrown).to_owned());
                    entry.thrown_in = test_frame(&thrown.trace);
                }
                note(test, ending(case));
            }
        }
        endings
    }

    fn enter(&mut self, report: &TestReport, case: &Case, name: &str, namesakes: usize) -> Test {
        let key = (report.module.clone(), case.class.clone(), name.to_owned(), namesakes);
        *self.numbers.entry(key).or_insert_with(|| {
            self.entries.push(Entry {
                module: report.module.clone(),
                folder: report.folder.clone(),
                class: case.class.clone(),
                name: case.name.clone(),
                unique_id: case.unique_id.clone(),
                namesakes,
                is_set_up: name.is_empty(),
                ..Entry::default()
            });
            self.entries.len() - 1
        })
    }

    /// The test that comes first among those of this one's name.
    pub fn first_namesake(&self, test: Test) -> Test {
        let Entry { module, class, name, .. } = &self.entries[test];
        *self.numbers.get(&(module.clone(), class.clone(), without_hashes(name), 0)).unwrap_or(&test)
    }

    /// Tells whose a stack is, seen from this test.
    pub fn owner(&self, test: Test) -> impl Fn(&[Frame]) -> Owner {
        let entry = &self.entries[test];
        let methods = HashSet::<_>::from_iter(self.entries.iter().filter_map(Entry::method));
        let test_classes = HashSet::<_>::from_iter(self.entries.iter().map(|it| outermost_class(&it.class)));
        let declaring = entry.thrown_in.as_ref().map(|(class, _)| class.as_str());
        let classes = Vec::from_iter([entry.java_class(), declaring].into_iter().flatten().map(outermost_class));
        let own_method = entry.method();
        move |stack: &[Frame]| {
            let inside = frames::before_runner(stack);
            let is_near = |frame: &Frame| classes.contains(&outermost_class(&frame.class));
            let Some(entrance) = inside.iter().rfind(|frame| is_written(&frame.class)) else { return Owner::Unknown };
            let method = enclosing_method(&entrance.method);
            let is_of_a_test = test_classes.contains(outermost_class(&entrance.class));
            match (is_near(entrance), methods.contains(method)) {
                (true, _) if Some(method) == own_method => Owner::ThisTest,
                (true, false) => Owner::ItsClass,
                // A superclass can prepare each test.
                (false, false) if !is_of_a_test && inside.iter().any(is_near) => Owner::ItsClass,
                (false, false) if !is_of_a_test => Owner::Unknown,
                _ => Owner::AnotherTest,
            }
        }
    }
}

fn is_set_up(case: &Case) -> bool {
    const NAMES: [&str; 4] = ["", "initializationError", "executionError", "classMethod"];
    NAMES.contains(&case.name.as_str()) || case.name == case.class
}

pub fn ending(case: &Case) -> Ending {
    let digest = |thrown: &Thrown| {
        let message = if thrown.message.is_empty() { first_line(thrown) } else { &thrown.message };
        BuildHasherDefault::<DefaultHasher>::new().hash_one(without_hashes(message))
    };
    match &case.failure {
        Some(thrown) => Ending::Failed(digest(thrown)),
        None if case.is_skipped => Ending::Skipped,
        None => Ending::Passed,
    }
}

fn first_line(thrown: &Thrown) -> &str {
    thrown.message.lines().chain(thrown.trace.lines()).map(str::trim).find(|line| !line.is_empty()).unwrap_or_default()
}

/// A parameter's default `toString()` would give a test another name under each seed.
pub fn without_hashes(text: &str) -> String {
    let is_digit = |character: char| matches!(character, '0'..='9' | 'a'..='f');
    let strip = |text: &str, mark: &str| {
        let mut parts = text.split(mark);
        let first = parts.next().into_iter();
        let rest = parts.map(|part| match part.trim_start_matches(is_digit) {
            rest if part.len() - rest.len() >= 4 && !rest.starts_with(char::is_alphanumeric) => rest,
            _ => part,
        });
        Vec::from_iter(first.chain(rest)).join(mark)
    };
    let without_numbers = |(index, part): (usize, &str)| match index {
        0 => part.to_owned(),
        _ => part.trim_start_matches(|character| is_digit(character) || "$/x".contains(character)).to_owned(),
    };
    Vec::from_iter(strip(text, "@").split("$$Lambda").enumerate().map(without_numbers)).join("$$Lambda")
}

fn is_written(class: &str) -> bool {
    !class_name::is_of_jdk(class) && !roles::is_tooling(class) && !class.contains("$$Lambda")
}

fn outermost_class(class: &str) -> &str {
    class.split('$').next().unwrap_or(class)
}

/// For `lambda$run$0` it is `run`.
fn enclosing_method(method: &str) -> &str {
    method.strip_prefix("lambda$").and_then(|rest| rest.split('$').next()).unwrap_or(method)
}

/// The class and the method that the runner called, in a printed stack trace.
fn test_frame(trace: &str) -> Option<(String, String)> {
    let lines = trace.lines().map(str::trim).skip_while(|line| !line.starts_with("at "));
    let frames = lines.map_while(|line| {
        let (place, _) = line.strip_prefix("at ")?.rsplit_once('(')?;
        // Before the last slash are the class loader and the module.
        place.rsplit('/').next()?.rsplit_once('.')
    });
    let inside = frames.take_while(|(class, _)| !roles::is_test_runner(class));
    let (class, method) = inside.filter(|(class, _)| is_written(class)).last()?;
    Some((class.to_owned(), enclosing_method(method).to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(module: &str, cases: &[(&str, Option<&str>)]) -> TestReport {
        let case = |&(name, trace): &(&str, Option<&str>)| Case {
            class: "a.KeyTest".into(),
            name: name.into(),
            failure: trace.map(|trace| Thrown { message: "no".into(), trace: trace.into() }),
            ..Case::default()
        };
        TestReport {
            module: module.into(),
            folder: "test".into(),
            cases: cases.iter().map(case).collect(),
            is_whole: true,
        }
    }

    fn failures(roster: &mut Roster, reports: &[TestReport]) -> Vec<(Test, bool)> {
        roster.endings(reports).into_iter().map(|(test, ending)| (test, ending.is_failure())).collect()
    }

    #[test]
    fn a_test_keeps_its_number_though_its_name_holds_a_hash() {
        let mut roster = Roster::default();
        let first = [("[1] a.Key@1b6d3586", None), ("[2] a.T$$Lambda$7/0x0000a8@77e9807f", None), ("me@bad.org", None)];
        let later = [("[1] a.Key@4554617", None), ("[2] a.T$$Lambda$9/0x0000f0@5e265ba4", None), ("me@fed.org", None)];
        roster.endings(&[report("", &first)]);
        assert_eq!(Vec::from_iter(roster.endings(&[report("", &later)]).into_keys()), [0, 1, 2, 4]);
    }

    #[test]
    fn namesakes_and_modules_are_told_apart_and_a_set_up_has_a_result_in_every_run() {
        let mut roster = Roster::default();
        let reports = [report("a", &[("[1] x", Some("")), ("[1] x", None)]), report("b", &[("[1] x", None)])];
        assert_eq!(failures(&mut roster, &reports), [(0, false), (1, true), (2, false), (3, false), (4, false)]);
        assert_eq!(failures(&mut roster, &[report("a", &[("initializationError", Some(""))])]), [(0, true)]);
    }

    #[test]
    fn the_method_behind_a_display_name_comes_from_the_failure() {
        let trace = "a.Oops: no\n\tat app//org.junit.jupiter.api.Assertions.fail(Assertions.java:1)\n\
                     \tat app//a.Helper.check(Helper.java:2)\n\tat app//a.Base.lambda$sorts$0(Base.java:3)\n\
                     \tat java.base/java.lang.reflect.Method.invoke(Method.java:4)\n\
                     \tat org.junit.platform.commons.util.ReflectionUtils.invoke(ReflectionUtils.java:5)\n\
                     \tat a.Launcher.main(Launcher.java:6)";
        let mut roster = Roster::default();
        roster.endings(&[report("", &[("It sorts", Some(trace)), ("keeps(String)[2]", Some(trace)), ("[3] y", None)])]);
        assert_eq!(
            Vec::from_iter(roster.entries.iter().map(Entry::method)),
            [None, Some("sorts"), Some("keeps"), None]
        );

        let owner = |class: &str, method: &str| {
            roster.owner(1)(&[Frame { class: class.into(), method: method.into(), file: None, line: None }])
        };
        assert_eq!([owner("a.Base", "sorts"), owner("a.KeyTest", "setUp")], [Owner::ThisTest, Owner::ItsClass]);
        assert_eq!([owner("a.KeyTest", "keeps"), owner("a.Worker", "run")], [Owner::AnotherTest, Owner::Unknown]);
    }
}
