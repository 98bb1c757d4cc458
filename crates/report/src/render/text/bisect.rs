//! The report of `bisect`.

use super::page::Page;
use crate::render::{bisect as phrases, counted, safe};
use crate::{Bisect, BisectOutcome, Culprit, Frame, Reader, RunOutput};

const SITES: usize = 6;
const CALLERS: usize = 3;

pub fn verdict(bisect: &Bisect) -> Page {
    let mut page = Page::default();
    let (runs, verdict) = (counted(bisect.runs, "run"), phrases::verdict(bisect));
    // Nobody should have to read on to learn that the runs prove nothing.
    if bisect.outcome == BisectOutcome::Undecided {
        page.line(format!("idhash bisect: {runs}, {verdict}"));
    } else {
        page.line(format!("idhash bisect: {runs}"));
        page.section(format!("Verdict: {verdict}"));
    }
    if let Some(known) = phrases::known(bisect) {
        page.line(known);
    }
    page
}

pub fn render(bisect: &Bisect) -> String {
    let mut page = verdict(bisect);
    for output in &bisect.outputs {
        page.section(phrases::run(bisect, output));
        output
            .entry
            .iter()
            .for_each(|entry| page.line(format!("  in the archive: {entry}")));
        excerpt(&mut page, output, phrases::first_difference(bisect));
        page.line(format!("  kept in {}", output.kept));
    }
    for culprit in &bisect.culprits {
        readers(&mut page, culprit);
    }
    if let Some(command) = &bisect.replay {
        page.section("Replay");
        replay(&mut page, "  ", command);
    }
    finish(page, bisect)
}

pub fn finish(mut page: Page, bisect: &Bisect) -> String {
    if let Some(assurance) = phrases::assurance(bisect) {
        page.section(assurance);
    }
    page.notes(&bisect.notes);
    page.finish()
}

/// A quoted word of the command can hold line ends.
pub fn replay(page: &mut Page, lead: &str, command: &str) {
    format!("{lead}{command}")
        .lines()
        .for_each(|line| page.line(line));
}

fn excerpt(page: &mut Page, output: &RunOutput, difference: Option<usize>) {
    let shown = |text: &str| safe(&text.replace('\t', "    "));
    let common = difference.map(|offset| &output.excerpt[..offset]);
    let marked = common.map(|common| {
        (
            common.matches('\n').count(),
            common.rsplit('\n').next().unwrap_or_default(),
        )
    });
    let lines = Vec::from_iter(output.excerpt.split_terminator('\n'));
    for index in 0..lines.len().max(marked.map_or(0, |(line, _)| line + 1)) {
        let number = output
            .first_line
            .map(|first| first.saturating_add(index as u64).to_string());
        let line = lines
            .get(index)
            .map_or("(the end)".to_owned(), |line| shown(line));
        page.line(format!("  {:>5} | {line}", number.unwrap_or_default()));
        if let Some((_, lead)) = marked.filter(|(line, _)| *line == index) {
            page.line(format!(
                "  {:>5} | {}^",
                "",
                " ".repeat(shown(lead).chars().count())
            ));
        }
    }
}

fn readers(page: &mut Page, culprit: &Culprit) {
    page.section(phrases::heading(culprit));
    let sites = phrases::sites(&culprit.stacks);
    if sites.len() > 1 && !sites[0].confirmed {
        page.line(format!("  {}", phrases::UNCERTAIN));
    }
    let (first, rest) = sites.split_at(sites.len().min(SITES));
    first.iter().for_each(|reader| stack(page, reader));
    let rest = Vec::from_iter(rest.iter().filter(|reader| phrases::can_decide(reader)));
    if !rest.is_empty() {
        page.line("");
    }
    rest.iter().for_each(|reader| brief(page, reader));
    let others = culprit
        .omitted_stacks
        .saturating_add((culprit.stacks.len() - first.len() - rest.len()) as u64);
    if others > 0 {
        page.section(format!(
            "  {}; the JSON and HTML formats show more.",
            counted(others, "other stack")
        ));
    }
    page.section(format!("  Remedy: {}", culprit.remedy));
}

/// For one test: the first line of each culprit, and unless that is confirmed, every other that can decide.
pub fn deciding_lines(page: &mut Page, culprits: &[Culprit]) {
    let mut shown = Vec::new();
    for (first, others) in culprits
        .iter()
        .filter_map(|culprit| culprit.stacks.split_first())
    {
        shown.push(first);
        shown.extend(others.iter().filter(|it| {
            if first.confirmed {
                it.confirmed
            } else {
                phrases::can_decide(it)
            }
        }));
    }
    phrases::sites(shown)
        .into_iter()
        .for_each(|reader| brief(page, reader));
    let mut remedies = Vec::from_iter(culprits.iter().map(|culprit| &culprit.remedy));
    remedies.dedup();
    remedies
        .into_iter()
        .for_each(|remedy| page.line(format!("  Remedy: {remedy}")));
}

fn brief(page: &mut Page, reader: &Reader) {
    page.line(format!("    {}: {}", reader.site, phrases::purpose(reader)));
    iteration(page, reader);
}

fn iteration(page: &mut Page, reader: &Reader) {
    for line in phrases::whereabouts(reader) {
        page.line(format!("      {line}"));
    }
}

fn stack(page: &mut Page, reader: &Reader) {
    page.section(format!("  {}", reader.site));
    page.line(format!("      {}", phrases::reading(reader)));
    iteration(page, reader);
    let is_shown = |frame: &&Frame| frame.line.is_some() || !frame.class.contains('$');
    let mut parts = reader.frames.splitn(2, |frame| *frame == reader.site);
    if let Some(callee) = parts.next().and_then(|inner| inner.iter().rfind(is_shown)) {
        page.line(format!("      calls {callee}"));
    }
    for caller in parts.flatten().filter(is_shown).take(CALLERS) {
        page.line(format!("      from  {caller}"));
    }
}
