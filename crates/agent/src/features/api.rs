//! The answers of the Java API, flattened as `idhash.Header`, `idhash.Layout` and `idhash.Footprint` read them.

use super::layout::{self, Subject};
use super::{Agent, Result};
use crate::in_vm::footprint::{self, Reachability};
use crate::in_vm::lock::NoOwner;
use crate::in_vm::sizes;
use crate::jvmti::{Class, Jni, LongArray, Object, ObjectArray};
use idhash_header::mark::Hash;
use idhash_hotspot::runtime::Shape;
use idhash_report::render;

/// Stands for a number that is absent or unknown.
const NONE: i64 = -1;

/// Fills `numbers`, and gives the owner, or a string that says why it is unknown, or null.
pub fn header<'a>(
    agent: &Agent,
    jni: Jni<'a>,
    object: Object,
    numbers: LongArray,
) -> Result<Option<Object<'a>>> {
    let lock = agent.locks.read(jni, object)?;
    let mark = lock.header.mark;
    let hash = match mark.hash {
        Hash::Present(hash) => hash.into(),
        Hash::Absent => 0,
        Hash::Unknown => NONE,
    };
    let values = [
        mark.word as i64,
        lock.header.class_word as i64,
        mark.state as i64,
        hash,
        mark.age.map_or(NONE, i64::from),
        mark.epoch.map_or(NONE, i64::from),
        lock.recursions.map_or(NONE, |recursions| recursions as i64),
        lock.queued.map_or(NONE, |queued| queued.waiting.into()),
        lock.queued.map_or(NONE, |queued| queued.blocked.into()),
    ];
    jni.set_longs(numbers, &values);
    match lock.unknown {
        Some(reason) => Ok(Some(jni.new_string(why_no_owner(reason))?.object())),
        None => Ok(lock.owner),
    }
}

fn why_no_owner(reason: NoOwner) -> &'static str {
    match reason {
        NoOwner::KeptChanging => "the lock kept changing while it was read",
        NoOwner::NoMonitor => "its monitor was not found",
        NoOwner::WordInUse => "the JVM was changing the word",
        NoOwner::BiasOfEndedThread => "the thread that it is biased to has ended",
        NoOwner::NotFound => {
            "its owner was not found: the lock was just released, or a virtual thread holds it out of sight"
        }
    }
}

/// How the size of an object follows from this class, as `idhash.Sizes` reads it.
pub fn size_rule(agent: &Agent, jni: Jni, class: Class) -> i64 {
    match sizes::common_shape(agent.objects, jni, class) {
        None => 0,
        Some(Shape::Instance { bytes }) => bytes.into(),
        Some(Shape::Array { base, log2_element }) => {
            i64::MIN
                | i64::from(base << 16 | (agent.jvm.settings.alignment - 1) << 8 | log2_element)
        }
    }
}

/// The table, the name, the size and the header's size; then eight texts for each field.
pub fn layout(agent: &Agent, jni: Jni, subject: Subject) -> Result<Vec<String>> {
    let layout = layout::describe(agent, jni, subject, false)?;
    let header: u64 = layout
        .regions
        .iter()
        .filter(|region| region.kind.is_header())
        .map(|region| region.size)
        .sum();
    let mut texts = vec![
        render::render_class(&layout),
        layout.name,
        layout.instance_size.to_string(),
        header.to_string(),
    ];
    for field in layout.fields {
        texts.extend([
            field.name,
            field.declared_in,
            field.type_name,
            field.offset.to_string(),
            field.size.to_string(),
        ]);
        texts.extend([
            field.injected.to_string(),
            field.hidden.to_string(),
            field.value.unwrap_or_default(),
        ]);
    }
    Ok(texts)
}

/// The three counts of stops; then the name, the objects and the bytes of each class.
pub fn footprint(agent: &Agent, jni: Jni, roots: ObjectArray, weakest: i32) -> Result<Vec<String>> {
    let weakest =
        [Reachability::Strong, Reachability::Soft, Reachability::Weak].get(weakest as usize);
    Ok(flatten(&footprint::measure(
        agent.objects,
        jni,
        agent.jvmti,
        roots,
        *weakest.ok_or("no such reachability")?,
    )?))
}

fn flatten(footprint: &footprint::Footprint) -> Vec<String> {
    let classes = footprint.classes.iter().flat_map(|it| {
        [
            it.name.clone(),
            it.objects.to_string(),
            it.bytes.to_string(),
        ]
    });
    footprint
        .stops
        .iter()
        .map(u64::to_string)
        .chain(classes)
        .collect()
}
