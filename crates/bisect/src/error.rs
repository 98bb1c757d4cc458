//! Why a search ends early.

use std::io;

use idhash_report::render::bisect::Refusal;

/// Why there is no report.
#[derive(Debug)]
pub enum Error {
    /// Bad usage, or a command whose runs cannot be compared.
    Usage(Refusal),
    /// No seed reached the command's work.
    Unreached(Refusal),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        Error::Usage(refusal)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Refusal::Files(error).into()
    }
}

/// Why a run did not come to its end.
pub enum Halt {
    Failed(Error),
    /// By a signal or the time limit. What is known so far is still reported.
    Stopped,
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Halt {
        Halt::Failed(error.into())
    }
}

/// `None` if the search was stopped.
pub fn unless_stopped<T>(result: Result<T, Halt>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Stopped) => Ok(None),
        Err(Halt::Failed(error)) => Err(error),
    }
}
