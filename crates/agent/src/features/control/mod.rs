//! Choosing identity hashes. The agent only sets the thread's generator; the VM draws the value and installs it.

mod callers;
pub mod hidden;
mod keys;
pub mod members;
pub mod orders;
mod per_test;
mod rules;
mod scopes;
pub mod trace;

pub use rules::Rules;
pub use scopes::{close_scope, open_collide_scope, open_seed_scope, seen_in_scope};

use std::sync::atomic::Ordering;

use self::keys::Subject;
use self::rules::{CHOSEN, RULES};
use super::{Agent, Result, lock};
use crate::jvmti::{Jni, Object};
use idhash_header::hash::group::Group;
use idhash_header::hash::judge::Inputs;
use idhash_header::hash::strategy::{self, Strategy};
use idhash_header::mark::Hash;
use idhash_report as report;

/// The hash that an object without one should get, if any rule or scope covers it.
pub(super) fn choose(agent: &Agent, jni: Jni, object: Object) -> Option<u32> {
    let header = agent.objects.read_header(jni, object).ok()?;
    if header.mark.hash.value().is_some() {
        scopes::note_reread(agent, jni, object, &header);
        return None;
    }
    let chosen = jni.frame(8, |jni| {
        let subject = Subject::of(agent, jni, object, &header)?;
        scopes::choose(agent, jni, &subject).or_else(|| RULES.get()?.choose(agent, jni, &subject))
    });
    chosen.ok()?
}

/// Runs `hash_it` so that the VM draws `value`.
#[inline(always)]
pub(super) fn install<T>(agent: &Agent, jni: Jni, value: u32, hash_it: impl FnOnce() -> T) -> T {
    let (result, drawn) = agent.generators.steered(jni, value, hash_it);
    CHOSEN.fetch_add(drawn.into(), Ordering::Relaxed);
    result
}

/// Gives a `Class` object its hash as it is loaded, since linking would hash it without passing the hook.
pub fn on_class_load(agent: &Agent, jni: Jni, class: Object) {
    if let Some(value) = choose(agent, jni, class) {
        install(agent, jni, value, || {
            (agent.generators.hash)(jni, Some(class))
        });
    }
    // The class can have come before the agent, or another thread can have linked it before this event.
    let _ = jni.frame(8, |jni| {
        let rules = RULES.get().filter(|rules| rules.seed.is_some())?;
        // The VM hashes a hidden class before it announces it; no program gets to see those of method handles.
        let is_visible = |(subject, _): &(Subject, Hash)| {
            !subject.group().contains(":java.lang.invoke.LambdaForm$")
        };
        let (subject, hash) = named_class(agent, jni, class).filter(is_visible)?;
        orders::on_class_load(Group::parse(subject.group()).class());
        if hash.value()? != rules.choose(agent, jni, &subject)?
            && !scopes::cover_this_thread(agent, jni)
        {
            lock(&rules.seeded_groups).remove(subject.group());
            lock(&rules.uncontrolled).insert(subject.group().split_once(':')?.1.to_owned());
        }
        Some(())
    });
}

fn named_class(agent: &Agent, jni: Jni, class: Object) -> Option<(Subject, Hash)> {
    let header = agent.objects.read_header(jni, class).ok()?;
    Some((
        Subject::of(agent, jni, class, &header).filter(Subject::is_named)?,
        header.mark.hash,
    ))
}

/// Once the JVM has started: covers the classes that no event announced.
pub fn on_started(agent: &Agent, jni: Jni) -> Result<()> {
    let Some(rules) = RULES.get().filter(|rules| rules.seed.is_some()) else {
        return Ok(());
    };
    orders::on_started(agent, rules);
    let visited = agent.jvmti.each_class(jni, |jni, class| {
        let class = class.object();
        // An array class is never linked, so the hook will see its first hash.
        let is_linked = |jni: Jni| Some(!named_class(agent, jni, class)?.0.group().ends_with("[]"));
        if jni.frame(8, is_linked) == Ok(Some(true)) {
            on_class_load(agent, jni, class);
        }
    });
    Ok(visited?)
}

/// Gives an object that has no hash this one.
pub fn assign_hash(agent: &Agent, jni: Jni, object: Object, hash: i32) -> Result<()> {
    let (generators, largest) = (agent.generators, agent.jvm.settings.hash_mask);
    let hash = u32::try_from(hash)
        .ok()
        .filter(|hash| (1..=largest).contains(hash));
    let hash = hash.ok_or_else(|| format!("an identity hash is between 1 and {largest}"))?;
    generators.check_steerable()?;
    match generators.steered(jni, hash, || (generators.hash)(jni, Some(object))) {
        (installed, true) if installed == hash => Ok(()),
        (present, _) => Err(format!(
            "the object already has the identity hash {present}, and keeps it for life"
        )),
    }
}

/// The next identity hash of this thread, unless that depends on the object or on state that is not known.
pub fn predict(agent: &Agent, jni: Jni) -> Option<u32> {
    let generators = agent.generators;
    let strategy = generators.strategy();
    let is_chosen =
        RULES.get().is_some_and(Rules::chooses) || scopes::cover_this_thread(agent, jni);
    let is_known = match strategy {
        Strategy::MixedAddress | Strategy::Address => false,
        Strategy::ParkMiller | Strategy::Sequence => generators.shared_is_exact,
        Strategy::Constant | Strategy::Xorshift => true,
    };
    let inputs = Inputs {
        address: 0,
        thread: generators.thread(jni)?,
        shared: generators.shared(),
    };
    (is_known && !is_chosen)
        .then(|| strategy::finish(inputs.next(strategy), agent.jvm.settings.hash_mask))
}

pub(super) fn report(agent: &Agent) -> Option<report::Control> {
    let rules = RULES.get().filter(|rules| rules.chooses())?;
    Some(report::Control {
        seed: rules.seed,
        collide: rules
            .collide
            .iter()
            .map(|(pattern, _)| pattern.clone())
            .collect(),
        chosen: CHOSEN.load(Ordering::Relaxed),
        groups: lock(&rules.seeded_groups).iter().cloned().collect(),
        uncontrolled: lock(&rules.uncontrolled).iter().cloned().collect(),
        iterations: trace::iterations(agent),
    })
}

pub(super) fn notes() -> Vec<String> {
    let unused = RULES
        .get()
        .into_iter()
        .flat_map(|rules| &rules.collide)
        .filter(|(_, used)| !used.load(Ordering::Relaxed));
    let note = |(pattern, _): &(String, _)| {
        format!(
            "no object of collide={pattern} got a first hash; name the class in full, as in com.acme.Outer$Key"
        )
    };
    unused.map(note).collect()
}
