//! A running JVM, read from outside.

use std::io::ErrorKind;

use crate::os::credentials::Credentials;
use crate::os::memory::ProcessMemory;
use crate::os::process::Process;
use crate::os::threads::ProcessThreads;
use idhash_hotspot::memory::{Activity, Memory, NativeThreads, Usage};

pub struct RunningJvm {
    pub process: Process,
    memory: ProcessMemory,
    threads: ProcessThreads,
    /// Where libjvm's first page lies.
    pub library: u64,
}

pub enum Refusal {
    /// It has ended, or has not loaded libjvm.
    NoJvm,
    /// With the remedy.
    Denied(String),
}

impl RunningJvm {
    pub fn open(process: Process) -> Result<RunningJvm, Refusal> {
        let status = process.status().filter(|it| !it.ended && it.process_id == process.pid).ok_or(Refusal::NoJvm)?;
        let refusal = |error: std::io::Error| match error.kind() {
            ErrorKind::PermissionDenied => Refusal::Denied(remedy(process, status.credentials)),
            _ => Refusal::NoJvm,
        };
        let mappings = process.mappings().map_err(refusal)?;
        let is_named = |path: &std::path::Path, name: &str| {
            path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name))
        };
        let library = mappings.iter().find(|it| it.offset == 0 && is_named(&it.path, "libjvm.so"));
        let library =
            library.filter(|_| !mappings.iter().any(|it| is_named(&it.path, "libj9"))).ok_or(Refusal::NoJvm)?.start;
        Ok(RunningJvm {
            process,
            memory: ProcessMemory::open(process).map_err(refusal)?,
            threads: ProcessThreads::of(process),
            library,
        })
    }
}

fn remedy(process: Process, owner: Credentials) -> String {
    let (own, pid) = (Credentials::own(), process.pid);
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let cause = match scope.trim() {
        "3" => {
            return format!(
                "Yama's ptrace_scope is 3, which lets nobody read the memory of process {pid} until a reboot"
            );
        }
        _ if own.is_root() => "root lacks the capability SYS_PTRACE here".to_owned(),
        _ if own.uid != owner.uid => format!("it belongs to {owner}, and you are {own}"),
        scope @ ("1" | "2") => format!("Yama's ptrace_scope is {scope}"),
        _ => "it has other groups or capabilities than you".to_owned(),
    };
    format!(
        "Linux does not let idhash read the memory of process {pid}, since {cause}. That takes the right to ptrace: run \
         idhash as root; or as the JVM's user, where Yama allows it (sysctl kernel.yama.ptrace_scope=0); and in a \
         container, add the capability SYS_PTRACE"
    )
}

impl NativeThreads for RunningJvm {
    fn usage(&self, tid: u32) -> Option<Usage> {
        self.threads.usage(tid)
    }
}

impl Memory for RunningJvm {
    fn native_threads(&self) -> &dyn NativeThreads {
        self
    }

    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        self.memory.read(&[address], into)
    }

    fn read_each(&self, addresses: &[u64], into: &mut [u8]) -> bool {
        self.memory.read(addresses, into)
    }

    fn activity(&self) -> Activity {
        match self.process.status() {
            Some(status) if status.stopped => Activity::Stopped,
            Some(status) if !status.ended => Activity::Running,
            _ => Activity::Ended,
        }
    }
}
