//! Work in a copy of this process, which sees the heap as it was at the fork and can harm nothing.

use std::hash::RandomState;
use std::io::{self, BufReader, PipeReader};
use std::os::fd::{AsRawFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arena;
use crate::native::error::{Error, Result};
use idhash_protocol::wire;

/// The child ends itself after this long, so that its parent's wait is bounded too.
const LIFETIME_SECONDS: u32 = 900;

/// Killed and reaped when dropped.
pub struct Child {
    pid: libc::pid_t,
    output: PipeReader,
}

/// `work` must start no thread.
pub fn spawn<T: Serialize>(work: impl FnOnce() -> T) -> Result<Child> {
    let refused = |error: io::Error| Error::NoSnapshot(format!("the JVM could not fork ({error})"));
    let (output, writer) = io::pipe().map_err(refused)?;
    // A hash map reads a thread-local, and a thread's first use of one calls `malloc`, which the child must not.
    std::hint::black_box(RandomState::new());
    // Not `fork`, which would run the application's `pthread_atfork` handlers here, in the pause. With no flags, the
    // child's end sends the application no signal either.
    // SAFETY: the child takes no lock of the JVM's or the C library's, and never returns into either.
    match unsafe { libc::syscall(libc::SYS_clone, 0_u64, 0_u64, 0_u64, 0_u64, 0_u64) } as libc::pid_t {
        -1 => Err(refused(io::Error::last_os_error())),
        0 => {
            let written = catch_unwind(AssertUnwindSafe(|| {
                // SAFETY: the child has only this thread, and `work` starts none.
                if !unsafe { arena::enter() } {
                    return Err(io::ErrorKind::OutOfMemory.into());
                }
                isolate(writer.as_raw_fd());
                wire::send(&writer, &work())
            }));
            // SAFETY: ends the child without running the JVM's exit handlers.
            unsafe { libc::_exit(i32::from(!matches!(written, Ok(Ok(()))))) }
        }
        pid => Ok(Child { pid, output }),
    }
}

/// Gives up the application's descriptors and the JVM's signal handlers, and volunteers to be killed first.
fn isolate(kept: RawFd) {
    // SAFETY: plain system calls, in a process whose only thread is this one and which uses no other descriptor.
    unsafe {
        let close =
            |first: RawFd, last: RawFd| first > last || libc::syscall(libc::SYS_close_range, first, last, 0) == 0;
        if !(close(0, kept - 1) && close(kept + 1, RawFd::MAX)) {
            let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
            let slots = status.lines().find_map(|line| line.strip_prefix("FDSize:")?.trim().parse().ok());
            (0..slots.unwrap_or(1 << 20)).filter(|&slot| slot != kept).for_each(|slot| _ = libc::close(slot));
        }
        (1..libc::SIGRTMIN()).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        let none = std::mem::zeroed();
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::prctl(libc::PR_SET_NAME, c"idhash-snapshot".as_ptr());
        libc::alarm(LIFETIME_SECONDS);
    }
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

impl Child {
    pub fn result<T: DeserializeOwned>(self) -> Result<T> {
        // One line, not all up to the end: a process that the application starts may hold the pipe for a moment.
        wire::receive(BufReader::new(&self.output), wire::MAX_REPLY_BYTES).map_err(|_| Error::SnapshotDied)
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
                {}
            }
        }
    }
}
