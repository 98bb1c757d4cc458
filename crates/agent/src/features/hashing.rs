//! What happens on each call for an identity hash.

use super::modes::Mode;
use super::{Agent, control};
use crate::in_vm::observe::Call;
use crate::in_vm::per_thread::{PerThread, at_thread_end};
use crate::in_vm::shortcut::Unexpected;
use crate::jvmti::{Jni, Object};
use crate::profile::ClassId;
use crate::profile::tally::{self, Tally};
use idhash_header::hash::stream;
use idhash_report::Event;

const COUNT: u32 = Mode::Count as u32;
const COUNT_AND_SAMPLE: u32 = COUNT | Mode::SampleStacks as u32;
const COUNT_AND_WALK: u32 = COUNT_AND_SAMPLE | Mode::AllStacks as u32;

static TALLIES: PerThread<Tally> = PerThread::new();

#[inline(always)]
fn own_tally() -> &'static Tally {
    #[cold]
    #[inline(never)]
    fn look_up() -> &'static Tally {
        let tally = Tally::of_this_thread();
        TALLIES.set(tally);
        at_thread_end(|| {
            TALLIES.clear();
            tally::release();
        });
        tally
    }
    TALLIES.get().unwrap_or_else(look_up)
}

#[inline(always)]
pub fn on_hash(agent: &Agent, jni: Jni, object: Object) -> u32 {
    if agent.modes.current() == COUNT {
        by_shortcut::<COUNT>(agent, jni, object)
    } else {
        in_other_modes(agent, jni, object)
    }
}

/// Out of line, to keep the usual call short.
#[inline(never)]
fn in_other_modes(agent: &Agent, jni: Jni, object: Object) -> u32 {
    match agent.modes.current() {
        0 => (agent.generators.hash)(jni, Some(object)),
        COUNT_AND_SAMPLE => by_shortcut::<COUNT_AND_SAMPLE>(agent, jni, object),
        COUNT_AND_WALK => by_shortcut::<COUNT_AND_WALK>(agent, jni, object),
        modes => do_all(agent, jni, object, modes),
    }
}

#[inline(always)]
fn by_shortcut<const MODES: u32>(agent: &Agent, jni: Jni, object: Object) -> u32 {
    let long_way = || without_shortcut(agent, jni, object, MODES);
    let Some(key) = agent.shortcut.key(jni, object) else {
        return long_way();
    };
    let Some(tally) = TALLIES.get() else {
        return long_way();
    };
    let Some(class) = tally.known_class(key) else {
        return long_way();
    };
    let before = agent.shortcut.state(jni);
    match agent.shortcut.hash(jni, object, &before) {
        Ok(hash) => {
            class.count_first_hash();
            if MODES != COUNT {
                note_stack(agent, jni, tally, (class.id(), Event::Assign), MODES);
            }
            if stream::is_checkpoint(hash) {
                at_checkpoint(agent, jni, hash)
            } else {
                hash
            }
        }
        Err(unexpected) => after_unexpected(agent, jni, object, unexpected, MODES),
    }
}

/// Notes where the thread's xorshift is, for a thread that loses a race to this one.
fn checkpoint(agent: &Agent, jni: Jni, tally: &Tally) {
    if let Some(state) = agent.generators.thread(jni) {
        tally.races.note(state);
    }
}

/// Hands the hash back, so that the usual call keeps nothing across this one.
#[cold]
#[inline(never)]
fn at_checkpoint(agent: &Agent, jni: Jni, hash: u32) -> u32 {
    checkpoint(agent, jni, own_tally());
    hash
}

#[cold]
#[inline(never)]
fn without_shortcut(agent: &Agent, jni: Jni, object: Object, modes: u32) -> u32 {
    do_all(agent, jni, object, modes)
}

#[cold]
#[inline(never)]
fn after_unexpected(
    agent: &Agent,
    jni: Jni,
    object: Object,
    unexpected: Unexpected,
    modes: u32,
) -> u32 {
    let tally = own_tally();
    checkpoint(agent, jni, tally);
    let call = agent
        .shortcut
        .explain(&agent.observer, jni, object, unexpected, tally);
    note_stack(
        agent,
        jni,
        tally,
        (count(agent, jni, object, tally, &call), call.event),
        modes,
    );
    call.hash
}

#[inline(always)]
fn count(agent: &Agent, jni: Jni, object: Object, tally: &Tally, call: &Call) -> ClassId {
    let class = agent
        .class_names
        .id_of(jni, object, call.class_word, call.pauses);
    tally.count(class, call.event, call.matches, call.verdict);
    if let Some(key) = agent.shortcut.key_after(call) {
        tally.remember_class(key, class);
    }
    class
}

#[inline(always)]
fn note_stack(
    agent: &Agent,
    jni: Jni,
    tally: &Tally,
    (class, event): (ClassId, Event),
    modes: u32,
) {
    if Mode::AllStacks.is_in(modes) {
        agent.stacks.record(jni, class, event, 1);
    } else if Mode::SampleStacks.is_in(modes)
        && let Some(weight) = tally.sample(class, event)
    {
        agent.stacks.record(jni, class, event, weight);
    }
}

#[inline(never)]
fn do_all(agent: &Agent, jni: Jni, object: Object, modes: u32) -> u32 {
    let tally = own_tally();
    if agent
        .value_classes
        .as_ref()
        .is_some_and(|values| values.is_value_object(jni, object))
    {
        tally.count_value_object();
        // This runs Java code, which can hash other objects, and throw.
        return (agent.generators.hash)(jni, Some(object));
    }
    let chooses = Mode::ChooseByRules.is_in(modes) || Mode::ChooseInScopes.is_in(modes);
    let chosen = if chooses {
        control::choose(agent, jni, object)
    } else {
        None
    };
    checkpoint(agent, jni, tally);
    tally.step();
    let call = match chosen {
        Some(value) => control::install(agent, jni, value, || {
            agent.observer.observe(jni, object, tally)
        }),
        None => agent.observer.observe(jni, object, tally),
    };
    tally.step();
    let class = count(agent, jni, object, tally, &call);
    if Mode::KeepRecent.is_in(modes)
        && call.event != Event::Reread
        && !agent.recent.record(call.hash)
    {
        agent.modes.set(Mode::KeepRecent, false);
    }
    if Mode::Reads.is_in(modes) {
        control::trace::note_read(agent, jni, object, call.event);
    } else {
        note_stack(agent, jni, tally, (class, call.event), modes);
    }
    call.hash
}
