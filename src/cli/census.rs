//! `idhash census`

use std::cmp::Reverse;

use clap::{Args, ValueEnum};

use super::outcome::{Outcome, Status};
use super::output::{Format, OutputArguments};
use super::target::Target;
use crate::protocol::wire::Request;
use crate::report::{Body, Census, CensusClass};
use crate::vm::class_name;

const ROWS_ON_A_SCREEN: usize = 20;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Walk the heap in a forked copy of the JVM: a much shorter pause, for up to the heap's size in memory
    #[arg(long)]
    snapshot: bool,
    /// Collect garbage first, to count only live objects
    #[arg(long)]
    live: bool,
    /// The order of the classes; saving is what compact headers would save
    #[arg(long, value_name = "KEY", default_value = "bytes", ignore_case = true)]
    sort: Key,
    /// List only the first N classes, or with 0 all [default: 20 as text, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// List only classes whose name holds this text, or matches it if it has * wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    class: Vec<String>,
    #[command(flatten)]
    output: OutputArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Key {
    Bytes,
    #[value(alias = "count")]
    Instances,
    Hashed,
    Locked,
    Inflated,
    Saving,
    #[value(alias = "class")]
    Name,
}

pub fn run(arguments: Arguments) -> Outcome {
    let output = arguments.output.open()?;
    let mut report = arguments.target.ask(&Request::Census { snapshot: arguments.snapshot, live: arguments.live })?;
    if let Body::Census(found) = &mut report.body {
        let top = arguments.top.unwrap_or(if output.format == Format::Text { ROWS_ON_A_SCREEN } else { 0 });
        select(&mut found.census, &arguments.class, arguments.sort, top);
    }
    output.write(&report)?;
    Ok(Status::Done)
}

fn select(census: &mut Census, patterns: &[String], key: Key, top: usize) {
    if !patterns.is_empty() {
        census.classes.retain(|class| patterns.iter().any(|pattern| is_named(&class.name, pattern)));
        if census.classes.is_empty() {
            census.notes.push(format!("No class in the heap matches {}.", patterns.join(" or ")));
        }
    }
    let rank = |class: &CensusClass| match key {
        Key::Bytes => (class.bytes, class.instances),
        Key::Instances => (class.instances, class.bytes),
        Key::Hashed => (class.hashed.unwrap_or(0), class.bytes),
        Key::Locked => (class.locked.unwrap_or(0), class.bytes),
        Key::Inflated => (class.inflated.unwrap_or(0), class.bytes),
        Key::Saving => (class.compact_bytes.map_or(0, |compact| class.bytes.saturating_sub(compact)), class.bytes),
        Key::Name => (0, 0),
    };
    census.classes.sort_by(|a, b| (Reverse(rank(a)), &a.name).cmp(&(Reverse(rank(b)), &b.name)));
    if top > 0 {
        census.classes.truncate(top);
    }
}

fn is_named(name: &str, pattern: &str) -> bool {
    let (name, pattern) = (name.to_lowercase(), pattern.trim().to_lowercase());
    if pattern.contains('*') { class_name::fits(&name, &pattern) } else { name.contains(&pattern) }
}
