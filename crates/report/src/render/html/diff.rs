//! The page of `diff`.

use maud::{Markup, html};

use super::parts::{aside, code, facts, figure, notes, section, table};
use crate::Diff;
use crate::render::diff as words;

pub fn sections(diff: &Diff) -> Markup {
    let headings = [vec!["class"], words::headings(diff)].concat();
    let row = |(numbers, label): (Vec<String>, _)| {
        [code(label)]
            .into_iter()
            .chain(numbers.iter().map(figure))
            .collect()
    };
    let classes = html! {
        @if let Some(step) = words::next_step(diff) { (aside(step)) }
        @if let Some(holders) = &diff.holders {
            @for holder in holders { p { (words::holder(holder)) } (super::retained::path(&holder.path)) }
        } @else {
            (table(&headings, words::rows(diff).map(row)))
        }
    };
    html! {
        (section("Heap", facts(&words::facts(diff))))
        (section(words::title(diff), classes))
        (notes(&diff.notes))
    }
}
