//! The page of `bisect`.

use maud::{Markup, html};

use super::parts::{
    aside, cell, code, facts, figure, items, notes, pre, section, table, verdict, without_tabs,
};
use crate::render::{bisect as phrases, count, counted};
use crate::{Bisect, BisectOutcome, Culprit, Reader, RunOutput, TestOutcome, TestVerdict};

pub fn sections(bisect: &Bisect) -> Markup {
    let is_good = (bisect.outcome != BisectOutcome::Undecided)
        .then_some(bisect.outcome == BisectOutcome::Independent);
    let figures = [
        ("compared", bisect.compare.clone()),
        ("runs", count(bisect.runs)),
        ("seeds", count(bisect.seeds)),
    ];
    html! {
        section {
            (verdict(is_good, phrases::verdict(bisect))) (facts(&figures))
            @for line in [phrases::known(bisect), phrases::assurance(bisect)].iter().flatten() { (aside(line)) }
        }
        @if !bisect.outputs.is_empty() {
            (section("The two runs", html! { div.pair { @for side in &bisect.outputs { (output(bisect, side)) } } }))
        }
        @if bisect.tests.is_empty() {
            @for it in &bisect.culprits { (section(phrases::heading(it), culprit(it))) }
            @if let Some(replay) = &bisect.replay { (section("Replay", pre(replay))) }
        } @else {
            (tests(bisect))
        }
        (notes(&bisect.notes))
    }
}

fn tests(bisect: &Bisect) -> Markup {
    let headings = [
        "test",
        "outcome",
        ">seeds failed",
        "depends on",
        "first line",
    ];
    let overview =
        html! { (aside(phrases::tally(bisect))) (table(&headings, bisect.tests.iter().map(row))) };
    html! {
        (section("Tests", overview))
        @for test in &bisect.tests {
            @if test.outcome == TestOutcome::Dependent || test.failure.is_some() { (details(test)) }
        }
    }
}

fn row(test: &TestVerdict) -> Vec<Markup> {
    let first = test
        .culprits
        .iter()
        .flat_map(|culprit| &culprit.stacks)
        .next();
    let cause = if test.culprits.is_empty() {
        test.note.clone().unwrap_or_default()
    } else {
        phrases::causes(&test.culprits)
    };
    vec![
        code(phrases::title(test)),
        cell(phrases::qualified_outcome(test)),
        figure(format!("{} of {}", test.failed_seeds, test.seeds)),
        cell(cause),
        code(
            first
                .map(|reader| reader.site.to_string())
                .unwrap_or_default(),
        ),
    ]
}

fn details(test: &TestVerdict) -> Markup {
    let content = html! {
        @if let Some(failure) = &test.failure { (pre(failure)) }
        @for it in &test.culprits { h3 { (phrases::heading(it)) } (culprit(it)) }
        @if let Some(replay) = &test.replay { h3 { "Replay" } (pre(replay)) }
        @if let Some(note) = &test.note { (aside(format!("Note: {note}"))) }
    };
    section(
        format!(
            "{}: {}",
            phrases::title(test),
            phrases::qualified_outcome(test)
        ),
        content,
    )
}

fn output(bisect: &Bisect, output: &RunOutput) -> Markup {
    let excerpt = match phrases::first_difference(bisect) {
        None => pre(&output.excerpt),
        Some(offset) => {
            let (common, rest) = output.excerpt.split_at(offset);
            let (differing, below) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
            let marked = if differing.is_empty() { " " } else { differing };
            html! { pre { (without_tabs(common)) mark { (marked) } (without_tabs(below)) } }
        }
    };
    let start = output
        .first_line
        .map(|line| format!("From line {}. ", count(line)))
        .unwrap_or_default();
    let entry = output
        .entry
        .as_ref()
        .map(|entry| format!("In the archive: {entry}. "))
        .unwrap_or_default();
    let kept = aside(format!("{entry}{start}Kept in {}", output.kept));
    html! { div { h3 { (phrases::run(bisect, output)) } (excerpt) (kept) } }
}

fn culprit(culprit: &Culprit) -> Markup {
    html! {
        p { "Remedy: " (culprit.remedy) }
        @if culprit.stacks.len() > 1 && !culprit.stacks[0].confirmed { (aside(phrases::UNCERTAIN)) }
        @for stack in &culprit.stacks { (reader(stack)) }
        @if culprit.omitted_stacks > 0 { (aside(format!("Left out: {}.", counted(culprit.omitted_stacks, "stack")))) }
    }
}

fn reader(reader: &Reader) -> Markup {
    html! {
        details {
            summary {
                code { (reader.site) } ": " (phrases::reading(reader))
                @for line in phrases::whereabouts(reader) { "; " (line) }
            }
            ol.code { (items(&reader.frames)) }
            @if let Some(frames) = &reader.iterated_at { (aside("Iterated at:")) ol.code { (items(frames)) } }
        }
    }
}
