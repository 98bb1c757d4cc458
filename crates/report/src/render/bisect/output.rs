//! How a run ended, and what stands in an excerpt for an output that is not text.

use std::fmt;
use std::path::Path;

const SHOWN_IN_DIGITS: usize = 24;
const SHOWN_AS_TEXT: usize = 80;

/// In place of an entry's name, where two archives differ only in which entries they have, or in their order.
pub const LIST_OF_ENTRIES: &str = "(the list of entries)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunEnd {
    Status(i32),
    Signal(i32),
    TimedOut,
}

impl fmt::Display for RunEnd {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RunEnd::Status(code) => write!(out, "exit status {code}"),
            RunEnd::Signal(signal) => write!(out, "signal {signal}"),
            RunEnd::TimedOut => out.write_str("timed out"),
        }
    }
}

/// The excerpt of a path at which one of two runs has no plain file.
pub fn other_than_a_file(link: Option<&Path>, exists: bool) -> String {
    match link {
        Some(target) => format!("(a link to {})\n", target.display()),
        None if exists => "(written)\n".to_owned(),
        None => "(not written)\n".to_owned(),
    }
}

pub fn hexadecimal(offset: usize, bytes: &[u8]) -> String {
    let digits = bytes.iter().map(|byte| format!(" {byte:02x}"));
    // A class file holds its names and its strings as text.
    let letter = |&byte: &u8| {
        if byte == b' ' || byte.is_ascii_graphic() {
            char::from(byte)
        } else {
            '.'
        }
    };
    format!(
        "from byte {offset}:{}\nas text: {}\n",
        String::from_iter(digits.take(SHOWN_IN_DIGITS)),
        String::from_iter(bytes.iter().take(SHOWN_AS_TEXT).map(letter))
    )
}
