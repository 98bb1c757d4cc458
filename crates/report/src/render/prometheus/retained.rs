//! The metrics of `retained`.

use std::collections::BTreeMap;

use super::Metrics;
use crate::{Retained, Retainer};

const MAX_HOLDERS: usize = 20;

pub(super) fn metrics(report: &Retained) -> Metrics {
    let mut metrics = Metrics::new("retained", &report.vm, &report.origin, report.pause_ms);
    let (totals, outside) = (&report.totals, &report.outside_heap);
    let heap = [
        ("strong", Some(totals.bytes)),
        ("soft", Some(totals.soft_bytes)),
        ("weak", Some(totals.weak_bytes)),
        ("finalizing", Some(totals.finalizing_bytes)),
        ("garbage", totals.garbage_bytes),
    ];
    metrics.gauges(
        "heap_bytes",
        "The heap, by how firmly it is held.",
        "held",
        known(heap),
    );
    metrics.gauge(
        "uncertain_bytes",
        "About how far a figure can be off.",
        Some(report.accuracy.uncertain_bytes),
    );
    metrics.gauges(
        "holder_bytes",
        "What each of the top holders keeps alive.",
        "holder",
        by_name(&report.holders),
    );
    metrics.gauges(
        "suspect_bytes",
        "What each suspect keeps alive.",
        "holder",
        by_name(&report.suspects),
    );
    let parts = [
        ("direct", outside.direct_bytes),
        ("mapped", outside.mapped_bytes),
        ("metaspace", outside.metaspace_bytes),
        ("stacks", outside.stack_bytes),
        ("code", outside.code_bytes),
        ("files", outside.file_bytes),
        ("unexplained", outside.unexplained_bytes),
    ];
    metrics.gauges(
        "outside_heap_bytes",
        "The memory outside the heap.",
        "part",
        known(parts),
    );
    metrics.gauge(
        "resident_bytes",
        "The resident size of the process.",
        outside.resident_bytes,
    );
    metrics.gauge(
        "threads",
        "The Java threads that are not virtual.",
        outside.threads,
    );
    metrics
}

fn known<const N: usize>(series: [(&str, Option<u64>); N]) -> impl Iterator<Item = (&str, u64)> {
    series
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
}

/// One name can stand for objects of several classes, and a series must be there only once.
fn by_name(holders: &[Retainer]) -> BTreeMap<&str, u64> {
    let mut sums = BTreeMap::<&str, u64>::new();
    for holder in holders {
        if sums.len() < MAX_HOLDERS || sums.contains_key(holder.name.as_str()) {
            let sum = sums.entry(&holder.name).or_default();
            *sum = sum.saturating_add(holder.bytes);
        }
    }
    sums
}
