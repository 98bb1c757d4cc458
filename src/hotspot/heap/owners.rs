//! The owners of locks during a pause, virtual threads included.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::Paused;
use super::kinds::{Kind, Seen};
use super::marks::{self, MonitorIndex};
use super::threads::JavaThread;
use super::walk::{Part, Visitor};
use crate::header::State;
use crate::header::mark::Mark;
use crate::hotspot::memory;
use crate::hotspot::monitor::{ANONYMOUS_OWNER, Monitor};
use crate::layout::Class;
use crate::report::{Header, Thread, Word};
use crate::vm::Locking;

pub enum Pick {
    Keep,
    Count,
    Skip,
}

/// What is known of how often an owner has entered its lock again.
pub enum Recursions {
    Counted(u64),
    /// Only the frames of this `JavaThread` tell.
    InFramesOf(u64),
    Unknown,
}

/// Gathers the objects that `wanted` picks, and the virtual threads that may own them.
pub struct Gatherer<F> {
    wanted: F,
    pub objects: Vec<Seen>,
    pub passed_over: u64,
    virtual_threads: Vec<u64>,
    is_virtual_thread: Vec<bool>,
}

impl<F> Gatherer<F> {
    pub fn new(wanted: F) -> Self {
        Gatherer {
            wanted,
            objects: Vec::new(),
            passed_over: 0,
            virtual_threads: Vec::new(),
            is_virtual_thread: Vec::new(),
        }
    }
}

impl<F: FnMut(&Seen, &[Kind]) -> Pick + Send> Visitor for Gatherer<F> {
    #[inline(always)]
    fn visit(&mut self, seen: Seen, kinds: &[Kind]) {
        if seen.kind >= self.is_virtual_thread.len() {
            let unseen = &kinds[self.is_virtual_thread.len()..];
            self.is_virtual_thread.extend(unseen.iter().map(|kind| kind.name == "java.lang.VirtualThread"));
        }
        if self.is_virtual_thread[seen.kind] {
            self.virtual_threads.push(seen.address);
        }
        match (self.wanted)(&seen, kinds) {
            Pick::Keep => self.objects.push(seen),
            Pick::Count => self.passed_over += 1,
            Pick::Skip => {}
        }
    }
}

/// Answers for the owners of locks during one pause.
pub struct Owners<'o> {
    paused: &'o Paused<'o>,
    pub monitors: MonitorIndex,
    pub threads: Vec<JavaThread>,
    virtual_threads: Vec<u64>,
    /// Made when first needed: the virtual threads by id, and the fast locks that unmounted ones took with them.
    by_id: OnceCell<HashMap<u64, u64>>,
    frozen_locks: OnceCell<HashMap<u64, (u64, u64)>>,
}

struct Owner<'o> {
    name: Thread,
    carrier: Option<&'o JavaThread>,
    /// Where the lock itself tells.
    recursions: Option<u64>,
}

impl<'o> Owners<'o> {
    pub fn new<F>(paused: &'o Paused<'o>, parts: &[Part<Gatherer<F>>]) -> Owners<'o> {
        Owners {
            paused,
            monitors: paused.monitors(),
            threads: paused.threads(),
            virtual_threads: parts.iter().flat_map(|part| &part.visitor.virtual_threads).copied().collect(),
            by_id: OnceCell::new(),
            frozen_locks: OnceCell::new(),
        }
    }

    fn owner(&self, address: u64, mark: &Mark, monitor: Option<&Monitor>) -> Option<Owner<'_>> {
        let among_threads = |is_it: &dyn Fn(&JavaThread) -> bool, recursions| {
            let carrier = self.threads.iter().find(|thread| is_it(thread))?;
            Some(Owner { name: carrier.name(self.paused), carrier: Some(carrier), recursions })
        };
        let by_stack = |place: u64| among_threads(&|thread| thread.stack.contains(&place), None);
        let unmounted =
            |thread, recursions| Owner { name: self.paused.name_thread(Some(thread)), carrier: None, recursions };
        let by_lock_stack = || {
            let entries =
                |thread: &JavaThread| thread.lock_stack.iter().filter(|&&held| held == address).count() as u64;
            let mounted = among_threads(&|thread| entries(thread) > 0, None);
            mounted.map(|owner| Owner { recursions: owner.carrier.map(|thread| entries(thread) - 1), ..owner }).or_else(
                || {
                    let &(thread, entries) =
                        self.frozen_locks.get_or_init(|| self.frozen_locks().unwrap_or_default()).get(&address)?;
                    Some(unmounted(thread, Some(entries - 1)))
                },
            )
        };
        let Some(monitor) = monitor else {
            return match mark.state {
                State::Biased => among_threads(&|thread| Some(thread.address) == mark.pointer, None),
                State::StackLocked => by_stack(mark.pointer?),
                State::FastLocked => by_lock_stack(),
                _ => None,
            };
        };
        let recursions = Some(monitor.recursions);
        match monitor.owner {
            _ if !monitor.is_held() => None,
            ANONYMOUS_OWNER => by_stack(monitor.stack_locker).or_else(by_lock_stack),
            id if self.paused.hotspot.monitors.owner_is_thread_id => {
                among_threads(&|thread| thread.owner_id == Some(id), recursions)
                    .or_else(|| {
                        Some(unmounted(
                            *self.by_id.get_or_init(|| self.by_id().unwrap_or_default()).get(&id)?,
                            recursions,
                        ))
                    })
                    .or(Some(Owner { name: Thread { name: None, id: Some(id as i64) }, carrier: None, recursions }))
            }
            // A monitor that began as a stack lock has not counted the entries before it.
            owner => {
                let counted = recursions.filter(|_| self.paused.hotspot.settings.mark.locking != Locking::Stack);
                among_threads(&|thread| thread.address == owner, counted).or_else(|| by_stack(owner))
            }
        }
    }

    fn by_id(&self) -> Option<HashMap<u64, u64>> {
        let first = *self.virtual_threads.first()?;
        let id_at = self.paused.place_of(first, "tid")? - first;
        Some(self.virtual_threads.iter().filter_map(|&thread| Some((memory::read(thread + id_at)?, thread))).collect())
    }

    /// An unmounted virtual thread keeps its lock stack at the start of its newest stack chunk.
    fn frozen_locks(&self) -> Option<HashMap<u64, (u64, u64)>> {
        let (paused, references) = (self.paused, &self.paused.references);
        let mut offsets = HashMap::new();
        let mut place = |object: u64, field: &'static str| {
            // `Thread` has a field `cont` too, which the one of `VirtualThread` hides.
            let innermost = || {
                let classes = paused.hierarchy(paused.kind_at(object)?.klass);
                Some(
                    classes.iter().flat_map(Class::instance_fields).filter(|it| it.name == field).last()?.offset.into(),
                )
            };
            let offset: u64 = offsets.get(field).copied().or_else(innermost)?;
            Some(object + *offsets.entry(field).or_insert(offset))
        };
        let mut locks = HashMap::new();
        for &thread in &self.virtual_threads {
            let mut newest_chunk = || {
                let continuation = references.in_field(place(thread, "cont")?).filter(|&object| object != 0)?;
                let chunk = references.in_field(place(continuation, "tail")?).filter(|&object| object != 0)?;
                let entries = memory::read::<u8>(place(chunk, "lockStackSize")?).filter(|&entries| entries > 0)?;
                let frames = paused.hierarchy(paused.kind_at(chunk)?.klass).last()?.instance_size;
                Some((chunk + u64::from(frames), entries))
            };
            let Some((start, entries)) = newest_chunk() else { continue };
            for slot in (0..u64::from(entries)).map(|index| start + index * 8) {
                // A plain address, until the collector has rewritten it as a field.
                let readings = [memory::read(slot).map(|object| paused.in_frame(object)), references.in_field(slot)];
                for object in readings.into_iter().flatten().collect::<HashSet<_>>() {
                    locks.entry(object).or_insert((thread, 0)).1 += 1;
                }
            }
        }
        Some(locks)
    }

    /// The decoded header with its owner, and the lock's recursions.
    pub fn describe(&self, seen: &Seen, kind: &Kind) -> (Header, Recursions) {
        let (mark, monitor) = self.paused.follow(&self.monitors, seen.address, seen.word);
        let owner = self.owner(self.paused.references.canonical(seen.address), &mark, monitor.as_ref());
        let recursions = match owner {
            Some(Owner { recursions: Some(counted), .. }) => Recursions::Counted(counted),
            Some(Owner { carrier: Some(carrier), .. }) => Recursions::InFramesOf(carrier.address),
            _ => Recursions::Unknown,
        };
        let header = Header::from(mark);
        let unowned = owner.is_none() && marks::is_held(&mark, monitor.as_ref());
        let unknown = header.unknown.or(unowned.then(|| "the owner is not among the running threads".to_owned()));
        let class_word = Some(Word(kind.class_word));
        (Header { owner: owner.map(|owner| owner.name), class_word, unknown, ..header }, recursions)
    }

    /// The threads that want the monitor, and those in `wait()`. Unmounted virtual threads are only counted by the VM.
    pub fn queues(&self, monitor: &Monitor) -> (Vec<Thread>, Vec<Thread>) {
        let named = |count: u32, is_it: &dyn Fn(&JavaThread) -> bool| {
            let mut names: Vec<_> =
                self.threads.iter().filter(|thread| is_it(thread)).map(|thread| thread.name(self.paused)).collect();
            if !self.virtual_threads.is_empty() && self.paused.hotspot.monitors.owner_is_thread_id {
                names.resize(names.len().max(count as usize), Thread { name: None, id: None });
            }
            names
        };
        (
            named(monitor.contentions, &|thread| thread.wanted_monitor == monitor.address),
            named(monitor.waiters, &|thread| thread.awaited_monitor == monitor.address),
        )
    }
}
