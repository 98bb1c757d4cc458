//! Who holds an object's lock, found while the JVM runs: the header is read again afterwards, to see that it still holds.

mod queued;
mod threads;

use once_cell::sync::OnceCell;

use self::queued::Queued;
use self::threads::{ThreadFields, is_reference_to};
use super::error::Result;
use super::moves::{address_of, pauses};
use super::objects::{Header, ObjectReader};
use crate::jvmti::{Jni, Jvmti, Object};
use idhash_header::State;
use idhash_header::vm::Locking;
use idhash_hotspot::runtime::Jvm;
use idhash_hotspot::runtime::monitors::{Claim, Monitor};

/// Tries before a lock that keeps changing hands is reported without an owner.
const TRIES: usize = 4;

/// A lock at one moment. A count is `None` if it is not known.
pub struct Lock<'a> {
    pub header: Header,
    /// The thread that holds it, or that the object is biased to.
    pub owner: Option<Object<'a>>,
    pub recursions: Option<u64>,
    pub queued: Option<Queued>,
    /// Why there is no owner, although there may be one.
    pub unknown: Option<NoOwner>,
}

#[derive(Clone, Copy)]
pub enum NoOwner {
    KeptChanging,
    NoMonitor,
    WordInUse,
    BiasOfEndedThread,
    NotFound,
}

pub struct LockReader {
    objects: &'static ObjectReader,
    jvm: &'static Jvm<'static>,
    jvmti: Jvmti,
    threads: OnceCell<ThreadFields>,
}

impl LockReader {
    pub fn new(objects: &'static ObjectReader, jvmti: Jvmti) -> LockReader {
        LockReader {
            objects,
            jvm: objects.jvm,
            jvmti,
            threads: OnceCell::new(),
        }
    }

    fn threads(&self, jni: Jni) -> Result<&ThreadFields> {
        if let Some(threads) = self.threads.get() {
            return Ok(threads);
        }
        // Made outside the cell's lock, since that takes calls into the JVM.
        let threads = jni.frame(32, |jni| ThreadFields::new(self.objects, jni))??;
        Ok(self.threads.get_or_init(|| threads))
    }

    pub fn read<'a>(&self, jni: Jni<'a>, object: Object) -> Result<Lock<'a>> {
        let mut header = self.objects.read_header(jni, object)?;
        let mut tries = 0;
        while !matches!(header.mark.state, State::Unlocked | State::Biasable) {
            if tries == TRIES {
                return Ok(Lock::unknown(header, NoOwner::KeptChanging));
            }
            tries += 1;
            let found = self.describe_lock(jni, object, header)?;
            let before = std::mem::replace(&mut header, self.objects.read_header(jni, object)?);
            if let Some(lock) = found.filter(|_| header.mark.word == before.mark.word) {
                return Ok(lock);
            }
        }
        Ok(Lock::free(header))
    }

    /// `None` if the lock has changed meanwhile.
    fn describe_lock<'a>(
        &self,
        jni: Jni<'a>,
        object: Object,
        header: Header,
    ) -> Result<Option<Lock<'a>>> {
        let (mark, began_at) = (header.mark, pauses());
        let monitor = match (mark.state, mark.pointer) {
            (State::Inflated, Some(address)) => self.jvm.monitors.at(address),
            (State::Inflated, None) => self.monitor_in_table(jni, object, &header),
            _ => None,
        };
        let claim = match (
            monitor
                .map(|monitor| monitor.claim)
                .or_else(|| Claim::in_header(&mark)),
            mark.state,
        ) {
            (Some(claim), _) => claim,
            _ if pauses() != began_at => return Ok(None),
            (_, State::Inflated) => return Ok(Some(Lock::unknown(header, NoOwner::NoMonitor))),
            _ => return Ok(Some(Lock::unknown(header, NoOwner::WordInUse))),
        };
        let mut lock = Lock::free(header);
        lock.queued = match &monitor {
            Some(monitor @ Monitor { waiters: 1.., .. }) => queued::count(
                self.threads(jni)?,
                &self.jvm.monitors,
                jni,
                self.jvmti,
                monitor,
            ),
            monitor => Some(Queued {
                blocked: monitor.map_or(0, |monitor| monitor.contentions),
                waiting: 0,
            }),
        };
        if claim == Claim::Nobody {
            return Ok(Some(lock));
        }

        let threads = self.threads(jni)?;
        let mut listed = 0;
        lock.owner = jni.frame_keeping(32, |jni| {
            self.find_owner(jni, threads, object, claim, &mut listed)
        })?;
        lock.recursions = lock.owner.and_then(|owner| match (claim, &monitor) {
            _ if mark.state == State::Biased => None,
            (Claim::Listed, _) => Some(listed - 1),
            (_, Some(monitor)) if self.jvm.settings.mark.locking != Locking::Stack => {
                Some(monitor.recursions)
            }
            _ => self.recursions_on_stack(jni, object, owner, monitor.as_ref()),
        });
        lock.unknown = lock.owner.is_none().then_some(match mark.state {
            State::Biased => NoOwner::BiasOfEndedThread,
            _ => NoOwner::NotFound,
        });
        let is_same = |before: Monitor| {
            self.jvm
                .monitors
                .at(before.address)
                .is_some_and(|now| now.claim == claim)
        };
        let is_settled = lock.owner.is_some() || pauses() == began_at;
        Ok((is_settled && monitor.is_none_or(is_same)).then_some(lock))
    }

    /// The table is not exported, so the list of monitors is searched. A monitor keeps its object's hash, which finds
    /// it where the collector has disguised the object's address.
    fn monitor_in_table(&self, jni: Jni, object: Object, header: &Header) -> Option<Monitor> {
        jni.visit_vm();
        let address = address_of(object);
        let keeps_hash = self.jvm.tables.has("ObjectMonitor::_metadata");
        let has_hash =
            |monitor: &Monitor| Some(monitor.header) == header.mark.hash.value().map(u64::from);
        let monitors = self.jvm.monitors.in_use().ok()?;
        let mut with_hash = Vec::new();
        for monitor in monitors.filter(|monitor| !keeps_hash || has_hash(monitor)) {
            match self.jvm.memory.get::<u64>(monitor.object) {
                Some(held) if is_reference_to(self.objects, held, address) => return Some(monitor),
                Some(1..) if keeps_hash => with_hash.push(monitor),
                _ => {}
            }
        }
        with_hash.pop().filter(|_| with_hash.is_empty())
    }

    /// `listed` becomes the number of times that the owner's lock stack lists the object.
    fn find_owner<'f>(
        &self,
        jni: Jni<'f>,
        threads: &ThreadFields,
        object: Object,
        claim: Claim,
        listed: &mut u64,
    ) -> Option<Object<'f>> {
        let current = self.jvmti.current_thread(jni)?;
        if let Claim::Id(id) = claim {
            let has_id = |jni: Jni, thread: Object| threads.id(jni, thread) == Some(id);
            let platform = Some(current)
                .filter(|&thread| has_id(jni, thread))
                .or_else(|| self.jvmti.find_thread(jni, has_id));
            return platform.or_else(|| jni.find_contained_thread(has_id));
        }
        let mut holds = |jni: Jni, thread: Object| match claim {
            Claim::Address(address) => threads
                .record(jni, thread)
                .is_some_and(|it| it.address == address || it.stack.contains(&address)),
            _ => {
                *listed = threads.times_in_lock_stack(jni, thread, object);
                *listed > 0
            }
        };
        if holds(jni, threads.carrier(jni, current).unwrap_or(current)) {
            return Some(current);
        }
        match self.jvmti.find_thread(jni, &mut holds) {
            Some(carrier) if threads.is_carrying(jni, carrier) => {
                let rides = |jni: Jni, thread: Object| {
                    jni.same(threads.carrier(jni, thread), Some(carrier))
                };
                let rider = jni.find_contained_thread(rides)?;
                (holds(jni, carrier) && rides(jni, rider)).then_some(rider)
            }
            // Until JDK 24 a virtual thread that holds a lock stays on its carrier.
            None if claim == Claim::Listed && self.jvm.monitors.owner_is_thread_id => jni
                .find_contained_thread(|jni, thread| {
                    *listed = threads.times_in_frozen_lock_stack(jni, thread, object);
                    *listed > 0
                }),
            platform => platform,
        }
    }

    /// A stack lock that is entered again leaves a mark only in the owner's frames, even if it is inflated later.
    fn recursions_on_stack(
        &self,
        jni: Jni,
        object: Object,
        owner: Object,
        monitor: Option<&Monitor>,
    ) -> Option<u64> {
        // If the owner lets a monitor go at this moment, older JVMs walk its waiters while those come and go.
        if monitor.is_some()
            && self.jvmti.is_running(owner)
            && !jni.same(self.jvmti.current_thread(jni), Some(owner))
        {
            return None;
        }
        // Some releases name the carrier of a virtual thread as the owner.
        let carrier = self.threads(jni).ok()?.carrier(jni, owner);
        let entries = self
            .jvmti
            .lock_entries(jni, object, carrier.unwrap_or(owner))?;
        Some(u64::from(entries - 1).max(monitor.map_or(0, |monitor| monitor.recursions)))
    }
}

impl Lock<'_> {
    fn free(header: Header) -> Self {
        Lock {
            header,
            owner: None,
            recursions: Some(0),
            queued: Some(Queued::default()),
            unknown: None,
        }
    }

    fn unknown(header: Header, reason: NoOwner) -> Self {
        Lock {
            header,
            owner: None,
            recursions: None,
            queued: None,
            unknown: Some(reason),
        }
    }
}
