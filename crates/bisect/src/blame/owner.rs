//! Which test a stack belongs to.

use std::collections::HashSet;
use std::ops::Range;

use idhash_report::Frame;

use super::frames;
use super::sources::Sources;
use crate::results::names::{enclosing_method, is_written, outermost_class};
use crate::results::roster::{Entry, Roster};
use crate::search::suite::Test;

/// Whose a stack is, seen from one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    ThisTest,
    /// Its class's, outside any test: an initializer, or a method that prepares each test.
    ItsClass,
    Unknown,
    AnotherTest,
}

/// What tells one test's frames from those of the others. The default is for a command without tests.
#[derive(Default)]
pub struct Viewpoint<'r> {
    pub module: &'r str,
    /// The test's class, and the superclass that declares it.
    classes: Vec<&'r str>,
    method: Option<&'r str>,
    /// The line of that method at which the test failed.
    pub failed_at: Option<&'r Frame>,
    /// Outside these lines of that file, a method of that name is another test.
    lines: Option<Range<u32>>,
    all_classes: HashSet<&'r str>,
    all_methods: HashSet<&'r str>,
}

impl<'r> Viewpoint<'r> {
    pub fn of(roster: &'r Roster, test: Test) -> Viewpoint<'r> {
        let entry = &roster.entries[test];
        Viewpoint {
            module: &entry.module,
            classes: [entry.java_class(), entry.declaring_class()]
                .into_iter()
                .flatten()
                .map(outermost_class)
                .collect(),
            method: entry.method(),
            failed_at: entry
                .thrown_in
                .as_ref()
                .filter(|frame| entry.method() == Some(&frame.method)),
            lines: None,
            all_classes: roster
                .entries
                .iter()
                .map(|it| outermost_class(&it.class))
                .collect(),
            all_methods: roster.entries.iter().filter_map(Entry::method).collect(),
        }
    }

    /// A frame names its method without the parameters, so only the source tells two tests of one name apart.
    pub fn with_overloads_from(self, sources: &Sources) -> Viewpoint<'r> {
        let lines = |frame| sources.lines_without_overloads(frame, self.module);
        Viewpoint {
            lines: self.failed_at.and_then(lines),
            ..self
        }
    }

    fn is_in_an_overload(&self, frame: &Frame) -> bool {
        let is_in_its_file = self.failed_at.is_some_and(|own| own.file == frame.file);
        let lines = self.lines.as_ref().zip(frame.line);
        is_in_its_file && lines.is_some_and(|(own, line)| !own.contains(&line))
    }

    pub fn has_test(&self) -> bool {
        !self.all_classes.is_empty()
    }

    pub fn is_in_its_class(&self, frame: &Frame) -> bool {
        self.classes.contains(&outermost_class(&frame.class))
    }

    pub fn is_in_its_method(&self, frame: &Frame) -> bool {
        self.owner(std::slice::from_ref(frame)) == Owner::ThisTest
    }

    /// Whether the frame is in the method of a test other than this one.
    pub fn is_in_another_test(&self, frame: &Frame) -> bool {
        self.owner(std::slice::from_ref(frame)) == Owner::AnotherTest
    }

    pub fn owner(&self, stack: &[Frame]) -> Owner {
        let inside = frames::before_runner(stack);
        let Some(entrance) = inside.iter().rfind(|frame| is_written(&frame.class)) else {
            return Owner::Unknown;
        };
        let method = enclosing_method(&entrance.method);
        let is_of_a_test = self.all_classes.contains(outermost_class(&entrance.class));
        match (
            self.is_in_its_class(entrance),
            self.all_methods.contains(method),
        ) {
            (true, _) if Some(method) == self.method && !self.is_in_an_overload(entrance) => {
                Owner::ThisTest
            }
            (true, false) => Owner::ItsClass,
            // A superclass can prepare each test.
            (false, false) if !is_of_a_test && inside.iter().any(|it| self.is_in_its_class(it)) => {
                Owner::ItsClass
            }
            (false, false) if !is_of_a_test => Owner::Unknown,
            _ => Owner::AnotherTest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::junit_xml::{Case, Thrown};

    #[test]
    fn a_stack_belongs_to_the_test_that_the_runner_called() {
        let failure = Some(Thrown {
            message: String::new(),
            trace: "at a.Base.sorts(Base.java:3)".into(),
        });
        let case = |name: &str| Case {
            class: "a.KeyTest".into(),
            name: name.into(),
            failure: failure.clone(),
            ..Case::default()
        };
        let roster = Roster::of(vec![case("It sorts"), case("keeps()")]);
        let owner = |class: &str, method: &str| {
            Viewpoint::of(&roster, 1).owner(&[Frame {
                class: class.into(),
                method: method.into(),
                file: None,
                line: None,
            }])
        };
        assert_eq!(
            [owner("a.Base", "sorts"), owner("a.KeyTest", "setUp")],
            [Owner::ThisTest, Owner::ItsClass]
        );
        assert_eq!(
            [owner("a.KeyTest", "keeps"), owner("a.Worker", "run")],
            [Owner::AnotherTest, Owner::Unknown]
        );
    }
}
