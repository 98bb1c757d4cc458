//! The page of the agent, of `run` and of `watch`.

use maud::{Markup, html};

use super::chart::{Bar, Chart};
use super::parts::{
    aside, cell, code, diagram, facts, figure, header_diagram, items, notes, number, section,
    table, verdict,
};
use super::{census, flame};
use crate::render::{chosen, count, counted, folded, percent, phrases};
use crate::{Control, HashedClass, Run, Sample, StackRecording};
use idhash_header::hash::quality::Quality;

pub fn sections(run: &Run) -> Markup {
    let checks = html! { (models(run)) (mark_word(run)) (quality(run)) };
    // What was asked for comes first.
    let checks_come_first = !run.watched && run.stack_recording.is_none();
    html! {
        @if let Some(control) = &run.control { (chosen_hashes(run, control)) }
        @if checks_come_first { (checks) }
        @if let Some(recording) = &run.stack_recording { (stacks(run, recording)) }
        @if !run.classes.is_empty() { (classes(&run.classes)) }
        @if !checks_come_first { (checks) }
        @if let Some(heap) = &run.census { (census::sections(heap, &run.vm)) }
        (notes(&run.notes))
    }
}

fn stacks(run: &Run, recording: &StackRecording) -> Markup {
    let legend = "Callers are on top, and each stack ends in the class that it hashed. Click a frame to zoom.";
    let paths = run
        .stacks
        .iter()
        .map(|stack| (folded::path(stack), stack.count))
        .collect();
    let content = html! {
        (aside(format!("{}. {legend}", phrases::recording(recording))))
        (flame::graph(paths, count))
    };
    section("Stacks", content)
}

fn classes(classes: &[HashedClass]) -> Markup {
    let row = |class: &HashedClass| {
        let counts = [
            class.hashed,
            class.rereads,
            class.inflations,
            class.revocations,
        ]
        .map(number);
        [code(&class.name)].into_iter().chain(counts).collect()
    };
    let headings = [
        "class",
        ">hashed",
        ">slow re-reads",
        ">locks inflated",
        ">biases revoked",
    ];
    section("Classes", table(&headings, classes.iter().map(row)))
}

fn chosen_hashes(run: &Run, control: &Control) -> Markup {
    let content = html! {
        @for sentence in [chosen::total(control)].into_iter().chain(chosen::collisions(run)) { (aside(sentence)) }
        @if !control.uncontrolled.is_empty() {
            (aside("Hashed before idhash could choose:"))
            ul { (items(&control.uncontrolled)) }
        }
    };
    section("Chosen hashes", content)
}

fn models(run: &Run) -> Markup {
    let hashes = &run.hashes;
    let good = if hashes.mismatched > 0 {
        Some(false)
    } else {
        (hashes.matched > 0).then_some(true)
    };
    let summary = phrases::known([
        (
            "identified",
            run.control.is_none().then(|| phrases::identified(run)),
        ),
        ("side effects", phrases::side_effects(run)),
        ("value objects", phrases::value_objects(run)),
    ]);
    let rows = hashes.models.iter().map(|model| {
        let meter = html! { td { meter max=(hashes.assigned.max(1)) value=(model.matched) {} } };
        let name = cell(format!("{} {}", model.strategy, model.name));
        vec![
            name,
            number(model.matched),
            figure(percent(model.matched, hashes.assigned)),
            meter,
        ]
    });
    html! {
        section {
            (verdict(good, phrases::verdict(run)))
            (facts(&summary))
            @if run.control.is_none() { (table(&["model", ">matched", ">share", ""], rows)) }
        }
    }
}

fn mark_word(run: &Run) -> Markup {
    let Some(first) = run.samples.first() else {
        return section("Mark word", diagram(&run.vm.mark_word, None));
    };
    let row = |Sample {
                   class,
                   header,
                   header_size,
                   instance_size,
               }: &Sample| {
        vec![
            code(class),
            code(header.word),
            cell(format!(
                "{:02b} {}",
                header.word.0 & 0b11,
                header.state.name()
            )),
            code(phrases::short_hash(header)),
            number(header.age.map(u64::from)),
            code(phrases::class_word(header)),
            number(u64::from(*header_size)),
            number(*instance_size),
        ]
    };
    let headings = [
        "class",
        "mark word",
        "lock bits",
        "hash",
        ">age",
        "class word",
        ">header bytes",
        ">bytes",
    ];
    let content = html! {
        (aside(format!("The mark word of one {}, just after it was hashed.", first.class)))
        (header_diagram(&first.header, &run.vm))
        @if first.header.pointer.is_some() { (diagram(&run.vm.mark_word, first.header.displaced.map(|it| it.0))) }
        (table(&headings, run.samples.iter().map(row)))
    };
    section("Headers", content)
}

fn quality(run: &Run) -> Markup {
    let content = html! {
        (verdict(run.quality.as_ref().map(|it| it.passed), phrases::quality(run)))
        @if let Some(quality) = &run.quality { (plots(quality)) }
    };
    section("Hash quality", content)
}

fn plots(
    Quality {
        sampled,
        buckets,
        bits,
        duplicates,
        ..
    }: &Quality,
) -> Markup {
    let bucket = |(index, &hashes): (usize, &u64)| Bar {
        label: index.to_string(),
        value: hashes as f64,
        detail: format!("bucket {index}: {}", counted(hashes, "hash")),
        flagged: false,
    };
    let bit = |(bit, &ones): (u32, &u64)| Bar {
        label: bit.to_string(),
        value: ones as f64 / (*sampled).max(1) as f64,
        detail: format!("bit {bit}: set in {}", percent(ones, *sampled)),
        flagged: bits.dead.contains(&bit) || bits.biased.contains(&bit),
    };
    let by_bucket = Chart {
        caption: &format!(
            "Hashes in each HashMap bucket: chi-square {:.1}, p = {:.3}",
            buckets.chi_square, buckets.p_value
        ),
        bars: buckets.counts.iter().enumerate().map(bucket).collect(),
        top: None,
        expected: Some(*sampled as f64 / buckets.counts.len().max(1) as f64),
        unit: |hashes| count(hashes.round() as u64),
    };
    let by_bit = Chart {
        caption: "How often each bit is set",
        bars: (0..).zip(&bits.ones).map(bit).collect(),
        top: Some(1.0),
        expected: Some(0.5),
        unit: |share| format!("{:.0}%", 100.0 * share),
    };
    let pairs = format!(
        "{} of equal hashes; chance gives {:.2}.",
        counted(duplicates.pairs, "pair"),
        duplicates.expected_pairs
    );
    html! { div.pair { (by_bucket.draw()) (by_bit.draw()) } (aside(pairs)) }
}
