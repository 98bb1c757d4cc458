//! The text of `layout`, which the Java API prints too.

use super::page::Page;
use crate::render::census::PROPOSAL;
use crate::render::{counted, phrases};
use crate::{ClassLayout, Estimate, Layout, RegionKind};

pub fn render(layout: &Layout) -> String {
    let mut page = Page::default();
    page.line(match layout.origin.via {
        Some(_) => format!("idhash layout: {}", phrases::process(&layout.vm)),
        None => format!("idhash layout: {} {}", layout.vm.name, layout.vm.version),
    });
    page.line(format!("  {}", phrases::settings(&layout.vm)));
    for class in &layout.classes {
        page.line("");
        describe(&mut page, class);
    }
    if layout
        .classes
        .iter()
        .any(|class| !class.estimates.is_empty())
    {
        page.section(
            "Each estimate is the size of the same fields on the JDK in its row. An oop is a reference to an object.",
        );
        page.line("Estimates come from a model. They do not say that a setting is safe to use.");
    }
    page.notes(&layout.notes);
    page.finish()
}

pub fn render_class(class: &ClassLayout) -> String {
    let mut page = Page::default();
    describe(&mut page, class);
    page.finish()
}

fn describe(page: &mut Page, class: &ClassLayout) {
    let length = class
        .length
        .map_or(String::new(), |length| format!(" of length {length}"));
    page.line(format!(
        "{}{length}: {}",
        class.name,
        counted(class.instance_size, "byte")
    ));
    parts(page, class);
    page.line(format!("  {}", totals(class)));
    if !class.estimates.is_empty() {
        page.line("");
        let headings = [
            "estimate for",
            ">JDK",
            ">header",
            ">reference",
            ">bytes",
            ">change",
            "flags",
        ];
        page.table(
            &headings,
            class
                .estimates
                .iter()
                .map(|estimate| estimate_row(estimate, class.instance_size)),
        );
    }
    for note in &class.notes {
        page.line(format!("  note: {note}"));
    }
}

fn parts(page: &mut Page, class: &ClassLayout) {
    let fields = class.fields.iter().map(|field| {
        let label = match (field.injected, field.hidden) {
            (true, _) => " (injected by the VM)",
            (false, true) => " (hidden from reflection)",
            (false, false) => "",
        };
        let cells = [
            field.type_name.clone(),
            format!("{}{label}", field.name),
            field.declared_in.clone(),
        ];
        (field.offset, field.size, cells, &field.value)
    });
    let regions = class.regions.iter().map(|region| {
        (
            region.offset,
            region.size,
            [
                String::new(),
                format!("({})", region.kind.name()),
                String::new(),
            ],
            &region.value,
        )
    });
    let mut parts: Vec<_> = fields.chain(regions).collect();
    parts.sort_by_key(|part| part.0);
    let columns = if parts.iter().any(|part| part.3.is_some()) {
        6
    } else {
        5
    };
    let rows = parts
        .into_iter()
        .map(|(offset, size, [type_name, name, holder], value)| {
            let cells = [
                offset.to_string(),
                size.to_string(),
                type_name,
                name,
                holder,
                value.clone().unwrap_or_default(),
            ];
            cells[..columns].to_vec()
        });
    page.table(
        &[">offset", ">size", "type", "field", "declared in", "value"][..columns],
        rows,
    );
}

/// `header 12 + fields 9 + padding 3`.
fn totals(class: &ClassLayout) -> String {
    let bytes = |wanted: &dyn Fn(RegionKind) -> bool| -> u64 {
        class
            .regions
            .iter()
            .filter(|region| wanted(region.kind))
            .map(|region| region.size)
            .sum()
    };
    let totals = [
        ("header", bytes(&RegionKind::is_header)),
        ("fields", class.fields.iter().map(|field| field.size).sum()),
        ("elements", bytes(&|kind| kind == RegionKind::Elements)),
        ("gaps", bytes(&|kind| kind == RegionKind::Gap)),
        ("@Contended", bytes(&|kind| kind == RegionKind::Contended)),
        ("padding", bytes(&|kind| kind == RegionKind::Padding)),
    ];
    let present = totals.iter().filter(|(_, bytes)| *bytes > 0);
    present
        .map(|(name, bytes)| format!("{name} {bytes}"))
        .collect::<Vec<_>>()
        .join(" + ")
}

fn estimate_row(estimate: &Estimate, now: u64) -> Vec<String> {
    let change = estimate
        .instance_size
        .map(|size| i128::from(size) - i128::from(now));
    let refused = estimate
        .refused
        .as_ref()
        .map(|reason| format!("no estimate: {reason}"));
    vec![
        format!(
            "{}{}",
            estimate.setting,
            if estimate.projection {
                " (projection)"
            } else {
                ""
            }
        ),
        if estimate.projection {
            "-".to_owned()
        } else {
            estimate.release.to_string()
        },
        estimate.header_bytes.to_string(),
        estimate.reference_bytes.to_string(),
        estimate
            .instance_size
            .map_or("?".to_owned(), |size| size.to_string()),
        change.map_or(String::new(), |change| {
            if change == 0 {
                "0".to_owned()
            } else {
                format!("{change:+}")
            }
        }),
        refused
            .or_else(|| estimate.flags.clone())
            .or_else(|| estimate.projection.then(|| PROPOSAL.to_owned()))
            .unwrap_or_default(),
    ]
}
