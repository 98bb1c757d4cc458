//! What the formats of `retained` say in the same words.

use std::collections::BTreeMap;

use super::phrases::{self, known};
use super::{bytes, count, counted, percent, safe};
use crate::{LoaderUse, Retained, RetainedClass, Retainer};

pub const NO_SUSPECT: &str = "No one place keeps as much as 5% of the reachable memory.";
const UNLISTED: &str = "(smaller holders)";

pub fn verdict(report: &Retained) -> String {
    let (totals, how) = (
        &report.totals,
        phrases::how_read(&report.origin, report.pause_ms),
    );
    format!(
        "{} in {} are strongly reachable ({how})",
        bytes(totals.bytes),
        counted(totals.objects, "object")
    )
}

pub fn suspect(suspect: &Retainer, report: &Retained) -> String {
    let verb = if suspect.shared_by.len() > 1 && suspect.name != suspect.shared_by[0] {
        "together keep"
    } else {
        "keeps"
    };
    let (size, share) = (
        bytes(suspect.bytes),
        percent(suspect.bytes, report.totals.bytes),
    );
    let mut sentence = format!(
        "{} {verb} {size} alive ({share}), in {}",
        suspect.name,
        counted(suspect.objects, "object")
    );
    if suspect.direct_bytes > 0 {
        sentence += &format!(", and {} of direct buffers", bytes(suspect.direct_bytes));
    }
    sentence + "."
}

/// The lines that follow a suspect's sentence.
pub fn details(suspect: &Retainer) -> Vec<String> {
    let mut lines = Vec::new();
    let class =
        |it: &RetainedClass| format!("{} {} ({})", count(it.instances), it.name, bytes(it.bytes));
    if !suspect.classes.is_empty() {
        lines.push(format!(
            "Mostly {}.",
            suspect
                .classes
                .iter()
                .map(class)
                .collect::<Vec<_>>()
                .join(", ")
        ));
    }
    if suspect.count > 1 {
        lines.push(format!(
            "That is the sum for {} of {}.",
            counted(suspect.count, "instance"),
            suspect.class
        ));
    }
    let unnamed = suspect
        .shared_by
        .iter()
        .filter(|other| !suspect.name.contains(*other));
    lines.extend(unnamed.map(|other| format!("Just now it is also held by {other}.")));
    lines
}

pub fn heap(report: &Retained) -> Vec<(&'static str, String)> {
    let totals = &report.totals;
    known([
        ("in use", totals.heap_bytes.map(bytes)),
        ("strongly reachable", Some(bytes(totals.bytes))),
        ("only softly", Some(bytes(totals.soft_bytes))),
        ("only weakly", Some(bytes(totals.weak_bytes))),
        (
            "awaiting finalization",
            Some(bytes(totals.finalizing_bytes)),
        ),
        (
            "garbage and filler",
            Some(totals.garbage_bytes.map_or("unknown".to_owned(), bytes)),
        ),
        ("accuracy", Some(accuracy(report))),
    ])
}

fn accuracy(report: &Retained) -> String {
    let (accuracy, uncertain) = (&report.accuracy, bytes(report.accuracy.uncertain_bytes));
    match (accuracy.one_moment, accuracy.uncertain_bytes) {
        (true, 0) => "of one moment".to_owned(),
        (true, _) => format!("of one moment; the roots of {uncertain} are uncertain"),
        (false, _) => format!(
            "the JVM ran on, through {}; a figure can be off by about {uncertain}, and by what changed holders meanwhile",
            counted(accuracy.collections, "collection")
        ),
    }
}

pub fn outside_heap(report: &Retained) -> Vec<(&'static str, String)> {
    let outside = &report.outside_heap;
    let stacks = outside
        .stack_bytes
        .map(|it| format!(", with {} of stack", bytes(it)))
        .unwrap_or_default();
    let heap = outside
        .heap_resident_bytes
        .map(|it| format!(", of which {} is heap", bytes(it)))
        .unwrap_or_default();
    known([
        (
            "resident",
            outside.resident_bytes.map(|it| bytes(it) + &heap),
        ),
        ("direct buffers", outside.direct_bytes.map(bytes)),
        ("mapped buffers", outside.mapped_bytes.map(bytes)),
        (
            "metaspace",
            outside
                .metaspace_bytes
                .map(|it| format!("at least {}", bytes(it))),
        ),
        ("threads", outside.threads.map(|it| count(it) + &stacks)),
        ("compiled code", outside.code_bytes.map(bytes)),
        ("libraries and files", outside.file_bytes.map(bytes)),
        ("unexplained", outside.unexplained_bytes.map(bytes)),
    ])
}

pub fn loader(loader: &LoaderUse) -> String {
    let name = loader
        .name
        .as_ref()
        .map(|name| format!(" '{name}'"))
        .unwrap_or_default();
    format!(
        "{}{name}",
        loader.class.as_deref().unwrap_or("the boot loader")
    )
}

/// `static App.cache: java.util.HashMap`.
pub fn label(holder: &Retainer) -> String {
    if holder.class.is_empty() {
        holder.name.clone()
    } else {
        format!("{}: {}", holder.name, holder.class)
    }
}

/// For each holder, the labels from the top down to it, with the bytes and objects that are in none of its children.
pub fn stacks(report: &Retained) -> BTreeMap<Vec<String>, [u64; 2]> {
    fn add(
        holders: &[Retainer],
        whole: [u64; 2],
        above: &mut Vec<String>,
        all: &mut BTreeMap<Vec<String>, [u64; 2]>,
    ) {
        let mut own = whole;
        for holder in holders {
            own = [
                own[0].saturating_sub(holder.bytes),
                own[1].saturating_sub(holder.objects),
            ];
            above.push(label(holder));
            add(&holder.children, [holder.bytes, holder.objects], above, all);
            above.pop();
        }
        if own[0] > 0 {
            let sum = all
                .entry(if above.is_empty() {
                    vec![UNLISTED.to_owned()]
                } else {
                    above.clone()
                })
                .or_default();
            *sum = [sum[0].saturating_add(own[0]), sum[1].saturating_add(own[1])];
        }
    }
    let mut all = BTreeMap::new();
    add(
        &report.holders,
        [report.totals.bytes, report.totals.objects],
        &mut Vec::new(),
        &mut all,
    );
    all
}

/// In the collapsed format of flame graph tools, by bytes.
pub fn folded(report: &Retained) -> String {
    let line = |(labels, [bytes, _]): (Vec<String>, [u64; 2])| {
        let names: Vec<String> = labels
            .iter()
            .map(|label| safe(label).replace(';', ":"))
            .collect();
        format!("{} {bytes}\n", names.join(";"))
    };
    stacks(report).into_iter().map(line).collect()
}
