//! One moment of a process: all its threads stopped, for a limited time.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::process::Process;
use super::stop::{Seized, WakeUp};

/// If idhash is stopped in a pause, it takes this long at most to notice that the limit has come.
const WAKE_UP: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_micros(200);

/// The registers of each thread, by our id for it.
pub type AllRegisters = HashMap<u32, Vec<u8>>;

pub struct PausePlan<'p> {
    pub process: Process,
    pub limit: Duration,
    /// These are stopped first, and the others once the process `is_ready`. With the Java threads stopped, a collection
    /// that is under way ends and no other begins.
    pub first: &'p [u32],
    pub is_ready: &'p (dyn Fn() -> bool + Sync),
}

pub enum Paused<T> {
    Done(T),
    /// The limit came before the work was done.
    TooShort,
    NotReady,
}

/// Runs `work` while every thread stands still, unless the limit comes first. Also gives for how long any stood still.
pub fn while_paused<T>(
    plan: &PausePlan,
    work: impl FnOnce(AllRegisters, Instant) -> Paused<T>,
) -> io::Result<(Paused<T>, Duration)> {
    let (stopped, on_stopped) = mpsc::channel();
    let (done, on_done) = mpsc::channel();
    // The thread's end lets every stopped thread go, whatever has failed.
    let hold = move || -> io::Result<(bool, Duration)> {
        let _wake_up = WakeUp::every(WAKE_UP)?;
        let began = Instant::now();
        let until = began
            .checked_add(plan.limit)
            .ok_or(ErrorKind::InvalidInput)?;
        let mut threads = Stopped {
            process: plan.process,
            until,
            seen: HashSet::new(),
            all: Vec::new(),
        };
        threads.add(plan.first)?;
        while !(plan.is_ready)() && began.elapsed() < plan.limit / 2 {
            thread::sleep(POLL);
        }
        // A thread that was still running may have started another.
        while threads.add(&plan.process.threads())? > 0 {}
        let mut is_in_time = false;
        if (plan.is_ready)() {
            let registers = threads
                .all
                .iter()
                .filter_map(|(tid, thread)| Some((*tid, thread.registers().ok()?)));
            let _ = stopped.send((registers.collect(), until));
            is_in_time = on_done
                .recv_timeout(until.saturating_duration_since(Instant::now()))
                .is_ok();
        }
        drop(threads);
        Ok((is_in_time, began.elapsed()))
    };
    thread::scope(|scope| {
        let holder = thread::Builder::new().spawn_scoped(scope, hold)?;
        let result = on_stopped
            .recv()
            .ok()
            .map(|(registers, until)| work(registers, until));
        let _ = done.send(());
        let (is_in_time, pause) = holder
            .join()
            .map_err(|_| io::Error::other("the pause failed"))??;
        let paused = match result {
            Some(result) if is_in_time => result,
            Some(_) => Paused::TooShort,
            None => Paused::NotReady,
        };
        Ok((paused, pause))
    })
}

struct Stopped {
    process: Process,
    until: Instant,
    seen: HashSet<u32>,
    all: Vec<(u32, Seized)>,
}

impl Stopped {
    /// Stops those that it has not seen before, and gives their number.
    fn add(&mut self, tids: &[u32]) -> io::Result<usize> {
        let (seen, first) = (self.seen.len(), self.all.len());
        for &tid in tids.iter().filter(|&&tid| self.seen.insert(tid)) {
            // An id that is not among its threads may be another process's by now.
            let is_its_thread = || {
                self.process.path(&format!("task/{tid}")).exists()
                    && Process { pid: tid }.is_alive()
            };
            if Instant::now() > self.until {
                return Err(ErrorKind::TimedOut.into());
            } else if !self.process.path(&format!("task/{tid}")).exists() {
                continue;
            }
            match Seized::interrupt(tid) {
                Ok(thread) => self.all.push((tid, thread)),
                Err(error) if is_its_thread() => return Err(error),
                Err(_) => {}
            }
        }
        for (_, thread) in &self.all[first..] {
            thread.await_stop(self.until)?;
        }
        Ok(self.seen.len() - seen)
    }
}
