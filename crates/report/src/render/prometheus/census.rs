//! The series of `census`.

use std::collections::{BTreeMap, BTreeSet};

use super::Metrics;
use crate::{CensusClass, CensusReport};
use idhash_header::vm::class_name;

/// Whatever `--top` asks for.
const MOST_CLASSES: usize = 500;

pub fn metrics(CensusReport { vm, origin, census }: &CensusReport) -> Metrics {
    let mut metrics = Metrics::new("census", vm, origin, census.pause_ms);
    let totals = &census.totals;
    let reachable_only = census.is_reachable_only(vm).map(u64::from);
    for (name, help, value) in [
        ("objects", "Objects in the heap.", Some(totals.instances)),
        (
            "bytes",
            "Bytes that those objects take.",
            Some(totals.bytes),
        ),
        (
            "classes",
            "Classes that have objects.",
            Some(totals.classes),
        ),
        (
            "reachable_only",
            "1 if no dead object was counted, else 0.",
            reachable_only,
        ),
        (
            "header_bytes",
            "Bytes in object headers.",
            Some(totals.header_bytes),
        ),
        (
            "padding_bytes",
            "Bytes lost to alignment.",
            Some(totals.padding_bytes),
        ),
        (
            "skipped_bytes",
            "Bytes of heap that could not be parsed.",
            Some(census.skipped_bytes),
        ),
        (
            "truncated",
            "1 if only a part of the heap was counted, else 0.",
            Some(census.truncated.into()),
        ),
        (
            "hashed_objects",
            "Objects that have an identity hash.",
            totals.hashed,
        ),
        (
            "locked_objects",
            "Objects whose lock is held.",
            totals.locked,
        ),
        (
            "inflated_objects",
            "Objects that have a monitor.",
            totals.inflated,
        ),
        (
            "monitor_bytes",
            "Native memory in monitors.",
            totals.monitor_bytes,
        ),
        (
            "shared_hash_pairs",
            "Pairs of objects with one identity hash.",
            census.duplicates.as_ref().map(|it| it.pairs),
        ),
    ] {
        metrics.gauge(name, help, value);
    }
    let estimates: BTreeMap<_, _> = census
        .estimates
        .iter()
        .map(|it| (&it.name, it.bytes))
        .collect();
    metrics.gauges(
        "estimated_bytes",
        "Bytes that the objects would take under a setting.",
        "setting",
        estimates,
    );

    let named = by_name(&census.classes);
    let sums = |figure: fn(&CensusClass) -> Option<u64>| {
        let sum = move |all: &[&CensusClass]| {
            all.iter()
                .try_fold(0_u64, |sum, it| sum.checked_add(figure(it)?))
        };
        named
            .iter()
            .filter_map(move |(name, classes)| Some((name, sum(classes)?)))
    };
    metrics.gauges(
        "class_objects",
        "Objects of a class.",
        "class",
        sums(|it| Some(it.instances)),
    );
    metrics.gauges(
        "class_bytes",
        "Bytes in the objects of a class.",
        "class",
        sums(|it| Some(it.bytes)),
    );
    metrics.gauges(
        "class_hashed_objects",
        "Hashed objects of a class.",
        "class",
        sums(|it| it.hashed),
    );
    if census.has_loaders() {
        let loaders = |classes: &[&CensusClass]| {
            classes
                .iter()
                .map(|it| &it.loader)
                .collect::<BTreeSet<_>>()
                .len()
        };
        let series = named
            .iter()
            .map(|(name, classes)| (name, loaders(classes) as u64));
        metrics.gauges(
            "class_loaders",
            "Loaders whose class of this name has objects.",
            "class",
            series,
        );
    }
    metrics
}

/// A loader's id and a lambda's address change with each deployment, and as labels would make series without end.
fn by_name(classes: &[CensusClass]) -> BTreeMap<String, Vec<&CensusClass>> {
    let mut named: BTreeMap<String, Vec<&CensusClass>> = BTreeMap::new();
    for class in classes {
        let name = class_name::stable(&class.name);
        if named.len() < MOST_CLASSES || named.contains_key(&name) {
            named.entry(name).or_default().push(class);
        }
    }
    named
}
