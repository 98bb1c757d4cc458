//! The pages of `decode` and `identify`.

use super::element::{Element, tag};
use super::parts::{aside, diagram, facts, list, notes, section, verdict};
use crate::render::phrases;
use crate::report::{Decode, Identify};

pub fn decode(decode: &Decode) -> Vec<Element> {
    let word = section(phrases::word(decode))
        .child(aside(&decode.runtime))
        .child(diagram(&decode.fields, Some(decode.header.word.0)))
        .child(facts(&phrases::decoded(decode)));
    [word].into_iter().chain(notes(&decode.notes)).collect()
}

pub fn identify(identify: &Identify) -> Vec<Element> {
    let finding = verdict(Some(identify.generator.is_some()), &identify.verdict);
    let mut sections = vec![tag("section").child(finding).child(facts(&phrases::evidence(identify)))];
    if !identify.next.is_empty() {
        let next = identify.next.iter().map(|&hash| phrases::hash(hash));
        sections.push(section(phrases::NEXT_HASHES).child(list("ol", next).class("code")));
    }
    sections.extend(notes(&identify.notes));
    sections
}
