//! The report of `census`.

use super::page::Page;
use crate::render::{census as words, count};
use crate::report::{Census, CensusClass, CensusReport, Origin, Vm};

const SHARED_HASHES: usize = 10;

pub fn render(report: &CensusReport) -> String {
    let mut page = Page::about("census", &report.vm);
    page.line("");
    describe_with(&mut page, &report.census, &report.vm, &report.origin, usize::MAX);
    page.finish()
}

/// As a part of another report.
pub fn describe(page: &mut Page, census: &Census, vm: &Vm, most_classes: usize) {
    describe_with(page, census, vm, &Origin::default(), most_classes);
}

fn describe_with(page: &mut Page, census: &Census, vm: &Vm, origin: &Origin, most_classes: usize) {
    let has_headers = census.totals.hashed.is_some();
    let mut facts = words::facts(census, vm, origin);
    if has_headers {
        facts.insert(1, ("ages", words::ages(&census.totals.ages, census.totals.instances)));
    }
    page.facts(&facts);

    let shown = &census.classes[..census.classes.len().min(most_classes)];
    page.section(format!("Classes ({} of {})", count(shown.len() as u64), count(census.totals.classes)));
    let from_headers: &[&str] = if has_headers { &[">hashed", ">locked", ">inflated", ">mean age"] } else { &[] };
    let headings = [&[">instances", ">bytes"], from_headers, &[">compact saves", "class"]].concat();
    page.table(&headings, shown.iter().zip(words::class_labels(shown)).map(|(it, label)| row(it, label, has_headers)));

    page.section(words::ESTIMATE_TITLE);
    page.table(&words::ESTIMATE_HEADINGS, words::estimates(census, vm));

    if let Some(duplicates) = census.duplicates.as_ref().filter(|duplicates| !duplicates.groups.is_empty()) {
        let shown = duplicates.groups.len().min(SHARED_HASHES);
        page.section(format!("Shared hashes ({shown} of {})", count(duplicates.shared_hashes)));
        let rows = duplicates.groups[..shown]
            .iter()
            .map(|group| vec![format!("0x{:08x}", group.hash), count(group.objects), group.classes.join(", ")]);
        page.table(&["hash", ">objects", "classes"], rows);
        words::why_shared(duplicates, vm).into_iter().for_each(|reason| page.line(format!("  {reason}")));
    }
    page.notes(&census.notes);
}

fn row(class: &CensusClass, label: String, has_headers: bool) -> Vec<String> {
    let mut cells = vec![count(class.instances), count(class.bytes)];
    if has_headers {
        cells.extend([class.hashed, class.locked, class.inflated].map(|it| it.map_or("?".to_owned(), count)));
        cells.push(words::mean_age(class));
    }
    cells.extend([words::compact_saving(class), label]);
    cells
}
