//! What the agent does for the command line. Lending its memory needs nothing of the JVM.

use std::io::{self, BufReader, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::guard::Counted;
use super::hook;
use crate::features::pauses::Turn;
use crate::features::run::Window;
use crate::features::{Agent, Result, collection, pauses};
use crate::in_vm::descriptors;
use crate::jvmti::{JavaVm, Jni};
use idhash_protocol::wire::{self, MAX_REQUEST_BYTES, Reply, Request, Stacks};
use idhash_report::Run;

const EXIT_PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);
/// As long as the child of a snapshot lives.
const SNAPSHOT_LIMIT: Duration = Duration::from_secs(900);

static WATCHES: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

type AgentOnDemand = Box<dyn Fn(Jni) -> Result<&'static Agent> + Send + Sync>;

/// The JVM that the agent is in.
pub struct Host {
    pub vm: JavaVm,
    /// Takes a JVMTI environment if the agent has none, so it is called only for a request that needs one.
    pub agent: AgentOnDemand,
}

/// Sends all replies but a failure.
pub fn answer(host: &Host, client: &UnixStream, request: Request) -> Result<()> {
    match request {
        Request::Lend => {
            let memory = descriptors::own_memory().map_err(|error| {
                format!("it cannot open its own memory ({error}), as a process cannot that has changed its user")
            })?;
            lend(client, &memory, Duration::ZERO)
        }
        Request::Snapshot => {
            let (child, pause) = in_jvm(host, |agent, jni| {
                Ok(turn_for(client, agent, jni)?.fork(jni)?)
            })?;
            lend(client, &child.memory()?, pause)?;
            hangs_up_before(client, Instant::now() + SNAPSHOT_LIMIT);
            Ok(())
        }
        Request::Pause { limit } => {
            let (is_in_time, pause) = in_jvm(host, |agent, jni| {
                let pauser = turn_for(client, agent, jni)?;
                let until = Instant::now()
                    .checked_add(limit)
                    .ok_or("the limit is too long")?;
                Ok(pauser.pause(jni, || {
                    Ok(send(client, &Reply::Begun).is_ok() && hangs_up_before(client, until))
                })?)
            })?;
            send(client, &Reply::Resumed { pause, is_in_time })
        }
        Request::Collect => in_jvm(host, |agent, jni| collect(host, client, agent, jni)),
        Request::Watch { stacks } => {
            let _watch = Counted::new(&WATCHES);
            send(
                client,
                &Reply::Watched(Box::new(watch(host, client, stacks)?)),
            )
        }
    }
}

fn send(client: &UnixStream, reply: &Reply) -> Result<()> {
    wire::send(client, reply).map_err(|error| error.to_string())
}

fn lend(client: &UnixStream, memory: &OwnedFd, pause: Duration) -> Result<()> {
    let sent = wire::line(&Reply::Lent { pause })
        .and_then(|line| descriptors::send(client, &line, memory.as_fd()));
    sent.map_err(|error| error.to_string())
}

fn is_waiting(client: &UnixStream) -> bool {
    !hangs_up_before(client, Instant::now() + Duration::from_micros(100))
}

/// A command can have ended by the time that those before it are done.
fn turn_for(client: &UnixStream, agent: &'static Agent, jni: Jni) -> Result<Turn<'static>> {
    let turn = pauses::turn(agent, jni)?;
    if is_waiting(client) {
        Ok(turn)
    } else {
        Err("the command has ended".to_owned())
    }
}

/// Waits until the client shuts down its side or dies, and tells whether it did so in time.
fn hangs_up_before(mut client: &UnixStream, until: Instant) -> bool {
    let is_silence =
        |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
    // A socket takes no time at all for no limit.
    let mut left = until
        .saturating_duration_since(Instant::now())
        .max(Duration::from_micros(1));
    while !left.is_zero() {
        // The kernel's timers are less exact the longer they are.
        if client.set_read_timeout(Some(left.min(POLL))).is_err()
            || !client.read(&mut [0]).is_err_and(is_silence)
        {
            return true;
        }
        left = until.saturating_duration_since(Instant::now());
    }
    false
}

/// The pause that follows is made by this same thread, with a pauser from before the collection. Whatever the agent
/// allocated after it would be counted as live, and so would the filler of its TLAB.
fn collect(host: &Host, client: &UnixStream, agent: &'static Agent, jni: Jni) -> Result<()> {
    drop(pauses::turn(agent, jni));
    let (collection, pause) = collection::collect(agent, jni, || is_waiting(client))?;
    send(client, &Reply::Collected { collection, pause })?;
    let next = client
        .set_read_timeout(Some(SNAPSHOT_LIMIT))
        .and_then(|()| wire::receive(BufReader::new(client), MAX_REQUEST_BYTES));
    match next {
        Ok(request @ (Request::Pause { .. } | Request::Snapshot)) => answer(host, client, request),
        _ => Ok(()),
    }
}

fn in_jvm<T>(host: &Host, work: impl FnOnce(&'static Agent, Jni) -> Result<T>) -> Result<T> {
    if EXITING.load(Ordering::SeqCst) {
        return Err("the JVM is exiting".to_owned());
    }
    // The references end with the thread's attachment.
    host.vm.attached(c"idhash", |jni| {
        jni.push_frame(64)?;
        work((host.agent)(jni)?, jni)
    })?
}

fn watch(host: &Host, client: &UnixStream, stacks: Stacks) -> Result<Run> {
    // JVMTI tells the JVM's properties only to a thread that is attached to it.
    let (agent, vm) = in_jvm(host, |agent, jni| {
        hook::install(jni).map(|()| (agent, agent.describe()))
    })?;
    let window = Window::open(agent, stacks);
    send(client, &Reply::Begun)?;
    while !EXITING.load(Ordering::SeqCst) {
        if hangs_up_before(client, Instant::now() + POLL) {
            break;
        }
    }
    Ok(Run {
        watched: true,
        ..window.close(vm)
    })
}

/// Gives the open watches a moment to send their reports before the process ends.
pub fn finish_watches() {
    EXITING.store(true, Ordering::SeqCst);
    let began = Instant::now();
    while WATCHES.load(Ordering::SeqCst) > 0 && began.elapsed() < EXIT_PATIENCE {
        thread::sleep(POLL / 10);
    }
}
