//! The report of the agent, of `run` and of `watch`, on one screen.

use super::census;
use super::page::Page;
use crate::render::{chosen, count, counted, percent, phrases};
use crate::{Control, HashedClass, Run, Sample, Stack};

const CLASSES: usize = 8;
const SAMPLES: usize = 5;
const STACKS: usize = 8;
const FRAMES: usize = 10;
const CENSUS_CLASSES: usize = 20;

/// What was asked for comes first: chosen hashes, then stacks, and for `watch` the classes.
pub fn render(run: &Run) -> String {
    let mut page = Page::about(phrases::run_command(run), &run.vm);
    if let Some(control) = &run.control {
        chosen_hashes(&mut page, run, control);
    }
    stacks(&mut page, run);
    if run.watched {
        classes(&mut page, run);
        verdict(&mut page, run);
    } else {
        verdict(&mut page, run);
        classes(&mut page, run);
    }
    page.section("Mark word");
    page.diagram(&run.vm.mark_word);
    samples(&mut page, &run.samples);
    if let Some(heap) = &run.census {
        page.section("Census");
        census::describe(&mut page, heap, &run.vm, CENSUS_CLASSES);
    }
    page.notes(&run.notes);
    page.finish()
}

fn chosen_hashes(page: &mut Page, run: &Run, control: &Control) {
    page.section(format!("Chosen: {}", chosen::total(control)));
    let missed = phrases::few(control.uncontrolled.iter().cloned(), 3);
    page.facts(&phrases::known([
        ("collisions", chosen::collisions(run)),
        (
            "not chosen",
            (!missed.is_empty()).then(|| format!("hashed before idhash could choose: {missed}")),
        ),
    ]));
}

fn verdict(page: &mut Page, run: &Run) {
    // Chosen hashes say nothing about the JVM's own generator.
    let is_own = run.control.is_none();
    page.section(format!(
        "{}: {}",
        if is_own { "Verdict" } else { "In all" },
        phrases::verdict(run)
    ));
    page.facts(&phrases::known([
        ("identified", is_own.then(|| phrases::identified(run))),
        ("quality", is_own.then(|| phrases::quality(run))),
        ("side effects", phrases::side_effects(run)),
        ("value objects", phrases::value_objects(run)),
    ]));
    if !is_own || run.hashes.assigned == 0 {
        return;
    }
    page.line("");
    let rows = run.hashes.models.iter().map(|model| {
        let mark = if run.hashes.identified == Some(model.strategy) {
            "<- identified"
        } else {
            ""
        };
        let name = format!("{} {}", model.strategy, model.name);
        vec![
            name,
            count(model.matched),
            percent(model.matched, run.hashes.assigned),
            mark.to_owned(),
        ]
    });
    page.table(&["model", ">matched", ">share", ""], rows);
}

fn classes(page: &mut Page, run: &Run) {
    let mut classes: Vec<&HashedClass> = run.classes.iter().collect();
    classes.sort_by_cached_key(|class| !chosen::is_collided(run, &class.name));
    if classes.is_empty() {
        return;
    }
    let mut shown: Vec<&HashedClass> = classes.iter().copied().take(CLASSES).collect();
    // A class that is only re-read comes last by first hashes, but may be what costs most.
    let most_reread = classes
        .iter()
        .copied()
        .skip(CLASSES)
        .max_by_key(|class| class.rereads);
    shown.extend(most_reread.filter(|class| {
        shown
            .iter()
            .any(|above| class.rereads > above.hashed + above.rereads)
    }));
    page.section(format!(
        "Classes hashed most ({} of {})",
        shown.len(),
        count(classes.len() as u64)
    ));

    type Column = (&'static str, fn(&HashedClass) -> u64);
    let extras: [Column; 3] = [
        (">re-reads", |it| it.rereads),
        (">inflated", |it| it.inflations),
        (">revoked", |it| it.revocations),
    ];
    let mut columns: Vec<Column> = vec![(">hashed", |it| it.hashed)];
    columns.extend(
        extras
            .into_iter()
            .filter(|(_, of)| shown.iter().any(|class| of(class) > 0)),
    );
    let headings: Vec<&str> = columns
        .iter()
        .map(|(heading, _)| *heading)
        .chain(["class"])
        .collect();
    let row = |class: &&HashedClass| {
        columns
            .iter()
            .map(|(_, of)| count(of(class)))
            .chain([class.name.clone()])
            .collect()
    };
    page.table(&headings, shown.iter().map(row));
}

fn samples(page: &mut Page, samples: &[Sample]) {
    if samples.is_empty() {
        return;
    }
    page.section("Objects, just after they were hashed (sizes in bytes)");
    let rows = samples.iter().take(SAMPLES).map(
        |Sample {
             class,
             header,
             header_size,
             instance_size,
         }| {
            vec![
                header.word.to_string(),
                format!("{:02b} {}", header.word.0 & 0b11, header.state.name()),
                phrases::short_hash(header),
                header.age.map_or("?".to_owned(), |age| age.to_string()),
                phrases::class_word(header),
                header_size.to_string(),
                instance_size.map_or("?".to_owned(), count),
                class.clone(),
            ]
        },
    );
    page.table(
        &[
            "mark word",
            "lock bits",
            "hash",
            ">age",
            "class word",
            ">header",
            ">size",
            "class",
        ],
        rows,
    );
}

fn stacks(page: &mut Page, run: &Run) {
    if let Some(recording) = &run.stack_recording {
        page.section(format!("Stacks: {}", phrases::recording(recording)));
    }
    let mut stacks: Vec<&Stack> = run.stacks.iter().collect();
    stacks.sort_by_cached_key(|stack| !chosen::is_collided(run, &stack.class));
    for stack in stacks.iter().take(STACKS) {
        page.section(format!(
            "  {} x {}: {}",
            count(stack.count),
            stack.class,
            phrases::event(stack.event)
        ));
        for frame in stack.frames.iter().take(FRAMES) {
            page.line(format!("      at {frame}"));
        }
        if stack.frames.is_empty() {
            page.line("      with no Java frame, as while the JVM starts");
        }
        if stack.truncated || stack.frames.len() > FRAMES {
            page.line("      ...");
        }
    }
    if stacks.len() > STACKS {
        let more = counted((stacks.len() - STACKS) as u64, "more stack");
        page.section(format!(
            "  {more}; the JSON and collapsed formats hold them all."
        ));
    }
}
