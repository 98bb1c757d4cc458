//! The pages of `find` and `locks`.

use super::element::{Element, tag};
use super::parts::{aside, cell, code, facts, header_diagram, list, notes, number, section, table, unbroken, verdict};
use crate::render::{count, phrases};
use crate::report::{Find, LockedObject, Locks, Thread};

pub fn find(find: &Find) -> Vec<Element> {
    let mut sections = vec![verdict(Some(find.found > 0), phrases::found(find))];
    sections.extend(unlisted(find.found, find.matches.len()));
    for object in &find.matches {
        let mut known =
            vec![("size", format!("{} bytes", count(object.size))), ("mark word", object.header.word.to_string())];
        known.extend(phrases::header(&object.header));
        known.extend(object.no_path.clone().map(|reason| ("no path", reason)));
        let fields = object.fields.iter().map(|(name, value)| vec![code(name), code(phrases::field_value(value))]);
        let path =
            object.path.iter().flat_map(|path| [tag("h3").text("Path from a root"), list("ol", path).class("code")]);
        sections.push(
            section(format!("{}@{:x}", object.class, find.hash))
                .child(header_diagram(&object.header, &find.vm))
                .child(facts(&known))
                .children((!object.fields.is_empty()).then(|| table(&["field", "value"], fields)))
                .children(path),
        );
    }
    sections.extend(notes(&find.notes));
    sections
}

pub fn locks(locks: &Locks) -> Vec<Element> {
    let threads = |threads: &[Thread]| {
        tag("td").children(threads.iter().map(|thread| tag("div").child(unbroken(phrases::thread(thread)))))
    };
    let row = |object: &LockedObject| {
        let header = &object.header;
        vec![
            code(phrases::locked_object(object)),
            cell(if object.is_busy() { header.state.name() } else { "inflated, idle" }),
            cell(header.owner.as_ref().map(phrases::thread).or(header.unknown.clone()).unwrap_or_default()),
            object.recursions.map_or(cell(""), number),
            threads(&object.blocked),
            threads(&object.waiting),
            code(header.word),
        ]
    };
    let headings = ["object", "state", "owner", ">recursions", "blocked", "waiting", "mark word"];
    let mut sections = vec![verdict(None, phrases::locked(locks))];
    if !locks.objects.is_empty() {
        let objects = section("Objects").children(unlisted(locks.found, locks.objects.len()));
        sections.push(objects.child(table(&headings, locks.objects.iter().map(row))));
    }
    if !locks.monitors.is_empty() {
        let rows = locks
            .monitors
            .iter()
            .map(|it| vec![code(&it.class), number(it.busy), number(it.idle), number(it.native_bytes)]);
        sections.push(section("Monitors by class").child(table(&["class", ">busy", ">idle", ">native bytes"], rows)));
    }
    sections.extend(notes(&locks.notes));
    sections
}

fn unlisted(found: u64, listed: usize) -> Option<Element> {
    (found > listed as u64).then(|| aside(format!("The first {} are listed.", count(listed as u64))))
}
