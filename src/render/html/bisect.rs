//! The page of `bisect`.

use super::element::{Element, tag};
use super::parts::{aside, cell, code, facts, figure, list, notes, section, table, verdict};
use crate::render::{bisect as phrases, count, counted};
use crate::report::{Bisect, BisectOutcome, Culprit, Reader, RunOutput, TestOutcome, TestVerdict};

pub fn sections(bisect: &Bisect) -> Vec<Element> {
    let finding = verdict(
        (bisect.outcome != BisectOutcome::Undecided).then_some(bisect.outcome == BisectOutcome::Independent),
        phrases::verdict(bisect),
    );
    let figures = [("compared", bisect.compare.clone()), ("runs", count(bisect.runs)), ("seeds", count(bisect.seeds))];
    let mut sections = vec![tag("section").child(finding).child(facts(&figures))];
    if !bisect.outputs.is_empty() {
        let pair = tag("div").class("pair").children(bisect.outputs.iter().map(|side| output(bisect, side)));
        sections.push(section("The two runs").child(pair));
    }
    if bisect.tests.is_empty() {
        sections.extend(bisect.culprits.iter().map(|it| section(phrases::heading(it)).children(culprit(it))));
        sections.extend(bisect.replay.iter().map(|replay| section("Replay").child(tag("pre").lines(replay))));
    } else {
        let headings = ["test", "outcome", ">seeds failed", "depends on", "first line"];
        sections.push(
            section("Tests").child(aside(phrases::tally(bisect))).child(table(&headings, bisect.tests.iter().map(row))),
        );
        let has_details = |test: &&TestVerdict| test.outcome == TestOutcome::Dependent || test.failure.is_some();
        sections.extend(bisect.tests.iter().filter(has_details).map(details));
    }
    sections.extend(notes(&bisect.notes));
    sections
}

fn row(test: &TestVerdict) -> Vec<Element> {
    let first = test.culprits.iter().flat_map(|culprit| &culprit.stacks).next();
    let cause =
        if test.culprits.is_empty() { test.note.clone().unwrap_or_default() } else { phrases::causes(&test.culprits) };
    vec![
        code(phrases::title(test)),
        cell(phrases::outcome(test.outcome)),
        figure(format!("{} of {}", test.failed_seeds, test.seeds)),
        cell(cause),
        code(first.map(|reader| reader.site.to_string()).unwrap_or_default()),
    ]
}

fn details(test: &TestVerdict) -> Element {
    let blame = |it: &Culprit| [tag("h3").text(phrases::heading(it))].into_iter().chain(culprit(it));
    section(format!("{}: {}", phrases::title(test), phrases::outcome(test.outcome)))
        .children(test.failure.iter().map(|failure| tag("pre").lines(failure)))
        .children(test.culprits.iter().flat_map(blame))
        .children(test.replay.iter().flat_map(|replay| [tag("h3").text("Replay"), tag("pre").lines(replay)]))
        .children(test.note.iter().map(|note| aside(format!("Note: {note}"))))
}

fn output(bisect: &Bisect, output: &RunOutput) -> Element {
    let excerpt = match phrases::first_difference(bisect) {
        None => tag("pre").lines(&output.excerpt),
        Some(offset) => {
            let (common, rest) = output.excerpt.split_at(offset);
            let (above, lead) = common.split_at(common.rfind('\n').map_or(0, |end| end + 1));
            let (differing, below) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
            let mark = tag("mark").text(if differing.is_empty() { " " } else { differing });
            tag("pre").lines(above).text(lead.replace('\t', "    ")).child(mark).lines(below)
        }
    };
    let start = output.first_line.map(|line| format!("From line {}. ", count(line))).unwrap_or_default();
    let entry = output.entry.as_ref().map(|entry| format!("In the archive: {entry}. ")).unwrap_or_default();
    let kept = aside(format!("{entry}{start}Kept in {}", output.kept));
    tag("div").children([tag("h3").text(phrases::run(bisect, output)), excerpt, kept])
}

fn culprit(culprit: &Culprit) -> Vec<Element> {
    let omitted = culprit.omitted_stacks;
    let mut parts = vec![tag("p").text(format!("Remedy: {}", culprit.remedy))];
    parts.extend((culprit.stacks.len() > 1).then(|| aside(phrases::UNCERTAIN)));
    parts.extend(culprit.stacks.iter().map(reader));
    parts.extend((omitted > 0).then(|| aside(format!("Left out: {}.", counted(omitted, "stack")))));
    parts
}

fn reader(reader: &Reader) -> Element {
    let mut summary =
        tag("summary").child(tag("code").text(&reader.site)).text(format!(": {}", phrases::reading(reader)));
    if let Some(site) = &reader.iteration_site {
        summary = summary.text("; iterated at ").child(tag("code").text(site));
    }
    let walk = reader.iterated_at.iter().flat_map(|frames| [aside("Iterated at:"), list("ol", frames).class("code")]);
    tag("details").child(summary).child(list("ol", &reader.frames).class("code")).children(walk)
}
