//! Stopping one thread at a time, just long enough to copy its stack.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use idhash_hotspot::memory::{NativeThreads, Registers};

use super::process::Process;
use super::stop::{Seized, WakeUp};
use super::threads::{ProcessThreads, registers_in};

pub struct ThreadStopper {
    threads: ProcessThreads,
    /// How long a thread may take to stop, or stay stopped while idhash is stopped itself.
    limit: Duration,
    longest: Cell<Duration>,
    failure: RefCell<Option<io::Error>>,
    _wake_up: WakeUp,
}

impl ThreadStopper {
    pub fn new(process: Process, limit: Duration) -> io::Result<ThreadStopper> {
        let (longest, failure) = Default::default();
        Ok(ThreadStopper {
            threads: ProcessThreads::of(process),
            limit,
            longest,
            failure,
            _wake_up: WakeUp::every(limit)?,
        })
    }

    /// From the request on, so this includes the time for which the thread had to wait for a processor anyway.
    pub fn longest_stop(&self) -> Duration {
        self.longest.get()
    }

    /// After a failure it stops no more threads.
    pub fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    pub fn into_failure(self) -> Option<io::Error> {
        self.failure.into_inner()
    }

    fn stop(&self, tid: u32, look: &mut dyn FnMut(Registers)) -> io::Result<()> {
        let began = Instant::now();
        let thread = Seized::interrupt(self.threads.our_id(tid).ok_or(ErrorKind::NotFound)?)?;
        if thread.await_stop(began + self.limit)?
            && let Some(registers) = registers_in(&thread.registers()?)
        {
            look(registers);
        }
        let stopped = began.elapsed();
        drop(thread);
        self.longest.set(self.longest.get().max(stopped));
        Ok(())
    }
}

impl NativeThreads for ThreadStopper {
    fn while_stopped(&self, tid: u32, look: &mut dyn FnMut(Registers)) {
        // Linux also refuses a thread that is ending. Asking whether it is there keeps a reused id from being stopped.
        let is_alive = || self.threads.is_alive(tid);
        if !self.has_failed()
            && is_alive()
            && let Err(error) = self.stop(tid, look)
            && is_alive()
        {
            self.failure.replace(Some(error));
        }
    }
}
