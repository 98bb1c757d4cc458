//! Stacks as a flame graph, with the outermost frames on top.

use maud::{Markup, html};

use crate::render::percent;
use idhash_header::vm::class_name;

/// Frames narrower than this share of the whole are left out.
const NARROWEST: f64 = 1e-4;

/// Neighbouring stacks that agree down to this frame.
struct Span<'a> {
    name: &'a str,
    start: u64,
    is_class: bool,
}

/// Each path has its frames from the outside in, then a class, and a weight that `unit` spells.
pub fn graph(mut paths: Vec<(Vec<String>, u64)>, unit: fn(u64) -> String) -> Markup {
    paths.sort();
    let total = paths
        .iter()
        .fold(0u64, |total, (_, count)| total.saturating_add(*count));

    let mut open = vec![Span {
        name: "all",
        start: 0,
        is_class: false,
    }];
    let (mut frames, mut rows, mut position) = (Vec::new(), 0, 0u64);
    let mut close = |open: &mut Vec<Span>, keep: usize, end: u64| {
        for (depth, span) in (keep..).zip(open.drain(keep..)) {
            if (end - span.start) as f64 > NARROWEST * total as f64 {
                frames.push(frame(&span, depth, end - span.start, total, unit));
                rows = rows.max(depth + 1);
            }
        }
    };
    for (path, count) in &paths {
        let shared = open[1..]
            .iter()
            .zip(path)
            .take_while(|(span, name)| span.name == *name)
            .count();
        close(&mut open, shared + 1, position);
        let span = |(depth, name)| Span {
            name,
            start: position,
            is_class: depth + 1 == path.len(),
        };
        open.extend(
            path.iter()
                .map(String::as_str)
                .enumerate()
                .skip(shared)
                .map(span),
        );
        position = position.saturating_add(*count);
    }
    close(&mut open, 0, position);
    html! { div.flame style={ "--rows:" (rows) } { @for frame in frames { (frame) } } }
}

fn frame(span: &Span, depth: usize, weight: u64, total: u64, unit: fn(u64) -> String) -> Markup {
    let share = |part: u64| part as f64 / total as f64;
    let colour = if span.is_class {
        "c0"
    } else if depth == 0 || class_name::is_of_jdk(span.name) {
        "c5"
    } else {
        "c2"
    };
    let place = format!(
        "--x:{:.6};--w:{:.6};--row:{depth}",
        share(span.start),
        share(weight)
    );
    let title = format!(
        "{}: {} ({})",
        span.name,
        unit(weight),
        percent(weight, total)
    );
    html! { button class=(colour) style=(place) title=(title) { (without_package(span.name)) } }
}

/// Most frames are too narrow for more than the start of a name.
fn without_package(name: &str) -> &str {
    let mut starts = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
    let is_class = |rest: &&str| rest.starts_with(char::is_uppercase);
    Some(name)
        .filter(is_class)
        .or_else(|| starts.find(is_class))
        .unwrap_or(name)
}
