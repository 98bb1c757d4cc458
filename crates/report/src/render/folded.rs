//! Stacks in the collapsed format of flame graph tools: one a line, outermost frame first, then the count.

use std::collections::BTreeMap;

use super::{phrases, safe};
use crate::{Event, Frame, Stack};

/// The frames of a stack from the outside in, ending in the class that was hashed.
pub fn path(stack: &Stack) -> Vec<String> {
    let frames = stack.frames.iter().rev().map(frame);
    let cut = stack.truncated.then(|| "[truncated]".to_owned());
    cut.into_iter().chain(frames).chain([leaf(stack)]).collect()
}

pub fn frame(frame: &Frame) -> String {
    match frame.line {
        Some(line) => format!("{}.{}:{line}", frame.class, frame.method),
        None => format!("{}.{}", frame.class, frame.method),
    }
}

pub fn leaf(stack: &Stack) -> String {
    match stack.event {
        Event::Assign => stack.class.clone(),
        event => format!("{} [{}]", stack.class, phrases::event(event)),
    }
}

pub fn render(stacks: &[Stack]) -> String {
    lines(stacks.iter().map(|stack| (path(stack), stack.count)))
}

pub fn lines(paths: impl Iterator<Item = (Vec<String>, u64)>) -> String {
    let mut counts = BTreeMap::<String, u64>::new();
    for (path, weight) in paths {
        let names: Vec<String> = path
            .iter()
            .map(|name| safe(name).replace(';', ":"))
            .collect();
        let count = counts.entry(names.join(";")).or_default();
        *count = count.saturating_add(weight);
    }
    counts
        .iter()
        .map(|(line, count)| format!("{line} {count}\n"))
        .collect()
}
