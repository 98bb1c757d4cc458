//! The answers of the Java API, flattened as `idhash.Header`, `idhash.Layout` and `idhash.Footprint` read them.

use super::Agent;
use super::layout::{self, Subject};
use crate::header::mark::Hash;
use crate::jvmti::{Jni, LongArray, Object, Result};
use crate::native::footprint::Stop;
use crate::render::{self, count, counted, table};

/// Stands for a number that is absent or unknown.
const NONE: i64 = -1;

/// Fills `numbers`, and gives the owner, or a string that says why it is unknown, or null.
pub fn header<'a>(agent: &Agent, jni: Jni<'a>, object: Object, numbers: LongArray) -> Result<Option<Object<'a>>> {
    let lock = agent.hotspot.read_lock(jni, agent.jvmti, object)?;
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
        lock.waiting.map_or(NONE, i64::from),
        lock.blocked.map_or(NONE, i64::from),
    ];
    jni.set_longs(numbers, &values);
    match lock.unknown {
        Some(reason) => Ok(Some(jni.new_string(reason)?.object())),
        None => Ok(lock.owner),
    }
}

/// The table, the name, the size and the header's size; then eight texts for each field.
pub fn layout(agent: &Agent, jni: Jni, subject: Subject) -> Result<Vec<String>> {
    let layout = layout::describe(agent, jni, subject, false)?;
    let header: u64 = layout.regions.iter().filter(|region| region.kind.is_header()).map(|region| region.size).sum();
    let mut texts =
        vec![render::render_class(&layout), layout.name, layout.instance_size.to_string(), header.to_string()];
    for field in layout.fields {
        texts.extend([
            field.name,
            field.declared_in,
            field.type_name,
            field.offset.to_string(),
            field.size.to_string(),
        ]);
        texts.extend([field.injected.to_string(), field.hidden.to_string(), field.value.unwrap_or_default()]);
    }
    Ok(texts)
}

/// The table and the three counts of stops; then the name, the objects and the bytes of each class.
pub fn footprint(agent: &Agent, jni: Jni, root: Object) -> Result<Vec<String>> {
    let footprint = agent.hotspot.footprint(jni, agent.jvmti, root)?;
    let classes = &footprint.classes;
    let (objects, bytes) = classes.iter().fold((0, 0), |sum, tally| (sum.0 + tally.objects, sum.1 + tally.bytes));
    let rows = classes.iter().map(|tally| vec![count(tally.objects), count(tally.bytes), tally.class.clone()]);
    let stopped = |stop: Stop, noun| counted(footprint.stops[stop as usize], noun);
    let text = format!(
        "{}, {}\n{}  stopped at {}, {} and the referents of {}\n",
        counted(objects, "object"),
        counted(bytes, "byte"),
        table(&[">objects", ">bytes", "class"], rows),
        stopped(Stop::Class, "class"),
        stopped(Stop::Loader, "class loader"),
        stopped(Stop::Referent, "weak, soft or phantom reference"),
    );
    let mut texts = vec![text];
    texts.extend(footprint.stops.map(|stops| stops.to_string()));
    texts.extend(classes.iter().flat_map(|it| [it.class.clone(), it.objects.to_string(), it.bytes.to_string()]));
    Ok(texts)
}
