//! What one thread is doing: its state, what it waits for, what it has entered, and its frames.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::synchronizers::Synchronizers;
use crate::heap::classes::{HeapClass, VIRTUAL_THREAD};
use crate::heap::objects::{Instance, Objects};
use crate::heap::stacks::{self, Chunk};
use crate::memory::is_pointer;
use crate::model::frames::{Frames, Stack};
use crate::model::methods::Method;
use crate::model::threads::{JavaThread, Threads};
use idhash_header::layout::Field;
use idhash_header::mark::{Mark, TAG_INFLATED, TAG_MASK};
use idhash_report::{Frame, Thread, ThreadState};

/// As many as a thread dump shows.
const MAX_FRAMES: usize = 1024;
/// The monitor that an unmounted thread wants is among the first words of its `ObjectWaiter`.
const WAITER_WORDS: u64 = 10;

/// The bits of a platform thread's status, as JVMTI defines them.
const BLOCKED: u32 = 0x400;
const WAITING: u32 = 0x10;
const TIMED_WAITING: u32 = 0x20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Nothing,
    /// To enter the monitor at this address.
    Entry(u64),
    /// In `wait()` on that monitor.
    Notification(u64),
    /// With an object of this class as its blocker.
    Parked(String),
    /// It is blocked, and does not tell on what.
    Unknown,
}

/// An object that a thread has entered, or is about to.
#[derive(Clone)]
pub struct Entered {
    pub address: u64,
    pub class: Arc<HeapClass>,
    pub mark: Mark,
    pub in_frames: u64,
    pub in_lock_stack: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackState {
    Whole,
    /// Only its newest frames could be read.
    Partial,
    Running,
    /// This JVM does not describe its code well enough.
    Unsupported,
}

/// A platform thread, or a virtual one, which then stands for its carrier too.
pub struct SeenThread {
    pub name: Thread,
    pub is_virtual: bool,
    /// `None` for an unmounted virtual thread.
    pub native: Option<JavaThread>,
    pub state: ThreadState,
    pub wait: Wait,
    pub entered: Vec<Entered>,
    /// Like stacks share this.
    pub frames: Rc<[Frame]>,
    pub stack: StackState,
}

pub fn name_of(objects: Objects, thread: &Instance) -> Thread {
    Thread { name: objects.text(thread, "java.lang.Thread.name"), id: objects.get(thread, "java.lang.Thread.tid") }
}

type Position = (*const Method, u32);

pub struct ThreadReader<'r> {
    list: &'r Threads<'r>,
    frames: Option<&'r Frames<'r>>,
    known_frames: RefCell<HashMap<Vec<Position>, Rc<[Frame]>>>,
    /// The names of a virtual thread's states, which differ between releases.
    virtual_states: OnceCell<HashMap<u32, String>>,
}

impl<'r> ThreadReader<'r> {
    pub fn new(list: &'r Threads<'r>, frames: Option<&'r Frames<'r>>) -> ThreadReader<'r> {
        ThreadReader { list, frames, known_frames: RefCell::default(), virtual_states: OnceCell::new() }
    }

    /// `None` for a thread that has ended, or has no `Thread` object yet.
    pub fn platform(&self, objects: Objects, address: u64, synchronizers: &Synchronizers) -> Option<SeenThread> {
        let native = self.list.at(address)?;
        let carrier = objects.held(native.object)?;
        let mounted = native.mounted.and_then(|held| objects.held(held)).filter(|it| it.class.name == VIRTUAL_THREAD);
        let status = objects
            .get(&objects.follow(&carrier, "java.lang.Thread.holder").unwrap_or(carrier.clone()), "threadStatus");
        let state = match status.unwrap_or(0_u32) {
            status if status & BLOCKED != 0 => ThreadState::Blocked,
            status if status & WAITING != 0 => ThreadState::Waiting,
            status if status & TIMED_WAITING != 0 => ThreadState::TimedWaiting,
            _ => ThreadState::Runnable,
        };
        let mut stacks = Vec::from_iter(
            self.frames.and_then(|frames| stacks::of_thread(objects, self.list, frames, &native, false)),
        );
        if let Some((thread, frames)) =
            mounted.as_ref().zip(self.frames).filter(|_| stacks.iter().any(|it| it.continues_in_heap))
        {
            stacks.extend(Chunk::all_of(objects, thread).iter().map(|chunk| chunk.walk(objects, frames, false)));
        }
        let slots = stacks.iter().take(1).flat_map(|stack| &stack.monitors);
        let in_frames = slots.filter_map(|slot| objects.in_frame(slot.address, slot.is_narrow));
        let entered = entered(objects, in_frames, native.lock_stack.iter().map(|&address| objects.plain(address)));

        let thread = mounted.as_ref().unwrap_or(&carrier);
        let name = name_of(objects, thread);
        // A thread that has left `wait()` is blocked on the monitor that it still names as awaited.
        let monitor = [native.pending_monitor, native.waiting_monitor].into_iter().find(|&monitor| monitor != 0);
        let wait = wait(objects, thread, &name, state, monitor, synchronizers);
        let (frames, stack) = self.frames_of(&stacks, mounted.is_some());
        Some(SeenThread {
            name,
            is_virtual: mounted.is_some(),
            native: Some(native),
            state,
            wait,
            entered,
            frames,
            stack,
        })
    }

    /// `None` if the thread has moved, and `Some(None)` if it has not started or has ended.
    pub fn unmounted(
        &self,
        objects: Objects,
        address: u64,
        id: i64,
        synchronizers: &Synchronizers,
    ) -> Option<Option<SeenThread>> {
        let thread = objects.at(address).filter(|it| it.class.name == VIRTUAL_THREAD)?;
        let name = Some(name_of(objects, &thread)).filter(|name| name.id == Some(id))?;
        let states = self.virtual_states.get_or_init(|| virtual_states(objects, &thread).unwrap_or_default());
        let suspended = states.iter().find(|(_, name)| *name == "SUSPENDED").map_or(0, |(&bit, _)| bit);
        let state = match states.get(&(objects.get::<u32>(&thread, "VirtualThread.state")? & !suspended))?.as_str() {
            "NEW" | "TERMINATED" => return Some(None),
            "BLOCKED" => ThreadState::Blocked,
            "PARKED" | "PINNED" | "WAIT" => ThreadState::Waiting,
            "TIMED_PARKED" | "TIMED_PINNED" | "TIMED_WAIT" => ThreadState::TimedWaiting,
            _ => ThreadState::Runnable,
        };
        let chunks = Chunk::all_of(objects, &thread);
        let stacks: Vec<Stack> = self
            .frames
            .iter()
            .flat_map(|frames| chunks.iter().map(|chunk| chunk.walk(objects, frames, false)))
            .collect();
        let in_chunk = |chunk: &Chunk, place, is_narrow| {
            let mut readings = chunk.objects_in(objects, place, is_narrow).into_iter().flatten();
            readings.find(|&address| objects.at(address).is_some())
        };
        let slots =
            chunks.iter().zip(&stacks).flat_map(|(chunk, stack)| stack.monitors.iter().map(move |slot| (chunk, slot)));
        let in_frames = slots.filter_map(|(chunk, slot)| in_chunk(chunk, slot.address, slot.is_narrow));
        let in_lock_stack =
            chunks.iter().flat_map(|chunk| chunk.lock_stack().filter_map(|place| in_chunk(chunk, place, false)));
        let entered = entered(objects, in_frames, in_lock_stack);

        let wait = wait(objects, &thread, &name, state, awaited_monitor(objects, &thread), synchronizers);
        let (frames, stack) = self.frames_of(&stacks, true);
        Some(Some(SeenThread { name, is_virtual: true, native: None, state, wait, entered, frames, stack }))
    }

    fn frames_of(&self, stacks: &[Stack], is_virtual: bool) -> (Rc<[Frame]>, StackState) {
        let whole = stacks.iter().take_while(|stack| stack.is_complete || stack.continues_in_heap).count();
        let all = stacks.iter().take(whole + 1).flat_map(|stack| &stack.frames);
        // Below this frame lie those of the carrier.
        let own = all.take_while(|(method, _)| !is_virtual || method.name != "enterSpecial").take(MAX_FRAMES);
        let positions = own.clone().map(|(method, index)| (Rc::as_ptr(method), *index)).collect();
        let describe = || own.map(|(method, index)| method.frame(*index)).collect();
        let state = match stacks.len() {
            _ if self.frames.is_none() => StackState::Unsupported,
            0 => StackState::Running,
            all if all == whole => StackState::Whole,
            _ => StackState::Partial,
        };
        (self.known_frames.borrow_mut().entry(positions).or_insert_with(describe).clone(), state)
    }
}

fn wait(
    objects: Objects,
    thread: &Instance,
    name: &Thread,
    state: ThreadState,
    monitor: Option<u64>,
    synchronizers: &Synchronizers,
) -> Wait {
    match (state, monitor) {
        (ThreadState::Runnable, _) => Wait::Nothing,
        (ThreadState::Blocked, monitor) => monitor.map_or(Wait::Unknown, Wait::Entry),
        (_, Some(monitor)) => Wait::Notification(monitor),
        (_, None) => objects.follow(thread, "java.lang.Thread.parkBlocker").map_or(Wait::Nothing, |blocker| {
            synchronizers.note(objects, name, &blocker);
            Wait::Parked(blocker.class.name.clone())
        }),
    }
}

fn entered(
    objects: Objects,
    in_frames: impl Iterator<Item = u64>,
    in_lock_stack: impl Iterator<Item = u64>,
) -> Vec<Entered> {
    let mut counts = BTreeMap::<u64, [u64; 2]>::new();
    in_frames.for_each(|address| counts.entry(address).or_default()[0] += 1);
    in_lock_stack.for_each(|address| counts.entry(address).or_default()[1] += 1);
    let describe = |(address, [in_frames, in_lock_stack]): (u64, [u64; 2])| {
        let Instance { word, class, .. } = objects.at(address)?;
        Some(Entered { address, class, mark: objects.mark(address, word), in_frames, in_lock_stack })
    };
    counts.into_iter().filter_map(describe).collect()
}

/// The constants of `VirtualThread`, by their value.
fn virtual_states(objects: Objects, thread: &Instance) -> Option<HashMap<u32, String>> {
    let (jvm, mirror) = (objects.heap.jvm, objects.mirror_of(thread.class.klass)?);
    let fields = thread.class.hierarchy(jvm).last()?.fields.iter().filter(|it| it.is_static && it.descriptor == "I");
    let constant = |field: &Field| Some((objects.memory.get(mirror + u64::from(field.offset))?, field.name.clone()));
    // The states are declared before the other constants, which may have the same values.
    Some(fields.rev().filter(|field| !field.name.starts_with("TRACE")).filter_map(constant).collect())
}

/// The tables do not describe an `ObjectWaiter`. A word in it is the monitor if an object and that word point at each other.
fn awaited_monitor(objects: Objects, thread: &Instance) -> Option<u64> {
    let (jvm, memory) = (objects.heap.jvm, objects.heap.means.memory);
    let is_monitor = |&address: &u64| {
        let object = jvm.monitors.at(address).and_then(|monitor| objects.at(objects.of_monitor(&monitor)?));
        let points_back = |word: u64| jvm.settings.mark.monitor_table || word & !0b111 == address;
        object.is_some_and(|object| object.word & TAG_MASK == TAG_INFLATED && points_back(object.word))
    };
    let waiter = objects.get(thread, "objectWaiter").filter(is_pointer)?;
    memory.array::<u64>(waiter, WAITER_WORDS)?.into_iter().filter(is_pointer).find(is_monitor)
}
