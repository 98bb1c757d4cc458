//! Why a part of a JVM cannot be read.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The name of a symbol, a flag or an entry of the VM's tables.
    Missing(String),
    /// The name of what should have been there.
    Unreadable(String),
    /// The name of what has a value that no JVM has.
    Implausible(String),
}

impl Error {
    /// `names` may list alternatives, of which the first is the newest.
    pub(super) fn of(kind: fn(String) -> Error, names: &str) -> Error {
        kind(names.split('|').next().unwrap_or(names).to_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Missing(name) => write!(out, "the JVM does not export {name}"),
            Error::Unreadable(name) => write!(out, "the JVM's {name} cannot be read"),
            Error::Implausible(name) => {
                write!(out, "the JVM's {name} has a value that makes no sense")
            }
        }
    }
}

impl From<Error> for String {
    fn from(error: Error) -> String {
        error.to_string()
    }
}
