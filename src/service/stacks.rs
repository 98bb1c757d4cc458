//! Walking the current stack into the tables of the open windows.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::modes::Mode;
use super::{Agent, lock, walks};
use crate::jvmti::{Jni, Method, RawFrame};
use crate::profile::stacks::StackTable;
use crate::profile::{ClassId, tally};
use crate::report::{Event, Frame};

struct Open {
    id: u64,
    every: bool,
    table: StackTable<RawFrame>,
}

static OPEN: Mutex<Vec<Open>> = Mutex::new(Vec::new());

/// A table that is being filled.
pub struct Recording(u64);

impl Recording {
    pub fn begin(every: bool) -> Recording {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        tally::restart_sampling();
        change(|open| open.push(Open { id, every, table: StackTable::new() }));
        Recording(id)
    }

    pub fn end(&self) -> Option<StackTable<RawFrame>> {
        change(|open| Some(open.remove(open.iter().position(|open| open.id == self.0)?).table))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.end();
        walks::forget();
    }
}

fn change<T>(change: impl FnOnce(&mut Vec<Open>) -> T) -> T {
    let mut open = lock(&OPEN);
    let result = change(&mut open);
    Mode::SampleStacks.set(!open.is_empty());
    Mode::AllStacks.set(open.iter().any(|open| open.every));
    result
}

#[inline(never)]
pub fn record(agent: &Agent, jni: Jni, class: ClassId, event: Event, weight: u32) {
    let unnamed = walks::with_frames(agent, jni, |frames| {
        let mut unnamed = Vec::new();
        for open in lock(&OPEN).iter_mut() {
            unnamed.append(&mut open.table.add(class, event, frames, weight.into()));
        }
        unnamed
    });
    if !unnamed.is_empty() {
        // Now, while they are on this stack: later their classes may be unloaded.
        let named: Vec<_> = unnamed.into_iter().filter_map(|frame| Some((frame, name(agent, jni, frame)?))).collect();
        lock(&OPEN).iter_mut().for_each(|open| open.table.name(named.iter().cloned()));
    }
}

pub fn name(agent: &Agent, jni: Jni, frame: RawFrame) -> Option<Frame> {
    Some(Frame { line: agent.jvmti.line(frame), ..name_method(agent, jni, frame.method)? })
}

/// The frame of a method on the current stack, without a line.
pub fn name_method(agent: &Agent, jni: Jni, method: Method) -> Option<Frame> {
    let named = jni.frame(4, |jni| {
        let class = agent.jvmti.declaring_class(jni, method)?;
        Some(Frame {
            class: agent.hotspot.name_of_mirror(jni, class)?,
            method: agent.jvmti.method_name(method).ok()?,
            file: agent.jvmti.source_file(class),
            line: None,
        })
    });
    named.ok()?
}
