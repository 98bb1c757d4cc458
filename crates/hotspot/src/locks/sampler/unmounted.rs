//! Sampling the virtual threads that are not mounted, without a walk of the heap.
//!
//! The JDK keeps them in concurrent sets, for its own thread dumps. There can be millions, so each sample reads a few
//! of the sets' bins, and each thread that it finds stands for several.

use std::collections::HashMap;
use std::iter::successors;
use std::rc::Rc;

use idhash_report::ThreadState;

use super::glimpse::{Glimpse, Wanted, Whereabouts};
use crate::heap::classes::VIRTUAL_THREAD;
use crate::heap::collections::Epoch;
use crate::heap::objects::{Instance, Objects};
use crate::heap::stacks::Chunk;
use crate::locks::candidates::Candidates;
use crate::locks::seen::{StackState, id_of, name_of};
use crate::locks::threads::{self, ThreadReader};
use crate::runtime::Klass;

const BINS_IN_A_SAMPLE: u64 = 96;
const MAX_NODES_IN_A_BIN: usize = 64;
const MAX_CONTAINERS: usize = 64;
/// How many samples pass before the JVM is asked again whether it has begun to use virtual threads.
const SAMPLES_BETWEEN_SEARCHES: u64 = 100;

const REGISTRY: [&str; 1] = ["jdk.internal.vm.ThreadContainers"];
const ROOT: [&str; 4] = [
    "jdk.internal.vm.StackableScope",
    "jdk.internal.vm.ThreadContainer",
    "jdk.internal.vm.ThreadContainers$RootContainer",
    "jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer",
];

/// A static field.
#[derive(Clone, Copy)]
struct Static {
    klass: Klass,
    offset: u32,
}

impl Static {
    fn find(objects: Objects, class: &[&str], field: &str) -> Option<Static> {
        let classes = objects.heap.jvm.classes.through(objects.memory);
        let klass = classes.below_object(class)?;
        Some(Static {
            klass,
            offset: classes
                .declared(klass)?
                .fields
                .iter()
                .find(|it| it.name == field)?
                .offset,
        })
    }

    fn get(self, objects: Objects) -> Option<Instance> {
        objects.at(objects.in_field(objects.mirror_of(self.klass)? + u64::from(self.offset))?)
    }
}

#[derive(Default)]
pub struct UnmountedThreads {
    registry: Option<Static>,
    root: Option<Static>,
    samples: u64,
    next_bin: u64,
    /// Where each thread was seen in this epoch, by its id.
    addresses: HashMap<i64, u64>,
    epoch: Epoch,
    has_seen_any: bool,
}

impl UnmountedThreads {
    /// Those that wait for a lock, and how many threads each stands for.
    pub fn sample(
        &mut self,
        objects: Objects,
        reader: &ThreadReader,
        epoch: Epoch,
    ) -> (Vec<Glimpse>, f64) {
        if self.registry.is_none()
            && self.samples.is_multiple_of(SAMPLES_BETWEEN_SEARCHES)
            && Candidates::may_have_virtual_threads(objects.heap.jvm)
        {
            self.registry = Static::find(objects, &REGISTRY, "CONTAINER_REGISTRY");
            self.root = Static::find(objects, &ROOT, "VTHREADS");
        }
        self.samples += 1;
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.addresses.clear();
        }
        let tables = self.tables(objects);
        let all_bins: u64 = tables.iter().map(|(_, bins)| u64::from(*bins)).sum();
        let (bins, mut waiters) = (all_bins.min(BINS_IN_A_SAMPLE), Vec::new());
        for bin in (self.next_bin..).take(bins as usize) {
            for thread in keys_in_bin(objects, &tables, bin % all_bins)
                .filter(|it| it.class.name == VIRTUAL_THREAD)
            {
                self.has_seen_any = true;
                self.addresses
                    .extend(id_of(objects, &thread).map(|id| (id, thread.address)));
                waiters.extend(glimpse(objects, reader, &thread, true));
            }
        }
        self.next_bin += bins;
        (waiters, all_bins as f64 / bins.max(1) as f64)
    }

    /// The arrays behind the sets, each with its length.
    fn tables(&self, objects: Objects) -> Vec<(Instance, u32)> {
        let table_of = |set: Instance| {
            let table = objects.follow(&objects.follow(&set, "map")?, "table")?;
            let (_, length) = objects.measure(&table)?;
            Some((table, length))
        };
        let registry = self
            .registry
            .and_then(|registry| table_of(registry.get(objects)?));
        let references = registry
            .iter()
            .flat_map(|(table, _)| objects.elements(table))
            .flat_map(|it| keys(objects, it));
        let sets = references.filter_map(|reference| {
            let container = objects.follow(&reference, "referent")?;
            objects
                .follow(&container, "threads")
                .or_else(|| objects.follow(&container, "virtualThreads"))
        });
        let root = self.root.and_then(|root| root.get(objects));
        root.into_iter()
            .chain(sets)
            .filter_map(table_of)
            .take(MAX_CONTAINERS)
            .collect()
    }

    pub fn object_of(&self, objects: Objects, id: i64) -> Option<Instance> {
        objects.at(*self.addresses.get(&id)?)
    }

    pub fn has_seen_any(&self) -> bool {
        self.has_seen_any
    }
}

/// The bins of all tables are numbered in one row.
fn keys_in_bin(
    objects: Objects,
    tables: &[(Instance, u32)],
    mut bin: u64,
) -> impl Iterator<Item = Instance> {
    let mut first = None;
    for (table, bins) in tables {
        if bin < u64::from(*bins) {
            first = objects.element(table, bin as u32);
            break;
        }
        bin -= u64::from(*bins);
    }
    first
        .into_iter()
        .flat_map(move |first| keys(objects, first))
}

fn keys(objects: Objects, first: Instance) -> impl Iterator<Item = Instance> {
    let nodes =
        successors(Some(first), move |node| objects.follow(node, "next")).take(MAX_NODES_IN_A_BIN);
    nodes.filter_map(move |node| objects.follow(&node, "key"))
}

/// `None` for a thread that is mounted or not alive and, if `only_waiter`, for one that waits for no lock.
pub fn glimpse(
    objects: Objects,
    reader: &ThreadReader,
    thread: &Instance,
    only_waiter: bool,
) -> Option<Glimpse> {
    let state_name = reader
        .virtual_state(objects, thread)
        .filter(|name| !threads::is_mounted(name))?;
    let state = threads::state_of(state_name)?;
    // One that has been woken waits on, until it gets a carrier.
    let is_blocked = state == ThreadState::Blocked || state_name == "UNBLOCKED";
    let wants = match is_blocked {
        true => threads::awaited_monitor(objects, thread).map(Wanted::Monitor),
        false => Wanted::of(objects, state, None, threads::blocker_of(objects, thread)),
    };
    if only_waiter && wants.is_none() {
        return None;
    }
    let stacks = reader.stacks_in(objects, &Chunk::all_of(objects, thread));
    let (frames, stack) = reader.frames_of(&stacks, StackState::Whole, true);
    let has_held_still = threads::has_held_still(objects, thread);
    let name = Rc::new(name_of(objects, thread));
    has_held_still.then_some(Glimpse {
        name,
        state,
        whereabouts: Whereabouts { frames, stack },
        wants,
    })
}
