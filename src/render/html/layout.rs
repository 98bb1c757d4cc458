//! The page of `layout`: each class as a map of its bytes, and as a table.

use super::element::{Element, tag};
use super::parts::{aside, cell, code, diagram, figure, list, notes, number, section, table};
use crate::render::census::PROPOSAL;
use crate::render::counted;
use crate::report::{ClassLayout, Estimate, Layout, RegionKind};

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

pub fn sections(layout: &Layout) -> Vec<Element> {
    let mark_word = section("Mark word").child(diagram(&layout.vm.mark_word, None));
    let legend = tag("p").class("legend").children(LEGEND.map(|(colour, kind)| tag("span").class(colour).text(kind)));
    [legend]
        .into_iter()
        .chain(layout.classes.iter().map(class))
        .chain([mark_word])
        .chain(notes(&layout.notes))
        .collect()
}

fn class(class: &ClassLayout) -> Element {
    let runs = runs(class);
    let row = |run: &Run| {
        vec![number(run.offset), number(run.size), code(&run.name), code(run.type_name), code(run.declared_in)]
    };
    let fields = table(&[">offset", ">bytes", "field", "type", "declared in"], runs.iter().map(row));
    let length = class.length.map_or(String::new(), |length| format!(" of length {length}"));
    section(&class.name)
        .child(aside(format!("An instance{length} takes {}.", counted(class.instance_size, "byte"))))
        .child(
            tag("div")
                .class("pair mapped")
                .children([tag("div").class("bytes").children(runs.iter().flat_map(boxes)), fields]),
        )
        .children((!class.estimates.is_empty()).then(|| tag("h3").text("Estimates, from a model of the same fields")))
        .children((!class.estimates.is_empty()).then(|| estimates(&class.estimates)))
        .children((!class.notes.is_empty()).then(|| list("ul", &class.notes)))
}

fn runs(class: &ClassLayout) -> Vec<Run<'_>> {
    let fields = class.fields.iter().map(|field| {
        let (label, colour) = match (field.injected, field.hidden) {
            (true, _) => (" (injected by the VM)", "c3"),
            (_, true) => (" (hidden from reflection)", "c2"),
            _ => ("", if field.declared_in == class.name { "c0" } else { "c4" }),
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
        Run { offset: region.offset, size: region.size, name, type_name: "", declared_in: "", colour }
    });
    let mut runs: Vec<Run> = fields.chain(regions).collect();
    runs.sort_by_key(|run| run.offset);
    runs
}

/// A box for each row that the run has bytes in, after the offset of each row that it starts.
fn boxes(run: &Run) -> Vec<Element> {
    let mut boxes = Vec::new();
    let (mut offset, end) = (run.offset, run.offset.saturating_add(run.size));
    while offset < end {
        let column = offset % BYTES_IN_A_ROW;
        let width = (BYTES_IN_A_ROW - column).min(end - offset);
        let elided = column == 0 && offset > run.offset && end - offset > LONGEST_RUN;
        let size = if elided { ((end - offset) / BYTES_IN_A_ROW - 1) * BYTES_IN_A_ROW } else { width };
        boxes.extend((column == 0).then(|| tag("small").text(offset)));
        boxes.push(
            tag("div")
                .class(run.colour)
                .attribute("style", format!("grid-column:{}/span {width}", column + 2))
                .attribute(
                    "title",
                    format!("{} {}: {} at {}", run.type_name, run.name, counted(run.size, "byte"), run.offset).trim(),
                )
                .text(if elided { format!("… {} …", counted(size, "byte")) } else { run.name.clone() }),
        );
        offset += size;
    }
    boxes
}

fn estimates(estimates: &[Estimate]) -> Element {
    let row = |estimate: &Estimate| {
        let projection = estimate.projection.then_some(PROPOSAL);
        vec![
            cell(&estimate.setting),
            figure(if estimate.projection { "-".to_owned() } else { estimate.release.to_string() }),
            number(estimate.instance_size),
            number(u64::from(estimate.header_bytes)),
            number(u64::from(estimate.reference_bytes)),
            code(estimate.flags.as_deref().unwrap_or("")),
            cell(estimate.refused.as_deref().or(projection).unwrap_or("")),
        ]
    };
    table(&["estimate for", ">JDK", ">bytes", ">header", ">reference", "flags", "note"], estimates.iter().map(row))
}
