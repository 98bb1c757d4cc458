//! Connections to a Unix socket of one particular process.

use std::io::{self, ErrorKind, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix,
    SocketFlags, SocketType, sockopt,
};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::credentials::Credentials;
use super::process::Process;

/// Connects as the process's user, from its network namespace if the address is abstract, and checks that the
/// process itself is what listens there. No call on the stream blocks for longer than `patience`.
pub fn connect(
    process: Process,
    user: Credentials,
    address: &SocketAddrUnix,
    patience: Duration,
) -> io::Result<UnixStream> {
    let network = if address.abstract_name().is_some() {
        process.foreign_network()?
    } else {
        None
    };
    let enter = || match &network {
        Some(network) => {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).map_err(
                |error| {
                    io::Error::other(format!(
                        "entering its network namespace needs root: {error}"
                    ))
                },
            )
        }
        None => Ok(()),
    };
    let stream = user.act(enter, || {
        let socket = rustix::net::socket_with(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )?;
        let stream = UnixStream::from(socket);
        // The write time-out also bounds a connection to a full backlog.
        stream.set_write_timeout(Some(patience))?;
        stream.set_read_timeout(Some(patience))?;
        rustix::net::connect(&stream, address)?;
        Ok(stream)
    })?;
    let peer = sockopt::socket_peercred(&stream)?;
    let (pid, uid) = (
        peer.pid.as_raw_nonzero().get().unsigned_abs(),
        peer.uid.as_raw(),
    );
    // A server that starts as root may have dropped its privileges since it began to listen.
    if pid != process.pid || (uid != user.uid && uid != 0) {
        return Err(io::Error::new(
            ErrorKind::AddrInUse,
            format!("process {pid} of uid {uid} listens there instead"),
        ));
    }
    Ok(stream)
}

/// Waits until a read would not block. A signal ends the wait early.
pub fn readable(stream: &UnixStream, patience: Duration) -> bool {
    let patience = Timespec::try_from(patience).unwrap_or_default();
    rustix::event::poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&patience))
        .is_ok_and(|ready| ready > 0)
}

/// Reads a stream, and keeps the last descriptor that came with it.
pub struct Receiver {
    pub stream: UnixStream,
    pub descriptor: Option<OwnedFd>,
}

impl Read for Receiver {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::net::recvmsg(
            &self.stream,
            &mut [IoSliceMut::new(into)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptor = descriptors.last();
            }
        }
        Ok(received.bytes)
    }
}
