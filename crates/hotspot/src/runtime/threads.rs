//! The VM's record of each platform thread: its stack, its allocation buffer, and the locks that it holds or wants.

use std::collections::HashSet;
use std::iter::successors;
use std::ops::Range;

use super::tables::Tables;
use super::{Error, Result};
use crate::memory::{Record, is_pointer};

const MAX_THREADS: u64 = 1 << 20;
const MAX_LOCK_STACK: u64 = 64;
const MAX_STACK_BYTES: u64 = 1 << 32;
const IN_TRANSIT: [&str; 3] = [
    "ThreadShadow::_pending_exception",
    "JavaThread::_exception_oop",
    "JavaThread::_vm_result",
];
const LIST_TRIES: usize = 100;

/// Where a thread left Java code. Its `sp` is 0 while the thread runs Java code, and if it has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Anchor {
    pub sp: u64,
    pub fp: u64,
    pub pc: u64,
}

/// How the VM holds one of a thread's objects.
#[derive(Clone, Copy, Debug)]
pub enum Held {
    Directly(u64),
    InHandle(u64),
}

/// A thread-local allocation buffer. Objects lie from `start` to `top`, and nothing yet from there to `end`.
#[derive(Clone, Copy, Debug)]
pub struct Tlab {
    pub start: u64,
    pub top: u64,
    /// Without the reserve that the VM keeps behind it.
    pub end: u64,
}

#[derive(Clone, Debug)]
pub struct JavaThread {
    pub address: u64,
    pub stack: Range<u64>,
    pub anchor: Anchor,
    pub is_in_java: bool,
    /// It sleeps inside the VM, and does not run native code.
    pub is_blocked: bool,
    pub is_in_vm: bool,
    os_thread: u64,
    /// Its `Thread` object, and that of the virtual thread mounted on it.
    pub object: Held,
    pub mounted: Option<Held>,
    /// An exception or a result on its way between the VM and Java code.
    pub objects_in_transit: Vec<u64>,
    /// What a monitor that it owns says, where that is a thread id.
    pub owner_id: Option<u64>,
    /// The objects that it has fast-locked, once for each entry.
    pub lock_stack: Vec<u64>,
    pub pending_monitor: u64,
    pub waiting_monitor: u64,
    pub tlab: Option<Tlab>,
    /// The first block of its JNI local references.
    pub local_handles: u64,
}

impl JavaThread {
    /// Whether it is at the same call as `earlier`, and waits for the same.
    pub fn is_where(&self, earlier: &JavaThread) -> bool {
        let place = |it: &JavaThread| {
            (
                it.anchor,
                it.is_in_java,
                it.pending_monitor,
                it.waiting_monitor,
            )
        };
        place(self) == place(earlier) && self.lock_stack == earlier.lock_stack
    }
}

pub struct Threads<'m> {
    tables: &'m Tables<'m>,
    bytes: u64,
    stack: [u64; 2],
    anchor: u64,
    /// Of `sp`, `fp` and `pc` in an anchor.
    in_anchor: [u64; 3],
    state: u64,
    in_java: u32,
    blocked: u32,
    in_vm: u32,
    os_thread: Option<u64>,
    object: (u64, bool),
    mounted: Option<u64>,
    in_transit: Vec<u64>,
    owner_id: Option<u64>,
    /// The offsets of its top and of its first slot.
    lock_stack: Option<[u64; 2]>,
    monitors: [u64; 2],
    tlab: [u64; 3],
    local_handles: Option<u64>,
}

impl<'m> Threads<'m> {
    pub fn read(tables: &'m Tables<'m>) -> Result<Threads<'m>> {
        let member = |name: &str| tables.offset(&format!("JavaThread::{name}|Thread::{name}"));
        let anchored = |name: &str| tables.offset(&format!("JavaFrameAnchor::_last_Java_{name}"));
        let buffer = |name: &str| {
            Ok(member("_tlab")? + tables.offset(&format!("ThreadLocalAllocBuffer::{name}"))?)
        };
        let locks = |name: &str| Some(member("_lock_stack").ok()? + tables.offset(name).ok()?);
        // A profiler of allocations lowers `_end`. The true end is then in the one word between these two members.
        let end = buffer("_end")?;
        let end = if buffer("_desired_size") == Ok(end + 16) {
            end + 8
        } else {
            end
        };
        Ok(Threads {
            tables,
            bytes: tables.size_of("JavaThread")?,
            stack: [member("_stack_base")?, member("_stack_size")?],
            anchor: member("_anchor")?,
            in_anchor: [anchored("sp")?, anchored("fp")?, anchored("pc")?],
            state: member("_thread_state")?,
            in_java: tables.constant("_thread_in_Java")? as u32,
            in_vm: tables.constant("_thread_in_vm")? as u32,
            blocked: tables.constant("_thread_blocked")? as u32,
            os_thread: member("_osthread").ok(),
            object: (
                member("_threadObj")?,
                tables.is_oop("JavaThread::_threadObj"),
            ),
            mounted: member("_vthread").ok(),
            in_transit: IN_TRANSIT
                .into_iter()
                .filter_map(|member| tables.offset(member).ok())
                .collect(),
            owner_id: member("_monitor_owner_id").ok(),
            lock_stack: locks("LockStack::_top")
                .zip(locks("LockStack::_base[0]"))
                .map(Into::into),
            monitors: [
                member("_current_pending_monitor")?,
                member("_current_waiting_monitor")?,
            ],
            tlab: [buffer("_start")?, buffer("_top")?, end],
            local_handles: member("_active_handles").ok(),
        })
    }

    /// The address of each `JavaThread`.
    pub fn list(&self) -> Result<Vec<u64>> {
        const LIST: &str = "ThreadsSMRSupport::_java_thread_list";
        let tables = self.tables;
        if !tables.has(LIST) {
            let (next, mut seen) = (tables.offset("JavaThread::_next")?, HashSet::new());
            let all = successors(Some(tables.pointer("Threads::_thread_list")?), |it| {
                tables.memory.pointer(it + next)
            });
            return Ok(all
                .take_while(|&thread| seen.insert(thread))
                .take(MAX_THREADS as usize)
                .collect());
        }
        // A thread that starts or ends replaces the list, and frees the old one.
        let copy = || {
            let list = tables.pointer(LIST).ok()?;
            let length = Some(tables.get::<u32>(list, "ThreadsList::_length").ok()?.into())
                .filter(|&it| it < MAX_THREADS);
            let threads = tables
                .memory
                .array(tables.follow(list, "ThreadsList::_threads").ok()?, length?)?;
            (tables.pointer(LIST) == Ok(list)).then_some(threads)
        };
        (0..LIST_TRIES)
            .find_map(|_| copy())
            .ok_or_else(|| Error::Unreadable("list of threads".to_owned()))
    }

    /// Those that can be read. One that has just ended cannot.
    pub fn all(&self) -> Result<Vec<JavaThread>> {
        Ok(self
            .list()?
            .into_iter()
            .filter_map(|address| self.at(address))
            .collect())
    }

    pub fn at(&self, address: u64) -> Option<JavaThread> {
        let record = self.tables.memory.record(address, self.bytes)?;
        let [base, size] = self.stack.map(|offset| record.pointer(offset));
        let [start, top, end] = self.tlab.map(|offset| record.pointer(offset));
        let [pending_monitor, waiting_monitor] = self.monitors.map(|offset| record.pointer(offset));
        let (state, object) = (record.get::<u32>(self.state), record.pointer(self.object.0));
        Some(JavaThread {
            address,
            stack: base.checked_sub(size).filter(|_| size < MAX_STACK_BYTES)?..base,
            anchor: self.anchor_in(&record, self.anchor),
            is_in_java: state == self.in_java,
            is_in_vm: state == self.in_vm,
            is_blocked: state == self.blocked,
            os_thread: self.os_thread.map_or(0, |offset| record.pointer(offset)),
            object: if self.object.1 {
                Held::Directly(object)
            } else {
                Held::InHandle(object)
            },
            mounted: self
                .mounted
                .map(|offset| Held::InHandle(record.pointer(offset))),
            objects_in_transit: self
                .in_transit
                .iter()
                .map(|&offset| record.pointer(offset))
                .filter(is_pointer)
                .collect(),
            owner_id: self.owner_id.map(|offset| record.get(offset)),
            lock_stack: self.lock_stack_in(&record),
            pending_monitor,
            waiting_monitor,
            tlab: (0 < start && start <= top && top <= end).then_some(Tlab { start, top, end }),
            local_handles: self
                .local_handles
                .map_or(0, |offset| record.pointer(offset)),
        })
    }

    /// Its id in Linux, as the JVM's own pid namespace has it.
    pub fn tid(&self, thread: &JavaThread) -> Option<u32> {
        self.tables
            .get(thread.os_thread, "OSThread::_thread_id")
            .ok()
            .filter(|&tid| tid != 0)
    }

    pub(super) fn anchor_in(&self, record: &Record, offset: u64) -> Anchor {
        let [sp, fp, pc] = self.in_anchor.map(|member| record.pointer(offset + member));
        Anchor { sp, fp, pc }
    }

    fn lock_stack_in(&self, record: &Record) -> Vec<u64> {
        let Some([top, first]) = self.lock_stack else {
            return Vec::new();
        };
        // The top is an offset from the thread.
        let entries = u64::from(record.get::<u32>(top)).saturating_sub(first) / 8;
        (0..entries.min(MAX_LOCK_STACK))
            .map(|index| record.get(first + 8 * index))
            .collect()
    }
}
