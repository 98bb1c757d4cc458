//! The report of the agent, of `run` and of `watch`, on one screen.

use super::census;
use super::page::Page;
use crate::render::{count, counted, percent, phrases};
use crate::report::{HashedClass, Run, Sample, Stack};

const CLASSES: usize = 8;
const SAMPLES: usize = 5;
const STACKS: usize = 8;
const FRAMES: usize = 10;
const CENSUS_CLASSES: usize = 20;

pub fn render(run: &Run) -> String {
    let mut page = Page::about("run", &run.vm);
    page.section("Mark word");
    page.diagram(&run.vm.mark_word);
    verdict(&mut page, run);
    classes(&mut page, &run.classes);
    samples(&mut page, &run.samples);
    if let Some(recording) = &run.stack_recording {
        page.section(format!("Stacks: {}", phrases::recording(recording)));
    }
    stacks(&mut page, &run.stacks);
    if let Some(heap) = &run.census {
        page.section("Census");
        census::describe(&mut page, heap, &run.vm, CENSUS_CLASSES);
    }
    page.notes(&run.notes);
    page.finish()
}

fn verdict(page: &mut Page, run: &Run) {
    page.section(format!("Verdict: {}", phrases::verdict(run)));
    let mut facts = vec![("identified", phrases::identified(run)), ("quality", phrases::quality(run))];
    facts.extend(phrases::side_effects(run).map(|effects| ("side effects", effects)));
    if let Some(control) = &run.control {
        facts.push(("control", phrases::control(control)));
        if !control.uncontrolled.is_empty() {
            let objects = phrases::few(control.uncontrolled.iter().cloned(), 3);
            facts.push(("uncontrolled", format!("hashed before idhash could choose: {objects}")));
        }
    }
    page.facts(&facts);
    page.line("");
    let rows = run.hashes.models.iter().map(|model| {
        let mark = if run.hashes.identified == Some(model.strategy) { "<- identified" } else { "" };
        let name = format!("{} {}", model.strategy, model.name);
        vec![name, count(model.matched), percent(model.matched, run.hashes.assigned), mark.to_owned()]
    });
    page.table(&["model", ">matched", ">share", ""], rows);
}

fn classes(page: &mut Page, classes: &[HashedClass]) {
    if classes.is_empty() {
        return;
    }
    let mut shown: Vec<&HashedClass> = classes.iter().take(CLASSES).collect();
    // A class that is only re-read comes last by first hashes, but may be what costs most.
    let most_reread = classes.iter().skip(CLASSES).max_by_key(|class| class.rereads);
    shown.extend(most_reread.filter(|class| shown.iter().any(|above| class.rereads > above.hashed + above.rereads)));
    page.section(format!("Classes hashed most ({} of {})", shown.len(), count(classes.len() as u64)));

    type Column = (&'static str, fn(&HashedClass) -> u64);
    let extras: [Column; 3] =
        [(">re-reads", |it| it.rereads), (">inflated", |it| it.inflations), (">revoked", |it| it.revocations)];
    let mut columns: Vec<Column> = vec![(">hashed", |it| it.hashed)];
    columns.extend(extras.into_iter().filter(|(_, of)| shown.iter().any(|class| of(class) > 0)));
    let headings: Vec<&str> = columns.iter().map(|(heading, _)| *heading).chain(["class"]).collect();
    let row =
        |class: &&HashedClass| columns.iter().map(|(_, of)| count(of(class))).chain([class.name.clone()]).collect();
    page.table(&headings, shown.iter().map(row));
}

fn samples(page: &mut Page, samples: &[Sample]) {
    if samples.is_empty() {
        return;
    }
    page.section("Objects, just after they were hashed (sizes in bytes)");
    let rows = samples.iter().take(SAMPLES).map(|Sample { class, header, header_size, instance_size }| {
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
    });
    page.table(&["mark word", "lock bits", "hash", ">age", "class word", ">header", ">size", "class"], rows);
}

fn stacks(page: &mut Page, stacks: &[Stack]) {
    for stack in stacks.iter().take(STACKS) {
        page.section(format!("  {} x {}: {}", count(stack.count), stack.class, phrases::event(stack.event)));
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
        page.section(format!("  {more}; the JSON and collapsed formats hold them all."));
    }
}
