//! What makes an object the same object in another run: a name, or else its thread, its class and a count.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use once_cell::sync::{Lazy, OnceCell};

use super::callers::{self, ASKER_DEPTH};
use crate::features::{Agent, lock};
use crate::in_vm::moves::pauses;
use crate::in_vm::objects::Header;
use crate::jvmti::{Field, Jni, Object};
use idhash_header::hash::seed::{Asker, Key};
use idhash_header::vm::{class_name, roles};

pub struct Class {
    /// For an enum constant with a body, the enum's name.
    pub name: String,
    group: String,
    key: Key,
    is_enum: bool,
    is_of_jdk: bool,
}

/// An object that is about to be hashed.
pub struct Subject {
    pub class: Arc<Class>,
    /// The group of a `Class` object.
    own_group: Option<String>,
    /// Set for what has a name: an enum constant, or a `Class` object.
    name: Option<Key>,
}

impl Subject {
    pub fn of(agent: &Agent, jni: Jni, object: Object, header: &Header) -> Option<Subject> {
        let class = class_of(agent, header)?;
        if class.name == "java.lang.Class" {
            // A primitive type has no class behind it, only a letter.
            let primitive = || {
                let signature = agent.jvmti.class_signature(object)?;
                Some(class_name::from_internal(&format!("[{signature}")).replace("[]", ""))
            };
            let name = agent
                .objects
                .name_of_mirror(jni, object)
                .or_else(primitive)?;
            let stable = class_name::stable(&name);
            // Generated classes have no name of their own, and are counted like other objects.
            let key = (stable == name && !name.contains("$$Lambda")).then(|| class.key.text(&name));
            return Some(Subject {
                class,
                own_group: Some(format!("java.lang.Class:{stable}")),
                name: key,
            });
        }
        static NAME: OnceCell<Field> = OnceCell::new();
        let constant = || {
            jni.text_field(
                object,
                known_field(jni, &NAME, c"java/lang/Enum", c"name", STRING)?,
            )
        };
        let name = class
            .is_enum
            .then(constant)
            .flatten()
            .map(|constant| class.key.text(&constant));
        Some(Subject {
            class,
            own_group: None,
            name,
        })
    }

    pub fn group(&self) -> &str {
        self.own_group.as_deref().unwrap_or(&self.class.group)
    }

    pub fn is_named(&self) -> bool {
        self.name.is_some()
    }

    /// Whether its class is the JDK's or a tool's.
    pub fn is_foreign(&self) -> bool {
        self.class.is_of_jdk || roles::is_tooling(&self.class.name)
    }

    /// Either the whole key, or the key of the series in which a thread counts this object.
    pub fn key(&self, agent: &Agent, jni: Jni) -> Result<Key, Key> {
        self.name.ok_or_else(|| match &self.own_group {
            Some(group) => Key::of(group),
            None => self
                .class
                .key
                .number((self.class.is_of_jdk && asker(agent, jni) != Asker::Application).into()),
        })
    }
}

fn class_of(agent: &Agent, header: &Header) -> Option<Arc<Class>> {
    /// Emptied at each pause, after which a class word can stand for another class.
    type Known = (u32, HashMap<u64, Arc<Class>>);
    static KNOWN: Lazy<Mutex<Known>> = Lazy::new(Mutex::default);
    let mut known = lock(&KNOWN);
    if known.0 != pauses() {
        *known = (pauses(), HashMap::new());
    }
    if let Some(class) = known.1.get(&header.class_word) {
        return Some(class.clone());
    }
    let classes = &agent.jvm.classes;
    let lineage = std::iter::successors(Some(header.klass), |&klass| classes.parent(klass)).take(3);
    let names: Vec<String> = lineage.map_while(|klass| classes.name(klass)).collect();
    let enum_at = names
        .iter()
        .skip(1)
        .position(|name| name == "java.lang.Enum");
    let name = names.get(enum_at.unwrap_or(0))?.clone();
    let group = class_name::stable(&name);
    let class = Class {
        key: Key::of(&group),
        is_enum: enum_at.is_some(),
        is_of_jdk: class_name::is_of_jdk(&name),
        name,
        group,
    };
    Some(
        known
            .1
            .entry(header.class_word)
            .or_insert(Arc::new(class))
            .clone(),
    )
}

fn asker(agent: &Agent, jni: Jni) -> Asker {
    callers::asker(agent, jni, &callers::frames(agent, ASKER_DEPTH))
        .map_or(Asker::Jdk, |caller| caller.asker)
}

/// How many objects of each series have been counted.
#[derive(Default)]
pub struct Counts(HashMap<Key, u64>);

/// One of a series, counted from 1.
pub struct Counted {
    series: Key,
    pub number: u64,
}

impl Counted {
    pub fn key(&self) -> Key {
        self.series.number(self.number)
    }
}

impl Counts {
    pub fn next(&mut self, series: Key) -> Counted {
        let count = self.0.entry(series).or_default();
        *count += 1;
        Counted {
            series,
            number: *count,
        }
    }
}

/// The counts of every thread.
#[derive(Default)]
pub struct ThreadCounts {
    /// By thread id. Threads that share a name are told apart by the order of their first hashes.
    threads: Mutex<HashMap<i64, Key>>,
    counts: Mutex<Counts>,
}

impl ThreadCounts {
    pub fn key(&self, agent: &Agent, jni: Jni, subject: &Subject) -> Key {
        subject.key(agent, jni).unwrap_or_else(|series| {
            let thread = self.thread(agent, jni).unwrap_or_default();
            lock(&self.counts).next(thread.key(series)).key()
        })
    }

    /// The next of a series, for an object that the VM hashes by itself. This is not the thread's first hash, which
    /// settles its name and its place among namesakes.
    pub fn count_in_passing(&self, agent: &Agent, jni: Jni, series: Key) -> Counted {
        let known =
            current_thread(agent, jni).and_then(|(_, id)| lock(&self.threads).get(&id).copied());
        let thread =
            known.or_else(|| Some(Key::of("thread").text(&thread_name(agent, jni)?).number(1)));
        lock(&self.counts).next(thread.unwrap_or_default().key(series))
    }

    /// `None` while the JVM is starting.
    fn thread(&self, agent: &Agent, jni: Jni) -> Option<Key> {
        let (_, id) = current_thread(agent, jni)?;
        if let Some(&key) = lock(&self.threads).get(&id) {
            return Some(key);
        }
        let name = thread_name(agent, jni)?;
        let key = lock(&self.counts).next(Key::of("thread").text(&name)).key();
        lock(&self.threads).insert(id, key);
        Some(key)
    }
}

/// The current Java thread, virtual or not, and its id.
pub fn current_thread<'a>(agent: &Agent, jni: Jni<'a>) -> Option<(Object<'a>, i64)> {
    static ID: OnceCell<Field> = OnceCell::new();
    let thread = agent
        .jvmti
        .is_live()
        .then(|| agent.jvmti.current_thread(jni))??;
    Some((
        thread,
        jni.long_field(
            thread,
            known_field(jni, &ID, c"java/lang/Thread", c"tid", c"J")?,
        )?,
    ))
}

pub fn thread_name(agent: &Agent, jni: Jni) -> Option<String> {
    static NAME: OnceCell<Field> = OnceCell::new();
    jni.text_field(
        current_thread(agent, jni)?.0,
        known_field(jni, &NAME, c"java/lang/Thread", c"name", STRING)?,
    )
}

/// The name of a class without the parts that differ between runs.
pub fn stable_name(agent: &Agent, jni: Jni, class: Object) -> Option<String> {
    Some(class_name::stable(
        &agent.objects.name_of_mirror(jni, class)?,
    ))
}

pub const STRING: &CStr = c"Ljava/lang/String;";

/// Looks the field up outside the cell's lock, since that is a call into the JVM.
pub fn known_field(
    jni: Jni,
    cell: &OnceCell<Field>,
    class: &CStr,
    name: &CStr,
    descriptor: &CStr,
) -> Option<Field> {
    if cell.get().is_none() {
        let _ = cell.set(jni.field(class, name, descriptor).ok()?);
    }
    cell.get().copied()
}
