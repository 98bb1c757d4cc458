//! The parts that pages of every kind are made of.

use super::element::{Element, tag};
use crate::render::{count, counted, phrases};
use crate::report::{BitField, Header, Vm};

/// A table of more rows gets a filter.
const FILTER_FROM: usize = 12;
const SHORT_TEXT: usize = 26;

pub fn section(title: impl AsRef<str>) -> Element {
    tag("section").child(tag("h2").text(title.as_ref()))
}

pub fn aside(text: impl AsRef<str>) -> Element {
    tag("p").class("aside").text(text.as_ref())
}

/// The finding of a page: good, bad, or neither.
pub fn verdict(good: Option<bool>, text: impl AsRef<str>) -> Element {
    let class = good.map_or("verdict", |good| if good { "verdict good" } else { "verdict bad" });
    tag("p").class(class).text(text.as_ref())
}

pub fn facts(facts: &[(&str, String)]) -> Element {
    tag("dl").children(facts.iter().flat_map(|(label, value)| [tag("dt").text(label), tag("dd").text(value)]))
}

pub fn notes(notes: &[String]) -> Option<Element> {
    (!notes.is_empty()).then(|| section("Notes").child(list("ul", notes)))
}

pub fn list(kind: &'static str, items: impl IntoIterator<Item = impl std::fmt::Display>) -> Element {
    tag(kind).children(items.into_iter().map(|item| tag("li").text(item)))
}

pub fn cell(text: impl std::fmt::Display) -> Element {
    tag("td").child(unbroken(text))
}

/// A short text stays on one line, so that a narrow table breaks long names and not words or hashes.
pub fn unbroken(text: impl std::fmt::Display) -> Element {
    let text = text.to_string();
    tag("span").class(if text.chars().count() <= SHORT_TEXT { "short" } else { "" }).text(text)
}

/// A cell that holds a name from a program, or a raw word.
pub fn code(text: impl std::fmt::Display) -> Element {
    cell(text).class("code")
}

pub fn number(number: impl Into<Option<u64>>) -> Element {
    figure(number.into().map_or("?".to_owned(), count))
}

/// A cell that is sorted by the number that it shows.
pub fn figure(text: impl std::fmt::Display) -> Element {
    tag("td").class("n").text(text)
}

/// A table that sorts by any column. As in text, a heading that starts with `>` marks a column of numbers.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Element>>) -> Element {
    let heading = |heading: &&str| {
        let button = tag("button").text(heading.trim_start_matches('>'));
        tag("th").class(if heading.starts_with('>') { "n" } else { "" }).child(button)
    };
    let rows: Vec<Element> = rows.into_iter().map(|cells| tag("tr").children(cells)).collect();
    let filter = (rows.len() > FILTER_FROM || headings.contains(&">instances")).then(|| {
        tag("input").attribute("type", "search").attribute("placeholder", "Filter").attribute("aria-label", "Filter")
    });
    let head = tag("thead").child(tag("tr").children(headings.iter().map(heading)));
    let table = tag("table").child(head).child(tag("tbody").children(rows));
    tag("div").class("table").children(filter).child(tag("div").class("scroll").child(table))
}

/// A labelled box for each field, with the bits of `word` in it if one is given.
pub fn diagram(fields: &[BitField], word: Option<u64>) -> Element {
    let field = |field: &BitField| {
        let colour = match field.name.as_str() {
            "unused" | "zero" => "empty",
            "hash" => "c0",
            "class" => "c1",
            "age" => "c2",
            "lock" | "state" => "c3",
            _ if field.width == 1 => "c4",
            _ => "c5",
        };
        let content = word.map_or_else(|| counted(field.width.into(), "bit"), |word| phrases::binary(field, word));
        tag("div")
            .attribute("style", format!("flex-grow:{}", field.width))
            .child(tag("small").text(phrases::bit_range(field)))
            .child(tag("div").class(colour).child(tag("b").text(&field.name)).child(tag("code").text(content)))
    };
    tag("div").class("bits").children(fields.iter().map(field))
}

/// A real object's mark word, bit by bit.
pub fn header_diagram(header: &Header, vm: &Vm) -> Element {
    diagram(&header.fields(&vm.mark_word), Some(header.word.0))
}
