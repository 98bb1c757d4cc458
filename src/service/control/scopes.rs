//! The Java API's `seed` and `collide`. A scope covers only the thread that opened it, so parallel tests do not meet.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use super::keys::{Counts, Subject, current_thread};
use super::{RULES, Rules};
use crate::hash::seed::COLLISION;
use crate::jvmti::{Jni, Object, Result};
use crate::service::hashing::Duty;
use crate::service::{Agent, lock};

enum Rule {
    /// Counts afresh and ignores the thread's name, so a test replays on any worker.
    Seed(i64, Counts),
    Collide(String),
}

struct Scope {
    id: i64,
    thread: i64,
    rule: Rule,
}

/// Oldest first.
static OPEN: Mutex<Vec<Scope>> = Mutex::new(Vec::new());

/// Gives the id by which the scope is closed.
pub fn open_seed_scope(agent: &Agent, jni: Jni, seed: i64) -> Result<i64> {
    open(agent, jni, Rule::Seed(seed, Counts::default()))
}

/// Covers the instances of exactly this class, and for an enum all its constants.
pub fn open_collide_scope(agent: &Agent, jni: Jni, class: Object) -> Result<i64> {
    let name = agent.hotspot.name_of_mirror(jni, class).ok_or("a primitive type has no instances")?;
    open(agent, jni, Rule::Collide(name))
}

fn open(agent: &Agent, jni: Jni, rule: Rule) -> Result<i64> {
    static IDS: AtomicI64 = AtomicI64::new(1);
    agent.hotspot.generators.check_steerable()?;
    (agent.install_hook)(jni)?;
    let (_, thread) = current_thread(agent, jni).ok_or("the current thread has no id")?;
    let id = IDS.fetch_add(1, Ordering::Relaxed);
    lock(&OPEN).push(Scope { id, thread, rule });
    update_duty();
    Ok(id)
}

/// From any thread, and any number of times.
pub fn close_scope(id: i64) {
    lock(&OPEN).retain(|scope| scope.id != id);
    update_duty();
}

pub(super) fn update_duty() {
    let open = lock(&OPEN);
    Duty::Choose.set(!open.is_empty() || RULES.get().is_some_and(Rules::chooses));
}

/// The current thread's id, if it has a scope.
fn scoped_thread(agent: &Agent, jni: Jni) -> Option<i64> {
    if lock(&OPEN).is_empty() {
        return None;
    }
    let (_, thread) = current_thread(agent, jni)?;
    lock(&OPEN).iter().any(|scope| scope.thread == thread).then_some(thread)
}

pub(super) fn cover_this_thread(agent: &Agent, jni: Jni) -> bool {
    scoped_thread(agent, jni).is_some()
}

/// A collision wins over a seed, and an inner seed over an outer one.
pub(super) fn choose(agent: &Agent, jni: Jni, subject: &Subject) -> Option<u32> {
    let thread = scoped_thread(agent, jni)?;
    let key = subject.key(agent, jni);
    let mut open = lock(&OPEN);
    let mut seeded = None;
    for scope in open.iter_mut().filter(|scope| scope.thread == thread) {
        match &mut scope.rule {
            Rule::Collide(class) if *class == subject.class.name => return Some(COLLISION),
            Rule::Collide(_) => {}
            Rule::Seed(seed, counts) => seeded = Some((*seed, counts)),
        }
    }
    let (seed, counts) = seeded?;
    Some(key.unwrap_or_else(|series| counts.next(series)).hash(seed, agent.hotspot.hash_mask))
}
