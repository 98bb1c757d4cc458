//! What the text and HTML of a diff say in the same words.

use super::census::{duration, labels};
use super::phrases::{self, known};
use super::{bytes, count, counted};
use crate::{Diff, DiffSide, HolderChange};

pub fn facts(diff: &Diff) -> Vec<(&'static str, String)> {
    let side = |side: &DiffSide| {
        let time = side
            .origin
            .taken_at
            .as_ref()
            .map(|time| format!(", at {time}"))
            .unwrap_or_default();
        format!(
            "{} in {}{time}",
            counted(side.instances, "object"),
            bytes(side.bytes)
        )
    };
    let totals = &diff.totals;
    let hashed = totals
        .hashed
        .map(|hashed| format!(", {} hashed", signed(hashed, count)))
        .unwrap_or_default();
    let time = diff
        .seconds
        .map(|it| format!(", in {}", duration((it.abs() * 1000.0) as u64)))
        .unwrap_or_default();
    let change = format!(
        "{} objects, {}{hashed}{time}",
        signed(totals.instances, count),
        signed(totals.bytes, bytes)
    );
    let old_jvm = phrases::process(&diff.old.vm);
    known([
        (
            "old JVM",
            (old_jvm != phrases::process(&diff.new.vm)).then_some(old_jvm),
        ),
        ("old", Some(side(&diff.old))),
        ("new", Some(side(&diff.new))),
        ("change", Some(change)),
    ])
}

pub fn title(diff: &Diff) -> String {
    if let Some(holders) = &diff.holders {
        return format!(
            "Holders that changed ({} of {})",
            count(holders.len() as u64),
            count(diff.changed)
        );
    }
    format!(
        "Classes that changed ({} of {})",
        count(diff.classes.len() as u64),
        count(diff.changed)
    )
}

/// The headings of the columns of numbers.
pub fn headings(diff: &Diff) -> Vec<&'static str> {
    let hashed = diff.totals.hashed.map(|_| ">hashed");
    [">bytes", ">instances"]
        .into_iter()
        .chain(hashed)
        .chain([">bytes now", ">instances now"])
        .collect()
}

/// For each class, its numbers and its label.
pub fn rows(diff: &Diff) -> impl Iterator<Item = (Vec<String>, String)> {
    let numbers = diff.classes.iter().map(|class| {
        let hashed = diff.totals.hashed.map(|_| class.change.hashed.unwrap_or(0));
        let changes = [class.change.bytes, class.change.instances]
            .into_iter()
            .chain(hashed);
        changes
            .map(|change| signed(change, count))
            .chain([class.bytes_now, class.instances_now].map(count))
            .collect()
    });
    numbers.zip(labels(
        diff.classes
            .iter()
            .map(|class| (class.name.as_str(), &class.loader)),
    ))
}

/// `+60.0 MiB and +450 objects in static App.cache, which keeps 180.0 MiB now`.
pub fn holder(holder: &HolderChange) -> String {
    let direct = match holder.direct_bytes {
        0 => String::new(),
        change => format!(", and {} of direct buffers,", signed(change, bytes)),
    };
    let (size, objects) = (signed(holder.bytes, bytes), signed(holder.objects, count));
    format!(
        "{size} and {objects} objects{direct} in {}, which keeps {} now",
        holder.name,
        bytes(holder.bytes_now)
    )
}

/// What to do next, if something grew.
pub fn next_step(diff: &Diff) -> Option<String> {
    let pid = diff
        .new
        .vm
        .reachable_pid()
        .map_or("PID".to_owned(), |pid| pid.to_string());
    let has_grown = diff.classes.iter().any(|class| class.change.bytes > 0);
    has_grown.then(|| {
        format!("To see who holds the bytes: idhash retained {pid}. For one class: idhash find {pid} --class NAME")
    })
}

fn signed(change: i64, unit: fn(u64) -> String) -> String {
    format!(
        "{}{}",
        ["-", "", "+"][(change.signum() + 1) as usize],
        unit(change.unsigned_abs())
    )
}
