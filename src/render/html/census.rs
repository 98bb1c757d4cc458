//! The page of `census`.

use super::chart::{Bar, Chart};
use super::element::{Element, tag};
use super::parts::{aside, cell, code, facts, figure, notes, number, section, table};
use crate::render::{census as words, count, counted};
use crate::report::{Census, CensusClass, CensusReport, Origin, Vm};

pub fn page(report: &CensusReport) -> Vec<Element> {
    sections_with(&report.census, &report.vm, &report.origin)
}

/// As a part of another page.
pub fn sections(census: &Census, vm: &Vm) -> Vec<Element> {
    sections_with(census, vm, &Origin::default())
}

fn sections_with(census: &Census, vm: &Vm, origin: &Origin) -> Vec<Element> {
    let has_headers = census.totals.hashed.is_some();
    let totals = tag("div").class("pair").child(facts(&words::facts(census, vm, origin)));
    let totals = totals.children(words::has_ages(census, vm).then(|| ages(&census.totals.ages)));

    let from_headers: &[&str] = if has_headers { &[">hashed", ">locked", ">inflated", ">mean age"] } else { &[] };
    let headings = [&["class", ">instances", ">bytes"], from_headers, &[">compact saves"]].concat();
    let title =
        format!("Classes in the heap ({} of {})", count(census.classes.len() as u64), count(census.totals.classes));
    let labelled = census.classes.iter().zip(words::class_labels(&census.classes));
    let classes = table(&headings, labelled.map(|(class, label)| row(class, label, has_headers)));

    let estimates = words::estimates(census, vm)
        .into_iter()
        .map(|it| vec![cell(&it[0]), figure(&it[1]), cell(&it[2]), code(&it[3]), cell(&it[4])]);
    let mut sections = vec![
        section("Heap").child(totals),
        section(title).child(classes).children(words::filler(&census.classes).map(aside)),
        section(words::ESTIMATE_TITLE)
            .child(table(&words::ESTIMATE_HEADINGS, estimates))
            .child(aside(words::WIDE_REFERENCES)),
    ];
    if let Some(duplicates) = census.duplicates.as_ref().filter(|duplicates| !duplicates.groups.is_empty()) {
        let rows = (duplicates.groups.iter())
            .map(|it| vec![code(format!("0x{:08x}", it.hash)), number(it.objects), code(it.classes.join(", "))]);
        let shown = aside(format!("{} of {}", count(duplicates.groups.len() as u64), count(duplicates.shared_hashes)));
        let shared = section("Shared hashes").child(shown).children(words::why_shared(duplicates, vm).map(aside));
        sections.push(shared.child(table(&["hash", ">objects", "classes"], rows)));
    }
    sections.extend(notes(&census.notes));
    sections
}

fn ages(ages: &[u64]) -> Element {
    let age = |(age, &objects): (usize, &u64)| Bar {
        label: age.to_string(),
        value: objects as f64,
        detail: format!("age {age}: {}", counted(objects, "object")),
        flagged: false,
    };
    let chart = Chart {
        caption: "Objects by age, in young collections survived",
        bars: ages.iter().enumerate().map(age).collect(),
        top: None,
        expected: None,
        unit: |objects| count(objects as u64),
    };
    chart.draw()
}

fn row(class: &CensusClass, label: String, has_headers: bool) -> Vec<Element> {
    let mut cells = vec![code(label), number(class.instances), number(class.bytes)];
    if has_headers {
        cells.extend([class.hashed, class.locked, class.inflated].map(number));
        cells.push(figure(words::mean_age(class)).attribute("title", words::ages(&class.ages, class.instances)));
    }
    cells.push(figure(words::compact_saving(class)));
    cells
}
