//! One thread, as it was at one moment.

use std::rc::Rc;
use std::sync::Arc;

use idhash_header::mark::Mark;
use idhash_report::{Frame, Thread, ThreadState};

use crate::heap::classes::{HeapClass, VIRTUAL_THREAD};
use crate::heap::objects::{Instance, Objects};
use crate::runtime::threads::JavaThread;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Nothing,
    /// To enter the monitor at this address.
    Entry(u64),
    /// In `wait()` on that monitor. The VM waits so for a class too, and then the thread counts as runnable.
    Notification(u64),
    Parked(Blocker),
    /// It is blocked, and does not tell on what.
    Unknown,
}

/// The object that a thread has named as the reason why it parks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    pub class: String,
    /// The synchronizer that it is, or whose condition it is.
    pub synchronizer: Option<Place>,
}

/// Where an object was, and after how many collections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: u64,
    pub collections: Option<u32>,
}

impl Place {
    pub fn of(objects: Objects, object: &Instance) -> Place {
        let collections = objects
            .heap
            .collections
            .now()
            .ok()
            .map(|epoch| epoch.collections);
        Place {
            address: object.address,
            collections,
        }
    }

    pub fn may_be(self, other: Place) -> bool {
        self.address == other.address || self.collections != other.collections
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackState {
    Whole,
    /// Only its newest frames could be read.
    Partial,
    Running,
    /// It was stopped in Java code, where not all inlined methods can be told.
    Stopped,
    /// It was stopped at a place where its frames cannot be told.
    Undecodable,
    /// This JVM does not describe its code well enough.
    Unsupported,
}

/// A platform thread, or a virtual one, which then stands for its carrier too.
pub struct SeenThread {
    pub name: Thread,
    pub is_virtual: bool,
    /// `None` for an unmounted virtual thread.
    pub native: Option<JavaThread>,
    /// The id of the platform thread, or of the carrier, in Linux.
    pub tid: Option<u32>,
    /// Where its `Thread` object was.
    pub address: u64,
    pub state: ThreadState,
    pub wait: Wait,
    pub entered: Vec<Entered>,
    /// Like stacks share this.
    pub frames: Rc<[Frame]>,
    pub stack: StackState,
    /// The ids of the threads that wait for this virtual thread to end.
    pub joiners: Vec<i64>,
}

impl SeenThread {
    pub fn is_running(&self) -> bool {
        matches!(
            self.stack,
            StackState::Running | StackState::Stopped | StackState::Undecodable
        )
    }

    /// Only another thread can end its wait.
    pub fn waits_without_limit(&self) -> bool {
        matches!(self.state, ThreadState::Blocked | ThreadState::Waiting)
            || self.awaited_class_monitor().is_some()
    }

    pub fn awaited_class_monitor(&self) -> Option<u64> {
        match self.wait {
            Wait::Notification(monitor) if self.state == ThreadState::Runnable => Some(monitor),
            _ => None,
        }
    }

    /// Whether one of the JDK's frames on top of its stack is this method, of a class whose name ends so.
    pub fn is_in(&self, class: &str, methods: &[&str]) -> bool {
        let mut of_jdk = self.frames.iter().take_while(|frame| frame.is_of_jdk());
        of_jdk.any(|frame| frame.class.ends_with(class) && methods.contains(&frame.method.as_str()))
    }

    /// Its `Thread` object now. `None` if that has moved and only a walk can find it.
    pub fn object(&self, objects: Objects) -> Option<Instance> {
        let object = match &self.native {
            Some(native) if self.is_virtual => objects.held(native.mounted?),
            Some(native) => objects.held(native.object),
            None => objects
                .at(self.address)
                .filter(|object| object.class.name == VIRTUAL_THREAD),
        };
        object.filter(|object| id_of(objects, object) == self.name.id)
    }
}

pub fn id_of(objects: Objects, thread: &Instance) -> Option<i64> {
    objects.get(thread, "java.lang.Thread.tid")
}

pub fn name_of(objects: Objects, thread: &Instance) -> Thread {
    Thread {
        name: objects.text(thread, "java.lang.Thread.name"),
        id: id_of(objects, thread),
    }
}

/// A field that newer releases keep in the thread's `holder`.
pub fn thread_field(objects: Objects, thread: &Instance, field: &str) -> Option<u64> {
    let holder = objects.follow(thread, "java.lang.Thread.holder");
    objects.place(holder.as_ref().unwrap_or(thread), field)
}
