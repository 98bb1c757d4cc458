//! The little that a sample keeps of a thread.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use idhash_report::{Frame, Thread, ThreadState};

use crate::heap::objects::Objects;
use crate::locks::capture::Capture;
use crate::locks::seen::StackState;
use crate::locks::synchronizers::{OWNABLE, is_stamped};
use crate::locks::threads::ThreadReader;

/// A lock, by its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wanted {
    Monitor(u64),
    /// This holds for one epoch.
    Synchronizer(u64),
}

impl Wanted {
    /// `None` unless the thread waits for a lock. Waiting for a notification, a latch or a result is no contention.
    pub fn of(
        objects: Objects,
        state: ThreadState,
        monitor: Option<u64>,
        blocker: u64,
    ) -> Option<Wanted> {
        if state == ThreadState::Blocked {
            return monitor.map(Wanted::Monitor);
        }
        let blocker = objects.at(blocker).filter(|_| monitor.is_none())?;
        let is_lock = is_stamped(&blocker.class.name)
            || objects.is_a(&blocker, OWNABLE)
                && !blocker.class.name.ends_with("CountDownLatch$Sync");
        is_lock.then_some(Wanted::Synchronizer(blocker.address))
    }
}

/// A stack. Like stacks share their frames, so it is compared by their address.
#[derive(Clone)]
pub struct Whereabouts {
    pub frames: Rc<[Frame]>,
    pub stack: StackState,
}

impl PartialEq for Whereabouts {
    fn eq(&self, other: &Whereabouts) -> bool {
        Rc::ptr_eq(&self.frames, &other.frames) && self.stack == other.stack
    }
}

impl Eq for Whereabouts {}

impl Hash for Whereabouts {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Rc::as_ptr(&self.frames).hash(hasher);
    }
}

#[derive(Clone)]
pub struct Glimpse {
    pub name: Rc<Thread>,
    pub state: ThreadState,
    pub whereabouts: Whereabouts,
    pub wants: Option<Wanted>,
}

impl Glimpse {
    pub fn of(
        objects: Objects,
        reader: &ThreadReader,
        capture: &Capture,
        name: Rc<Thread>,
        holds_monitor: bool,
    ) -> Glimpse {
        let (stacks, stack) = capture.stacks(objects, reader.frames, holds_monitor);
        let (frames, stack) = reader.frames_of(&stacks, stack, capture.object.is_virtual);
        let wants = Wanted::of(objects, capture.state, capture.monitor(), capture.blocker);
        Glimpse {
            name,
            state: capture.state,
            whereabouts: Whereabouts { frames, stack },
            wants,
        }
    }
}
