//! One request to the agent in a running JVM.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::fs::FlockOperation;
use rustix::net::SocketAddrUnix;

use super::discover::Sighting;
use super::{Deadline, Refusal, listener};
use crate::os::process::Process;
use crate::os::{poll, socket};
use idhash_protocol::wire::{self, MAX_REPLY_BYTES, MAX_REQUEST_BYTES, Reply, Request, SOCKET_PREFIX};
use idhash_report::Report;

/// How often a caller gets to look at its clock and for Ctrl-C.
const TICK: Duration = Duration::from_millis(50);

pub struct Agent {
    pid: u32,
    replies: BufReader<UnixStream>,
    /// What the agent has said of itself.
    protocol: u32,
    version: String,
}

pub enum Step {
    Silence,
    Progress { message: String, notice: bool },
    Done(Report),
}

impl Agent {
    /// Connects to the JVM's agent, which is loaded first if there is none. No wait, now or later, passes `timeout`.
    pub fn reach(pid: u32, timeout: Duration) -> Result<Agent, Refusal> {
        let (process, deadline) = (Process { pid }, Deadline::after(timeout));
        let jvm = await_start(process, deadline)?;
        if let Some(agent) = Agent::connect(&jvm, deadline)? {
            return Ok(agent);
        }
        let _turn = take_turn(process, deadline);
        if let Some(agent) = Agent::connect(&jvm, deadline)? {
            return Ok(agent);
        } else if deadline.has_passed() {
            return Err(format!("JVM {pid} was not reached in {}; --timeout allows more time", deadline.spent()));
        }
        listener::load_agent(&jvm, deadline)?;
        let connect = || Sighting::of_target(process).and_then(|jvm| Agent::connect(&jvm, deadline)).transpose();
        poll(deadline.for_a_quick_step(), connect).unwrap_or_else(|| {
            Err(format!("JVM {pid} loaded the agent, which opened no socket; the JVM's standard error says why"))
        })
    }

    fn connect(jvm: &Sighting, deadline: Deadline) -> Result<Option<Agent>, Refusal> {
        let pid = jvm.process.pid;
        let failed = |error| format!("cannot connect to the agent in JVM {pid}: {error}");
        let Some(name) = jvm.process.abstract_sockets(SOCKET_PREFIX).map_err(failed)?.pop() else { return Ok(None) };
        let address = SocketAddrUnix::new_abstract_name(name.as_bytes()).map_err(|error| failed(error.into()))?;
        let stream = socket::connect(jvm.process, jvm.status.credentials, &address, deadline.left()).map_err(failed)?;
        let mut agent = Agent { pid, replies: BufReader::new(stream), protocol: 0, version: String::new() };
        match wire::receive(&mut agent.replies, MAX_REQUEST_BYTES).map_err(|error| agent.lost(&error))? {
            Reply::Hello { protocol, version } => {
                (agent.protocol, agent.version) = (protocol, version);
                let stream = agent.replies.get_ref();
                stream.set_read_timeout(Some(deadline.timeout)).map_err(failed)?;
                Ok(Some(agent))
            }
            Reply::Failed(reason) => Err(agent.refused(&reason)),
            _ => Err(agent.lost(&ErrorKind::InvalidData.into())),
        }
    }

    pub fn send(&self, request: &Request) -> Result<(), Refusal> {
        if self.protocol < request.protocol() {
            return Err(format!(
                "JVM {} holds an older agent, of idhash {}, which cannot answer this; a JVM cannot unload an \
                 agent, so use --via memory or the idhash that it came with, or restart the JVM",
                self.pid, self.version
            ));
        }
        wire::send(self.replies.get_ref(), request).map_err(|error| self.lost(&error))
    }

    /// Ends a `watch`. The report is still to be read.
    pub fn close_window(&self) {
        // If the JVM has gone, the next read says so.
        let _ = self.replies.get_ref().shutdown(Shutdown::Write);
    }

    /// The next reply, or silence after a moment.
    pub fn step(&mut self) -> Result<Step, Refusal> {
        if self.replies.buffer().is_empty() && !socket::readable(self.replies.get_ref(), TICK) {
            return Ok(Step::Silence);
        }
        match wire::receive(&mut self.replies, MAX_REPLY_BYTES).map_err(|error| self.lost(&error))? {
            Reply::Progress { message, notice } => Ok(Step::Progress { message, notice }),
            Reply::Done(report) => Ok(Step::Done(report)),
            Reply::Failed(reason) => Err(self.refused(&reason)),
            Reply::Hello { .. } => Err(self.lost(&ErrorKind::InvalidData.into())),
        }
    }

    fn refused(&self, reason: &str) -> Refusal {
        format!("JVM {}: {reason}", self.pid)
    }

    fn lost(&self, error: &io::Error) -> Refusal {
        let pid = self.pid;
        let ended = || (!Process { pid }.is_alive()).then_some(());
        match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("the agent in JVM {pid} did not answer in time; --timeout allows more")
            }
            ErrorKind::InvalidData => {
                format!("the reply of the agent in JVM {pid} cannot be read: {error}; use the idhash that it came with")
            }
            _ if poll(Duration::from_secs(1), ended).is_some() => format!("JVM {pid} ended before it answered"),
            _ => format!("the agent in JVM {pid} hung up before it answered ({error}); the JVM may be exiting"),
        }
    }
}

fn await_start(process: Process, deadline: Deadline) -> Result<Sighting, Refusal> {
    let has_agent = || process.abstract_sockets(SOCKET_PREFIX).is_ok_and(|sockets| !sockets.is_empty());
    let ready =
        || Sighting::of_target(process).map(|jvm| (jvm.has_started() || has_agent()).then_some(jvm)).transpose();
    poll(deadline.for_a_quick_step(), ready).unwrap_or_else(|| {
        Err(format!(
            "process {} shows no sign of a JVM that has finished starting, after {}, so it was not signalled; \
             try again once it runs (it may be waiting for a debugger)",
            process.pid,
            deadline.spent()
        ))
    })
}

/// Two commands that both signalled one JVM would make it print a thread dump, so they queue. Anyone can hold this
/// lock, which is why the wait ends whether or not we get it.
fn take_turn(process: Process, deadline: Deadline) -> Option<File> {
    let folder = File::open(process.path("")).ok()?;
    poll(deadline.for_a_quick_step(), || rustix::fs::flock(&folder, FlockOperation::NonBlockingLockExclusive).ok())?;
    Some(folder)
}
