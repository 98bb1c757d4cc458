//! The report of `census`.

use super::page::Page;
use crate::render::{count, phrases};
use crate::report::{Census, CensusClass, CensusReport, Vm};

const SHARED_HASHES: usize = 10;

pub fn render(report: &CensusReport) -> String {
    let mut page = Page::about("census", &report.vm);
    page.line("");
    describe(&mut page, &report.census, &report.vm, usize::MAX);
    page.finish()
}

pub fn describe(page: &mut Page, census: &Census, vm: &Vm, most_classes: usize) {
    let mut facts = phrases::census(census, vm);
    facts.insert(1, ("ages", phrases::ages(&census.totals.ages, census.totals.instances)));
    page.facts(&facts);

    let shown = census.classes.len().min(most_classes);
    page.section(format!("Classes ({} of {})", count(shown as u64), count(census.totals.classes)));
    let headings = [">instances", ">bytes", ">hashed", ">locked", ">inflated", ">mean age", ">compact saves", "class"];
    page.table(&headings, census.classes[..shown].iter().map(row));

    let duplicates = &census.duplicates;
    if !duplicates.groups.is_empty() {
        let shown = duplicates.groups.len().min(SHARED_HASHES);
        page.section(format!("Shared hashes ({shown} of {})", count(duplicates.shared_hashes)));
        let rows = duplicates.groups[..shown]
            .iter()
            .map(|group| vec![format!("0x{:08x}", group.hash), count(group.objects), group.classes.join(", ")]);
        page.table(&["hash", ">objects", "classes"], rows);
    }
    page.notes(&census.notes);
}

fn row(class: &CensusClass) -> Vec<String> {
    let mut cells = [class.instances, class.bytes, class.hashed, class.locked, class.inflated].map(count).to_vec();
    cells.extend([phrases::mean_age(class), phrases::compact_saving(class), class.name.clone()]);
    cells
}
