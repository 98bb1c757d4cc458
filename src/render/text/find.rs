//! The report of `find`.

use super::page::Page;
use crate::render::{count, counted, phrases};
use crate::report::{Find, Match};

pub fn render(find: &Find) -> String {
    let mut page = Page::about("find", &find.vm);
    page.section(phrases::found(find));
    for object in &find.matches {
        describe(&mut page, object, find.hash);
    }
    if let more @ 1.. = find.found.saturating_sub(find.matches.len() as u64) {
        page.section(format!("{} more are not listed.", count(more)));
    }
    page.notes(&find.notes);
    page.finish()
}

fn describe(page: &mut Page, object: &Match, hash: u32) {
    page.section(format!("{}@{hash:x}, {}", object.class, counted(object.size, "byte")));
    let mut facts = vec![("mark word", object.header.word.to_string())];
    facts.extend(phrases::header(&object.header));
    page.facts(&facts);
    if !object.fields.is_empty() {
        page.line("  fields");
        for (name, value) in &object.fields {
            page.line(format!("    {name} = {}", phrases::field_value(value)));
        }
    }
    if let Some(path) = &object.path {
        page.line("  path from a root");
        for (index, step) in path.iter().enumerate() {
            page.line(format!("    {}{step}", if index == 0 { "" } else { "-> " }));
        }
    } else if let Some(reason) = &object.no_path {
        page.line(format!("  no path: {reason}"));
    }
}
