//! How a command ends: its exit status, and the message of a failure.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use idhash_bisect::gate::Judgement;
use idhash_report::render::safe;

pub type Outcome = Result<Status, Failure>;

/// How a command that did its work ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    /// A dependence or an unstable command; or nothing where something was looked for.
    Finding,
    /// There is a report, but the runs prove nothing.
    Undecided,
    /// There is a report, but of a damaged file.
    Partial,
    /// There is a report, but a JVM is missing from it.
    Unread,
    /// The status of the user's own command.
    Passed(u8),
}

impl Status {
    pub fn finding_if(condition: bool) -> Status {
        if condition {
            Status::Finding
        } else {
            Status::Done
        }
    }
}

impl From<Judgement> for Status {
    fn from(judgement: Judgement) -> Status {
        match judgement {
            Judgement::Passes => Status::Done,
            Judgement::Finding => Status::Finding,
            Judgement::Open => Status::Undecided,
        }
    }
}

/// Why a command could not do its work. The message names the cause and the remedy, and may have several lines.
#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    /// Bad usage or input.
    pub fn usage(message: impl Display) -> Failure {
        Failure {
            status: 2,
            message: message.to_string(),
        }
    }

    /// The JVM could not be reached, or was refused.
    pub fn unreachable(message: impl Display) -> Failure {
        Failure {
            status: 3,
            message: message.to_string(),
        }
    }
}

/// Tells the user something on standard error.
pub fn note(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(safe).collect();
    // One write, so that no other output lands inside it. With standard error closed there is nobody to tell.
    let _ = io::stderr().write_all(format!("idhash: {}\n", lines.join("\n")).as_bytes());
}

pub fn conclude(outcome: Outcome) -> ExitCode {
    ExitCode::from(match outcome {
        Ok(Status::Done) => 0,
        Ok(Status::Finding) => 1,
        Ok(Status::Undecided | Status::Partial) => 2,
        Ok(Status::Unread) => 3,
        Ok(Status::Passed(status)) => status,
        Err(failure) => {
            note(failure.message);
            failure.status
        }
    })
}
