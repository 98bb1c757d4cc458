//! The page of `retained`. holders.js draws its icicle and its tree, as far as they are in view.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::parts::{aside, code, facts, figure, items, notes, number, section, table, verdict};
use crate::render::{count, retained as words, safe};
use crate::{LoaderUse, Retained, Retainer};

pub fn sections(report: &Retained) -> Markup {
    let suspects = html! {
        @if report.suspects.is_empty() { p { (words::NO_SUSPECT) } }
        @for suspect in &report.suspects {
            (verdict(Some(false), words::suspect(suspect, report)))
            @for line in words::details(suspect) { (aside(line)) }
            (path(&suspect.path))
        }
    };
    let mut rows = vec![json!([
        0,
        "all",
        report.totals.bytes,
        report.totals.objects,
        1
    ])];
    add_rows(&mut rows, &report.holders, 1);
    let holders = html! {
        div.holders data-holders=(Value::Array(rows)) {
            input type="search" placeholder="Filter" aria-label="Filter";
            output {}
            div.icicle {}
            (aside("Click a box to zoom in, and one above it to zoom out."))
            div.tree {}
            noscript { (aside("The tree needs scripts. `idhash report` shows it as text.")) }
        }
    };
    html! {
        (verdict(None, words::verdict(report)))
        (section("Suspects", suspects))
        (section("Holders", holders))
        (section("Heap", facts(&words::heap(report))))
        (section("Outside the heap", outside_heap(report)))
        (notes(&report.notes))
    }
}

pub fn path(steps: &[String]) -> Markup {
    html! { ol.stack.code { (items(steps)) } }
}

/// Each holder before its children, with its depth.
fn add_rows(rows: &mut Vec<Value>, holders: &[Retainer], depth: usize) {
    for holder in holders {
        rows.push(json!([
            depth,
            safe(&words::label(holder)),
            holder.bytes,
            holder.objects,
            holder.count
        ]));
        add_rows(rows, &holder.children, depth + 1);
    }
}

fn outside_heap(report: &Retained) -> Markup {
    let outside = &report.outside_heap;
    let buffer = |it: &Retainer| {
        vec![
            code(&it.name),
            number(it.direct_bytes),
            number(it.mapped_bytes),
        ]
    };
    let loader = |it: &LoaderUse| {
        vec![
            code(words::loader(it)),
            figure(count(it.count)),
            number(it.classes),
            number(it.metaspace_bytes),
        ]
    };
    html! {
        (facts(&words::outside_heap(report)))
        @if !outside.buffers.is_empty() {
            (table(&["holder", ">direct bytes", ">mapped bytes"], outside.buffers.iter().map(buffer)))
        }
        @if let Some(loaders) = &outside.loaders {
            (table(&["loader", ">alike", ">classes", ">metaspace bytes"], loaders.iter().map(loader)))
        }
    }
}
