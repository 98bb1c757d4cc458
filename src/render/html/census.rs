//! The page of `census`.

use super::chart::{Bar, Chart};
use super::element::{Element, tag};
use super::parts::{aside, code, facts, figure, notes, number, section, table};
use crate::render::{count, counted, phrases};
use crate::report::{Census, CensusClass, Vm};

pub fn sections(census: &Census, vm: &Vm) -> Vec<Element> {
    let age = |(age, &objects): (usize, &u64)| Bar {
        label: age.to_string(),
        value: objects as f64,
        detail: format!("age {age}: {}", counted(objects, "object")),
        flagged: false,
    };
    let ages = Chart {
        caption: "Objects by age, in young collections survived",
        bars: census.totals.ages.iter().enumerate().map(age).collect(),
        top: None,
        expected: None,
        unit: |objects| count(objects as u64),
    };
    let totals = tag("div").class("pair").children([facts(&phrases::census(census, vm)), ages.draw()]);
    let headings = ["class", ">instances", ">bytes", ">hashed", ">locked", ">inflated", ">mean age", ">compact saves"];
    let title =
        format!("Classes in the heap ({} of {})", count(census.classes.len() as u64), count(census.totals.classes));
    let mut sections =
        vec![section("Heap").child(totals), section(title).child(table(&headings, census.classes.iter().map(row)))];

    let groups = &census.duplicates.groups;
    if !groups.is_empty() {
        let rows = groups
            .iter()
            .map(|it| vec![code(format!("0x{:08x}", it.hash)), number(it.objects), code(it.classes.join(", "))]);
        let shown = aside(format!("{} of {}", count(groups.len() as u64), count(census.duplicates.shared_hashes)));
        sections.push(section("Shared hashes").child(shown).child(table(&["hash", ">objects", "classes"], rows)));
    }
    sections.extend(notes(&census.notes));
    sections
}

fn row(class: &CensusClass) -> Vec<Element> {
    let counts = [class.instances, class.bytes, class.hashed, class.locked, class.inflated].map(number);
    let age = figure(phrases::mean_age(class)).attribute("title", phrases::ages(&class.ages, class.instances));
    [code(&class.name)].into_iter().chain(counts).chain([age, figure(phrases::compact_saving(class))]).collect()
}
