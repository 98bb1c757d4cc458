//! The page of `census`.

use maud::{Markup, html};

use super::chart::{Bar, Chart};
use super::parts::{aside, cell, code, facts, figure, notes, number, section, table};
use crate::render::{census as words, count, counted};
use crate::{Census, CensusClass, CensusReport, Duplicates, Origin, Vm};

pub fn page(report: &CensusReport) -> Markup {
    sections_with(&report.census, &report.vm, &report.origin)
}

/// As a part of another page.
pub fn sections(census: &Census, vm: &Vm) -> Markup {
    sections_with(census, vm, &Origin::default())
}

fn sections_with(census: &Census, vm: &Vm, origin: &Origin) -> Markup {
    let has_headers = census.totals.hashed.is_some();
    let totals = html! {
        div.pair {
            (facts(&words::facts(census, vm, origin)))
            @if words::has_ages(census, vm) { (ages(&census.totals.ages)) }
        }
    };

    let from_headers: &[&str] = if has_headers {
        &[">hashed", ">locked", ">inflated", ">mean age"]
    } else {
        &[]
    };
    let headings = [
        &["class", ">instances", ">bytes"],
        from_headers,
        &[">compact saves"],
    ]
    .concat();
    let title = format!(
        "Classes in the heap ({} of {})",
        count(census.classes.len() as u64),
        count(census.totals.classes)
    );
    let labelled = census
        .classes
        .iter()
        .zip(words::class_labels(&census.classes));
    let classes = table(
        &headings,
        labelled.map(|(class, label)| row(class, label, has_headers)),
    );

    let estimates = words::estimates(census, vm).into_iter().map(|it| {
        vec![
            cell(&it[0]),
            figure(&it[1]),
            cell(&it[2]),
            code(&it[3]),
            cell(&it[4]),
        ]
    });
    let estimates =
        html! { (table(&words::ESTIMATE_HEADINGS, estimates)) (aside(words::WIDE_REFERENCES)) };
    html! {
        (section("Heap", totals))
        (section(title, html! { (classes) @if let Some(filler) = words::filler(&census.classes) { (aside(filler)) } }))
        (section(words::ESTIMATE_TITLE, estimates))
        @if let Some(duplicates) = census.duplicates.as_ref().filter(|duplicates| !duplicates.groups.is_empty()) {
            (shared_hashes(duplicates, vm))
        }
        (notes(&census.notes))
    }
}

fn shared_hashes(duplicates: &Duplicates, vm: &Vm) -> Markup {
    let rows = (duplicates.groups.iter()).map(|it| {
        vec![
            code(format!("0x{:08x}", it.hash)),
            number(it.objects),
            code(it.classes.join(", ")),
        ]
    });
    let content = html! {
        (aside(format!("{} of {}", count(duplicates.groups.len() as u64), count(duplicates.shared_hashes))))
        @if let Some(cause) = words::why_shared(duplicates, vm) { (aside(cause)) }
        (table(&["hash", ">objects", "classes"], rows))
    };
    section("Shared hashes", content)
}

fn ages(ages: &[u64]) -> Markup {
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

fn row(class: &CensusClass, label: String, has_headers: bool) -> Vec<Markup> {
    let mut cells = vec![code(label), number(class.instances), number(class.bytes)];
    if has_headers {
        cells.extend([class.hashed, class.locked, class.inflated].map(number));
        cells.push(html! { td.n title=(words::ages(&class.ages, class.instances)) { (words::mean_age(class)) } });
    }
    cells.push(figure(words::compact_saving(class)));
    cells
}
