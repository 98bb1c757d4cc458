//! The pages of `decode` and `identify`.

use maud::{Markup, html};

use super::parts::{aside, diagram, facts, items, notes, section, verdict};
use crate::render::phrases;
use crate::{Decode, Identify};

pub fn decode(decode: &Decode) -> Markup {
    let word = html! {
        (aside(&decode.runtime))
        (diagram(&decode.fields, Some(decode.header.word.0)))
        (facts(&phrases::decoded(decode)))
    };
    html! { (section(phrases::word(decode), word)) (notes(&decode.notes)) }
}

pub fn identify(identify: &Identify) -> Markup {
    let next = identify.next.iter().map(|&hash| phrases::hash(hash));
    html! {
        section {
            (verdict(Some(identify.generator.is_some()), &identify.verdict))
            (facts(&phrases::evidence(identify)))
        }
        @if !identify.next.is_empty() { (section(phrases::NEXT_HASHES, html! { ol.code { (items(next)) } })) }
        (notes(&identify.notes))
    }
}
