//! The agent's socket. Its threads are unknown to the JVM, except while a request needs the JVM.

use std::fs;
use std::io::{self, BufReader};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::guard::{Counted, guarded};
use super::requests::{self, Host};
use idhash_protocol::wire::{self, MAX_REQUEST_BYTES, Reply, Request, SOCKET_PREFIX, VERSION};

const MAX_CLIENTS: usize = 16;
const CLIENT_PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

static CLIENTS: AtomicUsize = AtomicUsize::new(0);

/// Does nothing if it listens already.
pub fn listen(host: Host) -> io::Result<()> {
    static LISTENING: OnceCell<()> = OnceCell::new();
    let begin = || {
        // The standard library seeds each `RandomState` from the kernel.
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        let address = SocketAddr::from_abstract_name(format!("{SOCKET_PREFIX}{random:016x}"))?;
        let (listener, host) = (
            UnixListener::bind_addr(&address)?,
            &*Box::leak(Box::new(host)),
        );
        thread::Builder::new()
            .name("idhash".to_owned())
            .spawn(move || accept(host, &listener))
            .map(drop)
    };
    LISTENING.get_or_try_init(begin).copied()
}

fn accept(host: &'static Host, listener: &UnixListener) {
    for client in listener.incoming() {
        match client {
            Ok(client) if !is_ours(&client) => {}
            Ok(client) if CLIENTS.load(Ordering::SeqCst) >= MAX_CLIENTS => {
                let _ = wire::send(
                    &client,
                    &Reply::Failed(format!("the agent is busy with {MAX_CLIENTS} commands")),
                );
            }
            Ok(client) => {
                let counted = Counted::new(&CLIENTS);
                let _ = thread::Builder::new()
                    .name("idhash".to_owned())
                    .spawn(move || (serve(host, &client), counted));
            }
            // The application has closed our descriptor, which may be someone else's by now and must not be closed.
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EBADF | libc::ENOTSOCK | libc::EINVAL)
                ) =>
            {
                loop {
                    thread::park();
                }
            }
            Err(_) => thread::sleep(POLL),
        }
    }
}

/// Whether the client runs as the JVM's own user, or as root.
fn is_ours(client: &UnixStream) -> bool {
    let mut peer = libc::ucred {
        pid: 0,
        uid: u32::MAX,
        gid: u32::MAX,
    };
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes to `peer`; geteuid takes nothing.
    let is_user_or_root = unsafe {
        let asked = libc::getsockopt(
            client.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut length,
        );
        asked == 0 && (peer.uid == 0 || peer.uid == libc::geteuid())
    };
    is_user_or_root && !may_be_unmapped(peer)
}

/// In a user namespace, Linux gives one and the same id for all users that it does not map.
fn may_be_unmapped(peer: libc::ucred) -> bool {
    let overflow = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
    if peer.uid
        != overflow
            .and_then(|id| id.trim().parse().ok())
            .unwrap_or(65534)
    {
        return false;
    }
    // A kernel without user namespaces has no such file.
    let maps_everyone = fs::read_to_string("/proc/self/uid_map").map_or(true, |map| {
        map.split_whitespace().eq(["0", "0", "4294967295"])
    });
    let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/user")).ok();
    !maps_everyone
        && namespace(&peer.pid.to_string()).is_none_or(|its| Some(its) != namespace("self"))
}

fn serve(host: &Host, client: &UnixStream) -> io::Result<()> {
    client.set_read_timeout(Some(CLIENT_PATIENCE))?;
    client.set_write_timeout(Some(CLIENT_PATIENCE))?;
    wire::send(
        client,
        &Reply::Hello {
            version: VERSION.to_owned(),
        },
    )?;
    let answered = match wire::receive::<Request>(BufReader::new(client), MAX_REQUEST_BYTES) {
        Ok(request) => guarded(|| requests::answer(host, client, request)),
        Err(error) => Some(Err(format!(
            "the agent does not understand the request: {error}"
        ))),
    };
    match answered {
        Some(Ok(())) => Ok(()),
        Some(Err(reason)) => wire::send(client, &Reply::Failed(reason)),
        None => wire::send(
            client,
            &Reply::Failed("the agent failed; see the JVM's stderr".to_owned()),
        ),
    }
}
