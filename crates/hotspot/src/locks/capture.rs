//! Copying what a platform thread is doing, in so short a time that all of it is true at one moment.

use idhash_report::ThreadState;

use super::seen::{StackState, thread_field};
use crate::heap::classes::VIRTUAL_THREAD;
use crate::heap::objects::{Instance, Objects};
use crate::heap::stacks::Chunk;
use crate::memory::{NativeThreads, Registers};
use crate::runtime::frames::{Frames, Stack, StackCopy};
use crate::runtime::threads::{JavaThread, Threads};

/// How often a thread is looked at before it counts as running.
const TRIES: usize = 4;
/// The return address and the frame pointer, which lie below a frame.
const LINK_BYTES: u64 = 16;

/// The bits of a platform thread's status, as JVMTI defines them.
pub const TERMINATED: u32 = 0x2;
const WAITING: u32 = 0x10;
const TIMED_WAITING: u32 = 0x20;
const BLOCKED: u32 = 0x400;

/// Where the heap has a thread's state. This holds for one epoch, and while the same virtual thread is mounted.
#[derive(Clone)]
pub struct ThreadObject {
    /// That of the virtual thread, if one is mounted.
    pub object: Instance,
    pub is_virtual: bool,
    pub tid: Option<u32>,
    /// What the JVM names as the current thread, where it has virtual ones.
    current: Option<u64>,
    status: u64,
    blocker: u64,
}

impl ThreadObject {
    /// `None` for a thread that has no `Thread` object yet.
    fn of(objects: Objects, threads: &Threads, thread: &JavaThread) -> Option<ThreadObject> {
        let carrier = objects.held(thread.object)?;
        let current = current(objects, thread);
        let mounted = current
            .and_then(|it| objects.at(it))
            .filter(|it| it.class.name == VIRTUAL_THREAD);
        let (status, is_virtual) = (
            thread_field(objects, &carrier, "threadStatus")?,
            mounted.is_some(),
        );
        let object = mounted.unwrap_or(carrier);
        let blocker = objects.place(&object, "java.lang.Thread.parkBlocker")?;
        Some(ThreadObject {
            object,
            is_virtual,
            tid: threads.tid(thread),
            current,
            status,
            blocker,
        })
    }
}

fn current(objects: Objects, thread: &JavaThread) -> Option<u64> {
    objects.heap.objects().address_of(thread.mounted?)
}

enum Copied {
    /// It has no Java frames.
    Empty,
    Waiting(StackCopy),
    Stopped(StackCopy, Registers),
    Running,
    Unreadable,
}

pub struct Capture {
    pub thread: JavaThread,
    pub object: ThreadObject,
    pub state: ThreadState,
    /// The address of the object that it is parked on, or 0.
    pub blocker: u64,
    stack: Copied,
}

#[derive(Clone, Copy)]
pub struct Camera<'c> {
    pub threads: &'c Threads<'c>,
    pub native: &'c dyn NativeThreads,
}

impl Camera<'_> {
    /// `known` spares reading the thread's object again. `meanwhile` runs at the moment that the capture shows.
    /// `None` for a thread that has ended, or has no `Thread` object yet.
    pub fn capture(
        self,
        objects: Objects,
        address: u64,
        known: Option<&ThreadObject>,
        meanwhile: &mut dyn FnMut(),
    ) -> Option<Capture> {
        let mut thread = self.threads.at(address)?;
        let mut object = known
            .cloned()
            .or_else(|| ThreadObject::of(objects, self.threads, &thread))?;
        for _ in 0..TRIES {
            let capture = if thread.is_in_java {
                self.in_java(objects, &thread, &object, meanwhile)
            } else {
                self.outside_java(objects, &thread, &object, meanwhile)
            };
            if current(objects, &thread) != object.current {
                object = ThreadObject::of(objects, self.threads, &thread)?;
            } else if capture.is_some() {
                return capture;
            }
            thread = self.threads.at(address)?;
        }
        meanwhile();
        Some(Capture {
            thread,
            object,
            state: ThreadState::Runnable,
            blocker: 0,
            stack: Copied::Running,
        })
    }

    /// `None` if it did not hold still.
    fn outside_java(
        self,
        objects: Objects,
        thread: &JavaThread,
        object: &ThreadObject,
        meanwhile: &mut dyn FnMut(),
    ) -> Option<Capture> {
        let now = objects.heap.objects();
        let status = || now.memory.get::<u32>(object.status).unwrap_or(0);
        let before = status();
        let blocker = if before & (WAITING | TIMED_WAITING) == 0 {
            None
        } else {
            now.in_field(object.blocker)
        };
        let copy = || copy_stack(now, thread, thread.anchor.sp);
        let stack = copy();
        meanwhile();
        // A thread that calls a native method in a loop can be back at the same place, by another way.
        let is_same_stack = thread.is_blocked
            || copy().map(|it| it.bytes).as_ref() == stack.as_ref().map(|it| &it.bytes);
        if !is_same_stack
            || status() != before
            || !self.threads.at(thread.address)?.is_where(thread)
        {
            return None;
        }
        let stack = match stack {
            Some(stack) => Copied::Waiting(stack),
            None if thread.anchor.sp == 0 => Copied::Empty,
            None => Copied::Unreadable,
        };
        let (thread, object) = (thread.clone(), object.clone());
        Some(Capture {
            thread,
            object,
            state: state_of(before),
            blocker: blocker.unwrap_or(0),
            stack,
        })
    }

    /// `None` if it may not be stopped, or has left Java code by then.
    fn in_java(
        self,
        objects: Objects,
        thread: &JavaThread,
        object: &ThreadObject,
        meanwhile: &mut dyn FnMut(),
    ) -> Option<Capture> {
        let mut capture = None;
        self.native.while_stopped(object.tid?, &mut |registers| {
            let Some(thread) = self.threads.at(thread.address) else {
                return;
            };
            if !thread.is_in_java {
                capture = self.outside_java(objects, &thread, object, meanwhile);
                return;
            }
            meanwhile();
            let stack = copy_stack(objects.heap.objects(), &thread, registers.sp);
            let stack = stack.map_or(Copied::Unreadable, |stack| {
                Copied::Stopped(stack, registers)
            });
            capture = Some(Capture {
                thread,
                object: object.clone(),
                state: ThreadState::Runnable,
                blocker: 0,
                stack,
            });
        });
        capture
    }
}

fn copy_stack(objects: Objects, thread: &JavaThread, sp: u64) -> Option<StackCopy> {
    let start = sp
        .checked_sub(LINK_BYTES)
        .filter(|start| thread.stack.contains(start))?;
    Some(StackCopy {
        start,
        bytes: objects.memory.bytes(start, thread.stack.end - start)?,
        is_chunk: false,
    })
}

fn state_of(status: u32) -> ThreadState {
    if status & BLOCKED != 0 {
        ThreadState::Blocked
    } else if status & WAITING != 0 {
        ThreadState::Waiting
    } else if status & TIMED_WAITING != 0 {
        ThreadState::TimedWaiting
    } else {
        ThreadState::Runnable
    }
}

impl Capture {
    pub fn is_running(&self) -> bool {
        matches!(self.stack, Copied::Running | Copied::Stopped(..))
    }

    /// The monitor that it wants or waits on. A thread that has left `wait()` is blocked on the one that it awaited.
    pub fn monitor(&self) -> Option<u64> {
        let named = [self.thread.pending_monitor, self.thread.waiting_monitor];
        named
            .into_iter()
            .find(|&monitor| monitor != 0 && !self.is_running())
    }

    /// Its own stack, and then the parts that a mounted virtual thread has left in the heap.
    pub fn stacks(
        &self,
        objects: Objects,
        frames: Option<&Frames>,
        holds_monitor: bool,
    ) -> (Vec<Stack>, StackState) {
        let Some(frames) = frames else {
            return (Vec::new(), StackState::Unsupported);
        };
        let (stack, state) = match &self.stack {
            Copied::Empty => return (Vec::new(), StackState::Whole),
            Copied::Running => return (Vec::new(), StackState::Running),
            Copied::Unreadable => return (Vec::new(), StackState::Partial),
            Copied::Waiting(copy) => (
                frames.walk(copy, self.thread.anchor, false),
                StackState::Whole,
            ),
            Copied::Stopped(copy, registers) => {
                match frames.walk_stopped(copy, *registers, holds_monitor) {
                    Some(stack) => (stack, StackState::Stopped),
                    None => return (Vec::new(), StackState::Undecodable),
                }
            }
        };
        let mut stacks = vec![stack];
        if stacks[0].continues_in_heap && self.object.is_virtual {
            let chunks = Chunk::all_of(objects, &self.object.object);
            stacks.extend(
                chunks
                    .iter()
                    .map(|chunk| chunk.walk(objects, frames, false)),
            );
        }
        (stacks, state)
    }
}
