//! Stacks as a gzipped protocol buffer in pprof's `Profile` format. The tags are those of its profile.proto.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::{contention, folded, phrases, retained, safe};
use crate::{Body, Contention, Frame, LockUse, Report, Retained, Stack};

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint64, tag = "2")]
    line: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

/// Numbers distinct values from 0, in the order that they are first seen.
#[derive(Default)]
struct Table<T> {
    values: Vec<T>,
    numbers: HashMap<T, u64>,
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn number(&mut self, value: T) -> u64 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u64 - 1
        })
    }
}

/// A stack with a value of each of the profile's types.
struct Weighted<'w> {
    /// What stands above its frames, innermost first.
    leaves: Vec<String>,
    frames: &'w [Frame],
    values: Vec<u64>,
    labels: Vec<(&'static str, &'w str)>,
}

pub fn render(report: &Report) -> Vec<u8> {
    match &report.body {
        Body::Contention(body) => encode(
            &[("holding", "nanoseconds"), ("waiting", "nanoseconds")],
            time_waited(body),
        ),
        Body::Retained(body) => encode(&[("objects", "count"), ("space", "bytes")], holders(body)),
        _ => encode(
            &[("hashes", "count")],
            report.stacks().iter().map(hashes).collect(),
        ),
    }
}

fn hashes(stack: &Stack) -> Weighted<'_> {
    let labels = vec![
        ("class", stack.class.as_str()),
        ("event", phrases::event(stack.event)),
    ];
    Weighted {
        leaves: vec![folded::leaf(stack)],
        frames: &stack.frames,
        values: vec![stack.count],
        labels,
    }
}

fn holders(report: &Retained) -> Vec<Weighted<'_>> {
    let weighted = |(labels, [bytes, objects]): (Vec<String>, [u64; 2])| Weighted {
        leaves: labels.into_iter().rev().collect(),
        frames: &[],
        values: vec![objects, bytes],
        labels: Vec::new(),
    };
    retained::stacks(report).into_iter().map(weighted).collect()
}

fn time_waited(contention: &Contention) -> Vec<Weighted<'_>> {
    let nanoseconds = |it: &LockUse| (it.waited_ms * 1e6) as u64;
    let mut stacks = Vec::new();
    for lock in &contention.locks {
        let holders = lock.holders.iter().map(|it| (it, vec![nanoseconds(it), 0]));
        for (it, values) in
            holders.chain(lock.waiters.iter().map(|it| (it, vec![0, nanoseconds(it)])))
        {
            let leaves = [lock.class.clone()]
                .into_iter()
                .chain(contention::unknown(it))
                .collect();
            stacks.push(Weighted {
                leaves,
                frames: &it.frames,
                values,
                labels: vec![("class", &lock.class)],
            });
        }
    }
    stacks
}

/// Each type is a name and a unit.
fn encode(types: &[(&str, &str)], stacks: Vec<Weighted>) -> Vec<u8> {
    let mut strings = Table::default();
    let (mut functions, mut locations) = (Table::default(), Table::default());
    let mut string = |text: &str| strings.number(safe(text));
    // The format demands that the first string is empty, and that no id is 0.
    string("");
    let sample_types = types
        .iter()
        .map(|(name, unit)| ValueType {
            name: string(name),
            unit: string(unit),
        })
        .collect();

    let mut samples = Vec::new();
    for stack in stacks {
        let mut locate = |name: &str, file: &str, line: u32| {
            let function = 1 + functions.number((string(name), string(file)));
            1 + locations.number((function, u64::from(line)))
        };
        let mut path = Vec::from_iter(stack.leaves.iter().map(|leaf| locate(leaf, "", 0)));
        for frame in stack.frames {
            let name = format!("{}.{}", frame.class, frame.method);
            path.push(locate(
                &name,
                frame.file.as_deref().unwrap_or(""),
                frame.line.unwrap_or(0),
            ));
        }
        let labels = stack
            .labels
            .iter()
            .map(|(key, text)| Label {
                key: string(key),
                text: string(text),
            })
            .collect();
        samples.push(Sample {
            locations: path,
            values: stack.values,
            labels,
        });
    }

    let location = |(id, (function, line))| Location {
        id,
        lines: vec![Line { function, line }],
    };
    let profile = Profile {
        sample_types,
        samples,
        locations: (1..).zip(locations.values).map(location).collect(),
        functions: (1..)
            .zip(functions.values)
            .map(|(id, (name, file))| Function { id, name, file })
            .collect(),
        strings: strings.values,
    };
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&profile.encode_to_vec())
        .and_then(|()| gzip.finish())
        .expect("writing to memory cannot fail")
}
