//! A copy of this process, which keeps the heap as it was at the fork. It only lends its memory, and waits.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use crate::in_vm::descriptors;
use crate::in_vm::error::{Error, Result};

/// The child ends itself after this long.
const LIFETIME_SECONDS: u32 = 900;
/// It has only to close descriptors before it answers.
const PATIENCE: Duration = Duration::from_secs(30);

/// Killed and reaped when dropped.
pub struct Child {
    pid: libc::pid_t,
    socket: UnixStream,
}

pub fn spawn() -> Result<Child> {
    let refused = |error: io::Error| Error::NoSnapshot(format!("the JVM could not fork ({error})"));
    let (socket, childs_socket) = UnixStream::pair().map_err(refused)?;
    socket.set_read_timeout(Some(PATIENCE)).map_err(refused)?;
    let slots = descriptor_slots();
    // Not `fork`, which would run the application's `pthread_atfork` handlers here, in the pause. With no flags, the
    // child's end sends the application no signal either.
    // SAFETY: the child makes only system calls. It takes no lock of the JVM's or the C library's, and never returns.
    match unsafe { libc::syscall(libc::SYS_clone, 0_u64, 0_u64, 0_u64, 0_u64, 0_u64) }
        as libc::pid_t
    {
        -1 => Err(refused(io::Error::last_os_error())),
        0 => {
            isolate(childs_socket.as_raw_fd(), slots);
            if descriptors::own_memory()
                .and_then(|it| descriptors::send(&childs_socket, b"m", it.as_fd()))
                .is_ok()
            {
                // It returns when the parent is gone.
                let _ = rustix::io::retry_on_intr(|| rustix::io::read(&childs_socket, &mut [0]));
            }
            // SAFETY: ends the child without running the JVM's exit handlers.
            unsafe { libc::_exit(0) }
        }
        pid => Ok(Child { pid, socket }),
    }
}

/// Every open descriptor is below this.
fn descriptor_slots() -> RawFd {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("FDSize:")?.trim().parse().ok())
        .unwrap_or(1 << 20)
}

/// Gives up the application's descriptors and the JVM's signal handlers, and volunteers to be killed first.
fn isolate(kept: RawFd, slots: RawFd) {
    // SAFETY: plain system calls, in a process whose only thread is this one and which uses no other descriptor.
    unsafe {
        let close = |first: RawFd, last: RawFd| {
            first > last || libc::syscall(libc::SYS_close_range, first, last, 0) == 0
        };
        if !(close(0, kept - 1) && close(kept + 1, RawFd::MAX)) {
            for slot in (0..slots).filter(|&slot| slot != kept) {
                libc::syscall(libc::SYS_close, slot);
            }
        }
        for signal in 1..libc::SIGRTMIN() {
            libc::signal(signal, libc::SIG_DFL);
        }
        let none = std::mem::zeroed();
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::prctl(libc::PR_SET_NAME, c"idhash-snapshot".as_ptr());
        libc::alarm(LIFETIME_SECONDS);
    }
    if let Ok(score) = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY, Mode::empty())
    {
        let _ = rustix::io::write(score, b"1000");
    }
}

impl Child {
    pub fn memory(&self) -> Result<OwnedFd> {
        descriptors::receive(&self.socket).ok_or(Error::SnapshotDied)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: the pid is signalled only while it is our child and has not been reaped.
        unsafe {
            if libc::waitpid(self.pid, std::ptr::null_mut(), libc::WNOHANG | libc::__WALL) == 0 {
                libc::kill(self.pid, libc::SIGKILL);
                while libc::waitpid(self.pid, std::ptr::null_mut(), libc::__WALL) < 0
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
            }
        }
    }
}
