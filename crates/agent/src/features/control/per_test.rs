//! `key=test`: objects are counted within the test that hashes them, so that a test gets the same hashes alone, in a
//! suite, in any fork and on any thread.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use super::callers::{self, Caller};
use super::keys::{Counted, Counts, thread_name};
use crate::features::{Agent, lock};
use crate::jvmti::{Jni, Object};
use idhash_header::hash::seed::{Asker, Key};

const DEPTH: usize = 512;

/// Asking a runner for its test stops the world. After so many equal answers under one method, the last one is kept
/// until the runner itself takes a hash, which it does between tests.
const MAX_REPEATS: u32 = 5_000;

// The method that the runner last called on this thread, the test, and how often that answer has been repeated.
thread_local!(static LAST: Cell<(Key, Key, u32)> = Cell::default());

#[derive(Default)]
pub struct PerTest(Mutex<Counts>);

impl PerTest {
    /// The next object of this series. `is_foreign` if its class is the JDK's or a tool's.
    pub fn count(&self, agent: &Agent, jni: Jni, series: Key, is_foreign: bool) -> Counted {
        let frames = callers::frames(agent, DEPTH);
        let asker = callers::asker(agent, jni, &frames);
        if asker.as_ref().is_some_and(|asker| asker.is_runner) {
            LAST.take();
        }
        // With the method in the key, a cache that only the first test fills cannot shift that test's other objects.
        let series = series.key(asker.as_ref().map_or(Key::default(), |asker| asker.key));
        let owner = match is_foreign && !asker.is_some_and(|asker| asker.is_application) {
            true => Key::default(),
            false => owner(
                agent,
                jni,
                &Vec::from_iter(frames.iter().map(|it| Caller::of(agent, jni, it.method))),
            ),
        };
        lock(&self.0).next(owner.key(series))
    }
}

/// What the current thread is doing: initializing a class, running a test, or else some task.
fn owner(agent: &Agent, jni: Jni, stack: &[Arc<Caller>]) -> Key {
    let runner = stack
        .iter()
        .position(|caller| caller.is_runner)
        .unwrap_or(stack.len());
    // Whichever test comes first initializes a class.
    if let Some(initializer) = stack[..runner]
        .iter()
        .find(|caller| caller.method == "<clinit>")
    {
        return initializer.key;
    }
    let is_written = |caller: &&Arc<Caller>| {
        caller.asker == Asker::Application && !caller.class.contains("$$Lambda")
    };
    let entry = stack[..runner]
        .iter()
        .rfind(is_written)
        .map_or(Key::default(), |caller| caller.key);
    if runner == stack.len() {
        // In `pool-7-thread-2` the 7 tells how many tests came before.
        let name = thread_name(agent, jni).unwrap_or_default();
        let (kind, rest) = name.split_at(
            name.find(|c: char| c.is_ascii_digit())
                .unwrap_or(name.len()),
        );
        return entry
            .text(kind)
            .text(rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    }
    let (last_entry, last_test, repeats) = LAST.get();
    if last_entry == entry && repeats >= MAX_REPEATS {
        return entry.key(last_test);
    }
    let ask = |(depth, caller): (usize, &Arc<Caller>)| {
        jni.frame(64, |jni| test_of(agent, jni, caller, depth))
            .ok()?
    };
    let test = stack
        .iter()
        .enumerate()
        .skip(runner)
        .find_map(ask)
        .unwrap_or_default();
    LAST.set((
        entry,
        test,
        if (last_entry, last_test) == (entry, test) {
            repeats + 1
        } else {
            0
        },
    ));
    entry.key(test)
}

/// The name of the test that this frame of a runner is running. It tells apart the calls of one method: a
/// parameterised test's, or those of a method that comes before each test. No Java code is run.
fn test_of(agent: &Agent, jni: Jni, caller: &Caller, depth: usize) -> Option<Key> {
    let jvmti = agent.jvmti;
    let field = |object: Object, name| jvmti.object_named(jni, object, name);
    let text = |object: Object, name| Some(jni.text_start(field(object, name)?, 1000)?.0);
    match (caller.class.rsplit('.').next()?, caller.method.as_str()) {
        // This method makes the test's instance too.
        ("NodeTestTask", "execute") => {
            let test = field(jvmti.receiver_at(jni, depth)?, "testDescriptor");
            let lineage =
                std::iter::successors(test, |&descriptor| field(descriptor, "parent")).take(3);
            Some(
                lineage
                    .filter_map(|it| text(it, "displayName"))
                    .fold(Key::default(), |key, name| key.text(&name)),
            )
        }
        // JUnit 4's description of the test is the first variable after the two parameters.
        (_, "runChild") => Some(Key::of(&text(
            jvmti.local_at(jni, depth, 3)?,
            "fDisplayName",
        )?)),
        ("TestCase", "runBare") => {
            let test = jvmti.receiver_at(jni, depth)?;
            Some(
                Key::of(&agent.objects.name_of_mirror(jni, jni.class_of(test))?)
                    .text(&text(test, "fName")?),
            )
        }
        ("TestInvoker", "invokeMethod") => Some(Key::of(&text(
            field(jvmti.local_at(jni, depth, 1)?, "tm")?,
            "m_methodName",
        )?)),
        _ => None,
    }
}
