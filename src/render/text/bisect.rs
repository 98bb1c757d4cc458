//! The report of `bisect`.

use std::collections::HashSet;

use super::page::Page;
use crate::render::{bisect as phrases, counted, safe};
use crate::report::{Bisect, Culprit, Frame, Reader, RunOutput};

const SITES: usize = 6;
const CALLERS: usize = 3;

pub fn render(bisect: &Bisect) -> String {
    let mut page = Page::default();
    page.line(format!("idhash bisect: {}", counted(bisect.runs, "run")));
    page.section(format!("Verdict: {}", phrases::verdict(bisect)));
    for output in &bisect.outputs {
        page.section(phrases::run(bisect, output));
        excerpt(&mut page, output, phrases::first_difference(bisect));
        page.line(format!("  kept in {}", output.kept));
    }
    for culprit in &bisect.culprits {
        readers(&mut page, culprit);
    }
    if let Some(replay) = &bisect.replay {
        page.section("Replay");
        format!("  {replay}").lines().for_each(|line| page.line(line));
    }
    page.notes(&bisect.notes);
    page.finish()
}

fn excerpt(page: &mut Page, output: &RunOutput, difference: Option<usize>) {
    let shown = |text: &str| safe(&text.replace('\t', "    "));
    let common = difference.map(|offset| &output.excerpt[..offset]);
    let marked = common.map(|common| (common.matches('\n').count(), common.rsplit('\n').next().unwrap_or_default()));
    let lines = Vec::from_iter(output.excerpt.split_terminator('\n'));
    for index in 0..lines.len().max(marked.map_or(0, |(line, _)| line + 1)) {
        let number = output.first_line.map(|first| first.saturating_add(index as u64).to_string());
        let line = lines.get(index).map_or("(the end)".to_owned(), |line| shown(line));
        page.line(format!("  {:>5} | {line}", number.unwrap_or_default()));
        if let Some((_, lead)) = marked.filter(|(line, _)| *line == index) {
            page.line(format!("  {:>5} | {}^", "", " ".repeat(shown(lead).chars().count())));
        }
    }
}

fn readers(page: &mut Page, culprit: &Culprit) {
    page.section(format!("Lines that read the hashes of {}", phrases::name(culprit)));
    let mut seen = HashSet::new();
    let sites = Vec::from_iter(culprit.stacks.iter().filter(|reader| seen.insert((&reader.site, reader.purpose))));
    if sites.len() > 1 {
        page.line(format!("  {}", phrases::UNCERTAIN));
    }
    for reader in sites.iter().take(SITES) {
        stack(page, reader);
    }
    let others = culprit.omitted_stacks.saturating_add((culprit.stacks.len() - sites.len().min(SITES)) as u64);
    if others > 0 {
        page.section(format!("  {}; the JSON and HTML formats show more.", counted(others, "other stack")));
    }
    page.section(format!("  Remedy: {}", culprit.remedy));
}

fn stack(page: &mut Page, reader: &Reader) {
    page.section(format!("  {}", reader.site));
    page.line(format!("      {}", phrases::reading(reader)));
    let is_shown = |frame: &&Frame| frame.line.is_some() || !frame.class.contains('$');
    let mut parts = reader.frames.splitn(2, |frame| *frame == reader.site);
    if let Some(callee) = parts.next().and_then(|inner| inner.iter().rfind(is_shown)) {
        page.line(format!("      calls {callee}"));
    }
    for caller in parts.flatten().filter(is_shown).take(CALLERS) {
        page.line(format!("      from  {caller}"));
    }
}
