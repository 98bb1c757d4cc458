//! Instances and bytes by class, as jcmd counts them and as a census does.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Jdk, Running, run};

/// By the name of the class, without what differs between jcmd's spelling and ours.
pub type Histogram = BTreeMap<String, [u64; 2]>;

fn sums(rows: impl Iterator<Item = (String, [u64; 2])>) -> Histogram {
    let mut sums = Histogram::new();
    for (name, [instances, bytes]) in rows {
        let name = if name.contains("vm.Filler") {
            "a filler"
        } else {
            name.split('/').next().unwrap()
        };
        let sum = sums.entry(name.to_owned()).or_default();
        *sum = [sum[0] + instances, sum[1] + bytes];
    }
    sums
}

pub fn by_class(census: &Value) -> Histogram {
    by_class_with(census, "bytes")
}

/// With the bytes under another key of each class.
pub fn by_class_with(census: &Value, bytes: &str) -> Histogram {
    let row = |class: &Value| {
        (
            class["name"].as_str().unwrap().to_owned(),
            ["instances", bytes].map(|key| class[key].as_u64().unwrap_or(0)),
        )
    };
    sums(census["classes"].as_array().unwrap().iter().map(row))
}

/// Dead objects included.
pub fn histogram(jdk: &Jdk, jvm: &Running) -> Histogram {
    ask_jcmd(jdk, jvm, &["-all"])
}

/// After a full collection.
pub fn live_histogram(jdk: &Jdk, jvm: &Running) -> Histogram {
    ask_jcmd(jdk, jvm, &[])
}

fn ask_jcmd(jdk: &Jdk, jvm: &Running, options: &[&str]) -> Histogram {
    let text = run(jdk
        .tool("jcmd")
        .args([&jvm.pid(), "GC.class_histogram"])
        .args(options))
    .success()
    .stdout;
    let row = |line: &str| {
        let [_, instances, bytes, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let element = name.trim_start_matches('[');
        let primitives = [
            "boolean", "byte", "char", "short", "int", "long", "float", "double",
        ];
        let spelled = match "ZBCSIJFD".find(element) {
            _ if element == name => name,
            Some(index) => primitives[index],
            None => &element[1..element.len() - 1],
        };
        Some((
            spelled.to_owned() + &"[]".repeat(name.len() - element.len()),
            [instances.parse().ok()?, bytes.parse().ok()?],
        ))
    };
    sums(text.lines().filter_map(row))
}

/// Reads between two histograms that agree, since jcmd's first use and the JIT make objects of their own.
pub fn beside_histogram<T>(jdk: &Jdk, jvm: &Running, read: impl Fn() -> T) -> (T, Histogram) {
    let mut before = histogram(jdk, jvm);
    for _ in 0..10 {
        let (result, after) = (read(), histogram(jdk, jvm));
        if std::mem::replace(&mut before, after) == before {
            return (result, before);
        }
    }
    panic!("the heap did not come to rest");
}

#[track_caller]
pub fn assert_same(ours: &Histogram, theirs: &Histogram, context: &str) {
    let differing: Vec<_> = ours
        .keys()
        .chain(theirs.keys())
        .map(|it| (it, ours.get(it), theirs.get(it)))
        .filter(|it| it.1 != it.2)
        .collect();
    assert!(
        differing.is_empty() && ours.len() > 100,
        "{context}: {differing:?}"
    );
}
