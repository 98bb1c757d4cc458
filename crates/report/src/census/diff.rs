//! What changed between two censuses.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{
    Census, CensusClass, CensusReport, Change, ClassChange, Diff, DiffSide, Filler, Loader, Via, Vm,
};
use idhash_header::vm::class_name;
use idhash_header::vm::release::Release;

const INTS: &str = "int[]";

#[derive(Clone, Copy, Default)]
struct Figures {
    instances: u64,
    bytes: u64,
    hashed: u64,
}

impl Figures {
    fn of_class(class: &CensusClass) -> Figures {
        Figures {
            instances: class.instances,
            bytes: class.bytes,
            hashed: class.hashed.unwrap_or(0),
        }
    }

    fn of_heap(Census { totals, .. }: &Census) -> Figures {
        Figures {
            instances: totals.instances,
            bytes: totals.bytes,
            hashed: totals.hashed.unwrap_or(0),
        }
    }

    fn plus(self, more: Figures) -> Figures {
        Figures {
            instances: self.instances.saturating_add(more.instances),
            bytes: self.bytes.saturating_add(more.bytes),
            hashed: self.hashed.saturating_add(more.hashed),
        }
    }

    fn since(self, old: Figures, has_hashes: bool) -> Change {
        let minus = |new: u64, old: u64| {
            (i128::from(new) - i128::from(old)).clamp(i64::MIN.into(), i64::MAX.into())
        };
        Change {
            instances: minus(self.instances, old.instances) as i64,
            bytes: minus(self.bytes, old.bytes) as i64,
            hashed: has_hashes.then(|| minus(self.hashed, old.hashed) as i64),
        }
    }
}

/// A class's name and loader.
type Identity = (String, Option<Loader>);

/// A class, with its figures in the old census and in the new one.
type Row = (Identity, [Option<Figures>; 2]);

pub fn between(old: &CensusReport, new: &CensusReport) -> Diff {
    let (old, new) = (&without_filler(old), &without_filler(new));
    let censuses = [&old.census, &new.census];
    let has_loaders = censuses.iter().all(|census| census.has_loaders());
    let has_hashes = censuses.iter().all(|census| census.totals.hashed.is_some());
    let is_cut = censuses.map(|census| (census.classes.len() as u64) < census.totals.classes);

    let mut alike: BTreeMap<Identity, BTreeMap<Identity, [Option<Figures>; 2]>> = BTreeMap::new();
    for (side, census) in censuses.into_iter().enumerate() {
        for class in &census.classes {
            let identity = (
                class.name.clone(),
                class.loader.clone().filter(|_| has_loaders),
            );
            let figures = &mut alike
                .entry(lasting(&identity))
                .or_default()
                .entry(identity)
                .or_default()[side];
            *figures = Some(figures.unwrap_or_default().plus(Figures::of_class(class)));
        }
    }
    let rows = alike
        .into_iter()
        .flat_map(|(lasting, rows)| paired(lasting, rows.into_iter().collect()));
    // A class that a cut report lacks may well be in its heap.
    let (known, unknown): (Vec<Row>, Vec<Row>) = rows.partition(|(_, sides)| {
        sides
            .iter()
            .zip(is_cut)
            .all(|(figures, is_cut)| figures.is_some() || !is_cut)
    });

    let change = |((name, loader), sides): Row| {
        let [before, now] = sides.map(Option::unwrap_or_default);
        let change = now.since(before, has_hashes);
        let has_changed = [change.instances, change.bytes, change.hashed.unwrap_or(0)] != [0; 3];
        has_changed.then_some(ClassChange {
            name,
            loader,
            change,
            instances_now: now.instances,
            bytes_now: now.bytes,
        })
    };
    let mut classes: Vec<ClassChange> = known.into_iter().filter_map(change).collect();
    classes.sort_by_key(|class| Reverse((class.change.bytes, class.change.instances)));

    let seconds = new.origin.seconds_since(&old.origin);
    let mut notes = notes(old, new, seconds);
    if classes
        .first()
        .is_some_and(|class| class.name == INTS && class.change.bytes > 0)
        && [old, new].into_iter().any(may_hide_filler)
    {
        notes.push(
            "Some of int[] may be unused space, which a heap dump and JDKs before 19 do not tell from the application's arrays."
                .to_owned(),
        );
    }
    if is_cut.contains(&true) {
        notes.push(format!(
            "A report was saved with --top or --class, so {} classes that only the other one lists are left out.",
            unknown.len()
        ));
    }
    Diff {
        old: side(old),
        new: side(new),
        seconds,
        totals: Figures::of_heap(&new.census).since(Figures::of_heap(&old.census), has_hashes),
        changed: classes.len() as u64,
        classes,
        holders: None,
        notes,
    }
}

/// The collector plugs unused heap with objects, which come and go whatever the application does.
fn without_filler(report: &CensusReport) -> CensusReport {
    let mut report = report.clone();
    let Census {
        totals,
        classes,
        filler_ints,
        ..
    } = &mut report.census;
    for class in classes.iter_mut() {
        let filler = match class.name.as_str() {
            INTS => *filler_ints,
            name if class_name::is_filler(name) => Filler {
                instances: class.instances,
                bytes: class.bytes,
            },
            _ => continue,
        };
        for (instances, bytes) in [
            (&mut class.instances, &mut class.bytes),
            (&mut totals.instances, &mut totals.bytes),
        ] {
            *instances = instances.saturating_sub(filler.instances);
            *bytes = bytes.saturating_sub(filler.bytes);
        }
    }
    report
}

fn may_hide_filler(report: &CensusReport) -> bool {
    let names_filler = report
        .vm
        .version
        .parse()
        .is_ok_and(|Release(release)| release >= 19);
    !names_filler || report.origin.via == Some(Via::Hprof)
}

/// Without what a restart or a collection can change: a lambda's number and address, and a loader's id.
fn lasting((name, loader): &Identity) -> Identity {
    (
        class_name::stable(name),
        loader.clone().map(|loader| Loader {
            id: Loader::SEVERAL.to_owned(),
            ..loader
        }),
    )
}

/// Of rows that differ only in what does not last, those that each census has alone are taken for the same classes.
fn paired(lasting: Identity, rows: Vec<Row>) -> Vec<Row> {
    let (mut paired, single): (Vec<Row>, Vec<Row>) = rows
        .into_iter()
        .partition(|(_, it)| it.iter().all(Option::is_some));
    let sums = [0, 1].map(|side| {
        single
            .iter()
            .filter_map(|(_, sides)| sides[side])
            .reduce(Figures::plus)
    });
    if sums.iter().any(Option::is_none) {
        paired.extend(single);
        return paired;
    }
    let new: Vec<&Identity> = single
        .iter()
        .filter(|(_, sides)| sides[1].is_some())
        .map(|row| &row.0)
        .collect();
    let (name, loader) = new[0];
    let name = if new.iter().all(|other| other.0 == *name) {
        name.clone()
    } else {
        lasting.0
    };
    let loader = if new.iter().all(|other| other.1 == *loader) {
        loader.clone()
    } else {
        lasting.1
    };
    paired.push(((name, loader), sums));
    paired
}

fn side(report: &CensusReport) -> DiffSide {
    DiffSide {
        vm: report.vm.clone(),
        origin: report.origin.clone(),
        reachable_only: report.census.is_reachable_only(&report.vm),
        instances: report.census.totals.instances,
        bytes: report.census.totals.bytes,
    }
}

fn notes(old: &CensusReport, new: &CensusReport, seconds: Option<f64>) -> Vec<String> {
    let either = |holds: &dyn Fn(&CensusReport) -> bool| holds(old) || holds(new);
    let sizes = |vm: &Vm| (vm.header_bytes, vm.compressed_oops, vm.alignment);
    let notes = [
        (
            seconds.is_some_and(|it| it < 0.0),
            "The first census is the later one, so what grew shows as shrinking.",
        ),
        (
            old.vm
                .reachable_pid()
                .zip(new.vm.reachable_pid())
                .is_some_and(|(old, new)| old != new),
            "The censuses are of different processes.",
        ),
        (
            sizes(&old.vm) != sizes(&new.vm),
            "The JVMs differ in headers, references or alignment, so the same objects take other bytes.",
        ),
        (
            either(&|it| it.census.is_reachable_only(&it.vm) == Some(false)),
            "Dead objects were counted too, so some growth may be garbage. `census --live` counts only what survives.",
        ),
        (
            either(&|it| !it.census.has_loaders()),
            "An older idhash saved a report without class loaders, so classes of one name are added up.",
        ),
        (
            either(&|it| it.census.is_partial()),
            "A census left out part of its heap, as its own notes say, so some changes may not be real.",
        ),
    ];
    notes
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, note)| note.to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each class is a name, the id of its loader, and its instances.
    fn census(classes: &[(&str, &str, u64)]) -> CensusReport {
        let class = |&(name, id, instances): &(&str, &str, u64)| {
            let loader = serde_json::json!({"class": "Plugins", "id": id});
            serde_json::json!({"name": name, "loader": loader, "instances": instances, "bytes": 16 * instances, "ages": null})
        };
        let report = serde_json::json!({
            "vm": {"name": null, "version": null, "compact_headers": false, "compressed_oops": true,
                "compressed_class_pointers": true, "alignment": 8, "header_bytes": 12, "mark_word": null},
            "pause_ms": 0, "method": "", "skipped_bytes": 0, "notes": [],
            "totals": {"classes": classes.len(), "instances": 0, "bytes": 0, "ages": null, "header_bytes": 0,
                "padding_bytes": 0, "compact_bytes": 0},
            "classes": classes.iter().map(class).collect::<Vec<_>>(),
            "estimates": [{"name": "", "flags": "", "jdk": 8, "current": true, "bytes": 0}],
        });
        serde_json::from_value(report).unwrap()
    }

    fn changes(old: &CensusReport, new: &CensusReport) -> Vec<String> {
        let describe = |it: ClassChange| {
            format!(
                "{} {} {:+}",
                it.name,
                it.loader.unwrap().id,
                it.change.instances
            )
        };
        between(old, new)
            .classes
            .into_iter()
            .map(describe)
            .collect()
    }

    #[test]
    fn a_loader_that_leaks_beside_its_successor_is_a_row_of_its_own() {
        let (old, new) = (
            census(&[("A", "1", 5), ("B", "1", 2)]),
            census(&[("A", "1", 5), ("A", "2", 7)]),
        );
        assert_eq!(changes(&old, &new), ["A 2 +7", "B 1 -2"]);
    }

    #[test]
    fn loaders_and_lambdas_are_paired_when_their_ids_change() {
        let old = census(&[("A", "1", 5), ("B", "1", 2), ("A$$Lambda$3/0x01", "1", 9)]);
        let new = census(&[
            ("A", "2", 6),
            ("B", "2", 2),
            ("B", "3", 2),
            ("A$$Lambda$4/0x02", "2", 9),
        ]);
        assert_eq!(changes(&old, &new), ["B several +2", "A 2 +1"]);
    }

    #[test]
    fn filler_is_left_out_of_the_classes_and_the_totals() {
        let with_filler = |own: u64, named: u64, ints: u64| {
            let filler = "jdk.internal.vm.FillerElement[]";
            let mut report =
                census(&[("A", "1", own), (filler, "1", named), (INTS, "1", 3 + ints)]);
            report.census.filler_ints = Filler {
                instances: ints,
                bytes: 16 * ints,
            };
            report.census.totals.bytes = 16 * (own + named + 3 + ints);
            report
        };
        let (old, new) = (with_filler(50, 1, 2), with_filler(40, 900, 700));
        assert_eq!(changes(&old, &new), ["A 1 -10"]);
        assert_eq!(between(&old, &new).totals.bytes, -160);
    }

    #[test]
    fn a_class_that_a_cut_report_lacks_is_not_called_new() {
        let (mut old, new) = (
            census(&[("A", "1", 5), ("Gone", "1", 1)]),
            census(&[("A", "1", 6), ("B", "1", 9)]),
        );
        old.census.totals.classes = 3;
        assert_eq!(changes(&old, &new), ["A 1 +1", "Gone 1 -1"]);
    }
}
