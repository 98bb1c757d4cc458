//! The threads of another process: how much each has run, and what its registers mean.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use idhash_hotspot::memory::{Registers, Usage, integer_at};

use super::process::Process;

/// Sampling reads the same files again and again. This leaves half of the usual limit on descriptors.
const MAX_OPEN_FILES: usize = 512;

pub struct ProcessThreads {
    process: Process,
    /// It has a pid namespace of its own, and so other ids for its threads than we have.
    is_confined: bool,
    /// Both by the id that the process has for a thread.
    our_ids: Mutex<HashMap<u32, u32>>,
    schedstat: Mutex<HashMap<u32, File>>,
}

impl ProcessThreads {
    pub fn of(process: Process) -> ProcessThreads {
        let is_confined = process
            .status()
            .is_some_and(|status| status.inner_pid != process.pid);
        ProcessThreads {
            process,
            is_confined,
            our_ids: Mutex::default(),
            schedstat: Mutex::default(),
        }
    }

    /// From the id that the process has for one of its threads to ours.
    pub fn our_id(&self, tid: u32) -> Option<u32> {
        if !self.is_confined {
            return Some(tid);
        }
        let mut ids = locked(&self.our_ids);
        if !ids.contains_key(&tid) {
            let tasks = fs::read_dir(self.process.path("task")).ok()?.flatten();
            let both_ids = |task: fs::DirEntry| {
                let status = fs::read(task.path().join("status")).ok()?;
                let status = String::from_utf8_lossy(&status);
                let theirs = status
                    .lines()
                    .find(|line| line.starts_with("NSpid:"))?
                    .rsplit('\t')
                    .next()?;
                Some((
                    theirs.parse().ok()?,
                    task.file_name().to_str()?.parse().ok()?,
                ))
            };
            *ids = tasks.filter_map(both_ids).collect();
        }
        ids.get(&tid).copied()
    }

    /// Whether it waits for something other than a processor.
    pub fn is_asleep(&self, tid: u32) -> bool {
        let stat = self
            .our_id(tid)
            .and_then(|id| fs::read(self.process.path(&format!("task/{id}/stat"))).ok());
        // The state follows the name, which can hold any byte.
        stat.is_some_and(|stat| {
            stat.rsplit(|&byte| byte == b')')
                .next()
                .is_some_and(|rest| !rest.starts_with(b" R"))
        })
    }

    pub fn is_alive(&self, tid: u32) -> bool {
        // A thread that is ending has given up its share of the memory.
        let pages = self
            .our_id(tid)
            .and_then(|id| fs::read(self.process.path(&format!("task/{id}/statm"))).ok());
        pages.is_some_and(|pages| !pages.starts_with(b"0 "))
    }

    pub fn usage(&self, tid: u32) -> Option<Usage> {
        let mut files = locked(&self.schedstat);
        let open = || {
            File::open(
                self.process
                    .path(&format!("task/{}/schedstat", self.our_id(tid)?)),
            )
            .ok()
        };
        let file = files.remove(&tid).or_else(open)?;
        let mut bytes = [0; 80];
        let length = file.read_at(&mut bytes, 0).ok()?;
        if files.len() < MAX_OPEN_FILES {
            files.insert(tid, file);
        }
        let mut numbers = str::from_utf8(&bytes[..length])
            .ok()?
            .split_whitespace()
            .map(|it| it.parse::<u64>().ok());
        let (nanoseconds, turns) = (numbers.next()??, numbers.nth(1)??);
        // A kernel that keeps no such statistics shows zeros.
        (turns > 0).then(|| Usage {
            processor_time: Duration::from_nanos(nanoseconds),
            turns,
        })
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From a thread's general registers, as ptrace and core files lay them out on this machine.
pub fn registers_in(set: &[u8]) -> Option<Registers> {
    let positions = if cfg!(target_arch = "x86_64") {
        [16, 19, 4, 2]
    } else {
        [32, 31, 29, 22]
    };
    let [pc, sp, fp, bytecode] = positions.map(|position| integer_at(set, 8 * position));
    Some(Registers {
        pc: pc?,
        sp: sp?,
        fp: fp?,
        bytecode: bytecode?,
    })
}
