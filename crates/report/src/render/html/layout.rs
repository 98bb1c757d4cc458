//! The page of `layout`: each class as a map of its bytes, and as a table.

use maud::{Markup, html};

use super::parts::{aside, cell, code, diagram, figure, items, notes, number, section, table};
use crate::render::census::PROPOSAL;
use crate::render::counted;
use crate::{ClassLayout, Estimate, Layout, RegionKind};

const BYTES_IN_A_ROW: u64 = 8;
/// Of a longer run of bytes, such as an array's elements, the middle rows are drawn as one.
const LONGEST_RUN: u64 = 4 * BYTES_IN_A_ROW;

const LEGEND: [(&str, &str); 6] = [
    ("c1", "header"),
    ("c0", "own field"),
    ("c4", "inherited"),
    ("c2", "hidden from reflection"),
    ("c3", "injected by the VM"),
    ("empty", "unused"),
];

/// A field, or a region that is none.
struct Run<'a> {
    offset: u64,
    size: u64,
    name: String,
    type_name: &'a str,
    declared_in: &'a str,
    colour: &'static str,
}

pub fn sections(layout: &Layout) -> Markup {
    html! {
        p.legend { @for (colour, kind) in LEGEND { span class=(colour) { (kind) } } }
        @for it in &layout.classes { (class(it)) }
        (section("Mark word", diagram(&layout.vm.mark_word, None)))
        (notes(&layout.notes))
    }
}

fn class(class: &ClassLayout) -> Markup {
    let runs = runs(class);
    let row = |run: &Run| {
        vec![
            number(run.offset),
            number(run.size),
            code(&run.name),
            code(run.type_name),
            code(run.declared_in),
        ]
    };
    let fields = table(
        &[">offset", ">bytes", "field", "type", "declared in"],
        runs.iter().map(row),
    );
    let length = class
        .length
        .map_or(String::new(), |length| format!(" of length {length}"));
    let content = html! {
        (aside(format!("An instance{length} takes {}.", counted(class.instance_size, "byte"))))
        div.pair.mapped { div.bytes { @for part in runs.iter().flat_map(boxes) { (part) } } (fields) }
        @if !class.estimates.is_empty() {
            h3 { "Estimates, from a model of the same fields" }
            (estimates(&class.estimates))
        }
        @if !class.notes.is_empty() { ul { (items(&class.notes)) } }
    };
    section(&class.name, content)
}

fn runs(class: &ClassLayout) -> Vec<Run<'_>> {
    let fields = class.fields.iter().map(|field| {
        let (label, colour) = match (field.injected, field.hidden) {
            (true, _) => (" (injected by the VM)", "c3"),
            (_, true) => (" (hidden from reflection)", "c2"),
            _ => (
                "",
                if field.declared_in == class.name {
                    "c0"
                } else {
                    "c4"
                },
            ),
        };
        let name = format!("{}{label}", field.name);
        Run {
            offset: field.offset,
            size: field.size,
            name,
            type_name: &field.type_name,
            declared_in: &field.declared_in,
            colour,
        }
    });
    let regions = class.regions.iter().map(|region| {
        let colour = match region.kind {
            RegionKind::Elements => "c0",
            kind if kind.is_header() => "c1",
            _ => "empty",
        };
        let name = format!("({})", region.kind.name());
        Run {
            offset: region.offset,
            size: region.size,
            name,
            type_name: "",
            declared_in: "",
            colour,
        }
    });
    let mut runs: Vec<Run> = fields.chain(regions).collect();
    runs.sort_by_key(|run| run.offset);
    runs
}

/// A box for each row that the run has bytes in, after the offset of each row that it starts.
fn boxes(run: &Run) -> Vec<Markup> {
    let mut boxes = Vec::new();
    let (mut offset, end) = (run.offset, run.offset.saturating_add(run.size));
    while offset < end {
        let column = offset % BYTES_IN_A_ROW;
        let width = (BYTES_IN_A_ROW - column).min(end - offset);
        let elided = column == 0 && offset > run.offset && end - offset > LONGEST_RUN;
        let size = if elided {
            ((end - offset) / BYTES_IN_A_ROW - 1) * BYTES_IN_A_ROW
        } else {
            width
        };
        let title = format!(
            "{} {}: {} at {}",
            run.type_name,
            run.name,
            counted(run.size, "byte"),
            run.offset
        );
        boxes.push(html! {
            @if column == 0 { small { (offset) } }
            div class=(run.colour) style={ "grid-column:" (column + 2) "/span " (width) } title=(title.trim()) {
                @if elided { "… " (counted(size, "byte")) " …" } @else { (run.name) }
            }
        });
        offset += size;
    }
    boxes
}

fn estimates(estimates: &[Estimate]) -> Markup {
    let row = |estimate: &Estimate| {
        let projection = estimate.projection.then_some(PROPOSAL);
        vec![
            cell(&estimate.setting),
            figure(if estimate.projection {
                "-".to_owned()
            } else {
                estimate.release.to_string()
            }),
            number(estimate.instance_size),
            number(u64::from(estimate.header_bytes)),
            number(u64::from(estimate.reference_bytes)),
            code(estimate.flags.as_deref().unwrap_or("")),
            cell(estimate.refused.as_deref().or(projection).unwrap_or("")),
        ]
    };
    table(
        &[
            "estimate for",
            ">JDK",
            ">bytes",
            ">header",
            ">reference",
            "flags",
            "note",
        ],
        estimates.iter().map(row),
    )
}
