//! Leaving a busy process its processors while it is read.

#![allow(unsafe_code)]

use std::thread;
use std::time::{Duration, Instant};

use super::process::Process;

/// Of all processors, idhash may always take this share.
const LEAST_SHARE: f64 = 0.08;
/// A process that takes less than this much of one processor loses nothing to a read.
const BUSY: f64 = 0.5;
/// So much processor time is taken without a rest, which is enough for a small heap.
const ALLOWANCE: Duration = Duration::from_millis(50);
/// Longer rests would let collections pass unseen.
const LONGEST_REST: Duration = Duration::from_millis(40);

pub struct Pace {
    began: Instant,
    processors: f64,
    /// The clock of each process's processor time, and what it showed at the beginning.
    theirs: (libc::clockid_t, Duration),
    ours: (libc::clockid_t, Duration),
}

fn time_of(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the kernel writes only to `time`.
    let is_read = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

impl Pace {
    pub fn beside(process: Process) -> Option<Pace> {
        let (pid, mut clock) = (process.pid.try_into().ok()?, 0);
        // SAFETY: it writes only to `clock`.
        if unsafe { libc::clock_getcpuclockid(pid, &mut clock) } != 0 {
            return None;
        }
        Some(Pace {
            began: Instant::now(),
            processors: thread::available_parallelism().map_or(1, usize::from) as f64,
            theirs: (clock, time_of(clock)?),
            ours: (
                libc::CLOCK_PROCESS_CPUTIME_ID,
                time_of(libc::CLOCK_PROCESS_CPUTIME_ID)?,
            ),
        })
    }

    /// Sleeps if idhash has taken more than the process leaves over.
    pub fn rest(&self) {
        let since =
            |(clock, start): (_, Duration)| time_of(clock).unwrap_or(start).saturating_sub(start);
        let (elapsed, taken) = (
            self.began.elapsed(),
            since(self.ours).saturating_sub(ALLOWANCE),
        );
        if taken.is_zero() {
            return;
        }
        let their_load = since(self.theirs).div_duration_f64(elapsed);
        if their_load < BUSY {
            return;
        }
        // Two processors are often one core, and the collector needs all that it can get.
        let our_load = (self.processors / 2.0 - their_load).max(self.processors * LEAST_SHARE);
        thread::sleep(
            taken
                .div_f64(our_load)
                .saturating_sub(elapsed)
                .min(LONGEST_REST),
        );
    }
}
