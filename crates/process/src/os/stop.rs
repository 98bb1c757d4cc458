//! Stopping threads of another process by ptrace. Linux lets them go when the thread that has stopped them ends, so
//! they run on even if idhash is killed.

#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

/// Of the registers, the general ones and the floating-point ones, in which compiled code also keeps references.
const REGISTER_SETS: [libc::c_int; 2] = [libc::NT_PRSTATUS, libc::NT_PRFPREG];
const MAX_SET_BYTES: usize = 1024;
const POLL: Duration = Duration::from_micros(20);

/// A thread that has been asked to stop. It runs on when this is dropped, which must be in the same thread of ours.
pub struct Seized {
    tid: libc::pid_t,
}

fn ptrace(request: libc::c_long, tid: libc::pid_t, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: of the requests made here only one writes to our memory, and its caller passes a buffer for that.
    match unsafe { libc::syscall(libc::SYS_ptrace, request, tid, address, data) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Seized {
    /// It is sent no signal.
    pub fn interrupt(tid: u32) -> io::Result<Seized> {
        let tid = libc::pid_t::try_from(tid).map_err(|_| ErrorKind::NotFound)?;
        ptrace(libc::PTRACE_SEIZE.into(), tid, 0, 0)?;
        let seized = Seized { tid };
        ptrace(libc::PTRACE_INTERRUPT.into(), tid, 0, 0)?;
        Ok(seized)
    }

    /// Waits until it stands still, and tells whether it does. If not, it has ended.
    pub fn await_stop(&self, until: Instant) -> io::Result<bool> {
        loop {
            // The event is only looked at. Taking it would lose a signal if idhash were killed before it passed that on.
            let flags =
                libc::WSTOPPED | libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
            // SAFETY: the kernel fills in `event`, for which zeros are valid, and these members are those of its kind.
            let (failed, pid, code, status) = unsafe {
                let mut event: libc::siginfo_t = std::mem::zeroed();
                let failed =
                    libc::waitid(libc::P_PID, self.tid as libc::id_t, &mut event, flags) != 0;
                (failed, event.si_pid(), event.si_code, event.si_status())
            };
            if failed || pid != 0 && code != libc::CLD_TRAPPED {
                return Ok(false);
            } else if pid != 0 && status >> 8 == libc::PTRACE_EVENT_STOP {
                return Ok(true);
            } else if pid != 0 {
                // A signal came first. The JVM lives on those, so it gets it, and the thread stops in its handler.
                ptrace(libc::PTRACE_INTERRUPT.into(), self.tid, 0, 0)?;
                ptrace(libc::PTRACE_CONT.into(), self.tid, 0, status as usize)?;
            } else if Instant::now() < until {
                std::thread::sleep(POLL);
            } else {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    /// Its general registers, and then its floating-point ones.
    pub fn registers(&self) -> io::Result<Vec<u8>> {
        let mut all = Vec::new();
        for set in REGISTER_SETS {
            let mut bytes = [0_u8; MAX_SET_BYTES];
            let mut buffer = libc::iovec {
                iov_base: bytes.as_mut_ptr().cast(),
                iov_len: bytes.len(),
            };
            ptrace(
                libc::PTRACE_GETREGSET.into(),
                self.tid,
                set as usize,
                (&raw mut buffer) as usize,
            )?;
            all.extend_from_slice(&bytes[..buffer.iov_len]);
        }
        Ok(all)
    }
}

impl Drop for Seized {
    fn drop(&mut self) {
        // One that has not stopped yet cannot be let go now, and is when our thread ends.
        if self
            .await_stop(Instant::now())
            .is_ok_and(|is_stopped| is_stopped)
        {
            let _ = ptrace(libc::PTRACE_DETACH.into(), self.tid, 0, 0);
        }
    }
}

/// While it lives, idhash is woken after a time if it has been stopped itself, as by Ctrl-Z.
pub struct WakeUp(libc::timer_t);

impl WakeUp {
    pub fn every(time: Duration) -> io::Result<WakeUp> {
        let time = libc::timespec {
            tv_sec: time.as_secs().min(1 << 30) as _,
            tv_nsec: time.subsec_nanos().max(1) as _,
        };
        // Linux does not repeat a timer whose signal is ignored.
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| _ = signal_hook::flag::register(libc::SIGCONT, Arc::default()));
        // SAFETY: the arguments are initialised, and the timer is used only if it was made.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, libc::timer_t) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
            if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) != 0 {
                return Err(io::Error::last_os_error());
            }
            libc::timer_settime(
                timer,
                0,
                &libc::itimerspec {
                    it_value: time,
                    it_interval: time,
                },
                std::ptr::null_mut(),
            );
            Ok(WakeUp(timer))
        }
    }
}

impl Drop for WakeUp {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}
