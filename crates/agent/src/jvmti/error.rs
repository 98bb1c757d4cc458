//! Why a call of JNI or JVMTI failed.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Refused {
        function: &'static str,
        code: u32,
    },
    NoJvmti,
    NoNewThread,
    OutOfHeap,
    OutOfReferences,
    /// The kind of thing and its name, such as `class java/lang/Object`.
    Missing(String),
    /// The text of the exception.
    Thrown(String),
    NotCalledBack,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Refused { function, code } => {
                write!(out, "the JVM refused {function} (JVMTI error {code})")
            }
            Error::NoJvmti => write!(out, "the JVM has no JVMTI"),
            Error::NoNewThread => write!(
                out,
                "the JVM accepts no new thread: it is out of heap, or exiting"
            ),
            Error::OutOfHeap => write!(out, "the JVM is out of heap"),
            Error::OutOfReferences => write!(out, "the JVM has no room for another JNI reference"),
            Error::Missing(what) => write!(out, "the JVM has no {what}"),
            Error::Thrown(text) => write!(out, "{text}"),
            Error::NotCalledBack => write!(out, "the JVM could not call the agent back"),
        }
    }
}

impl From<Error> for String {
    fn from(error: Error) -> String {
        error.to_string()
    }
}
