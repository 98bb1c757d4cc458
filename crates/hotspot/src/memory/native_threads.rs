//! What Linux knows about a JVM's threads, and its memory does not show.

use std::time::Duration;

/// The registers that say where a thread is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    /// The one in which the interpreter keeps the address of its bytecode: r13, or x22 on arm64.
    pub bytecode: u64,
}

/// While this stays the same, a thread has not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub processor_time: Duration,
    /// How often it has been given a processor.
    pub turns: u64,
}

/// A `tid` is a thread's id as the JVM knows it, in its own pid namespace.
pub trait NativeThreads {
    fn usage(&self, _tid: u32) -> Option<Usage> {
        None
    }

    /// Whether it is known neither to run nor to wait for a processor.
    fn is_asleep(&self, _tid: u32) -> bool {
        false
    }

    /// In a pause that has stopped it: its stack pointer, and each word of all its registers.
    fn all_registers(&self, _tid: u32) -> Option<(u64, Vec<u64>)> {
        None
    }

    /// Runs `look` while the thread stands still, unless it runs and may not be stopped.
    fn while_stopped(&self, _tid: u32, _look: &mut dyn FnMut(Registers)) {}
}

/// For a source that has only memory.
pub struct NoNativeThreads;

impl NativeThreads for NoNativeThreads {}
