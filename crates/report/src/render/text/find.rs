//! The report of `find`.

use super::page::Page;
use crate::render::{counted, find as words, phrases};
use crate::{Find, Match};

pub fn render(find: &Find) -> String {
    let mut page = Page::about("find", &find.vm);
    page.section(words::verdict(find));
    words::sampling(find)
        .into_iter()
        .for_each(|sampling| page.line(sampling));
    for object in &find.matches {
        describe(&mut page, object);
    }
    for holder in find.holders.iter().flatten() {
        page.section(words::holder(holder, find));
        steps(&mut page, &holder.path);
    }
    if let Some(unlisted) = &find.unlisted {
        page.section(words::unlisted(unlisted));
    }
    if let Some(untraced) = &find.untraced {
        page.section(words::untraced(untraced, find));
    }
    if let Some(frames) = &find.finalizer {
        page.section(words::FINALIZER);
        for frame in frames {
            page.line(format!("    at {frame}"));
        }
    }
    page.notes(&find.notes);
    page.finish()
}

fn describe(page: &mut Page, object: &Match) {
    page.section(format!(
        "{}, {}",
        words::title(object),
        counted(object.size, "byte")
    ));
    page.line(format!("  {}", words::reachability(object)));
    steps(page, object.path.as_deref().unwrap_or_default());
    if !object.fields.is_empty() {
        page.line("  fields");
        for [name, type_name, value] in words::fields(object) {
            page.line(format!(
                "    {} = {value}",
                [type_name, name].join(" ").trim_start()
            ));
        }
    }
    if let Some(header) = &object.header {
        let mut facts = vec![("mark word", header.word.to_string())];
        facts.extend(phrases::header(header));
        page.facts(&facts);
    }
}

fn steps(page: &mut Page, path: &[String]) {
    for (index, step) in path.iter().enumerate() {
        page.line(format!("    {}{step}", if index == 0 { "" } else { "-> " }));
    }
}
