//! Groups: the things that can each be given a seed of their own. A group is written as one line of text.

use std::fmt;

use super::seed::Asker;
use crate::vm::{class_name, roles};

/// In a list of groups to trace, this stands for all that the application's own code depends on.
pub const EVERY_GROUP: &str = "*";

/// Among groups that have seeds of their own, this stands for every walk that is not named.
pub const OTHER_WALKS: &str = "map-order:*";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group<'a> {
    /// The hashes of the instances of a class.
    Instances(&'a str),
    /// The hash of the `Class` object of this class.
    ClassObject(&'a str),
    /// The salt that orders `Set.of` and `Map.of`.
    Salt,
    /// The order in which reflection lists the methods and constructors of this class.
    Methods(&'a str),
    /// The order in which reflection lists the fields and member classes of this class.
    Fields(&'a str),
    /// The order of the hash tables that this line walks, written `a.B.method:7`. Without the number, it is the whole method.
    Walks(&'a str),
}

impl<'a> Group<'a> {
    pub fn parse(text: &'a str) -> Group<'a> {
        match text.split_once(':') {
            Some(("java.lang.Class", class)) => Group::ClassObject(class),
            Some(("method-order", class)) => Group::Methods(class),
            Some(("field-order", class)) => Group::Fields(class),
            Some(("map-order", place)) => Group::Walks(place),
            _ if text == "immutable-order" => Group::Salt,
            _ => Group::Instances(text),
        }
    }

    /// The class that the group is about.
    pub fn class(self) -> &'a str {
        match self {
            Group::Instances(class)
            | Group::ClassObject(class)
            | Group::Methods(class)
            | Group::Fields(class) => class,
            Group::Walks(place) => place.rsplit_once('.').map_or(place, |(class, _)| class),
            Group::Salt => "java.util.ImmutableCollections",
        }
    }

    /// Whether every JVM of today keeps one order here.
    pub fn is_latent(self) -> bool {
        matches!(self, Group::Fields(_) | Group::Walks(_))
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Group::Instances(class) => write!(out, "{class}"),
            Group::ClassObject(class) => write!(out, "java.lang.Class:{class}"),
            Group::Salt => write!(out, "immutable-order"),
            Group::Methods(class) => write!(out, "method-order:{class}"),
            Group::Fields(class) => write!(out, "field-order:{class}"),
            Group::Walks(place) => write!(out, "map-order:{place}"),
        }
    }
}

/// The group of the walks over hash tables in this line, or in the whole method.
pub fn of_walks(class: &str, method: &str, line: Option<u32>) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    Group::Walks(&format!("{}.{method}{line}", class_name::stable(class))).to_string()
}

/// On whose behalf a method walks a hash table. The JDK and a test runner may rely on the order that they know.
pub fn walker(class: &str, method: &str) -> Asker {
    let is_reflection =
        method.starts_with("invoke") && class_name::is_of_jdk(class) && class.contains(".reflect.");
    if roles::is_test_runner(class) {
        Asker::Jdk
    } else if is_reflection || roles::is_tooling(class) || class.contains("$$Lambda") {
        Asker::Caller
    } else {
        Asker::of(class, method)
    }
}
