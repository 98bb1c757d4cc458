//! The roots of one thread: its frames, its handles, and the words that may be references.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::rc::Rc;

use idhash_graph::Gap;

use super::{Found, Owner, Place, Root};
use crate::heap::objects::Objects;
use crate::heap::stacks;
use crate::memory::PAGE_BYTES;
use crate::runtime::Klass;
use crate::runtime::frames::{Frames, Slot};
use crate::runtime::handles::{self, HandleAreas};
use crate::runtime::threads::{JavaThread, Threads};

/// How much of a running thread's stack is searched for words that look like references.
const MAX_RUNNING_STACK_BYTES: u64 = 1 << 20;
/// Code that calls nothing may keep values this far below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;

pub(super) fn name_of(objects: Objects, thread: &JavaThread) -> Rc<str> {
    let object = thread
        .mounted
        .and_then(|held| objects.held(held))
        .or_else(|| objects.held(thread.object));
    object
        .and_then(|object| objects.text(&object, "java.lang.Thread.name"))
        .unwrap_or_default()
        .into()
}

pub(super) struct OfThread<'t> {
    pub objects: Objects<'t>,
    pub threads: &'t Threads<'t>,
    pub thread: &'t JavaThread,
    pub name: Rc<str>,
    pub gaps: &'t mut BTreeSet<Gap>,
}

impl OfThread<'_> {
    /// Gives the words that no map describes.
    pub fn frames(
        &mut self,
        frames: Option<&Frames>,
        running_classes: &mut HashSet<Klass>,
        roots: &mut Vec<Root>,
    ) -> Vec<u64> {
        let (objects, thread) = (self.objects, self.thread);
        let Some(stack) = frames
            .and_then(|frames| stacks::of_thread(objects, self.threads, frames, thread, true))
        else {
            return self.words_of_running(thread.stack.end);
        };
        // gcore writes zeros for a mapping that holds a guard page of glibc 2.42 or later.
        let is_blank = || {
            objects
                .memory
                .bytes(thread.anchor.sp, 64)
                .is_none_or(|it| it.iter().all(|&byte| byte == 0))
        };
        if !stack.is_complete && is_blank() {
            self.gaps.insert(Gap::LostStack);
        }
        let in_frame =
            |frame: usize| Owner::Stack(self.name.clone(), stack.frames.get(frame).cloned());
        for slot in stack
            .references
            .iter()
            .chain(&stack.monitors)
            .chain(&stack.constants)
        {
            roots.push(Root {
                place: Place::Thread(thread.address, *slot),
                owner: in_frame(slot.frame),
            });
        }
        for (frame, (method, _)) in stack.frames.iter().enumerate() {
            if running_classes.insert(method.klass) {
                roots.push(Root {
                    place: Place::Mirror(method.klass),
                    owner: in_frame(frame),
                });
            }
        }
        for &(first, callee_sp) in &stack.handle_blocks {
            self.jni_locals(first, callee_sp, roots);
        }
        let mut words: Vec<u64> = stack
            .unmapped
            .into_iter()
            .flat_map(|range| self.words_in(range))
            .collect();
        if thread.is_in_vm {
            // The VM's own code keeps references in its variables until it blocks.
            words.extend(self.words_of_running(if thread.anchor.sp == 0 {
                thread.stack.end
            } else {
                thread.anchor.sp
            }));
        }
        words
    }

    /// Those in the VM's record of the thread. Gives the ones that can stand for several objects.
    pub fn own_references(&self, roots: &mut Vec<Root>) -> Vec<u64> {
        let (objects, mut doubtful) = (self.objects, Vec::new());
        for &address in self
            .thread
            .lock_stack
            .iter()
            .chain(&self.thread.objects_in_transit)
        {
            match objects
                .heap
                .references
                .readings(address, |it| objects.memory.get(it))[..]
            {
                [id] => roots.push(Root {
                    place: Place::Address(id),
                    owner: Owner::Stack(self.name.clone(), None),
                }),
                _ => doubtful.push(address),
            }
        }
        doubtful
    }

    /// Adds what the roots hold to `found`. Gives the words of the slots whose object could not be told.
    pub fn read_all(&self, roots: Vec<Root>, found: &mut Found) -> Vec<u64> {
        let slot_of = |root: &Root| {
            if let Place::Thread(_, slot) = root.place {
                Some(slot)
            } else {
                None
            }
        };
        let slots: Vec<Slot> = roots.iter().filter_map(slot_of).collect();
        let mut in_slots =
            stacks::objects_in(self.objects, self.thread.address, &slots).into_iter();
        let mut doubtful = Vec::new();
        for root in roots {
            let slot = slot_of(&root);
            match if slot.is_some() {
                in_slots.next().flatten()
            } else {
                root.read(self.objects)
            } {
                Some(id) => found.push((id, root)),
                None => doubtful
                    .extend(slot.and_then(|slot| self.objects.memory.get::<u64>(slot.address))),
            }
        }
        doubtful
    }

    pub fn handles(&mut self, areas: &mut Option<HandleAreas>, roots: &mut Vec<Root>) {
        let (thread, tables) = (self.thread, self.objects.heap.jvm.tables);
        let owner = Owner::Stack(self.name.clone(), None);
        let root = |slot| Root {
            place: Place::Thread(thread.address, Slot::of_thread(slot)),
            owner: owner.clone(),
        };
        self.jni_locals(thread.local_handles, 0, roots);
        if areas.is_none() {
            *areas = HandleAreas::find(tables, thread.address);
        }
        match areas.and_then(|areas| areas.slots(tables.memory, thread.address)) {
            Some(slots) => roots.extend(slots.into_iter().map(root)),
            None => _ = self.gaps.insert(Gap::UnreadableHandles),
        }
    }

    fn jni_locals(&mut self, first_block: u64, callee_sp: u64, roots: &mut Vec<Root>) {
        let place = |slot| {
            Place::Thread(
                self.thread.address,
                Slot {
                    callee_sp,
                    ..Slot::of_thread(slot)
                },
            )
        };
        let root = |slot| Root {
            place: place(slot),
            owner: Owner::JniLocal(self.name.clone()),
        };
        match handles::local(self.objects.heap.jvm.tables, first_block) {
            Some(slots) => roots.extend(slots.into_iter().map(root)),
            None => _ = self.gaps.insert(Gap::UnreadableHandles),
        }
    }

    fn words_in(&mut self, range: Range<u64>) -> Vec<u64> {
        let start = range.start & !7;
        self.objects
            .memory
            .array(start, range.end.saturating_sub(start).div_ceil(8))
            .unwrap_or_else(|| {
                self.gaps.insert(Gap::LostStack);
                Vec::new()
            })
    }

    /// Its registers, and its stack up to `end`. Without the registers, that proves nothing.
    fn words_of_running(&mut self, end: u64) -> Vec<u64> {
        let (memory, stack) = (self.objects.heap.access.memory, &self.thread.stack);
        let stopped = self
            .threads
            .tid(self.thread)
            .and_then(|tid| memory.native_threads().all_registers(tid));
        if let Some((sp, mut words)) = stopped.filter(|(sp, _)| stack.contains(sp)) {
            words.extend(self.words_in(sp - RED_ZONE_BYTES..end));
            return words;
        }
        self.gaps.insert(Gap::RunningThreads);
        // A stack seems to end at the first page that has never been written to. Its top has the thread's own
        // variables, which can be all zeros too.
        let pages = stack.start.max(end.saturating_sub(MAX_RUNNING_STACK_BYTES)) / PAGE_BYTES
            ..end / PAGE_BYTES;
        let copies = pages
            .rev()
            .map_while(|page| memory.array::<u64>(page * PAGE_BYTES, PAGE_BYTES / 8));
        let is_unused = |words: &Vec<u64>| words.iter().all(|&word| word == 0);
        copies
            .skip_while(is_unused)
            .take_while(|words| !is_unused(words))
            .flatten()
            .collect()
    }
}
