//! What one thread is doing: its state, what it waits for, what it has entered, and its frames.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use idhash_header::layout::Field;
use idhash_header::mark::{TAG_INFLATED, TAG_MASK};
use idhash_report::{Frame, Thread, ThreadState};

use super::capture::Capture;
use super::seen::{Blocker, Entered, SeenThread, StackState, Wait, name_of};
use super::synchronizers::{self, Synchronizers};
use crate::heap::classes::VIRTUAL_THREAD;
use crate::heap::objects::{Instance, Objects};
use crate::heap::stacks::{self, Chunk};
use crate::memory::{Memory, is_pointer};
use crate::runtime::frames::{Frames, Slot, Stack};
use crate::runtime::methods::Method;

/// As many as a thread dump shows.
const MAX_FRAMES: usize = 1024;
/// The monitor that an unmounted thread wants is among the first words of its `ObjectWaiter`.
const WAITER_WORDS: u64 = 10;

type Position = (*const Method, u32);

/// What was found where a virtual thread had been.
pub enum Unmounted {
    Seen(Box<SeenThread>),
    /// It has not started, or has ended.
    NotAlive,
    Moved,
}

pub struct ThreadReader<'r> {
    pub frames: Option<&'r Frames<'r>>,
    /// For a second try. Code that was compiled since a cache was filled is not in that.
    pub uncached_frames: Option<&'r Frames<'r>>,
    pub synchronizers: Synchronizers,
    known_frames: RefCell<HashMap<Vec<Position>, Rc<[Frame]>>>,
    /// Two positions can be on one line.
    distinct_frames: RefCell<HashSet<Rc<[Frame]>>>,
    /// The names of a virtual thread's states, which differ between releases.
    virtual_states: OnceCell<HashMap<u32, String>>,
}

impl<'r> ThreadReader<'r> {
    pub fn new(frames: Option<&'r Frames<'r>>) -> ThreadReader<'r> {
        let (synchronizers, known_frames, distinct_frames, virtual_states) = Default::default();
        ThreadReader {
            frames,
            uncached_frames: None,
            synchronizers,
            known_frames,
            distinct_frames,
            virtual_states,
        }
    }

    pub fn platform(&self, objects: Objects, capture: Capture, holds_monitor: bool) -> SeenThread {
        let (thread, is_virtual) = (&capture.object.object, capture.object.is_virtual);
        let (mut stacks, mut stack) = capture.stacks(objects, self.frames, holds_monitor);
        if self.uncached_frames.is_some()
            && stacks
                .iter()
                .any(|it| !it.is_complete && !it.continues_in_heap)
        {
            (stacks, stack) = capture.stacks(objects, self.uncached_frames, holds_monitor);
        }
        let slots = stacks.first().map_or(&[][..], |stack| &stack.monitors);
        let in_frames = stacks::objects_in(objects, capture.thread.address, slots)
            .into_iter()
            .flatten();
        let in_lock_stack = capture
            .thread
            .lock_stack
            .iter()
            .filter_map(|&address| objects.locked(address));
        let name = name_of(objects, thread);
        let wait = match (capture.state, capture.monitor()) {
            (ThreadState::Runnable, Some(monitor)) if monitor == capture.thread.waiting_monitor => {
                Wait::Notification(monitor)
            }
            (state, monitor) => self.wait(objects, &name, state, monitor, capture.blocker),
        };
        let (frames, stack) = self.frames_of(&stacks, stack, is_virtual);
        SeenThread {
            entered: entered(objects, in_frames, in_lock_stack),
            joiners: if is_virtual {
                joiners(objects, thread)
            } else {
                Vec::new()
            },
            address: thread.address,
            state: capture.state,
            tid: capture.object.tid,
            native: Some(capture.thread),
            name,
            is_virtual,
            wait,
            frames,
            stack,
        }
    }

    pub fn unmounted(&self, objects: Objects, address: u64, id: i64) -> Unmounted {
        let Some(thread) = objects
            .at(address)
            .filter(|it| it.class.name == VIRTUAL_THREAD)
        else {
            return Unmounted::Moved;
        };
        let name = name_of(objects, &thread);
        let Some(state_name) = self
            .virtual_state(objects, &thread)
            .filter(|_| name.id == Some(id))
        else {
            return Unmounted::Moved;
        };
        let Some(state) = state_of(state_name) else {
            return Unmounted::NotAlive;
        };
        let chunks = Chunk::all_of(objects, &thread);
        let stacks = self.stacks_in(objects, &chunks);
        let in_slot = |chunk: &Chunk, slot: &Slot| match slot.is_constant {
            true => objects.locked(objects.memory.get(slot.address)?),
            false => chunk.object_in(objects, slot.address, slot.is_narrow),
        };
        let slots = chunks
            .iter()
            .zip(&stacks)
            .flat_map(|(chunk, stack)| stack.monitors.iter().map(move |slot| (chunk, slot)));
        let in_frames = slots.filter_map(|(chunk, slot)| in_slot(chunk, slot));
        let in_lock_stack = chunks.iter().flat_map(|chunk| {
            chunk
                .lock_stack()
                .filter_map(|place| chunk.object_in(objects, place, false))
        });
        let mut seen = SeenThread {
            entered: entered(objects, in_frames, in_lock_stack),
            wait: self.wait(
                objects,
                &name,
                state,
                awaited_monitor(objects, &thread),
                blocker_of(objects, &thread),
            ),
            joiners: joiners(objects, &thread),
            is_virtual: true,
            native: None,
            tid: None,
            frames: Rc::from([]),
            stack: StackState::Running,
            name,
            address,
            state,
        };
        // One that has been mounted since its carrier was read has taken its frames along.
        if has_held_still(objects, &thread) && !is_mounted(state_name) {
            (seen.frames, seen.stack) = self.frames_of(&stacks, StackState::Whole, true);
        } else {
            (seen.state, seen.wait) = (ThreadState::Runnable, Wait::Nothing);
        }
        Unmounted::Seen(Box::new(seen))
    }

    pub fn stacks_in(&self, objects: Objects, chunks: &[Chunk]) -> Vec<Stack> {
        let Some(frames) = self.frames else {
            return Vec::new();
        };
        chunks
            .iter()
            .map(|chunk| chunk.walk(objects, frames, false))
            .collect()
    }

    /// The name of the constant.
    pub fn virtual_state(&self, objects: Objects, thread: &Instance) -> Option<&str> {
        if self.virtual_states.get().is_none() {
            let _ = self.virtual_states.set(virtual_states(objects, thread)?);
        }
        let states = self.virtual_states.get()?;
        let suspended = states
            .iter()
            .find(|(_, name)| *name == "SUSPENDED")
            .map_or(0, |(&bit, _)| bit);
        Some(states.get(&(objects.get::<u32>(thread, "VirtualThread.state")? & !suspended))?)
    }

    /// `state` is that of the first stack, if each leads on to the next.
    pub fn frames_of(
        &self,
        stacks: &[Stack],
        state: StackState,
        is_virtual: bool,
    ) -> (Rc<[Frame]>, StackState) {
        let whole = stacks
            .iter()
            .take_while(|stack| stack.is_complete || stack.continues_in_heap)
            .count();
        let all = stacks
            .iter()
            .take(whole + 1)
            .flat_map(|stack| &stack.frames);
        // Below this frame lie those of the carrier.
        let own = all
            .take_while(|(method, _)| !is_virtual || method.name != "enterSpecial")
            .take(MAX_FRAMES);
        let positions = own
            .clone()
            .map(|(method, index)| (Rc::as_ptr(method), *index))
            .collect();
        let describe = || {
            let frames: Rc<[Frame]> = own.map(|(method, index)| method.frame(*index)).collect();
            let mut distinct = self.distinct_frames.borrow_mut();
            let frames = distinct.get(&frames).cloned().unwrap_or(frames);
            distinct.insert(frames.clone());
            frames
        };
        let state = if self.frames.is_none() {
            StackState::Unsupported
        } else if whole < stacks.len() {
            StackState::Partial
        } else {
            state
        };
        (
            self.known_frames
                .borrow_mut()
                .entry(positions)
                .or_insert_with(describe)
                .clone(),
            state,
        )
    }

    fn wait(
        &self,
        objects: Objects,
        name: &Thread,
        state: ThreadState,
        monitor: Option<u64>,
        blocker: u64,
    ) -> Wait {
        match (state, monitor) {
            (ThreadState::Runnable, _) => Wait::Nothing,
            (ThreadState::Blocked, monitor) => monitor.map_or(Wait::Unknown, Wait::Entry),
            (_, Some(monitor)) => Wait::Notification(monitor),
            (_, None) => objects.at(blocker).map_or(Wait::Nothing, |blocker| {
                let synchronizer = self.synchronizers.note(objects, name, &blocker);
                Wait::Parked(Blocker {
                    class: blocker.class.name.clone(),
                    synchronizer,
                })
            }),
        }
    }
}

/// From the name of a virtual thread's state. `None` if it is not alive.
pub fn state_of(name: &str) -> Option<ThreadState> {
    match name {
        "NEW" | "TERMINATED" => None,
        "BLOCKED" => Some(ThreadState::Blocked),
        "PARKED" | "WAIT" => Some(ThreadState::Waiting),
        "TIMED_PARKED" | "TIMED_WAIT" => Some(ThreadState::TimedWaiting),
        _ => Some(ThreadState::Runnable),
    }
}

/// The states in which a virtual thread runs, or is on its way off its carrier, all end so.
pub fn is_mounted(state: &str) -> bool {
    state.ends_with("ING") || state.ends_with("PINNED")
}

/// Whether an unmounted thread is now as `objects` shows it, whose pages may each be of another moment.
pub fn has_held_still(objects: Objects, thread: &Instance) -> bool {
    let chunk = objects
        .follow(thread, "VirtualThread.cont")
        .and_then(|it| objects.follow(&it, "tail"));
    let fields = ["VirtualThread.state", "java.lang.Thread.parkBlocker"]
        .map(|field| objects.place(thread, field));
    let places: Vec<u64> = fields
        .into_iter()
        .flatten()
        .chain(chunk.and_then(|it| objects.place(&it, "sp")))
        .collect();
    let read = |memory: &dyn Memory| {
        let mut words = vec![0; 4 * places.len()];
        memory.read_each(&places, &mut words).then_some(words)
    };
    read(objects.memory) == read(objects.heap.access.memory)
}

pub fn blocker_of(objects: Objects, thread: &Instance) -> u64 {
    objects
        .follow(thread, "java.lang.Thread.parkBlocker")
        .map_or(0, |blocker| blocker.address)
}

/// A virtual thread is joined through a latch.
fn joiners(objects: Objects, thread: &Instance) -> Vec<i64> {
    let latch = objects
        .follow(thread, "VirtualThread.termination")
        .and_then(|latch| objects.follow(&latch, "sync"));
    let queue = latch
        .map(|latch| synchronizers::queue(objects, &latch))
        .unwrap_or_default();
    queue
        .into_iter()
        .filter_map(|waiter| waiter.thread.id)
        .collect()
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
        Some(Entered {
            address,
            class,
            mark: objects.mark(address, word),
            in_frames,
            in_lock_stack,
        })
    };
    counts.into_iter().filter_map(describe).collect()
}

/// The constants of `VirtualThread`, by their value.
fn virtual_states(objects: Objects, thread: &Instance) -> Option<HashMap<u32, String>> {
    let (jvm, mirror) = (objects.heap.jvm, objects.mirror_of(thread.class.klass)?);
    let fields = thread
        .class
        .hierarchy(jvm)
        .last()?
        .fields
        .iter()
        .filter(|it| it.is_static && it.descriptor == "I");
    let constant = |field: &Field| {
        Some((
            objects.memory.get(mirror + u64::from(field.offset))?,
            field.name.clone(),
        ))
    };
    // The states are declared before the other constants, which may have the same values.
    Some(
        fields
            .rev()
            .filter(|field| !field.name.starts_with("TRACE"))
            .filter_map(constant)
            .collect(),
    )
}

/// The tables do not describe an `ObjectWaiter`. A word in it is the monitor if an object and that word point at each other.
pub fn awaited_monitor(objects: Objects, thread: &Instance) -> Option<u64> {
    let (jvm, memory) = (objects.heap.jvm, objects.heap.access.memory);
    let is_monitor = |&address: &u64| {
        let object = jvm
            .monitors
            .at(address)
            .and_then(|monitor| objects.at(objects.of_monitor(&monitor)?));
        let points_back = |word: u64| jvm.settings.mark.monitor_table || word & !0b111 == address;
        object.is_some_and(|object| {
            object.word & TAG_MASK == TAG_INFLATED && points_back(object.word)
        })
    };
    let waiter = objects.get(thread, "objectWaiter").filter(is_pointer)?;
    memory
        .array::<u64>(waiter, WAITER_WORDS)?
        .into_iter()
        .filter(is_pointer)
        .find(is_monitor)
}
