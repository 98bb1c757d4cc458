//! The page of the agent, of `run` and of `watch`.

use super::chart::{Bar, Chart};
use super::element::{Element, tag};
use super::parts::{
    aside, cell, code, diagram, facts, figure, header_diagram, list, notes, number, section, table, verdict,
};
use super::{census, flame};
use crate::hash::quality::Quality;
use crate::render::{chosen, count, counted, percent, phrases};
use crate::report::{Control, HashedClass, Run, Sample};

pub fn sections(run: &Run) -> Vec<Element> {
    let mut sections = Vec::from_iter(run.control.as_ref().map(|control| chosen_hashes(run, control)));
    // What was asked for comes first.
    let mut checks = vec![models(run), mark_word(run), quality(run)];
    if !run.watched && run.stack_recording.is_none() {
        sections.append(&mut checks);
    }
    if let Some(recording) = &run.stack_recording {
        let legend = "Callers are on top, and each stack ends in the class that it hashed. Click a frame to zoom.";
        let stacks = section("Stacks").child(aside(format!("{}. {legend}", phrases::recording(recording))));
        sections.push(stacks.child(flame::graph(&run.stacks)));
    }
    if !run.classes.is_empty() {
        let row = |class: &HashedClass| {
            let counts = [class.hashed, class.rereads, class.inflations, class.revocations].map(number);
            [code(&class.name)].into_iter().chain(counts).collect()
        };
        let headings = ["class", ">hashed", ">slow re-reads", ">locks inflated", ">biases revoked"];
        sections.push(section("Classes").child(table(&headings, run.classes.iter().map(row))));
    }
    sections.append(&mut checks);
    sections.extend(run.census.iter().flat_map(|heap| census::sections(heap, &run.vm)));
    sections.extend(notes(&run.notes));
    sections
}

fn chosen_hashes(run: &Run, control: &Control) -> Element {
    let missed = (!control.uncontrolled.is_empty())
        .then(|| [aside("Hashed before idhash could choose:"), list("ul", &control.uncontrolled)]);
    let said = [chosen::total(control)].into_iter().chain(chosen::collisions(run)).map(aside);
    section("Chosen hashes").children(said).children(missed.into_iter().flatten())
}

fn models(run: &Run) -> Element {
    let hashes = &run.hashes;
    let good = if hashes.mismatched > 0 { Some(false) } else { (hashes.matched > 0).then_some(true) };
    let summary = phrases::known([
        ("identified", run.control.is_none().then(|| phrases::identified(run))),
        ("side effects", phrases::side_effects(run)),
        ("value objects", phrases::value_objects(run)),
    ]);
    let rows = hashes.models.iter().map(|model| {
        let meter = tag("meter").attribute("max", hashes.assigned.max(1)).attribute("value", model.matched);
        let name = cell(format!("{} {}", model.strategy, model.name));
        vec![name, number(model.matched), figure(percent(model.matched, hashes.assigned)), tag("td").child(meter)]
    });
    let models = run.control.is_none().then(|| table(&["model", ">matched", ">share", ""], rows));
    tag("section").child(verdict(good, phrases::verdict(run))).child(facts(&summary)).children(models)
}

fn mark_word(run: &Run) -> Element {
    let Some(first) = run.samples.first() else {
        return section("Mark word").child(diagram(&run.vm.mark_word, None));
    };
    let row = |Sample { class, header, header_size, instance_size }: &Sample| {
        vec![
            code(class),
            code(header.word),
            cell(format!("{:02b} {}", header.word.0 & 0b11, header.state.name())),
            code(phrases::short_hash(header)),
            number(header.age.map(u64::from)),
            code(phrases::class_word(header)),
            number(u64::from(*header_size)),
            number(*instance_size),
        ]
    };
    let headings = ["class", "mark word", "lock bits", "hash", ">age", "class word", ">header bytes", ">bytes"];
    section("Headers")
        .child(aside(format!("The mark word of one {}, just after it was hashed.", first.class)))
        .child(header_diagram(&first.header, &run.vm))
        .children(
            (first.header.pointer.is_some()).then(|| diagram(&run.vm.mark_word, first.header.displaced.map(|it| it.0))),
        )
        .child(table(&headings, run.samples.iter().map(row)))
}

fn quality(run: &Run) -> Element {
    let section =
        section("Hash quality").child(verdict(run.quality.as_ref().map(|it| it.passed), phrases::quality(run)));
    let Some(Quality { sampled, buckets, bits, duplicates, .. }) = &run.quality else { return section };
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
    section.child(tag("div").class("pair").children([by_bucket.draw(), by_bit.draw()])).child(aside(pairs))
}
