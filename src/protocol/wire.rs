//! The conversation between the command line and a running agent.
//!
//! The agent listens on an abstract Unix socket named [`SOCKET_PREFIX`] plus random digits, which is found among the
//! JVM's descriptors. Each side checks the other's credentials. Messages are lines of JSON: the agent sends
//! [`Reply::Hello`], the client one [`Request`], and the agent any number of [`Reply::Progress`] before one
//! [`Reply::Done`] or [`Reply::Failed`].

use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::report::Report;

pub const SOCKET_PREFIX: &str = "idhash-agent-";

/// Rises whenever a request gains a meaning that an older agent would miss.
pub const PROTOCOL: u32 = 1;

pub const MAX_REQUEST_BYTES: u64 = 64 << 10;
pub const MAX_REPLY_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stacks {
    #[default]
    Off,
    Sampled,
    All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "kebab-case")]
pub enum Request {
    /// Observes until the client shuts down its side of the socket, or dies, or the JVM exits. The first
    /// [`Reply::Progress`] says that the window is open.
    Watch {
        stacks: Stacks,
    },
    Census {
        snapshot: bool,
        live: bool,
    },
    Find {
        hash: u32,
        class: Option<String>,
        path: bool,
    },
    Locks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// Keeps this shape in every release, so that any two can tell each other apart.
    Hello {
        protocol: u32,
        version: String,
    },
    /// A `notice` is for the user to read even where no progress is shown.
    Progress {
        message: String,
        notice: bool,
    },
    Done(Report),
    Failed(String),
}

pub fn send(mut out: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    out.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(input: impl BufRead, limit: u64) -> io::Result<T> {
    let mut line = Vec::new();
    let length = input.take(limit).read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => Ok(serde_json::from_slice(&line)?),
        _ if length as u64 == limit => {
            Err(io::Error::new(io::ErrorKind::InvalidData, format!("the message is longer than {limit} bytes")))
        }
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
