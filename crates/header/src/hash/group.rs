//! Groups: the things that can each be given a seed of their own. A group is written as one line of text.

use std::fmt;

/// In a list of groups to trace, this stands for all that the application's own code depends on.
pub const EVERY_GROUP: &str = "*";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group<'a> {
    /// The hashes of the instances of a class.
    Instances(&'a str),
    /// The hash of the `Class` object of this class.
    ClassObject(&'a str),
    /// The salt that orders `Set.of` and `Map.of`.
    Salt,
    /// The order in which reflection lists the methods of this class.
    Methods(&'a str),
}

impl<'a> Group<'a> {
    pub fn parse(text: &'a str) -> Group<'a> {
        match text.split_once(':') {
            Some(("java.lang.Class", class)) => Group::ClassObject(class),
            Some(("method-order", class)) => Group::Methods(class),
            _ if text == "immutable-order" => Group::Salt,
            _ => Group::Instances(text),
        }
    }

    /// The class that the group is about.
    pub fn class(self) -> &'a str {
        match self {
            Group::Instances(class) | Group::ClassObject(class) | Group::Methods(class) => class,
            Group::Salt => "java.util.ImmutableCollections",
        }
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Group::Instances(class) => write!(out, "{class}"),
            Group::ClassObject(class) => write!(out, "java.lang.Class:{class}"),
            Group::Salt => write!(out, "immutable-order"),
            Group::Methods(class) => write!(out, "method-order:{class}"),
        }
    }
}
