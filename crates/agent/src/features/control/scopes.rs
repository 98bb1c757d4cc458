//! The Java API's `seed` and `collide`. A scope covers only the thread that opened it, so parallel tests do not meet.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use super::callers::{self, ASKER_DEPTH};
use super::keys::{Counts, Subject, current_thread};
use super::rules::RULES;
use crate::features::modes::Mode;
use crate::features::{Agent, Result, lock};
use crate::in_vm::objects::Header;
use crate::jvmti::{Class, Jni, Object};
use idhash_header::hash::group::Group;
use idhash_header::hash::seed::COLLISION;

enum Rule {
    /// Counts afresh and ignores the thread's name, so a test replays on any worker.
    Seed(i64, Counts),
    Collide(String),
}

struct Scope {
    id: i64,
    thread: i64,
    rule: Rule,
    /// How many of the application's objects got their hashes from it.
    chosen: u64,
    /// How many that it would have covered got their hashes on threads that have no scope.
    missed: u64,
    /// The enums and `Class` objects whose hashes the application took in it. No later scope can change those.
    lasting: BTreeSet<String>,
}

/// Oldest first.
static OPEN: Mutex<Vec<Scope>> = Mutex::new(Vec::new());

/// Gives the id by which the scope is closed.
pub fn open_seed_scope(agent: &Agent, jni: Jni, seed: i64) -> Result<i64> {
    open(agent, jni, Rule::Seed(seed, Counts::default()))
}

/// Covers the instances of exactly this class, and for an enum all its constants.
pub fn open_collide_scope(agent: &Agent, jni: Jni, class: Class) -> Result<i64> {
    let name = agent
        .objects
        .name_of_mirror(jni, class)
        .ok_or("a primitive type has no instances")?;
    open(agent, jni, Rule::Collide(name))
}

fn open(agent: &Agent, jni: Jni, rule: Rule) -> Result<i64> {
    static IDS: AtomicI64 = AtomicI64::new(1);
    agent.generators.check_steerable()?;
    let (_, thread) = current_thread(agent, jni).ok_or("the current thread has no id")?;
    let id = IDS.fetch_add(1, Ordering::Relaxed);
    lock(&OPEN).push(Scope {
        id,
        thread,
        rule,
        chosen: 0,
        missed: 0,
        lasting: BTreeSet::new(),
    });
    update_mode(agent);
    Ok(id)
}

/// From any thread, and any number of times.
pub fn close_scope(agent: &Agent, id: i64) {
    lock(&OPEN).retain(|scope| scope.id != id);
    update_mode(agent);
}

/// The counts of objects that an open scope has covered and missed, and then the names of its lasting hashes.
pub fn seen_in_scope(id: i64) -> Vec<String> {
    let open = lock(&OPEN);
    let seen = |it: &Scope| {
        [it.chosen.to_string(), it.missed.to_string()]
            .into_iter()
            .chain(it.lasting.clone())
    };
    open.iter()
        .filter(|scope| scope.id == id)
        .flat_map(seen)
        .collect()
}

fn update_mode(agent: &Agent) {
    let open = lock(&OPEN);
    agent.modes.set(Mode::ChooseInScopes, !open.is_empty());
}

/// The current thread's id, if it has a scope.
fn scoped_thread(agent: &Agent, jni: Jni) -> Option<i64> {
    if lock(&OPEN).is_empty() {
        return None;
    }
    let (_, thread) = current_thread(agent, jni)?;
    lock(&OPEN)
        .iter()
        .any(|scope| scope.thread == thread)
        .then_some(thread)
}

pub(super) fn cover_this_thread(agent: &Agent, jni: Jni) -> bool {
    scoped_thread(agent, jni).is_some()
}

/// A collision wins over a seed, and an inner seed over an outer one.
pub(super) fn choose(agent: &Agent, jni: Jni, subject: &Subject) -> Option<u32> {
    let Some(thread) = scoped_thread(agent, jni) else {
        let would_cover = |scope: &&mut Scope| match &scope.rule {
            Rule::Collide(class) => *class == subject.class.name,
            Rule::Seed(..) => !subject.is_foreign(),
        };
        lock(&OPEN)
            .iter_mut()
            .filter(would_cover)
            .for_each(|scope| scope.missed += 1);
        return None;
    };
    note_lasting(agent, jni, thread, subject);
    let key = subject.key(agent, jni);
    let mut open = lock(&OPEN);
    let mut seeded = None;
    for scope in open.iter_mut().filter(|scope| scope.thread == thread) {
        match &mut scope.rule {
            Rule::Collide(class) if *class == subject.class.name => {
                scope.chosen += 1;
                return Some(COLLISION);
            }
            Rule::Collide(_) => {}
            Rule::Seed(seed, counts) => {
                scope.chosen += u64::from(!subject.is_foreign());
                seeded = Some((*seed, counts));
            }
        }
    }
    // Otherwise a test's first seed would fix an enum's hashes alike in every run of `bisect`.
    let (seed, counts) = seeded.filter(|_| !(subject.is_named() && run_has_key_by_test()))?;
    Some(
        key.unwrap_or_else(|series| counts.next(series).key())
            .hash(seed, agent.jvm.settings.hash_mask),
    )
}

fn run_has_key_by_test() -> bool {
    RULES.get().is_some_and(|rules| rules.per_test.is_some())
}

/// For an object that has its hash already.
pub(super) fn note_reread(agent: &Agent, jni: Jni, object: Object, header: &Header) {
    if !lock(&OPEN).is_empty() {
        let _ = jni.frame(8, |jni| {
            note_lasting(
                agent,
                jni,
                scoped_thread(agent, jni)?,
                &Subject::of(agent, jni, object, header)?,
            );
            Some(())
        });
    }
}

fn note_lasting(agent: &Agent, jni: Jni, thread: i64, subject: &Subject) {
    let name = match Group::parse(subject.group()) {
        _ if !subject.is_named() || run_has_key_by_test() => return,
        Group::ClassObject(class) => format!("{class}.class"),
        group => group.to_string(),
    };
    let frames = callers::frames(agent, ASKER_DEPTH);
    let is_lookup = callers::table(agent, jni, &frames).is_some_and(|(_, is_lookup)| is_lookup);
    if !is_lookup && callers::asker(agent, jni, &frames).is_some_and(|asker| asker.is_application) {
        for scope in lock(&OPEN)
            .iter_mut()
            .filter(|scope| scope.thread == thread)
        {
            scope.lasting.insert(name.clone());
        }
    }
}
