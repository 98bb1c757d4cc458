//! What the text and HTML of a census say in the same words.

use std::collections::HashSet;

use super::phrases::{self, known, saving};
use super::{bytes, count, counted, percent};
use crate::{Census, CensusClass, Duplicates, Loader, Origin, Vm};
use idhash_header::vm::class_name;

pub const PROPOSAL: &str = "a proposal that no JDK has yet";
pub const ESTIMATE_TITLE: &str = "The same objects in a JVM with other flags";
pub const WIDE_REFERENCES: &str =
    "ZGC always has wide references. So has a heap of 32 GB, or with 16-byte alignment 64 GB.";
pub const ESTIMATE_HEADINGS: [&str; 5] = ["setting", ">heap", "change", "flags", "needs"];

fn scope(census: &Census, vm: &Vm) -> &'static str {
    match census.is_reachable_only(vm) {
        Some(true) if census.live == Some(true) => "live, after a collection",
        Some(true) => "reachable objects only",
        Some(false) => "dead ones included",
        None => "all that the dump holds",
    }
}

/// The totals of a census, as labels and values.
pub fn facts(census: &Census, vm: &Vm, origin: &Origin) -> Vec<(&'static str, String)> {
    let totals = &census.totals;
    let share = |part| format!("{} ({})", bytes(part), percent(part, totals.bytes));
    let classes = counted(totals.classes, "class");
    let objects = format!(
        "{} of {classes}, {} ({})",
        count(totals.instances),
        bytes(totals.bytes),
        scope(census, vm)
    );
    let monitors = match (totals.monitors, totals.monitor_bytes) {
        (Some(monitors), Some(native)) => {
            format!(
                "; {} in {} of native memory",
                counted(monitors, "monitor"),
                bytes(native)
            )
        }
        (Some(monitors), None) => format!("; {}", counted(monitors, "monitor")),
        (None, _) => String::new(),
    };
    let locks = |(held, inflated)| {
        format!(
            "{} held, {} inflated{monitors}",
            count(held),
            count(inflated)
        )
    };
    let sharing = |it: &Duplicates| {
        format!(
            "{}, where chance gives {:.1}",
            counted(it.pairs, "pair"),
            it.expected_pairs
        )
    };
    let pause = if census.pause_ms > 0.0 {
        format!("{:.1} ms", census.pause_ms)
    } else {
        "none".to_owned()
    };
    let skipped = format!(
        "{} could not be parsed as objects",
        bytes(census.skipped_bytes)
    );
    known([
        (
            "incomplete",
            census
                .truncated
                .then(|| "only a part of the heap is counted; the notes say why".to_owned()),
        ),
        ("objects", Some(objects)),
        (
            "overhead",
            Some(format!(
                "headers {}, padding {}",
                share(totals.header_bytes),
                share(totals.padding_bytes)
            )),
        ),
        (
            "hashed",
            totals
                .hashed
                .map(|hashed| format!("{} ({})", count(hashed), percent(hashed, totals.instances))),
        ),
        ("sharing a hash", census.duplicates.as_ref().map(sharing)),
        ("locks", totals.locked.zip(totals.inflated).map(locks)),
        (
            "taken",
            origin.taken_at.as_ref().map(|time| taken(time, vm)),
        ),
        ("read", Some(census.method.clone())),
        ("pause", totals.hashed.map(|_| pause)),
        ("skipped", (census.skipped_bytes > 0).then_some(skipped)),
    ])
}

fn taken(time: &str, vm: &Vm) -> String {
    match vm.uptime_ms {
        Some(uptime) => format!("{time}, {} after the JVM started", duration(uptime)),
        None => time.to_owned(),
    }
}

/// `0.4 s`, `12m 5s`, `3days 4h 2m`.
pub fn duration(milliseconds: u64) -> String {
    let seconds = match milliseconds {
        ..60_000 => return format!("{:.1} s", milliseconds as f64 / 1000.0),
        60_000..3_600_000 => milliseconds / 1000,
        _ => milliseconds / 60_000 * 60,
    };
    humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string()
}

/// The rows under [`ESTIMATE_HEADINGS`].
pub fn estimates(census: &Census, vm: &Vm) -> Vec<Vec<String>> {
    let now = census.totals.bytes;
    let row = |name: &str, then: u64, current: bool, flags: &str, needs: String| {
        let change = if current {
            "already on".to_owned()
        } else {
            saving(now, then)
        };
        vec![
            name.to_owned(),
            bytes(then),
            change,
            flags.to_owned(),
            needs,
        ]
    };
    let needs = |jdk: u32| {
        if jdk <= 8 {
            "any JDK".to_owned()
        } else {
            format!("JDK {jdk} or later")
        }
    };
    let mut rows: Vec<_> = census
        .estimates
        .iter()
        .map(|it| row(&it.name, it.bytes, it.current, &it.flags, needs(it.jdk)))
        .collect();
    if rows.is_empty() {
        // The one estimate that release 0.1.0 made.
        let flag = "-XX:+UseCompactObjectHeaders";
        rows.push(row(
            "compact headers",
            census.totals.compact_bytes,
            vm.compact_headers,
            flag,
            needs(25),
        ));
    }
    if let Some(projected) = census.totals.projected_bytes {
        rows.push(row(
            "4-byte headers",
            projected,
            false,
            "none",
            PROPOSAL.to_owned(),
        ));
    }
    rows
}

/// Why hashes are shared far more often than by chance, where the JVM's settings or the classes tell.
pub fn why_shared(duplicates: &Duplicates, vm: &Vm) -> Option<String> {
    let by_chance = duplicates.expected_pairs + 3.0 * duplicates.expected_pairs.sqrt();
    if duplicates.pairs as f64 <= by_chance {
        return None;
    }
    let is_of_jdk = duplicates
        .groups
        .iter()
        .any(|group| group.classes.iter().any(|name| class_name::is_of_jdk(name)));
    match vm.strategy? {
        2 => Some("With -XX:hashCode=2, every object gets the hash 1.".to_owned()),
        1 | 4 => Some(
            "This -XX:hashCode makes a hash from the object's address, and addresses are reused."
                .to_owned(),
        ),
        _ => is_of_jdk.then(|| ARCHIVED_HASHES.to_owned()),
    }
}

const ARCHIVED_HASHES: &str = "Such pairs are normal where one object is the JDK's. Objects from its class \
    archive (CDS) were hashed when the archive was made, and each JVM draws the same first hashes again.";

/// What a reader would take for a class of the application's.
pub fn filler(classes: &[CensusClass]) -> Option<String> {
    let filler = classes
        .iter()
        .find(|class| class_name::is_filler_array(&class.name))?;
    Some(format!(
        "{} is unused space, which the collector fills with arrays.",
        filler.name
    ))
}

/// These collectors leave the age in every header at 0.
pub fn has_ages(census: &Census, vm: &Vm) -> bool {
    let keeps_none = matches!(
        vm.collector.as_deref(),
        Some("ZGC" | "Shenandoah" | "Epsilon")
    );
    census.totals.hashed.is_some()
        && (!keeps_none
            || census
                .totals
                .ages
                .iter()
                .skip(1)
                .any(|&objects| objects > 0))
}

/// `0: 90.0%, 1: 10.0%`.
pub fn ages(ages: &[u64], instances: u64) -> String {
    let present = ages.iter().enumerate().filter(|(_, objects)| **objects > 0);
    let shares: Vec<String> = present
        .map(|(age, objects)| format!("{age}: {}", percent(*objects, instances)))
        .collect();
    if shares.is_empty() {
        "unknown".to_owned()
    } else {
        shares.join(", ")
    }
}

pub fn mean_age(class: &CensusClass) -> String {
    class
        .mean_age()
        .map_or("?".to_owned(), |age| format!("{age:.1}"))
}

/// In bytes.
pub fn compact_saving(class: &CensusClass) -> String {
    match class.compact_bytes {
        Some(compact) if compact > class.bytes => format!("-{}", count(compact - class.bytes)),
        Some(compact) => count(class.bytes - compact),
        None => "?".to_owned(),
    }
}

/// The name of each class, with its loader if the list has that name twice or the loader is not one of the JDK's.
pub fn labels<'c>(
    classes: impl Iterator<Item = (&'c str, &'c Option<Loader>)> + Clone,
) -> Vec<String> {
    let mut seen = HashSet::new();
    let twice: HashSet<&str> = classes
        .clone()
        .map(|(name, _)| name)
        .filter(|name| !seen.insert(*name))
        .collect();
    let is_built_in = |loader: &Loader| {
        loader.class.starts_with("jdk.internal.") || loader.class.starts_with("sun.")
    };
    let label = |(name, loader): (&str, &Option<Loader>)| match loader {
        Some(loader) if twice.contains(name) || !is_built_in(loader) => {
            format!("{name} ({})", phrases::loader(loader))
        }
        _ => name.to_owned(),
    };
    classes.map(label).collect()
}

pub fn class_labels(classes: &[CensusClass]) -> Vec<String> {
    labels(
        classes
            .iter()
            .map(|class| (class.name.as_str(), &class.loader)),
    )
}
