//! The tests in the report of `bisect --compare tests`.

use super::bisect::{deciding_lines, finish, replay, verdict};
use super::page::Page;
use crate::render::{bisect as phrases, counted};
use crate::{Bisect, TestOutcome, TestVerdict};

/// Of each kind but the dependent ones.
const LISTED: usize = 20;
const MESSAGE_CHARACTERS: usize = 160;

pub fn render(bisect: &Bisect) -> String {
    let mut page = verdict(bisect);
    tests(&mut page, bisect);
    finish(page, bisect)
}

fn tests(page: &mut Page, bisect: &Bisect) {
    let of = |outcome| Vec::from_iter(bisect.tests.iter().filter(|test| test.outcome == outcome));
    let (latent, real): (Vec<_>, Vec<_>) = of(TestOutcome::Dependent)
        .into_iter()
        .partition(|test| test.latent);
    real.iter().for_each(|test| dependent(page, test));
    if !latent.is_empty() {
        page.section(format!("Latent: {}", phrases::LATENT));
    }
    latent.iter().for_each(|test| dependent(page, test));
    let mut undecided = of(TestOutcome::Undecided);
    undecided.retain(|test| test.failed_seeds > 0 || test.note.is_some());
    list(page, "Undecided: the runs do not tell", &undecided);
    list(
        page,
        "Unstable: their results vary, but were not shown to follow the seed",
        &of(TestOutcome::Unstable),
    );
    list(page, "Failing under every seed", &of(TestOutcome::Failing));
    page.section(format!("Tests: {}", phrases::tally(bisect)));
}

fn marked_title(test: &TestVerdict) -> String {
    phrases::title(test) + if test.known { " (in the baseline)" } else { "" }
}

fn dependent(page: &mut Page, test: &TestVerdict) {
    page.section(marked_title(test));
    page.line(format!("  {}", failures(test)));
    if !test.culprits.is_empty() {
        page.line(format!("  Depends on {}", phrases::causes(&test.culprits)));
    }
    deciding_lines(page, &test.culprits);
    if let Some(command) = &test.replay {
        replay(page, "  Replay: ", command);
    }
    if let Some(note) = &test.note {
        page.line(format!("  Note: {note}"));
    }
}

fn list(page: &mut Page, heading: &str, tests: &[&TestVerdict]) {
    if !tests.is_empty() {
        page.section(heading);
    }
    for test in tests.iter().take(LISTED) {
        page.line(format!("  {}", marked_title(test)));
        if test.failure.is_some() {
            page.line(format!("      {}", failures(test)));
        }
        if let Some(note) = &test.note {
            page.line(format!("      Note: {note}"));
        }
    }
    if tests.len() > LISTED {
        let others = counted((tests.len() - LISTED) as u64, "other test");
        page.line(format!(
            "  and {others}; the JSON and HTML formats list all"
        ));
    }
}

fn failures(test: &TestVerdict) -> String {
    let message = test.failure.as_deref().unwrap_or_default();
    let message = match message.char_indices().nth(MESSAGE_CHARACTERS) {
        Some((cut, _)) => format!("{}...", &message[..cut]),
        None => message.to_owned(),
    };
    let failed = format!(
        "Failed under {} of {}",
        test.failed_seeds,
        counted(test.seeds, "seed")
    );
    if message.is_empty() {
        failed
    } else {
        format!("{failed}: {message}")
    }
}
