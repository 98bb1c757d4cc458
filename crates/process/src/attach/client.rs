//! One request to the agent in a running JVM.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use rustix::fs::FlockOperation;
use rustix::net::SocketAddrUnix;

use super::discover::Sighting;
use super::{Deadline, Refusal, listener};
use crate::os::poll;
use crate::os::process::Process;
use crate::os::socket::{self, Receiver};
use idhash_protocol::wire::{
    self, MAX_REPLY_BYTES, MAX_REQUEST_BYTES, Reply, Request, SOCKET_PREFIX, VERSION,
};

/// How often a caller gets to look at its clock and for Ctrl-C.
const TICK: Duration = Duration::from_millis(50);

/// What it has asked for lasts at most until this is dropped.
pub struct Connection {
    pub pid: u32,
    replies: BufReader<Receiver>,
    timeout: Duration,
}

pub fn has_agent(process: Process) -> bool {
    process
        .abstract_sockets(SOCKET_PREFIX)
        .is_ok_and(|sockets| !sockets.is_empty())
}

impl Connection {
    /// Asks the JVM's agent, which is loaded first if there is none. No wait, now or later, passes `timeout`.
    pub fn ask(pid: u32, request: Request, timeout: Duration) -> Result<Connection, Refusal> {
        Connection::reach(Process { pid }, Deadline::after(timeout))?.ask_next(request)
    }

    pub fn ask_next(self, request: Request) -> Result<Connection, Refusal> {
        wire::send(&self.replies.get_ref().stream, &request).map_err(|error| self.lost(&error))?;
        Ok(self)
    }

    fn reach(process: Process, deadline: Deadline) -> Result<Connection, Refusal> {
        let (pid, jvm) = (process.pid, await_start(process, deadline)?);
        if let Some(connection) = Connection::open(&jvm, deadline)? {
            return Ok(connection);
        }
        let _turn = take_turn(process, deadline);
        if let Some(connection) = Connection::open(&jvm, deadline)? {
            return Ok(connection);
        } else if deadline.has_passed() {
            return Err(format!(
                "JVM {pid} was not reached in {}; --timeout allows more time",
                deadline.spent()
            ));
        }
        listener::load_agent(&jvm, deadline)?;
        let open = || {
            Sighting::of_target(process)
                .and_then(|jvm| Connection::open(&jvm, deadline))
                .transpose()
        };
        poll(deadline.for_a_quick_step(), open).unwrap_or_else(|| {
            Err(format!("JVM {pid} loaded the agent, which opened no socket; the JVM's standard error says why"))
        })
    }

    fn open(jvm: &Sighting, deadline: Deadline) -> Result<Option<Connection>, Refusal> {
        let pid = jvm.process.pid;
        let failed = |error| format!("cannot connect to the agent in JVM {pid}: {error}");
        let Some(name) = jvm
            .process
            .abstract_sockets(SOCKET_PREFIX)
            .map_err(failed)?
            .pop()
        else {
            return Ok(None);
        };
        let address = SocketAddrUnix::new_abstract_name(name.as_bytes())
            .map_err(|error| failed(error.into()))?;
        let stream = socket::connect(
            jvm.process,
            jvm.status.credentials,
            &address,
            deadline.left(),
        )
        .map_err(failed)?;
        let replies = BufReader::new(Receiver {
            stream,
            descriptor: None,
        });
        let mut connection = Connection {
            pid,
            replies,
            timeout: deadline.timeout,
        };
        match connection.receive(MAX_REQUEST_BYTES)? {
            Reply::Hello { version } if version == VERSION => {
                connection
                    .replies
                    .get_ref()
                    .stream
                    .set_read_timeout(Some(deadline.timeout))
                    .map_err(failed)?;
                Ok(Some(connection))
            }
            Reply::Hello { version } => Err(format!(
                "JVM {pid} holds the agent of idhash {version}, and this is idhash {VERSION}. A JVM cannot unload an \
                 agent, so use idhash {version}, or read it with --via memory, or restart the JVM"
            )),
            _ => Err(connection.unexpected()),
        }
    }

    /// Ends what lasts. The last reply is still to be read.
    pub fn hang_up(&self) {
        // If the JVM has gone, the next read says so.
        let _ = self.replies.get_ref().stream.shutdown(Shutdown::Write);
    }

    /// The next reply, or `None` after a moment of silence.
    pub fn listen(&mut self) -> Result<Option<Reply>, Refusal> {
        if self.replies.buffer().is_empty()
            && !socket::readable(&self.replies.get_ref().stream, TICK)
        {
            return Ok(None);
        }
        self.receive(MAX_REPLY_BYTES).map(Some)
    }

    /// Waits for the next reply, unless `is_called_off` says not to.
    pub fn hear(&mut self, is_called_off: impl Fn() -> bool) -> Result<Reply, Refusal> {
        let began = Instant::now();
        while began.elapsed() < self.timeout {
            if let Some(reply) = self.listen()? {
                return Ok(reply);
            } else if is_called_off() {
                return Err("interrupted before the JVM answered".to_owned());
            }
        }
        Err(format!(
            "JVM {} was silent for {:?}. It may be stopped, in a long pause, or unable to reach a safepoint; --timeout \
             allows more time. The request is called off, but a pause that it has asked for cannot be taken back.",
            self.pid, self.timeout
        ))
    }

    /// Waits for the memory that was asked for, and gives it with the pause that it took.
    pub fn borrow(&mut self) -> Result<(File, Duration), Refusal> {
        match (
            self.hear(|| false)?,
            self.replies.get_mut().descriptor.take(),
        ) {
            (Reply::Lent { pause }, Some(memory)) => Ok((memory.into(), pause)),
            _ => Err(self.unexpected()),
        }
    }

    pub fn unexpected(&self) -> Refusal {
        self.lost(&ErrorKind::InvalidData.into())
    }

    fn receive(&mut self, limit: u64) -> Result<Reply, Refusal> {
        match wire::receive(&mut self.replies, limit).map_err(|error| self.lost(&error))? {
            Reply::Failed(reason) => Err(format!("JVM {}: {reason}", self.pid)),
            reply => Ok(reply),
        }
    }

    fn lost(&self, error: &io::Error) -> Refusal {
        let pid = self.pid;
        let ended = || (!Process { pid }.is_alive()).then_some(());
        match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("the agent in JVM {pid} did not answer in time; --timeout allows more")
            }
            ErrorKind::InvalidData => {
                format!(
                    "the reply of the agent in JVM {pid} cannot be read: {error}; use the idhash that it came with"
                )
            }
            _ if poll(Duration::from_secs(1), ended).is_some() => {
                format!("JVM {pid} ended before it answered")
            }
            _ => format!(
                "the agent in JVM {pid} hung up before it answered ({error}); the JVM may be exiting"
            ),
        }
    }
}

fn await_start(process: Process, deadline: Deadline) -> Result<Sighting, Refusal> {
    let ready = || {
        Sighting::of_target(process)
            .map(|jvm| (jvm.has_started() || has_agent(process)).then_some(jvm))
            .transpose()
    };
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
    poll(deadline.for_a_quick_step(), || {
        rustix::fs::flock(&folder, FlockOperation::NonBlockingLockExclusive).ok()
    })?;
    Some(folder)
}
