//! The page of `find`.

use maud::{Markup, html};

use super::parts::{aside, code, facts, header_diagram, items, notes, section, table, verdict};
use crate::render::{count, find as words, phrases};
use crate::{Find, Match};

pub fn sections(find: &Find) -> Markup {
    html! {
        (verdict(Some(find.found > 0), words::verdict(find)))
        @if let Some(sampling) = words::sampling(find) { (aside(sampling)) }
        @for it in &find.matches { (object(it, find)) }
        @for holder in find.holders.iter().flatten() {
            (section(words::holder(holder, find), html! { ol.code { (items(&holder.path)) } }))
        }
        @if let Some(unlisted) = &find.unlisted { (aside(words::unlisted(unlisted))) }
        @for untraced in find.untraced.iter() { (aside(words::untraced(untraced, find))) }
        @if let Some(frames) = &find.finalizer {
            (section(words::FINALIZER, html! { ul.code { @for frame in frames { li { (frame.to_string()) } } } }))
        }
        (notes(&find.notes))
    }
}

fn object(object: &Match, find: &Find) -> Markup {
    let mut known = vec![("size", format!("{} bytes", count(object.size)))];
    if let Some(header) = &object.header {
        known.push(("mark word", header.word.to_string()));
        known.extend(phrases::header(header));
    }
    let fields = words::fields(object).map(|field| field.map(code).into());
    let content = html! {
        h3 { (words::reachability(object)) }
        @if let Some(path) = &object.path { ol.code { (items(path)) } }
        @if !object.fields.is_empty() { (table(&["field", "type", "value"], fields)) }
        @if let Some(header) = &object.header { (header_diagram(header, &find.vm)) }
        (facts(&known))
    };
    section(words::title(object), content)
}
