//! The report of `identify`.

use super::page::Page;
use crate::Identify;
use crate::render::phrases;

pub fn render(identify: &Identify) -> String {
    let mut page = Page::default();
    page.line(&identify.verdict);
    page.facts(&phrases::evidence(identify));
    if !identify.next.is_empty() {
        page.section(phrases::NEXT_HASHES);
        page.table(
            &[">hashCode()", "toString()"],
            identify
                .next
                .iter()
                .map(|hash| vec![hash.to_string(), format!("@{hash:x}")]),
        );
    }
    page.notes(&identify.notes);
    page.finish()
}
