//! The agent's side of `protocol::wire`. Its threads are unknown to the JVM, except while they work on a request.

use std::io::{self, BufReader, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::guard::guarded;
use super::hook;
use crate::jvmti::Jni;
use crate::service::run::Window;
use crate::service::{Agent, Progress, Result, census, find, locks};
use idhash_hotspot::inspect::layout::of_loaded;
use idhash_protocol::wire::{self, MAX_REQUEST_BYTES, PROTOCOL, Reply, Request, SOCKET_PREFIX, Stacks, Wanted};
use idhash_report::{Body, CensusReport, Origin, Report, Via};

const MAX_CLIENTS: usize = 16;
const CLIENT_PATIENCE: Duration = Duration::from_secs(30);
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

static CLIENTS: AtomicUsize = AtomicUsize::new(0);
static WATCHES: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

/// One more in a count, for as long as it lives.
struct Counted(&'static AtomicUsize);

impl Counted {
    fn new(count: &'static AtomicUsize) -> Counted {
        count.fetch_add(1, Ordering::SeqCst);
        Counted(count)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

pub fn listen(agent: &'static Agent) -> io::Result<()> {
    // The standard library seeds each `RandomState` from the kernel.
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(format!("{SOCKET_PREFIX}{random:016x}"))?)?;
    thread::Builder::new().name("idhash".to_owned()).spawn(move || accept(agent, &listener)).map(drop)
}

fn accept(agent: &'static Agent, listener: &UnixListener) {
    for client in listener.incoming() {
        match client {
            Ok(client) if !is_ours(&client) => {}
            Ok(client) if CLIENTS.load(Ordering::SeqCst) >= MAX_CLIENTS => {
                let _ = wire::send(&client, &Reply::Failed(format!("the agent is busy with {MAX_CLIENTS} commands")));
            }
            Ok(client) => {
                let counted = Counted::new(&CLIENTS);
                let _ =
                    thread::Builder::new().name("idhash".to_owned()).spawn(move || (serve(agent, &client), counted));
            }
            // The application has closed our descriptor, which may be someone else's by now and must not be closed.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EBADF | libc::ENOTSOCK | libc::EINVAL)) => loop {
                thread::park();
            },
            Err(_) => thread::sleep(POLL),
        }
    }
}

/// Whether the client runs as the JVM's own user, or as root.
fn is_ours(client: &UnixStream) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes to `peer`; geteuid takes nothing.
    unsafe {
        let asked = libc::getsockopt(
            client.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut length,
        );
        asked == 0 && (peer.uid == 0 || peer.uid == libc::geteuid())
    }
}

fn serve(agent: &'static Agent, client: &UnixStream) -> io::Result<()> {
    client.set_read_timeout(Some(CLIENT_PATIENCE))?;
    client.set_write_timeout(Some(CLIENT_PATIENCE))?;
    wire::send(client, &Reply::Hello { protocol: PROTOCOL, version: env!("CARGO_PKG_VERSION").to_owned() })?;
    let request = wire::receive::<Request>(BufReader::new(client), MAX_REQUEST_BYTES);
    let _watch = matches!(request, Ok(Request::Watch { .. })).then(|| Counted::new(&WATCHES));
    let answered = match request {
        Ok(request) => {
            guarded(|| answer(agent, client, request)).unwrap_or(Err("the agent failed; see the JVM's stderr".into()))
        }
        Err(error) => Err(format!("the agent does not understand the request: {error}")),
    };
    wire::send(client, &answered.map_or_else(Reply::Failed, |body| Reply::Done(Report::new(body))))
}

fn answer(agent: &'static Agent, client: &UnixStream, request: Request) -> Result<Body> {
    let progress: Progress = &|message, notice| {
        wire::send(client, &Reply::Progress { message: message.to_owned(), notice }).map_err(|error| error.to_string())
    };
    match request {
        Request::Watch { stacks } => watch(agent, client, stacks, progress),
        Request::Census { snapshot, live } => in_jvm(agent, |jni| {
            // A collection cannot be called off once it waits for a safepoint, so first see that one comes.
            let asked = Instant::now();
            let waited = live.then(|| agent.jvmti.reach_safepoint(jni).map(|()| asked.elapsed())).transpose()?;
            let mut census = census::take(agent, jni, snapshot, live, progress)?;
            census.pause_ms += waited.unwrap_or_default().as_secs_f64() * 1000.0;
            Ok(Body::Census(Box::new(CensusReport { vm: agent.describe(), origin: Origin::now(Via::Agent), census })))
        }),
        Request::Find { hash, class, path } => {
            let wanted = Wanted::Hash { hashes: vec![hash], class };
            answer(agent, client, Request::Search { wanted, path, snapshot: false })
        }
        Request::Search { wanted, path, snapshot } => {
            in_jvm(agent, |jni| find::find(agent, jni, &wanted, path, snapshot, progress)).map(Box::new).map(Body::Find)
        }
        Request::Layout(question) => {
            let layout = of_loaded(agent.jvm, &question, agent.describe(), Origin::now(Via::Agent));
            Ok(Body::Layout(Box::new(layout)))
        }
        Request::Locks { all } => {
            in_jvm(agent, |jni| locks::list(agent, jni, progress, all)).map(Box::new).map(Body::Locks)
        }
    }
}

fn in_jvm<T>(agent: &Agent, work: impl FnOnce(Jni) -> Result<T>) -> Result<T> {
    if EXITING.load(Ordering::SeqCst) {
        return Err("the JVM is exiting".to_owned());
    }
    // The references end with the thread's attachment.
    agent.vm.attached(c"idhash", |jni| jni.push_frame(64).map(|()| work(jni))?)?
}

fn watch(agent: &'static Agent, mut client: &UnixStream, stacks: Stacks, progress: Progress) -> Result<Body> {
    // JVMTI tells the JVM's properties only to a thread that is attached to it.
    let vm = in_jvm(agent, |jni| hook::install(jni).map(|()| agent.describe()))?;
    let window = Window::open(agent, stacks);
    progress("watching", false)?;
    client.set_read_timeout(Some(POLL)).map_err(|error| error.to_string())?;
    let is_silence = |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
    while client.read(&mut [0]).is_err_and(is_silence) && !EXITING.load(Ordering::SeqCst) {}
    Ok(Body::Run(Box::new(window.close(vm))))
}

/// Gives the open watches a moment to send their reports before the process ends.
pub fn finish_watches() {
    EXITING.store(true, Ordering::SeqCst);
    let began = Instant::now();
    while WATCHES.load(Ordering::SeqCst) > 0 && began.elapsed() < EXIT_PATIENCE {
        thread::sleep(POLL / 10);
    }
}
