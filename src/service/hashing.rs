//! What happens on each call for an identity hash.

use super::modes::{self, Mode};
use super::{Agent, classes, control, stacks};
use crate::hash::judge::Matches;
use crate::jvmti::{Jni, Object};
use crate::native::per_thread::{PerThread, at_thread_end};
use crate::native::{Call, Doubt};
use crate::profile::tally::{self, Likeness, Tally};
use crate::profile::{ClassId, recent};
use crate::report::Event;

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
    match modes::current() {
        COUNT => by_shortcut::<COUNT>(agent, jni, object),
        0 => (agent.hotspot.generators.hash)(jni, Some(object)),
        modes => with_more_modes(agent, jni, object, modes),
    }
}

/// Out of line, to keep the usual call short.
#[inline(never)]
fn with_more_modes(agent: &Agent, jni: Jni, object: Object, modes: u32) -> u32 {
    match modes {
        COUNT_AND_SAMPLE => by_shortcut::<COUNT_AND_SAMPLE>(agent, jni, object),
        COUNT_AND_WALK => by_shortcut::<COUNT_AND_WALK>(agent, jni, object),
        modes => do_all(agent, jni, object, modes),
    }
}

#[inline(always)]
fn by_shortcut<const ALL: u32>(agent: &Agent, jni: Jni, object: Object) -> u32 {
    let Some(glimpse) = agent.hotspot.glimpse(jni, object) else { return do_all(agent, jni, object, ALL) };
    let tally = own_tally();
    let Some(class) = tally.shortcut(glimpse) else { return do_all(agent, jni, object, ALL) };
    tally.step();
    match agent.hotspot.observe_fresh(jni, object) {
        Ok(hash) => {
            tally.step();
            tally.count_usual(class);
            note_stack(agent, jni, tally, (class, Event::Assign), ALL);
            hash
        }
        Err(doubt) => after_doubt(agent, jni, object, glimpse, doubt, ALL),
    }
}

#[cold]
#[inline(never)]
fn after_doubt(agent: &Agent, jni: Jni, object: Object, glimpse: Likeness, doubt: Doubt, modes: u32) -> u32 {
    let tally = own_tally();
    let call = agent.hotspot.resolve(jni, object, glimpse, doubt, &|| tally.is_alone());
    tally.step();
    note_stack(agent, jni, tally, (count(agent, jni, object, tally, &call), call.event), modes);
    call.hash
}

#[inline(always)]
fn count(agent: &Agent, jni: Jni, object: Object, tally: &Tally, call: &Call) -> ClassId {
    let class = classes::id_of(agent, jni, object, call.class_word, call.pauses);
    tally.count(class, call.event, call.matches, call.verdict);
    if call.event == Event::Assign && call.matches == Matches::ONLY_XORSHIFT {
        tally.add_shortcut(agent.hotspot.likeness(call), class);
    }
    class
}

#[inline(always)]
fn note_stack(agent: &Agent, jni: Jni, tally: &Tally, (class, event): (ClassId, Event), modes: u32) {
    if Mode::AllStacks.is_in(modes) {
        stacks::record(agent, jni, class, event, 1);
    } else if Mode::SampleStacks.is_in(modes)
        && let Some(weight) = tally.sample(class, event)
    {
        stacks::record(agent, jni, class, event, weight);
    }
}

#[inline(never)]
fn do_all(agent: &Agent, jni: Jni, object: Object, modes: u32) -> u32 {
    let tally = own_tally();
    if agent.hotspot.is_value_object(jni, object) {
        tally.count_value_object();
        // This runs Java code, which can hash other objects, and throw.
        return (agent.hotspot.generators.hash)(jni, Some(object));
    }
    let chooses = Mode::ChooseByRules.is_in(modes) || Mode::ChooseInScopes.is_in(modes);
    let chosen = if chooses { control::choose(agent, jni, object) } else { None };
    tally.step();
    let call = match chosen {
        Some(value) => control::install(agent, jni, value, || agent.hotspot.observe(jni, object, || tally.is_alone())),
        None => agent.hotspot.observe(jni, object, || tally.is_alone()),
    };
    tally.step();
    let class = count(agent, jni, object, tally, &call);
    if Mode::KeepRecent.is_in(modes) && call.event != Event::Reread && !recent::record(call.hash) {
        Mode::KeepRecent.set(false);
    }
    if Mode::Reads.is_in(modes) {
        control::trace::note_read(agent, jni, object, call.event);
    } else {
        note_stack(agent, jni, tally, (class, call.event), modes);
    }
    call.hash
}
