//! The page of `diff`.

use super::element::Element;
use super::parts::{aside, code, facts, figure, notes, section, table};
use crate::render::diff as words;
use crate::report::Diff;

pub fn sections(diff: &Diff) -> Vec<Element> {
    let headings = [vec!["class"], words::headings(diff)].concat();
    let row =
        |(numbers, label): (Vec<String>, _)| [code(label)].into_iter().chain(numbers.iter().map(figure)).collect();
    let classes = section(words::title(diff)).children(words::next_step(diff).map(aside));
    let heap = section("Heap").child(facts(&words::facts(diff)));
    [heap, classes.child(table(&headings, words::rows(diff).map(row)))].into_iter().chain(notes(&diff.notes)).collect()
}
