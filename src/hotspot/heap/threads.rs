//! The Java threads during a pause: their stacks, the locks that they hold or want, and their names.

use std::cell::OnceCell;
use std::iter::successors;
use std::ops::Range;

use super::Paused;
use crate::hotspot::memory::{self, read_pointer};
use crate::report;

const MAX_THREADS: usize = 1 << 20;
const MAX_LOCK_STACK: u64 = 64;

pub struct JavaThread {
    pub address: u64,
    pub stack: Range<u64>,
    /// The part of the stack that holds Java frames.
    pub frames: Range<u64>,
    /// Its `Thread` object, and that of the virtual thread mounted on it.
    pub object: Option<u64>,
    pub mounted: Option<u64>,
    /// What a monitor that it owns says, where that is a thread id.
    pub owner_id: Option<u64>,
    /// The objects that it has fast-locked, once for each entry.
    pub lock_stack: Vec<u64>,
    pub wanted_monitor: u64,
    pub awaited_monitor: u64,
    name: OnceCell<report::Thread>,
}

impl JavaThread {
    pub fn name(&self, paused: &Paused) -> report::Thread {
        self.name.get_or_init(|| paused.name_thread(self.mounted.or(self.object))).clone()
    }
}

impl Paused<'_> {
    /// Call it after the walk, by which ZGC has brought the threads' pointers up to date.
    pub(super) fn threads(&self) -> Vec<JavaThread> {
        let tables = self.hotspot.tables;
        let listed = || {
            let list = tables.value("ThreadsSMRSupport::_java_thread_list")?;
            let length = tables.get::<u32>(list, "ThreadsList::_length")? as usize;
            memory::read_vec::<u64>(tables.get(list, "ThreadsList::_threads")?, length.min(MAX_THREADS))
        };
        let linked = || {
            let next = |thread: &u64| tables.get(*thread, "JavaThread::_next").filter(|&next| next != 0);
            successors(tables.value("Threads::_thread_list"), next).take(MAX_THREADS).collect()
        };
        listed().unwrap_or_else(linked).into_iter().filter_map(|address| self.thread_at(address)).collect()
    }

    fn thread_at(&self, address: u64) -> Option<JavaThread> {
        let tables = self.hotspot.tables;
        let word = |member: &str| tables.get::<u64>(address, &format!("JavaThread::{member}|Thread::{member}"));
        let object = |member: &str| match tables.type_of(&format!("JavaThread::{member}"))? {
            "oop" => word(member).filter(|&object| object != 0).map(|object| self.in_frame(object)),
            _ => self.references.in_handle(word(member)?),
        };
        let base = word("_stack_base")?;
        let stack = base.checked_sub(word("_stack_size")?)?..base;
        let last_frame = tables.offset("JavaThread::_anchor").zip(tables.offset("JavaFrameAnchor::_last_Java_sp"));
        let last_frame = last_frame.and_then(|(anchor, pointer)| read_pointer(address + anchor + pointer));
        Some(JavaThread {
            address,
            frames: last_frame.filter(|frame| stack.contains(frame)).unwrap_or(base)..base,
            stack,
            object: object("_threadObj"),
            mounted: object("_vthread"),
            owner_id: word("_monitor_owner_id"),
            lock_stack: self.lock_stack(address).unwrap_or_default(),
            wanted_monitor: word("_current_pending_monitor").unwrap_or(0),
            awaited_monitor: word("_current_waiting_monitor").unwrap_or(0),
            name: OnceCell::new(),
        })
    }

    fn lock_stack(&self, thread: u64) -> Option<Vec<u64>> {
        let tables = self.hotspot.tables;
        let stack = thread + tables.offset("JavaThread::_lock_stack")?;
        let base = stack + tables.offset("LockStack::_base[0]")?;
        // The top is an offset from the thread.
        let entries = (thread + u64::from(tables.get::<u32>(stack, "LockStack::_top")?)).checked_sub(base)? / 8;
        let objects = memory::read_vec::<u64>(base, entries.min(MAX_LOCK_STACK) as usize)?;
        Some(objects.into_iter().map(|object| self.in_frame(object)).collect())
    }

    /// The object behind a plain address, as threads hold them.
    pub(super) fn in_frame(&self, address: u64) -> u64 {
        self.references.current(self.references.canonical(address))
    }

    pub(super) fn name_thread(&self, object: Option<u64>) -> report::Thread {
        let name = || self.string(self.references.in_field(self.place_of(object?, "name")?)?);
        report::Thread { name: name(), id: object.and_then(|object| memory::read(self.place_of(object, "tid")?)) }
    }
}
