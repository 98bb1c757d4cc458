//! The page of `bisect`.

use super::element::{Element, tag};
use super::parts::{aside, facts, list, notes, section, verdict};
use crate::render::{bisect as phrases, count, counted};
use crate::report::{Bisect, BisectOutcome, Culprit, Reader, RunOutput};

pub fn sections(bisect: &Bisect) -> Vec<Element> {
    let finding = verdict(Some(bisect.outcome == BisectOutcome::Independent), phrases::verdict(bisect));
    let figures = [("compared", bisect.compare.clone()), ("runs", count(bisect.runs)), ("seeds", count(bisect.seeds))];
    let mut sections = vec![tag("section").child(finding).child(facts(&figures))];
    if !bisect.outputs.is_empty() {
        let pair = tag("div").class("pair").children(bisect.outputs.iter().map(|side| output(bisect, side)));
        sections.push(section("The two runs").child(pair));
    }
    sections.extend(bisect.culprits.iter().map(culprit));
    sections.extend(bisect.replay.iter().map(|replay| section("Replay").child(tag("pre").lines(replay))));
    sections.extend(notes(&bisect.notes));
    sections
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
    let kept = aside(format!("{start}Kept in {}", output.kept));
    tag("div").children([tag("h3").text(phrases::run(bisect, output)), excerpt, kept])
}

fn culprit(culprit: &Culprit) -> Element {
    let omitted = culprit.omitted_stacks;
    section(format!("Lines that read the hashes of {}", phrases::name(culprit)))
        .child(tag("p").text(format!("Remedy: {}", culprit.remedy)))
        .children((culprit.stacks.len() > 1).then(|| aside(phrases::UNCERTAIN)))
        .children(culprit.stacks.iter().map(reader))
        .children((omitted > 0).then(|| aside(format!("Left out: {}.", counted(omitted, "stack")))))
}

fn reader(reader: &Reader) -> Element {
    let summary = tag("summary").child(tag("code").text(&reader.site)).text(format!(": {}", phrases::reading(reader)));
    tag("details").child(summary).child(list("ol", &reader.frames).class("code"))
}
