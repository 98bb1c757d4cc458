//! Who holds an object's lock, found while the JVM runs: the header is read again afterwards, to see that it still holds.

use super::held::ThreadFields;
use super::object::{self, Header};
use super::{HotSpot, memory};
use crate::header::State;
use crate::jvmti::{Jni, Jvmti, Object, Result};
use crate::model::monitors::{ANONYMOUS_OWNER, Monitor};
use crate::vm::Locking;

/// Tries before a lock that keeps changing hands is reported without an owner.
const TRIES: usize = 4;

/// A lock at one moment. A count is `None` if it is not known.
pub struct Lock<'a> {
    pub header: Header,
    /// The thread that holds it, or that the object is biased to.
    pub owner: Option<Object<'a>>,
    pub recursions: Option<u64>,
    pub blocked: Option<u32>,
    pub waiting: Option<u32>,
    /// Why there is no owner, although there may be one.
    pub unknown: Option<&'static str>,
}

/// What a header or a monitor says about the owner.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Nobody,
    /// Of its `JavaThread`, or inside its stack.
    Address(u64),
    Id(i64),
    /// Only its own lock stack tells.
    Listed,
}

impl HotSpot {
    pub fn read_lock<'a>(&self, jni: Jni<'a>, jvmti: Jvmti, object: Object) -> Result<Lock<'a>> {
        let mut header = self.read_header(jni, object)?;
        let mut tries = 0;
        while !matches!(header.mark.state, State::Unlocked | State::Biasable) {
            if tries == TRIES {
                return Ok(Lock::unknown(header, "the lock kept changing while it was read"));
            }
            tries += 1;
            let found = self.describe_lock(jni, jvmti, object, header)?;
            let before = std::mem::replace(&mut header, self.read_header(jni, object)?);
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
        jvmti: Jvmti,
        object: Object,
        header: Header,
    ) -> Result<Option<Lock<'a>>> {
        let (mark, pauses) = (header.mark, object::pauses());
        let monitor = match (mark.state, mark.pointer) {
            (State::Inflated, Some(address)) => self.monitors.at(address),
            (State::Inflated, None) => self.monitor_in_table(jni, object, &header),
            _ => None,
        };
        let claim = match (mark.state, mark.pointer, &monitor) {
            (_, _, Some(monitor)) => self.claim_in(monitor),
            (State::Biased | State::StackLocked, Some(address), _) => Claim::Address(address),
            (State::FastLocked, ..) => Claim::Listed,
            _ if object::pauses() != pauses => return Ok(None),
            (State::Inflated, ..) => return Ok(Some(Lock::unknown(header, "its monitor was not found"))),
            _ => return Ok(Some(Lock::unknown(header, "the JVM was changing the word"))),
        };
        let mut lock = Lock::free(header);
        if let Some(monitor) = &monitor {
            (lock.blocked, lock.waiting) = (Some(monitor.contentions), Some(monitor.waiters));
        }
        if claim == Claim::Nobody {
            return Ok(Some(lock));
        }

        let fields = ThreadFields::get(jni)?;
        let mut listed = 0;
        lock.owner = jni.frame_keeping(32, |jni| self.find_owner(jni, jvmti, fields, object, claim, &mut listed))?;
        lock.recursions = lock.owner.and_then(|owner| match (claim, &monitor) {
            _ if mark.state == State::Biased => None,
            (Claim::Listed, _) => Some(listed - 1),
            (_, Some(monitor)) if self.settings.mark.locking != Locking::Stack => Some(monitor.recursions),
            _ => self.recursions_on_stack(jni, jvmti, object, owner, monitor.as_ref()),
        });
        lock.unknown = lock.owner.is_none().then_some(match mark.state {
            State::Biased => "the thread that it is biased to has ended",
            _ => "its owner was not found: the lock was just released, or a virtual thread holds it out of sight",
        });
        let is_same =
            |before: Monitor| self.monitors.at(before.address).is_some_and(|now| self.claim_in(&now) == claim);
        let is_settled = lock.owner.is_some() || object::pauses() == pauses;
        Ok((is_settled && monitor.is_none_or(is_same)).then_some(lock))
    }

    fn claim_in(&self, monitor: &Monitor) -> Claim {
        match monitor.owner {
            _ if !monitor.is_held() => Claim::Nobody,
            ANONYMOUS_OWNER if monitor.stack_locker != 0 => Claim::Address(monitor.stack_locker),
            ANONYMOUS_OWNER => Claim::Listed,
            id if self.monitors.owner_is_thread_id => Claim::Id(id as i64),
            address => Claim::Address(address),
        }
    }

    /// The table is not exported, so the list of monitors is searched. A monitor keeps its object's hash, which finds
    /// it where the collector has disguised the object's address.
    fn monitor_in_table(&self, jni: Jni, object: Object, header: &Header) -> Option<Monitor> {
        jni.visit_vm();
        let address = object::address_of(object);
        let keeps_hash = self.tables.has("ObjectMonitor::_metadata");
        let has_hash = |monitor: &Monitor| Some(monitor.header) == header.mark.hash.value().map(u64::from);
        let monitors = self.monitors.in_use().ok()?;
        let mut with_hash = Vec::new();
        for monitor in monitors.filter(|monitor| !keeps_hash || has_hash(monitor)) {
            match memory::read::<u64>(monitor.object) {
                Some(held) if self.is_reference_to(held, address) => return Some(monitor),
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
        jvmti: Jvmti,
        fields: &ThreadFields,
        object: Object,
        claim: Claim,
        listed: &mut u64,
    ) -> Option<Object<'f>> {
        let current = jvmti.current_thread(jni)?;
        if let Claim::Id(id) = claim {
            let has_id = |jni: Jni, thread: Object| fields.id(jni, thread) == Some(id);
            let platform =
                Some(current).filter(|&thread| has_id(jni, thread)).or_else(|| jvmti.find_thread(jni, has_id));
            return platform.or_else(|| jni.find_contained_thread(has_id));
        }
        let mut holds = |jni: Jni, thread: Object| {
            fields.java_thread(jni, thread).is_some_and(|java_thread| match claim {
                Claim::Address(address) => java_thread == address || self.stack_holds(java_thread, address),
                _ => {
                    *listed = self.times_in_lock_stack(jni, java_thread, object);
                    *listed > 0
                }
            })
        };
        if holds(jni, fields.carrier(jni, current).unwrap_or(current)) {
            return Some(current);
        }
        match jvmti.find_thread(jni, &mut holds) {
            Some(carrier) if fields.is_carrying(jni, carrier) => {
                let rides = |jni: Jni, thread: Object| jni.same(fields.carrier(jni, thread), Some(carrier));
                let rider = jni.find_contained_thread(rides)?;
                (holds(jni, carrier) && rides(jni, rider)).then_some(rider)
            }
            // Until JDK 24 a virtual thread that holds a lock stays on its carrier.
            None if claim == Claim::Listed && self.monitors.owner_is_thread_id => {
                jni.find_contained_thread(|jni, thread| {
                    *listed = self.times_in_frozen_lock_stack(jni, fields, thread, object);
                    *listed > 0
                })
            }
            platform => platform,
        }
    }

    /// A stack lock that is entered again leaves a mark only in the owner's frames, even if it is inflated later.
    fn recursions_on_stack(
        &self,
        jni: Jni,
        jvmti: Jvmti,
        object: Object,
        owner: Object,
        monitor: Option<&Monitor>,
    ) -> Option<u64> {
        // If the owner lets a monitor go at this moment, older JVMs walk its waiters while those come and go.
        if monitor.is_some() && jvmti.is_running(owner) && !jni.same(jvmti.current_thread(jni), Some(owner)) {
            return None;
        }
        // Some releases name the carrier of a virtual thread as the owner.
        let carrier = ThreadFields::get(jni).ok()?.carrier(jni, owner);
        let entries = jvmti.lock_entries(jni, object, carrier.unwrap_or(owner))?;
        Some(u64::from(entries - 1).max(monitor.map_or(0, |monitor| monitor.recursions)))
    }
}

impl Lock<'_> {
    fn free(header: Header) -> Self {
        Lock { header, owner: None, recursions: Some(0), blocked: Some(0), waiting: Some(0), unknown: None }
    }

    fn unknown(header: Header, reason: &'static str) -> Self {
        Lock { header, owner: None, recursions: None, blocked: None, waiting: None, unknown: Some(reason) }
    }
}
