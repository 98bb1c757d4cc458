//! Why the agent cannot read or steer its own JVM.

use std::fmt;

use crate::jvmti;
use idhash_hotspot::heap;
use idhash_hotspot::runtime;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Jni(jvmti::Error),
    Model(runtime::Error),
    Heap(heap::Error),
    NoLibrary,
    /// What was wrong with an object of our own.
    Probe(&'static str),
    KeptMoving,
    UnknownFields,
    /// As `Class.field`.
    UnreadableField(String),
    WrongClass,
    /// After this many objects.
    OutOfMemory(u64),
    NegativeStrategy,
    GeneratorNotProved,
    /// The value of `-XX:hashCode`.
    NotSteerable(i64),
    PauseFailed,
    /// Why there can be none.
    NoSnapshot(String),
    SnapshotDied,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Jni(error) => error.fmt(out),
            Error::Model(error) => error.fmt(out),
            Error::Heap(error) => error.fmt(out),
            Error::PauseFailed => write!(out, "the pause failed; see the JVM's stderr"),
            Error::NoSnapshot(reason) => write!(out, "no snapshot: {reason}; leave out --snapshot"),
            Error::SnapshotDied => write!(
                out,
                "the snapshot's process died, perhaps for lack of memory; the JVM is unharmed; leave out --snapshot"
            ),
            Error::NoLibrary => write!(out, "the JVM's library cannot be found"),
            Error::Probe(fault) => write!(out, "a probe object's {fault}"),
            Error::KeptMoving => write!(out, "an object did not hold still long enough to be read"),
            Error::UnknownFields => {
                write!(out, "this JVM records fields in a form that is not known")
            }
            Error::UnreadableField(field) => write!(out, "{field} cannot be read"),
            Error::WrongClass => write!(out, "an object's header does not lead to its class"),
            Error::OutOfMemory(objects) => write!(
                out,
                "there is no native memory for more than {objects} objects"
            ),
            Error::NegativeStrategy => write!(
                out,
                "a negative -XX:hashCode cannot be changed; remove that flag"
            ),
            Error::GeneratorNotProved => write!(
                out,
                "the state of this JVM's hash generator could not be proved"
            ),
            Error::NotSteerable(flag) => {
                write!(
                    out,
                    "hashes can be chosen only under the default strategy, not -XX:hashCode={flag}"
                )
            }
        }
    }
}

impl From<jvmti::Error> for Error {
    fn from(error: jvmti::Error) -> Error {
        Error::Jni(error)
    }
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Error {
        Error::Model(error)
    }
}

impl From<heap::Error> for Error {
    fn from(error: heap::Error) -> Error {
        Error::Heap(error)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> String {
        error.to_string()
    }
}
