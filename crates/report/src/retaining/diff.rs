//! Which holders grew between two reports of `retained`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::piles::piles;
use crate::{Change, Diff, DiffSide, HolderChange, Retained, Retainer};

/// A report lists the holders down to one part in so many of its heap, so a smaller change may be none.
pub const LISTED_PARTS: u64 = 1000;

pub fn between(old: &Retained, new: &Retained) -> Diff {
    let least = old.totals.bytes.max(new.totals.bytes) / LISTED_PARTS;
    let (old_holders, new_holders) = (Vec::from_iter(&old.holders), Vec::from_iter(&new.holders));
    let mut changes: BTreeMap<String, HolderChange> = BTreeMap::new();
    for sign in [1, -1] {
        let mut figures = Vec::new();
        let tree = gains(&old_holders, &new_holders, sign, &mut figures);
        for pile in piles(&tree, Retainer::memory, least) {
            let change = &figures[pile.objects as usize];
            changes
                .entry(key(pile))
                .and_modify(|known| add(known, change))
                .or_insert_with(|| change.clone());
        }
    }
    let growth = |change: &HolderChange| change.bytes.saturating_add(change.direct_bytes);
    let mut holders: Vec<HolderChange> = changes
        .into_values()
        .filter(|it| growth(it).unsigned_abs() > least)
        .collect();
    holders.sort_by_key(|change| Reverse(growth(change)));

    let seconds = new.origin.seconds_since(&old.origin);
    let pids = old.vm.reachable_pid().zip(new.vm.reachable_pid());
    let notes = [
        (
            seconds.is_some_and(|it| it < 0.0),
            "The first report is the later one, so what grew shows as shrinking.",
        ),
        (
            pids.is_some_and(|(old, new)| old != new),
            "The reports are of different processes.",
        ),
        (
            is_cut(old) || is_cut(new),
            "A report was saved with --top, so a holder that it leaves out counts as empty.",
        ),
    ];
    Diff {
        old: side(old),
        new: side(new),
        seconds,
        totals: Change {
            instances: minus(new.totals.objects, old.totals.objects),
            bytes: minus(new.totals.bytes, old.totals.bytes),
            hashed: None,
        },
        changed: holders.len() as u64,
        classes: Vec::new(),
        holders: Some(holders),
        notes: notes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, note)| note.to_owned())
            .collect(),
    }
}

/// What a report says once `--top` has left out some of its holders.
pub const CUT_NOTE: &str = "Only the largest holders are listed, as --top has asked.";

fn is_cut(report: &Retained) -> bool {
    report.notes.iter().any(|note| note == CUT_NOTE)
}

fn side(report: &Retained) -> DiffSide {
    let (vm, origin) = (report.vm.clone(), report.origin.clone());
    DiffSide {
        vm,
        origin,
        reachable_only: Some(true),
        instances: report.totals.objects,
        bytes: report.totals.bytes,
    }
}

fn minus(new: u64, old: u64) -> i64 {
    new.wrapping_sub(old) as i64
}

fn add(sum: &mut HolderChange, other: &HolderChange) {
    sum.bytes = sum.bytes.saturating_add(other.bytes);
    sum.objects = sum.objects.saturating_add(other.objects);
    sum.direct_bytes = sum.direct_bytes.saturating_add(other.direct_bytes);
    sum.bytes_now = sum.bytes_now.saturating_add(other.bytes_now);
}

/// What stays the same about a holder while others come to share its objects, and threads come and go.
fn key(holder: &Retainer) -> String {
    let name = holder.shared_by.first().unwrap_or(&holder.name);
    match name.split_once('"') {
        Some((before, thread)) => {
            before.to_owned() + &thread.replace(|c: char| c.is_ascii_digit() || c == '*', "")
        }
        None => name.clone(),
    }
}

fn children<'h>(holders: &[&'h Retainer]) -> Vec<&'h Retainer> {
    holders.iter().flat_map(|holder| &holder.children).collect()
}

/// The tree of what has grown, or with a `sign` of -1 of what has shrunk. In place of its objects, each holder there has
/// the position of its change in `figures`.
fn gains(
    old: &[&Retainer],
    new: &[&Retainer],
    sign: i64,
    figures: &mut Vec<HolderChange>,
) -> Vec<Retainer> {
    let mut positions = HashMap::new();
    let mut pairs: Vec<[Vec<&Retainer>; 2]> = Vec::new();
    for (side, holders) in [old, new].into_iter().enumerate() {
        for &holder in holders {
            let position = *positions
                .entry((key(holder), &holder.class))
                .or_insert(pairs.len());
            pairs.resize_with(pairs.len().max(position + 1), Default::default);
            pairs[position][side].push(holder);
        }
    }
    let mut tree = Vec::new();
    for [old, new] in pairs {
        let sum = |holders: &[&Retainer], figure: fn(&Retainer) -> u64| {
            holders
                .iter()
                .map(|holder| figure(holder))
                .fold(0, u64::saturating_add)
        };
        let change = |figure: fn(&Retainer) -> u64| minus(sum(&new, figure), sum(&old, figure));
        let gain = |figure: fn(&Retainer) -> u64| change(figure).saturating_mul(sign).max(0) as u64;
        let Some(&holder) = new
            .first()
            .or(old.first())
            .filter(|_| gain(Retainer::memory) > 0)
        else {
            continue;
        };
        let children = gains(&children(&old), &children(&new), sign, figures);
        tree.push(Retainer {
            name: holder.name.clone(),
            class: holder.class.clone(),
            bytes: gain(Retainer::memory),
            objects: figures.len() as u64,
            // Where as many holders have grown as there were before, the pile lies further down.
            count: gain(|it| it.count).max(1),
            owner: holder.owner,
            shared_by: holder.shared_by.clone(),
            class_loader: holder.class_loader,
            children,
            ..Retainer::default()
        });
        figures.push(HolderChange {
            name: holder.name.clone(),
            path: holder.path.clone(),
            bytes: change(|it| it.bytes),
            objects: change(|it| it.objects),
            direct_bytes: change(|it| it.direct_bytes),
            bytes_now: sum(&new, |it| it.bytes),
        });
    }
    tree
}
