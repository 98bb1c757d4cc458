//! The report of `census`.

use super::page::Page;
use crate::render::{census as words, count};
use crate::{Census, CensusClass, CensusReport, Origin, Vm};

const SHARED_HASHES: usize = 10;

/// Its heading, whether this census has it, and its cell for a class.
type Column = (&'static str, bool, fn(&CensusClass) -> String);

pub fn render(report: &CensusReport) -> String {
    let mut page = Page::about("census", &report.vm);
    page.line("");
    describe_with(
        &mut page,
        &report.census,
        &report.vm,
        &report.origin,
        usize::MAX,
    );
    page.finish()
}

/// As a part of another report.
pub fn describe(page: &mut Page, census: &Census, vm: &Vm, most_classes: usize) {
    describe_with(page, census, vm, &Origin::default(), most_classes);
}

fn describe_with(page: &mut Page, census: &Census, vm: &Vm, origin: &Origin, most_classes: usize) {
    let has_headers = census.totals.hashed.is_some();
    let mut facts = words::facts(census, vm, origin);
    let has_ages = words::has_ages(census, vm);
    if has_ages {
        let after_objects = 1 + usize::from(census.truncated);
        facts.insert(
            after_objects,
            (
                "ages",
                words::ages(&census.totals.ages, census.totals.instances),
            ),
        );
    }
    page.facts(&facts);

    let shown = &census.classes[..census.classes.len().min(most_classes)];
    page.section(format!(
        "Classes ({} of {})",
        count(shown.len() as u64),
        count(census.totals.classes)
    ));
    let columns: [Column; 7] = [
        (">instances", true, |class| count(class.instances)),
        (">bytes", true, |class| count(class.bytes)),
        (">hashed", has_headers, |class| known_count(class.hashed)),
        (">locked", has_headers, |class| known_count(class.locked)),
        (">inflated", has_headers, |class| {
            known_count(class.inflated)
        }),
        (">mean age", has_ages, words::mean_age),
        (">compact saves", !vm.compact_headers, words::compact_saving),
    ];
    let columns = || columns.iter().filter(|(_, applies, _)| *applies);
    let headings: Vec<&str> = columns()
        .map(|(heading, ..)| *heading)
        .chain(["class"])
        .collect();
    let row = |(class, label)| {
        columns()
            .map(|(.., cell)| cell(class))
            .chain([label])
            .collect()
    };
    page.table(
        &headings,
        shown.iter().zip(words::class_labels(shown)).map(row),
    );
    words::filler(shown)
        .into_iter()
        .for_each(|line| page.line(format!("  {line}")));

    page.section(words::ESTIMATE_TITLE);
    page.table(&words::ESTIMATE_HEADINGS, words::estimates(census, vm));
    page.line(format!("  {}", words::WIDE_REFERENCES));

    if let Some(duplicates) = census
        .duplicates
        .as_ref()
        .filter(|duplicates| !duplicates.groups.is_empty())
    {
        let shown = duplicates.groups.len().min(SHARED_HASHES);
        page.section(format!(
            "Shared hashes ({shown} of {})",
            count(duplicates.shared_hashes)
        ));
        let rows = duplicates.groups[..shown].iter().map(|group| {
            vec![
                format!("0x{:08x}", group.hash),
                count(group.objects),
                group.classes.join(", "),
            ]
        });
        page.table(&["hash", ">objects", "classes"], rows);
        words::why_shared(duplicates, vm)
            .into_iter()
            .for_each(|reason| page.line(format!("  {reason}")));
    }
    page.notes(&census.notes);
}

fn known_count(objects: Option<u64>) -> String {
    objects.map_or("?".to_owned(), count)
}
