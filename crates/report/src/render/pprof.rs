//! Stacks as a gzipped protocol buffer in pprof's `Profile` format. The tags are those of its profile.proto.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::{folded, phrases, safe};
use crate::Stack;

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

pub fn render(stacks: &[Stack]) -> Vec<u8> {
    let mut strings = Table::default();
    let (mut functions, mut locations) = (Table::default(), Table::default());
    let mut string = |text: &str| strings.number(safe(text));
    // The format demands that the first string is empty, and that no id is 0.
    string("");
    let sample_types = vec![ValueType { name: string("hashes"), unit: string("count") }];

    let mut samples = Vec::new();
    for stack in stacks {
        let mut locate = |name: &str, file: &str, line: u32| {
            let function = 1 + functions.number((string(name), string(file)));
            1 + locations.number((function, u64::from(line)))
        };
        let mut path = vec![locate(&folded::leaf(stack), "", 0)];
        for frame in &stack.frames {
            let name = format!("{}.{}", frame.class, frame.method);
            path.push(locate(&name, frame.file.as_deref().unwrap_or(""), frame.line.unwrap_or(0)));
        }
        let labels = [("class", stack.class.as_str()), ("event", phrases::event(stack.event))];
        let labels = labels.map(|(key, text)| Label { key: string(key), text: string(text) }).into();
        samples.push(Sample { locations: path, values: vec![stack.count], labels });
    }

    let location = |(id, (function, line))| Location { id, lines: vec![Line { function, line }] };
    let profile = Profile {
        sample_types,
        samples,
        locations: (1..).zip(locations.values).map(location).collect(),
        functions: (1..).zip(functions.values).map(|(id, (name, file))| Function { id, name, file }).collect(),
        strings: strings.values,
    };
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&profile.encode_to_vec()).and_then(|()| gzip.finish()).expect("writing to memory cannot fail")
}
