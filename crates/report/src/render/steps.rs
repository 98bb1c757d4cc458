//! The steps of a path, values, and the gaps of a search, in words.

use std::collections::BTreeSet;

use idhash_graph::paths::PathStep;
use idhash_graph::values::{Content, Shown};
use idhash_graph::{FieldName, Gap, RootKind, Step, Unread, Value};
use serde_json::json;

use super::phrases::few;
use super::thread_names::patterns_of;
use super::words::{count, counted};

const MAX_KEY_CHARS: usize = 80;
const NAMED_THREADS: usize = 3;

/// The path to one object.
pub fn exact(path: &[PathStep]) -> Vec<String> {
    let mut texts = Vec::new();
    for PathStep {
        step: its,
        times,
        key,
    } in path
    {
        texts.push(if *times == 1 {
            step(its)
        } else {
            format!("{} ({times} times)", step(its))
        });
        texts.extend(key.iter().map(|(key, hash)| of_key(key, *hash)));
    }
    texts
}

/// A folded path, whose root stands for that of each of these threads.
pub fn folded(path: &[Step], thread_names: &BTreeSet<String>) -> Vec<String> {
    let threads = match thread_names.first() {
        Some(name) if thread_names.len() == 1 => thread(name),
        _ => {
            let patterns = patterns_of(thread_names.iter().map(String::as_str));
            let names = few(
                patterns.iter().map(|pattern| format!("\"{pattern}\"")),
                NAMED_THREADS,
            );
            format!("{} {names}", counted(thread_names.len() as u64, "thread"))
        }
    };
    let text = |its: &Step| {
        if let Step::Root(kind) = its {
            root(kind, &threads)
        } else {
            step(its)
        }
    };
    path.iter().map(text).collect()
}

pub fn step(step: &Step) -> String {
    match step {
        Step::Root(
            kind @ (RootKind::Thread(name)
            | RootKind::Stack { thread: name, .. }
            | RootKind::JniLocal { thread: name }),
        ) => root(kind, &thread(name)),
        Step::Root(kind) => root(kind, ""),
        Step::Field(name) => field(name),
        Step::UnnamedField(class) => format!("a field of {class}"),
        Step::Element { array, index } => {
            let index = index.map_or("*".to_owned(), |index| index.to_string());
            format!("{}[{index}]", array.strip_suffix("[]").unwrap_or(array))
        }
        Step::Inside(collection) => format!("{collection}[*]"),
        Step::ItsClass(class) => format!("its class {class}"),
        Step::Constants => "the constants of that class".to_owned(),
        Step::Loaded(Some(class)) => format!("its loaded class {class}"),
        Step::Loaded(None) => "what its classes have resolved".to_owned(),
        Step::Frames(Some(name)) => format!("a slot in the stack of virtual {}", thread(name)),
        Step::Frames(None) => "a slot in the stack of a virtual thread".to_owned(),
        Step::ThreadLocal(Some(FieldName { class, name, .. })) => {
            format!("the ThreadLocal in {class}.{name}")
        }
        Step::ThreadLocal(None) => "a ThreadLocal that no field was found to hold".to_owned(),
        Step::More(Some(steps)) => format!("({steps} more steps)"),
        Step::More(None) => "(more steps)".to_owned(),
    }
}

fn thread(name: &str) -> String {
    format!("thread \"{name}\"")
}

fn field(
    FieldName {
        class,
        name,
        is_static,
    }: &FieldName,
) -> String {
    format!("{}{class}.{name}", if *is_static { "static " } else { "" })
}

fn root(kind: &RootKind, threads: &str) -> String {
    match kind {
        RootKind::Static(name) => field(name),
        RootKind::Class(name) => format!("loaded class {name}"),
        RootKind::Thread(_) => threads.to_owned(),
        RootKind::Stack { frame: None, .. } => format!("a slot in the stack of {threads}"),
        RootKind::Stack {
            frame: Some(frame), ..
        } => format!("a slot in the stack of {threads}, in {frame}"),
        RootKind::JniLocal { .. } => format!("a JNI local reference of {threads}"),
        RootKind::JniGlobal => "a JNI global reference".to_owned(),
        RootKind::Vm => "the JVM itself".to_owned(),
    }
}

fn of_key(key: &Shown, hash: Option<u32>) -> String {
    let class = &key.type_name;
    let text = match (&key.content, key.length, hash) {
        (Content::Opaque, Some(length), _) => {
            return format!("(the value for a {class} of length {length})");
        }
        (Content::Opaque, None, None) => return format!("(the value for a {class})"),
        (Content::Opaque, None, Some(hash)) => format!("{class}@{hash:x}"),
        (Content::Name(name), ..) => name.clone(),
        _ => content(key).to_string(),
    };
    let end = if text.chars().count() > MAX_KEY_CHARS {
        "..."
    } else {
        ""
    };
    format!(
        "(the value for the key {}{end})",
        text.chars().take(MAX_KEY_CHARS).collect::<String>()
    )
}

/// As JSON. An object of which only the class is shown is `{}`.
pub fn content(shown: &Shown) -> serde_json::Value {
    // JSON has no infinity and no NaN.
    let real = |text: String| {
        text.parse::<f64>()
            .ok()
            .filter(|real| real.is_finite())
            .map_or(json!(text), Into::into)
    };
    match (&shown.content, shown.length) {
        (Content::Text(text), Some(length)) if text.encode_utf16().count() < length as usize => {
            json!(format!("{text}... ({} chars)", count(length.into())))
        }
        (Content::Text(text) | Content::Name(text), _) => json!(text),
        (Content::Opaque, _) => json!({}),
        (Content::Plain(value) | Content::Boxed(value), _) => match *value {
            Value::Boolean(value) => json!(value),
            Value::Integer(value) => json!(value),
            Value::Char(unit) => json!(String::from_utf16_lossy(&[unit])),
            Value::Float(value) => real(value.to_string()),
            Value::Double(value) => real(value.to_string()),
            Value::Object(_) => json!({}),
            Value::Null | Value::Unknown(_) => json!(null),
        },
    }
}

pub fn unread(why: Unread) -> &'static str {
    match why {
        Unread::Memory => "its memory cannot be read",
        Unread::Flattened => "a flattened value object",
        Unread::Collected => "already collected",
        Unread::Stale => "the collector has not updated this field",
    }
}

/// Why it is unknown how firmly an object is held.
pub fn gap(gap: Gap) -> &'static str {
    match gap {
        Gap::Collecting => "the JVM was in the middle of a collection",
        Gap::Collected => "collections left no time to finish the search",
        Gap::Ran => "the application ran during the search, so a stronger holder may exist",
        Gap::RunningThreads => {
            "a thread was running, so its registers and newest frames could not be read"
        }
        Gap::UnreadableHandles => {
            "the JNI references, or those of the JVM itself, could not all be read"
        }
        Gap::UnreadableObjects => "some objects on the way could not be read",
        Gap::LostStack => {
            "the stack of a thread could not be read, or is blank, as gcore leaves one that it could not read"
        }
        Gap::Truncated => "the heap dump is cut short or damaged",
        Gap::NoVirtualFrames => {
            "this JDK leaves the frames of parked virtual threads out of a heap dump"
        }
        Gap::LeftOutOfDump => {
            "a heap dump leaves out some references, such as those from a class to its ClassValues"
        }
        Gap::UnexportedVmRoots => "this JDK does not tell which of its own objects the JVM holds",
        Gap::UnsureWord => {
            "the only path found leads through a word that may be a reference or a leftover"
        }
    }
}
