//! The report of `retained`.

use super::page::Page;
use crate::render::{bytes, count, percent, retained as words};
use crate::{Retained, Retainer};

const LOADERS: usize = 5;

pub fn render(report: &Retained) -> String {
    let mut page = Page::about("retained", &report.vm);
    page.section(words::verdict(report));
    if report.suspects.is_empty() {
        page.section(words::NO_SUSPECT);
    }
    for (number, suspect) in (1..).zip(&report.suspects) {
        page.section(format!("{number}. {}", words::suspect(suspect, report)));
        for line in words::details(suspect) {
            page.line(format!("   {line}"));
        }
        path(&mut page, &suspect.path);
    }

    page.section("Holders");
    let mut rows = Vec::new();
    add_rows(&mut rows, &report.holders, 0, report.totals.bytes);
    let listed = report
        .holders
        .iter()
        .map(|holder| holder.bytes)
        .fold(0, u64::saturating_add);
    if let rest @ 1.. = report.totals.bytes.saturating_sub(listed) {
        let share = percent(rest, report.totals.bytes);
        rows.push(vec![
            bytes(rest),
            share,
            String::new(),
            String::new(),
            "(smaller holders)".to_owned(),
        ]);
    }
    page.table(
        &[">retained", ">share", ">objects", ">alike", "holder"],
        rows,
    );

    page.section("Heap");
    page.facts(&words::heap(report));
    page.section("Outside the heap");
    page.facts(&words::outside_heap(report));
    outside_tables(&mut page, report);
    page.notes(&report.notes);
    page.finish()
}

pub fn path(page: &mut Page, steps: &[String]) {
    for (index, step) in steps.iter().enumerate() {
        page.line(format!(
            "     {}{step}",
            if index == 0 { "" } else { "-> " }
        ));
    }
}

fn add_rows(rows: &mut Vec<Vec<String>>, holders: &[Retainer], depth: usize, all_bytes: u64) {
    for holder in holders {
        let label = format!("{}{}", "  ".repeat(depth), words::label(holder));
        let share = percent(holder.bytes, all_bytes);
        rows.push(vec![
            bytes(holder.bytes),
            share,
            count(holder.objects),
            count(holder.count),
            label,
        ]);
        add_rows(rows, &holder.children, depth + 1, all_bytes);
    }
}

fn outside_tables(page: &mut Page, report: &Retained) {
    let outside = &report.outside_heap;
    if !outside.buffers.is_empty() {
        page.line("");
        let row = |it: &Retainer| {
            vec![
                bytes(it.direct_bytes),
                bytes(it.mapped_bytes),
                it.name.clone(),
            ]
        };
        page.table(
            &[">direct", ">mapped", "holder"],
            outside.buffers.iter().map(row),
        );
    }
    if let Some(loaders) = &outside.loaders {
        page.line("");
        let rows = loaders.iter().take(LOADERS);
        let rows = rows.map(|it| {
            vec![
                bytes(it.metaspace_bytes),
                count(it.classes),
                count(it.count),
                words::loader(it),
            ]
        });
        page.table(&[">metaspace", ">classes", ">alike", "loader"], rows);
    }
}
