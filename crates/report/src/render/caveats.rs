//! What `locks` could not know, in the words that its report carries.

use std::fmt::{self, Display};

use super::words::{bytes, count, counted};

/// About one thread or one lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    OlderFrames,
    RunningFrames,
    InlinedFrames,
    UndecodableFrames,
    UndescribedCode,
    ChangedHands,
    OwnerNotRead,
    Free,
    NoOwnerRecorded,
}

/// Why the heap, or a part of it, was not searched for virtual threads and locks.
pub enum Unsearched {
    Failed(String),
    SkippedBytes(u64),
    KeptMoving,
    Thrashing,
    NotAsked,
}

/// Why there may be a deadlock that was not found.
pub enum Doubt {
    MidCollection,
    Unsearched(Unsearched),
    MissingVirtualThreads(Unsearched),
    UnreadPools,
    UnconfirmedCycle,
    UnknownOwners(u64),
}

/// A note on the whole report.
pub enum Caveat {
    TimedCycle(u64),
    RescuableCycle(u64),
    NotAtomic,
    MidCollection,
    UnknownRecursions,
    MissedBias,
    UnlistedMonitors,
    MissingLocks(Unsearched),
    SampledVirtualThreads,
    NoProcessorTimes,
    NoLastLook,
}

impl Display for Unknown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Unknown::OlderFrames => "its older frames could not be read",
            Unknown::RunningFrames => "it was running; --pause shows where",
            Unknown::InlinedFrames => {
                "it was running, so methods inlined into its newest frame may be missing"
            }
            Unknown::UndecodableFrames => {
                "it was running, at a place where its stack cannot be decoded"
            }
            Unknown::UndescribedCode => "this JVM does not describe its compiled code well enough",
            Unknown::ChangedHands => "the lock changed hands while it was read",
            Unknown::OwnerNotRead => "its owner is not among the threads that were read",
            Unknown::Free => "the lock was free, and its next owner had yet to wake",
            Unknown::NoOwnerRecorded => "the lock does not record who holds it",
        })
    }
}

impl Display for Unsearched {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unsearched::Failed(reason) => out.write_str(reason),
            Unsearched::SkippedBytes(skipped) => {
                write!(
                    out,
                    "{} of the heap could not be read or parsed",
                    bytes(*skipped)
                )
            }
            Unsearched::KeptMoving => {
                out.write_str("some threads kept moving, or could not be read")
            }
            Unsearched::Thrashing => {
                out.write_str("the collector runs back to back, so the heap was not searched")
            }
            Unsearched::NotAsked => out.write_str("sampling does not search the heap"),
        }
    }
}

impl Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Doubt::MidCollection => out.write_str("the JVM was in the middle of a collection"),
            Doubt::Unsearched(reason) => reason.fmt(out),
            Doubt::MissingVirtualThreads(reason) => {
                write!(out, "virtual threads may be missing, since {reason}")
            }
            Doubt::UnreadPools => {
                out.write_str("the collector left no time to read the queues of the thread pools")
            }
            Doubt::UnconfirmedCycle => {
                out.write_str("threads seemed to wait in a cycle, and could not be read again")
            }
            Doubt::UnknownOwners(threads) => {
                write!(
                    out,
                    "for {}, the lock or its owner could not be read",
                    counted(*threads, "blocked thread")
                )
            }
        }
    }
}

impl Display for Caveat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Caveat::TimedCycle(threads) => {
                write!(
                    out,
                    "{} threads wait in a cycle that a timeout will end, so it is no deadlock.",
                    count(*threads)
                )
            }
            Caveat::RescuableCycle(threads) => write!(
                out,
                "A cycle of {} waits for a future that other code holds too. It is a deadlock unless that code \
                 completes or cancels the future.",
                counted(*threads, "thread")
            ),
            Caveat::NotAtomic => out.write_str(
                "This is no atomic snapshot: the JVM was not paused, and each thread was read at its own moment.",
            ),
            Caveat::MidCollection => out.write_str(
                "The JVM was in the middle of a collection. Threads and locks that it was moving may be missing.",
            ),
            Caveat::UnknownRecursions => out.write_str(
                "Only its owner's frames tell how often a stack lock was entered, so that is unknown where they could \
                 not be read.",
            ),
            Caveat::MissedBias => out.write_str("A biased lock is missed if its owner's frames could not be read."),
            Caveat::UnlistedMonitors => out.write_str("Not every idle monitor is listed; all are counted by class."),
            Caveat::SampledVirtualThreads => out.write_str(
                "Virtual threads count towards the time waited, and their deadlocks are listed. Linux does not tell \
                 whether one has run, so `locks` without -d shows where the others wait.",
            ),
            Caveat::NoProcessorTimes => out.write_str(
                "Linux does not tell how much each thread has run, so no thread is listed as busy, and one that is \
                 always found at the same place counts as never having moved.",
            ),
            Caveat::NoLastLook => out.write_str(
                "The JVM could not be read when the sampling ended, so deadlocks and stuck threads are missing.",
            ),
            Caveat::MissingLocks(reason) => write!(out, "Some locks may be missing: {reason}."),
        }
    }
}
