//! Walking the current stack into the tables of the open windows, and naming its frames.

use std::sync::Mutex;

use super::modes::{Mode, Modes};
use super::stack_cache::StackCache;
use super::sync::lock;
use crate::in_vm::objects::ObjectReader;
use crate::jvmti::{Jni, Jvmti, Method, RawFrame};
use crate::profile::stacks::StackTable;
use crate::profile::{ClassId, tally};
use idhash_report::{Event, Frame};

struct Open {
    id: u64,
    every: bool,
    table: StackTable<RawFrame>,
}

pub struct Stacks {
    objects: &'static ObjectReader,
    jvmti: Jvmti,
    pub cache: StackCache,
    /// Oldest first.
    open: Mutex<Vec<Open>>,
}

/// A table that is being filled, until it is given to [`Stacks::end`].
pub struct Recording(u64);

impl Stacks {
    pub fn new(objects: &'static ObjectReader, jvmti: Jvmti) -> Stacks {
        Stacks {
            objects,
            jvmti,
            cache: StackCache::new(objects, jvmti),
            open: Mutex::default(),
        }
    }

    pub fn begin(&self, modes: &Modes, every: bool) -> Recording {
        tally::restart_sampling();
        self.change(modes, |open| {
            let id = open.last().map_or(0, |newest| newest.id + 1);
            open.push(Open {
                id,
                every,
                table: StackTable::new(),
            });
            Recording(id)
        })
    }

    pub fn end(&self, modes: &Modes, recording: Recording) -> Option<StackTable<RawFrame>> {
        let ended = self.change(modes, |open| {
            Some(open.remove(open.iter().position(|it| it.id == recording.0)?))
        });
        self.cache.clear();
        ended.map(|open| open.table)
    }

    fn change<T>(&self, modes: &Modes, change: impl FnOnce(&mut Vec<Open>) -> T) -> T {
        let mut open = lock(&self.open);
        let result = change(&mut open);
        modes.set(Mode::SampleStacks, !open.is_empty());
        modes.set(Mode::AllStacks, open.iter().any(|open| open.every));
        result
    }

    #[inline(never)]
    pub fn record(&self, jni: Jni, class: ClassId, event: Event, weight: u32) {
        let unnamed = self.cache.with_frames(jni, |frames| {
            let mut unnamed = Vec::new();
            for open in lock(&self.open).iter_mut() {
                unnamed.append(&mut open.table.add(class, event, frames, weight.into()));
            }
            unnamed
        });
        if !unnamed.is_empty() {
            // Now, while they are on this stack: later their classes may be unloaded.
            let named: Vec<_> = unnamed
                .into_iter()
                .filter_map(|frame| Some((frame, self.name(jni, frame)?)))
                .collect();
            lock(&self.open)
                .iter_mut()
                .for_each(|open| open.table.name(named.iter().cloned()));
        }
    }

    pub fn name(&self, jni: Jni, frame: RawFrame) -> Option<Frame> {
        Some(Frame {
            line: self.jvmti.line(frame),
            ..self.name_method(jni, frame.method)?
        })
    }

    /// The frame of a method on the current stack, without a line.
    pub fn name_method(&self, jni: Jni, method: Method) -> Option<Frame> {
        let named = jni.frame(4, |jni| {
            let class = self.jvmti.declaring_class(jni, method)?;
            Some(Frame {
                class: self.objects.name_of_mirror(jni, class)?,
                method: self.jvmti.method_name(method).ok()?,
                file: self.jvmti.source_file(class),
                line: None,
            })
        });
        named.ok()?
    }
}
