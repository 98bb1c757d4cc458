//! The report of `diff`.

use super::page::Page;
use crate::Diff;
use crate::render::diff as words;

pub fn render(diff: &Diff) -> String {
    let mut page = Page::about("diff", &diff.new.vm);
    page.line("");
    page.facts(&words::facts(diff));
    page.section(words::title(diff));
    if !diff.classes.is_empty() {
        let headings = [words::headings(diff), vec!["class"]].concat();
        page.table(
            &headings,
            words::rows(diff).map(|(numbers, label)| [numbers, vec![label]].concat()),
        );
    }
    for holder in diff.holders.iter().flatten() {
        page.section(words::holder(holder));
        super::retained::path(&mut page, &holder.path);
    }
    words::next_step(diff)
        .into_iter()
        .for_each(|step| page.section(step));
    page.notes(&diff.notes);
    page.finish()
}
