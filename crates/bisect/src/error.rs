//! Why a search ends early.

use std::fmt::Display;
use std::io;

/// Why there is no report. The message names the cause and the remedy.
#[derive(Debug)]
pub enum Error {
    /// Bad usage, or a command whose runs cannot be compared.
    Usage(String),
    /// No seed reached the command's work.
    Unreached(String),
}

impl Error {
    pub(crate) fn usage(message: impl Display) -> Error {
        Error::Usage(message.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::Usage(format!(
            "cannot keep or read what the command wrote: {error}"
        ))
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
