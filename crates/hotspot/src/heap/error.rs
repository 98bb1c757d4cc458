//! Why a heap cannot be read.

use std::fmt;
use std::time::Duration;

use crate::runtime;
use idhash_graph::SearchError;
use idhash_report::render::bytes;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Model(runtime::Error),
    /// A search would take more than this many bytes of memory.
    TooLarge(u64),
    /// Every read within this time was overtaken by a collection.
    KeptChanging(Duration),
    StoppedInCollection,
    Ended,
    Panicked,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Model(error) => error.fmt(out),
            Error::TooLarge(budget) => write!(
                out,
                "following the references takes more than {} of memory, which is half of what the host or the cgroup \
                 has free; run idhash where it has more, as on the host and not in the JVM's container",
                bytes(*budget)
            ),
            Error::KeptChanging(time) => {
                let seconds = time.as_secs_f64();
                write!(out, "the collector left no time for a consistent read in {seconds:.1} s")
            }
            Error::StoppedInCollection => out.write_str(
                "the JVM was stopped in the middle of a collection, so its heap is half moved; let it run for a moment, \
                 or take a core file with gcore to see what is readable",
            ),
            Error::Ended => out.write_str("the JVM ended while it was read"),
            Error::Panicked => out.write_str("the walk of the heap failed; standard error says why"),
        }
    }
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Error {
        Error::Model(error)
    }
}

impl From<SearchError<Error>> for Error {
    fn from(error: SearchError<Error>) -> Error {
        match error {
            SearchError::TooLarge(too_large) => Error::TooLarge(too_large.budget),
            SearchError::Graph(error) => error,
        }
    }
}

impl From<Error> for String {
    fn from(error: Error) -> String {
        error.to_string()
    }
}
