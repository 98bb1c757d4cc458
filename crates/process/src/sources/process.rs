//! A running JVM, read from outside.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::Instant;

use crate::os::credentials::Credentials;
use crate::os::memory::ProcessMemory;
use crate::os::pause::{AllRegisters, Paused};
use crate::os::process::Process;
use crate::os::threads::{ProcessThreads, registers_in};
use idhash_hotspot::memory::{Activity, Memory, NativeThreads, Registers, Usage};

pub struct RunningJvm {
    pub process: Process,
    memory: ProcessMemory,
    pub threads: ProcessThreads,
    /// Where libjvm's first page lies.
    pub library: u64,
    frozen: RwLock<Option<Frozen>>,
}

/// The JVM is paused, or the memory is that of a snapshot.
#[derive(Default)]
struct Frozen {
    registers: AllRegisters,
    /// The JVM runs on from then, so nothing more is read.
    until: Option<Instant>,
}

pub enum Refusal {
    /// It has ended, or has not loaded libjvm.
    NoJvm,
    Denied {
        reason: String,
        helps_root: bool,
        helps_agent: bool,
    },
}

impl RunningJvm {
    pub fn open(process: Process) -> Result<RunningJvm, Refusal> {
        RunningJvm::with(
            process,
            |library| ProcessMemory::open(process, library),
            None,
        )
    }

    /// With the memory that its agent has lent.
    pub fn lent(process: Process, memory: File) -> Result<RunningJvm, Refusal> {
        RunningJvm::with(process, |_| Ok(ProcessMemory::lent(memory)), None)
    }

    /// With the memory of its forked copy.
    pub fn snapshot(process: Process, memory: File) -> Result<RunningJvm, Refusal> {
        RunningJvm::with(
            process,
            |_| Ok(ProcessMemory::lent(memory)),
            Some(Frozen::default()),
        )
    }

    fn with(
        process: Process,
        memory: impl FnOnce(u64) -> io::Result<ProcessMemory>,
        frozen: Option<Frozen>,
    ) -> Result<RunningJvm, Refusal> {
        let status = process
            .status()
            .filter(|it| !it.ended && it.process_id == process.pid)
            .ok_or(Refusal::NoJvm)?;
        let refusal = |error: io::Error| match error.kind() {
            ErrorKind::PermissionDenied => denial(process, status.credentials),
            _ => Refusal::NoJvm,
        };
        let mappings = process.mappings().map_err(refusal)?;
        let is_named = |path: &std::path::Path, name: &str| {
            path.file_name()
                .is_some_and(|it| it.to_string_lossy().starts_with(name))
        };
        let library = mappings
            .iter()
            .find(|it| it.offset == 0 && is_named(&it.path, "libjvm.so"));
        let library = library
            .filter(|_| !mappings.iter().any(|it| is_named(&it.path, "libj9")))
            .ok_or(Refusal::NoJvm)?
            .start;
        let (memory, threads) = (
            memory(library).map_err(refusal)?,
            ProcessThreads::of(process),
        );
        Ok(RunningJvm {
            process,
            memory,
            threads,
            library,
            frozen: RwLock::new(frozen),
        })
    }

    /// Runs `work` while the caller keeps the JVM paused. Its reads fail from `until` on, so what it gives after that
    /// says nothing about the JVM, even if the pause has not ended yet.
    pub fn while_frozen<T>(
        &self,
        registers: AllRegisters,
        until: Instant,
        work: impl FnOnce() -> T,
    ) -> Paused<T> {
        let set = |frozen| *self.frozen.write().unwrap_or_else(PoisonError::into_inner) = frozen;
        set(Some(Frozen {
            registers,
            until: Some(until),
        }));
        let result = work();
        set(None);
        if Instant::now() < until {
            Paused::Done(result)
        } else {
            Paused::TooShort
        }
    }

    /// A snapshot can die while it is read, and then what could not be read says nothing about the heap.
    pub fn is_still_there(&self) -> bool {
        self.frozen().is_none() || self.read(self.library, &mut [0])
    }

    fn frozen(&self) -> RwLockReadGuard<'_, Option<Frozen>> {
        self.frozen.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn stopped_registers(&self, tid: u32) -> Option<Vec<u8>> {
        self.frozen()
            .as_ref()?
            .registers
            .get(&self.threads.our_id(tid)?)
            .cloned()
    }
}

fn denial(process: Process, owner: Credentials) -> Refusal {
    let (own, pid) = (Credentials::own(), process.pid);
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let cause = match scope.trim() {
        "3" => "Yama's ptrace_scope is 3, which lets nobody do that until a reboot".to_owned(),
        _ if own.is_root() => {
            "root lacks the capability SYS_PTRACE here, which a container has to be given"
                .to_owned()
        }
        _ if own.uid != owner.uid => format!("it belongs to {owner}, and you are {own}"),
        scope @ ("1" | "2") => {
            format!("Yama's ptrace_scope is {scope} (sysctl kernel.yama.ptrace_scope=0 allows it)")
        }
        _ => "it has other groups or capabilities than you".to_owned(),
    };
    Refusal::Denied {
        reason: format!(
            "Linux does not let idhash read the memory of process {pid}, which takes the right to ptrace: {cause}"
        ),
        helps_root: !own.is_root() && scope.trim() != "3",
        // The agent is reached through the JVM's list of descriptors, which is as open as that of its mappings.
        helps_agent: process.mappings().is_ok(),
    }
}

impl NativeThreads for RunningJvm {
    fn usage(&self, tid: u32) -> Option<Usage> {
        self.threads.usage(tid)
    }

    fn is_asleep(&self, tid: u32) -> bool {
        self.threads.is_asleep(tid)
    }

    fn while_stopped(&self, tid: u32, look: &mut dyn FnMut(Registers)) {
        if let Some(registers) = self
            .stopped_registers(tid)
            .and_then(|set| registers_in(&set))
        {
            look(registers);
        }
    }

    fn all_registers(&self, tid: u32) -> Option<(u64, Vec<u64>)> {
        let sets = self.stopped_registers(tid)?;
        Some((
            registers_in(&sets)?.sp,
            sets.as_chunks()
                .0
                .iter()
                .map(|&word| u64::from_le_bytes(word))
                .collect(),
        ))
    }
}

impl Memory for RunningJvm {
    fn native_threads(&self) -> &dyn NativeThreads {
        self
    }

    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        self.read_each(&[address], into)
    }

    fn read_each(&self, addresses: &[u64], into: &mut [u8]) -> bool {
        let until = self.frozen().as_ref().and_then(|frozen| frozen.until);
        until.is_none_or(|until| Instant::now() < until) && self.memory.read(addresses, into)
    }

    fn activity(&self) -> Activity {
        if self.frozen().is_some() {
            return Activity::Frozen;
        }
        match self.process.status() {
            Some(status) if status.stopped => Activity::Stopped,
            Some(status) if !status.ended => Activity::Running,
            _ => Activity::Ended,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn work_that_outlasts_its_pause_gives_no_answer() {
        static BYTE: u8 = 7;
        let address = (&raw const BYTE).addr() as u64;
        let process = Process {
            pid: std::process::id(),
        };
        let jvm = RunningJvm {
            process,
            memory: ProcessMemory::open(process, address).unwrap(),
            threads: ProcessThreads::of(process),
            library: address,
            frozen: RwLock::default(),
        };
        let read_within = |limit| {
            jvm.while_frozen(AllRegisters::new(), Instant::now() + limit, || {
                (&jvm as &dyn Memory).get::<u8>(address)
            })
        };
        let hour = Duration::from_secs(3600);
        assert!(matches!(read_within(hour), Paused::Done(Some(7))));
        assert!(matches!(read_within(Duration::ZERO), Paused::TooShort));
    }
}
