//! What the holder of a lock is doing, seen while it holds it.

use std::rc::Rc;

use idhash_report::render::caveats::Unknown;

use super::glimpse::{Glimpse, Wanted};
use super::platform::{Followed, PlatformThreads};
use super::unmounted::{self, UnmountedThreads};
use crate::heap::classes::VIRTUAL_THREAD;
use crate::heap::objects::{Instance, Objects};
use crate::locks::capture::Camera;
use crate::locks::seen::{StackState, id_of, name_of};
use crate::locks::synchronizers::{OWNER, first_reader, is_reentrant};
use crate::locks::threads::ThreadReader;
use crate::locks::{monitors, readers};
use crate::memory::Cached;
use crate::runtime::monitors::Claim;

/// How often a lock is followed to its next holder.
const TRIES: usize = 3;

pub type Holder = Result<Glimpse, Unknown>;

pub struct HolderFinder<'f> {
    pub objects: Objects<'f>,
    pub camera: Camera<'f>,
    pub reader: &'f ThreadReader<'f>,
    pub platform: &'f PlatformThreads,
    pub unmounted: &'f UnmountedThreads,
}

impl HolderFinder<'_> {
    /// The lock's class, and its holder. `None` if the lock is gone.
    pub fn find(&self, wanted: Wanted) -> Option<(String, Holder)> {
        let (class, look): (_, &dyn Fn() -> Holder) = match wanted {
            Wanted::Monitor(address) => {
                let inflated = monitors::read_one(self.objects, &address)?;
                (inflated.class.name.clone(), &move || {
                    self.of_monitor(address, inflated.address)
                })
            }
            Wanted::Synchronizer(address) => {
                let lock = self.objects.at(address)?;
                (lock.class.name.clone(), &move || {
                    self.of_synchronizer(&lock)
                })
            }
        };
        let holder = (0..TRIES)
            .map(|_| look())
            .find(|holder| !matches!(holder, Err(Unknown::ChangedHands)));
        Some((class, holder.unwrap_or(Err(Unknown::ChangedHands))))
    }

    fn of_monitor(&self, address: u64, object: u64) -> Holder {
        let claim = || {
            self.objects
                .heap
                .jvm
                .monitors
                .at(address)
                .map_or(Claim::Nobody, |monitor| monitor.claim)
        };
        let claimed = claim();
        let is_owner = |it: &Followed| match claimed {
            Claim::Nobody => false,
            Claim::Address(place) => it.thread.address == place || it.thread.stack.contains(&place),
            Claim::Id(id) => {
                it.glimpse.name.id == Some(id) || it.thread.owner_id == Some(id as u64)
            }
            Claim::Listed => it
                .thread
                .lock_stack
                .iter()
                .any(|&entry| self.objects.locked(entry) == Some(object)),
        };
        let id = if let Claim::Id(id) = claimed {
            Some(id)
        } else {
            None
        };
        let thread = id.and_then(|id| self.unmounted.object_of(self.objects, id));
        if claimed == Claim::Nobody {
            return Err(Unknown::Free);
        }
        let glimpse = self.look_at(
            self.platform.find(is_owner),
            id,
            thread.as_ref(),
            true,
            &|| claim() == claimed,
        )?;
        // It has only just got the monitor.
        if glimpse.wants == Some(Wanted::Monitor(address)) {
            Err(Unknown::Free)
        } else {
            Ok(glimpse)
        }
    }

    /// Of a lock that several hold for reading, one reader.
    fn of_synchronizer(&self, lock: &Instance) -> Holder {
        let now = self.objects.heap.objects();
        let named = || now.follow(lock, OWNER).or_else(|| first_reader(now, lock));
        let Some(thread) = named() else {
            return self.later_reader(lock);
        };
        let still_holds = || named().is_some_and(|holder| holder.address == thread.address);
        let id = id_of(now, &thread);
        let mounted = self.platform.find(|it| it.glimpse.name.id == id);
        self.look_at(
            mounted,
            id,
            Some(&thread).filter(|it| it.class.name == VIRTUAL_THREAD),
            false,
            &still_holds,
        )
    }

    /// A virtual thread may have left the platform thread on which the sample found it.
    fn look_at(
        &self,
        platform: Option<&Followed>,
        id: Option<i64>,
        virtual_thread: Option<&Instance>,
        holds_monitor: bool,
        still_holds: &dyn Fn() -> bool,
    ) -> Holder {
        let on_platform = platform
            .ok_or(Unknown::OwnerNotRead)
            .and_then(|it| self.on_platform(it, holds_monitor, still_holds));
        match (on_platform, virtual_thread) {
            (Ok(glimpse), _) if id.is_none_or(|id| glimpse.name.id == Some(id)) => Ok(glimpse),
            (_, Some(thread)) => self.off_carrier(thread, still_holds),
            (other, None) => other.and(Err(Unknown::ChangedHands)),
        }
    }

    fn later_reader(&self, lock: &Instance) -> Holder {
        let (objects, now) = (self.objects, self.objects.heap.objects());
        if !is_reentrant(&lock.class.name) {
            return Err(Unknown::NoOwnerRecorded);
        }
        let is_free = now.get(lock, "AbstractQueuedSynchronizer.state") == Some(0_u32)
            || now.get(lock, "AbstractQueuedLongSynchronizer.state") == Some(0_u64);
        let key = objects
            .follow(lock, "readHolds")
            .and_then(|local| objects.get(&local, "threadLocalHashCode"));
        let key = key.filter(|_| !is_free).ok_or(Unknown::Free)?;
        let reads = |objects: Objects, it: &Followed| {
            objects
                .held(it.thread.object)
                .is_some_and(|thread| readers::counts_holds(objects, &thread, key))
        };
        let reader = self
            .platform
            .find(|it| it.glimpse.wants.is_none() && reads(objects, it));
        let reader = reader.ok_or(Unknown::OwnerNotRead)?;
        self.on_platform(reader, false, &|| reads(now, reader))
    }

    fn on_platform(
        &self,
        holder: &Followed,
        holds_monitor: bool,
        still_holds: &dyn Fn() -> bool,
    ) -> Holder {
        let (objects, mut holds) = (self.objects, false);
        let known = Some(&holder.object).filter(|_| {
            objects
                .heap
                .collections
                .now()
                .is_ok_and(|it| holder.is_of(it))
        });
        let capture = self
            .camera
            .capture(objects, holder.thread.address, known, &mut || {
                holds = still_holds()
            });
        let capture = capture.ok_or(Unknown::ChangedHands)?;
        let name = match known.filter(|known| known.object.address == capture.object.object.address)
        {
            Some(_) => holder.glimpse.name.clone(),
            None => Rc::new(name_of(objects, &capture.object.object)),
        };
        let glimpse = Glimpse::of(objects, self.reader, &capture, name, holds_monitor);
        // One that runs has no frames that could be of another moment.
        let has_no_frames = glimpse.whereabouts.stack == StackState::Running;
        if holds || has_no_frames {
            Ok(glimpse)
        } else {
            Err(Unknown::ChangedHands)
        }
    }

    fn off_carrier(&self, thread: &Instance, still_holds: &dyn Fn() -> bool) -> Holder {
        let memory = Cached::new(self.objects.heap.access.memory);
        let glimpse = unmounted::glimpse(
            Objects {
                memory: &memory,
                ..self.objects
            },
            self.reader,
            thread,
            false,
        );
        glimpse
            .filter(|_| still_holds())
            .ok_or(Unknown::ChangedHands)
    }
}
