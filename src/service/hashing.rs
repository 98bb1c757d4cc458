//! What happens on each call for an identity hash.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Agent, classes, control, stacks};
use crate::hotspot::Call;
use crate::jvmti::{Jni, Object};
use crate::profile::tally::Tally;
use crate::profile::{ClassId, recent};
use crate::report::Event;

/// The hook's duties, a bit each. With none, it is idle.
#[derive(Clone, Copy)]
pub enum Duty {
    Count = 1,
    KeepRecent = 2,
    SampleStacks = 4,
    AllStacks = 8,
    Choose = 16,
    Reads = 32,
}

static DUTIES: AtomicU32 = AtomicU32::new(0);

impl Duty {
    pub fn set(self, on: bool) {
        match on {
            true => DUTIES.fetch_or(self as u32, Ordering::AcqRel),
            false => DUTIES.fetch_and(!(self as u32), Ordering::AcqRel),
        };
    }

    #[inline(always)]
    fn is_in(self, duties: u32) -> bool {
        duties & self as u32 != 0
    }
}

#[inline(always)]
pub fn on_hash(agent: &Agent, jni: Jni, object: Object) -> u32 {
    match DUTIES.load(Ordering::Acquire) {
        0 => (agent.hotspot.generators.hash)(jni, Some(object)),
        duties if duties == Duty::Count as u32 => count(agent, jni, object, Tally::of_this_thread()).0.hash,
        duties => do_all(agent, jni, object, duties),
    }
}

#[inline(always)]
fn count(agent: &Agent, jni: Jni, object: Object, tally: &Tally) -> (Call, ClassId) {
    tally.step();
    let call = agent.hotspot.observe(jni, object, || tally.is_alone());
    tally.step();
    let class = classes::id_of(agent, jni, object, call.class_word, call.pauses);
    tally.count(class, call.event, call.matches, call.verdict);
    (call, class)
}

#[inline(never)]
fn do_all(agent: &Agent, jni: Jni, object: Object, duties: u32) -> u32 {
    let tally = Tally::of_this_thread();
    let chosen = if Duty::Choose.is_in(duties) { control::choose(agent, jni, object) } else { None };
    let (call, class) = match chosen {
        Some(value) => control::install(agent, jni, value, || count(agent, jni, object, tally)),
        None => count(agent, jni, object, tally),
    };
    if Duty::KeepRecent.is_in(duties) && call.event != Event::Reread && !recent::record(call.hash) {
        Duty::KeepRecent.set(false);
    }
    if Duty::Reads.is_in(duties) {
        control::note_read(agent, jni, object, call.event);
    } else if Duty::AllStacks.is_in(duties) {
        stacks::record(agent, jni, class, call.event, 1);
    } else if Duty::SampleStacks.is_in(duties)
        && let Some(weight) = tally.sample(class, call.event)
    {
        stacks::record(agent, jni, class, call.event, weight);
    }
    call.hash
}
