//! The report of `find`.

use super::page::Page;
use crate::render::{count, counted, find as words, phrases};
use crate::{Find, Match};

const HOLDERS: usize = 10;

pub fn render(find: &Find) -> String {
    let mut page = Page::about("find", &find.vm);
    page.section(words::verdict(find));
    words::sampling(find).into_iter().for_each(|sampling| page.line(sampling));
    for object in &find.matches {
        describe(&mut page, object);
    }
    let holders = find.holders.as_deref().unwrap_or_default();
    for holder in holders.iter().take(HOLDERS) {
        page.section(words::holder(holder, find));
        steps(&mut page, &holder.path);
    }
    if let Some(rest) = holders.get(HOLDERS..).filter(|rest| !rest.is_empty()) {
        let instances = count(rest.iter().fold(0, |sum, holder| holder.count.saturating_add(sum)));
        page.section(format!("{instances} in {} more; --format json lists them", counted(rest.len() as u64, "holder")));
    }
    find.untraced.iter().for_each(|untraced| page.section(words::untraced(untraced, find)));
    page.notes(&find.notes);
    page.finish()
}

fn describe(page: &mut Page, object: &Match) {
    page.section(format!("{}, {}", words::title(object), counted(object.size, "byte")));
    page.line(format!("  {}", words::reachability(object)));
    steps(page, object.path.as_deref().unwrap_or_default());
    if !object.fields.is_empty() {
        page.line("  fields");
        for [name, type_name, value] in words::fields(object) {
            page.line(format!("    {} = {value}", [type_name, name].join(" ").trim_start()));
        }
    }
    let mut facts = vec![("mark word", object.header.word.to_string())];
    facts.extend(phrases::header(&object.header));
    page.facts(&facts);
}

fn steps(page: &mut Page, path: &[String]) {
    for (index, step) in path.iter().enumerate() {
        page.line(format!("    {}{step}", if index == 0 { "" } else { "-> " }));
    }
}
