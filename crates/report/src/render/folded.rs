//! Stacks in the collapsed format of flame graph tools: one a line, outermost frame first, then the count.

use std::collections::BTreeMap;

use super::{phrases, safe};
use crate::{Event, Stack};

/// The frames of a stack from the outside in, ending in the class that was hashed.
pub fn path(stack: &Stack) -> Vec<String> {
    let frames = stack.frames.iter().rev().map(|frame| match frame.line {
        Some(line) => format!("{}.{}:{line}", frame.class, frame.method),
        None => format!("{}.{}", frame.class, frame.method),
    });
    let cut = stack.truncated.then(|| "[truncated]".to_owned());
    cut.into_iter().chain(frames).chain([leaf(stack)]).collect()
}

pub fn leaf(stack: &Stack) -> String {
    match stack.event {
        Event::Assign => stack.class.clone(),
        event => format!("{} [{}]", stack.class, phrases::event(event)),
    }
}

pub fn render(stacks: &[Stack]) -> String {
    let mut counts = BTreeMap::<String, u64>::new();
    for stack in stacks {
        let names: Vec<String> = path(stack).iter().map(|name| safe(name).replace(';', ":")).collect();
        let count = counts.entry(names.join(";")).or_default();
        *count = count.saturating_add(stack.count);
    }
    counts.iter().map(|(line, count)| format!("{line} {count}\n")).collect()
}
