//! Following each platform thread from sample to sample. One that Linux has not run meanwhile is not read again.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use idhash_report::{Thread, ThreadState};

use super::glimpse::{Glimpse, Wanted, Whereabouts};
use crate::heap::Result;
use crate::heap::collections::Epoch;
use crate::heap::objects::Objects;
use crate::locks::capture::{Camera, ThreadObject};
use crate::locks::seen::{StackState, name_of};
use crate::locks::threads::ThreadReader;
use crate::memory::Usage;
use crate::runtime::monitors::Claim;
use crate::runtime::threads::JavaThread;

/// What one thread did during all the samples.
pub struct History {
    pub name: Thread,
    pub tid: Option<u32>,
    pub has_moved: bool,
    pub processor_time: Option<Duration>,
    /// Where it was found most often while it ran.
    pub ran_at: Option<Whereabouts>,
}

pub struct Followed {
    pub thread: JavaThread,
    pub object: ThreadObject,
    pub glimpse: Glimpse,
    /// From just before the glimpse.
    pub usage: Option<Usage>,
    /// `object` holds only in this epoch. `None` if nothing of the glimpse can be trusted.
    epoch: Option<Epoch>,
    /// The number of the sample that read it last.
    sample: u64,
    past: Past,
}

#[derive(Default)]
struct Past {
    /// Its own, and not that of a virtual thread that it carries.
    name: Option<Rc<Thread>>,
    time_at_first: Duration,
    has_moved: bool,
    /// The owner of the monitor that it is blocked on.
    behind: Option<Claim>,
    ran_at: HashMap<Whereabouts, u64>,
}

#[derive(Default)]
pub struct PlatformThreads {
    /// By the address of their `JavaThread`.
    all: BTreeMap<u64, Followed>,
    ended: Vec<History>,
    samples: u64,
    /// The last that was stopped to see where it runs.
    located: u64,
}

impl PlatformThreads {
    pub fn refresh(
        &mut self,
        objects: Objects,
        camera: Camera,
        reader: &ThreadReader,
        epoch: Epoch,
    ) -> Result<()> {
        let mut addresses = camera.threads.list()?;
        addresses.sort_unstable();
        let gone = Vec::from_iter(
            self.all
                .keys()
                .copied()
                .filter(|it| addresses.binary_search(it).is_err()),
        );
        for address in gone {
            self.retire(address);
        }
        for address in addresses {
            let known = self.all.get(&address);
            let usage = known.and_then(|known| camera.native.usage(known.object.tid?));
            if known.is_some_and(|known| known.is_current(usage, epoch)) {
                continue;
            }
            // Linux knows the thread no more, so another has got its address.
            if usage.is_none() && known.is_some_and(|known| known.usage.is_some()) {
                self.retire(address);
            }
            self.look(objects, camera, reader, address, usage, epoch);
        }
        self.samples += 1;
        Ok(())
    }

    fn look(
        &mut self,
        objects: Objects,
        camera: Camera,
        reader: &ThreadReader,
        address: u64,
        usage: Option<Usage>,
        epoch: Epoch,
    ) {
        let trusted = self
            .all
            .get(&address)
            .filter(|known| known.epoch == Some(epoch) && usage.is_some());
        let Some(capture) = camera.capture(
            objects,
            address,
            trusted.map(|known| &known.object),
            &mut || {},
        ) else {
            return self.retire(address);
        };
        let name = match trusted
            .filter(|known| known.object.object.address == capture.object.object.address)
        {
            Some(known) => known.glimpse.name.clone(),
            None => Rc::new(name_of(objects, &capture.object.object)),
        };
        let glimpse = Glimpse::of(objects, reader, &capture, name, false);
        let usage = usage.or_else(|| camera.native.usage(capture.object.tid?));
        let mut now = Followed {
            thread: capture.thread,
            object: capture.object,
            glimpse,
            usage,
            epoch: Some(epoch),
            sample: self.samples,
            past: Past::default(),
        };
        match self.all.remove(&address) {
            Some(before) => now.follow_on(objects, before),
            None if self.samples > 0 => now.past.has_moved = true,
            None => {
                now.past.time_at_first = usage.map_or(Duration::ZERO, |usage| usage.processor_time)
            }
        }
        if !now.object.is_virtual {
            now.past.name = Some(now.glimpse.name.clone());
        }
        self.all.insert(address, now);
    }

    /// Stops the next of the threads that run, to see where.
    pub fn locate_one_running(&mut self, objects: Objects, camera: Camera, reader: &ThreadReader) {
        let in_turn = self
            .all
            .range(self.located + 1..)
            .chain(self.all.range(..=self.located));
        let mut running =
            in_turn.filter(|(_, it)| it.glimpse.whereabouts.stack == StackState::Running);
        let Some((&address, known)) = running.next() else {
            return;
        };
        self.located = address;
        let Some(capture) = camera.capture(objects, address, Some(&known.object), &mut || {})
        else {
            return;
        };
        let glimpse = Glimpse::of(objects, reader, &capture, known.glimpse.name.clone(), false);
        if let Some(known) = self
            .all
            .get_mut(&address)
            .filter(|_| glimpse.state == ThreadState::Runnable)
        {
            *known.past.ran_at.entry(glimpse.whereabouts).or_default() += 1;
        }
    }

    pub fn distrust_last_sample(&mut self) {
        for followed in self
            .all
            .values_mut()
            .filter(|it| it.sample + 1 == self.samples)
        {
            followed.epoch = None;
        }
    }

    pub fn glimpses(&self) -> impl Iterator<Item = &Glimpse> {
        self.all.values().map(|followed| &followed.glimpse)
    }

    pub fn find(&self, test: impl Fn(&Followed) -> bool) -> Option<&Followed> {
        self.all.values().find(|followed| test(followed))
    }

    fn retire(&mut self, address: u64) {
        if let Some(followed) = self
            .all
            .remove(&address)
            .filter(|followed| !followed.past.ran_at.is_empty())
        {
            self.ended.push(History {
                has_moved: true,
                ..followed.history()
            });
        }
    }

    pub fn finish(self) -> Vec<History> {
        self.all
            .into_values()
            .map(Followed::history)
            .chain(self.ended)
            .collect()
    }
}

impl Followed {
    fn is_current(&self, usage: Option<Usage>, epoch: Epoch) -> bool {
        let has_address_in_heap = matches!(self.glimpse.wants, Some(Wanted::Synchronizer(_)));
        let is_trusted = if has_address_in_heap {
            self.epoch == Some(epoch)
        } else {
            self.epoch.is_some()
        };
        is_trusted
            && usage.is_some()
            && usage == self.usage
            && self.glimpse.whereabouts.stack != StackState::Running
    }

    /// Whether `object` can still be used.
    pub fn is_of(&self, epoch: Epoch) -> bool {
        self.epoch == Some(epoch)
    }

    fn follow_on(&mut self, objects: Objects, before: Followed) {
        let has_run = self.usage != before.usage;
        self.past = before.past;
        let is_elsewhere =
            self.glimpse.whereabouts != before.glimpse.whereabouts && before.epoch.is_some();
        self.past.has_moved |=
            is_elsewhere || self.glimpse.whereabouts.stack == StackState::Running;
        match self.glimpse.wants {
            _ if self.past.has_moved => {}
            // Such a thread wakes now and then, to look at the monitor.
            Some(Wanted::Monitor(monitor)) => {
                let owner = objects
                    .heap
                    .jvm
                    .monitors
                    .at(monitor)
                    .map(|monitor| monitor.claim);
                self.past.has_moved = std::mem::replace(&mut self.past.behind, owner)
                    .is_some_and(|it| Some(it) != owner);
            }
            _ => self.past.has_moved = has_run,
        }
        if has_run && self.glimpse.state == ThreadState::Runnable {
            *self
                .past
                .ran_at
                .entry(self.glimpse.whereabouts.clone())
                .or_default() += 1;
        }
    }

    fn history(self) -> History {
        // A few looks at native code say nothing about a thread that is mostly in Java code.
        let stops = self
            .past
            .ran_at
            .keys()
            .any(|whereabouts| whereabouts.stack == StackState::Stopped);
        let rank = |(whereabouts, looks): &(Whereabouts, u64)| {
            (stops && !whereabouts.frames.is_empty(), *looks)
        };
        History {
            name: Thread::clone(&self.past.name.unwrap_or(self.glimpse.name)),
            tid: self.object.tid,
            has_moved: self.past.has_moved,
            processor_time: self
                .usage
                .map(|usage| usage.processor_time.saturating_sub(self.past.time_at_first)),
            ran_at: self
                .past
                .ran_at
                .into_iter()
                .max_by_key(rank)
                .map(|(whereabouts, _)| whereabouts),
        }
    }
}
