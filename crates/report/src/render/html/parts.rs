//! The parts that pages of every kind are made of.

use std::fmt::Display;

use maud::{Markup, html};

use crate::render::{count, counted, phrases};
use crate::{BitField, Header, Vm};

/// A table of more rows gets a filter.
const FILTER_FROM: usize = 12;
const SHORT_TEXT: usize = 26;

pub fn section(title: impl AsRef<str>, content: Markup) -> Markup {
    html! { section { h2 { (title.as_ref()) } (content) } "\n" }
}

pub fn aside(text: impl AsRef<str>) -> Markup {
    html! { p.aside { (text.as_ref()) } }
}

/// The finding of a page: good, bad, or neither.
pub fn verdict(good: Option<bool>, text: impl AsRef<str>) -> Markup {
    html! { p.verdict.good[good == Some(true)].bad[good == Some(false)] { (text.as_ref()) } }
}

pub fn facts(facts: &[(&str, String)]) -> Markup {
    html! { dl { @for (label, value) in facts { dt { (label) } dd { (value) } } } }
}

/// Nothing, if there are none.
pub fn notes(notes: &[String]) -> Markup {
    html! { @if !notes.is_empty() { (section("Notes", html! { ul { (items(notes)) } })) } }
}

/// The content of a list.
pub fn items(items: impl IntoIterator<Item = impl Display>) -> Markup {
    html! { @for item in items { li { (item) } } }
}

/// Text whose line breaks are kept.
pub fn pre(text: &str) -> Markup {
    html! { pre { (without_tabs(text)) } }
}

pub fn without_tabs(text: &str) -> String {
    text.replace('\t', "    ").replace("\r\n", "\n")
}

pub fn cell(text: impl Display) -> Markup {
    html! { td { (unbroken(text)) } }
}

/// A short text stays on one line, so that a narrow table breaks long names and not words or hashes.
pub fn unbroken(text: impl Display) -> Markup {
    let text = text.to_string();
    html! { span.short[text.chars().count() <= SHORT_TEXT] { (text) } }
}

/// A cell that holds a name from a program, or a raw word.
pub fn code(text: impl Display) -> Markup {
    html! { td.code { (unbroken(text)) } }
}

pub fn number(number: impl Into<Option<u64>>) -> Markup {
    figure(number.into().map_or("?".to_owned(), count))
}

/// A cell that is sorted by the number that it shows.
pub fn figure(text: impl Display) -> Markup {
    html! { td.n { (text) } }
}

/// A table that sorts by any column. As in text, a heading that starts with `>` marks a column of numbers.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    let rows = Vec::from_iter(rows);
    html! {
        div.table {
            @if rows.len() > FILTER_FROM || headings.contains(&">instances") {
                input type="search" placeholder="Filter" aria-label="Filter";
            }
            div.scroll {
                table {
                    thead {
                        tr {
                            @for heading in headings {
                                th.n[heading.starts_with('>')] { button { (heading.trim_start_matches('>')) } }
                            }
                        }
                    }
                    tbody { @for row in rows { tr { @for cell in row { (cell) } } "\n" } }
                }
            }
        }
    }
}

/// A labelled box for each field, with the bits of `word` in it if one is given.
pub fn diagram(fields: &[BitField], word: Option<u64>) -> Markup {
    let colour = |field: &BitField| match field.name.as_str() {
        "unused" | "zero" => "empty",
        "hash" => "c0",
        "class" => "c1",
        "age" => "c2",
        "lock" | "state" => "c3",
        _ if field.width == 1 => "c4",
        _ => "c5",
    };
    let content = |field: &BitField| match word {
        Some(word) => phrases::binary(field, word),
        None => counted(field.width.into(), "bit"),
    };
    html! {
        div.bits {
            @for field in fields {
                div style={ "flex-grow:" (field.width) } {
                    small { (phrases::bit_range(field)) }
                    div class=(colour(field)) { b { (field.name) } code { (content(field)) } }
                }
            }
        }
    }
}

/// A real object's mark word, bit by bit.
pub fn header_diagram(header: &Header, vm: &Vm) -> Markup {
    diagram(&header.fields(&vm.mark_word), Some(header.word.0))
}
