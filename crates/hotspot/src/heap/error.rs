//! Why a heap cannot be read.

use std::fmt;
use std::time::Duration;

use crate::model::{self, Collector};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Model(model::Error),
    /// This collector's objects do not lie one behind the other.
    NeedsIterator(Option<Collector>),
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
            Error::NeedsIterator(collector) => {
                let collector = collector.map_or("this collector", Collector::name);
                write!(out, "the heap of {collector} can be read only from inside the JVM")
            }
            Error::KeptChanging(time) => {
                let seconds = time.as_secs_f64();
                write!(out, "the collector left no time for a consistent read in {seconds:.1} s; --timeout allows more")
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

impl From<model::Error> for Error {
    fn from(error: model::Error) -> Error {
        Error::Model(error)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> String {
        error.to_string()
    }
}
