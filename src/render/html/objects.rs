//! The pages of `find` and `locks`.

use super::element::{Element, tag};
use super::parts::{aside, cell, code, facts, header_diagram, list, notes, number, section, table, unbroken, verdict};
use crate::render::{count, counted, find as find_words, locks as words, phrases};
use crate::report::{Find, LockedObject, Locks, Thread, ThreadActivity, ThreadGroup};

pub fn find(find: &Find) -> Vec<Element> {
    let mut sections = vec![verdict(Some(find.found > 0), find_words::verdict(find))];
    sections.extend(find_words::sampling(find).map(aside));
    for object in &find.matches {
        let mut known =
            vec![("size", format!("{} bytes", count(object.size))), ("mark word", object.header.word.to_string())];
        known.extend(phrases::header(&object.header));
        let fields = find_words::fields(object).map(|field| field.map(code).into());
        sections.push(
            section(find_words::title(object))
                .child(tag("h3").text(find_words::reachability(object)))
                .children(object.path.iter().map(|path| list("ol", path).class("code")))
                .children((!object.fields.is_empty()).then(|| table(&["field", "type", "value"], fields)))
                .child(header_diagram(&object.header, &find.vm))
                .child(facts(&known)),
        );
    }
    let holders = find.holders.iter().flatten();
    sections.extend(holders.map(|it| section(find_words::holder(it, find)).child(list("ol", &it.path).class("code"))));
    sections.extend(find.untraced.iter().map(|untraced| aside(find_words::untraced(untraced, find))));
    sections.extend(notes(&find.notes));
    sections
}

fn thread(name: String, activity: &ThreadActivity, is_open: bool) -> Element {
    let details =
        tag("details").child(tag("summary").text(format!("{name}: {}", words::activity(activity).join("; "))));
    let details = details.child(list("ul", words::frames(activity, usize::MAX)).class("code"));
    if is_open { details.attribute("open", "") } else { details }
}

fn groups(title: String, groups: &[ThreadGroup]) -> Option<Element> {
    let threads = groups.iter().map(|group| thread(words::members(group), &group.activity, false));
    (!groups.is_empty()).then(|| section(title).children(threads))
}

pub fn locks(locks: &Locks) -> Vec<Element> {
    let threads = |threads: &[Thread]| {
        tag("td").children(threads.iter().map(|thread| tag("div").child(unbroken(phrases::thread(thread)))))
    };
    let row = |object: &LockedObject| {
        let header = &object.header;
        vec![
            code(words::object(object)),
            cell(if object.is_busy() { header.state.name() } else { "inflated, idle" }),
            cell(header.owner.as_ref().map(phrases::thread).or(header.unknown.clone()).unwrap_or_default()),
            object.recursions.map_or(cell(""), number),
            threads(&object.blocked),
            threads(&object.waiting),
            code(header.word),
        ]
    };
    let headings = ["object", "state", "owner", ">recursions", "blocked", "waiting", "mark word"];
    let mut sections = vec![verdict(locks.deadlocks.as_ref().map(Vec::is_empty), words::verdict(locks))];
    for (number, deadlock) in (1..).zip(locks.deadlocks.iter().flatten()) {
        let stuck = deadlock.threads.iter().map(|it| thread(phrases::thread(&it.thread), &it.activity, true));
        sections
            .push(section(format!("Deadlock {number}, of {}", counted(stuck.len() as u64, "thread"))).children(stuck));
        sections.extend(groups(format!("Queued behind deadlock {number}"), &deadlock.queued));
    }
    sections.extend(groups("Threads that wait or hold a lock".to_owned(), &locks.threads));
    if !locks.synchronizers.is_empty() {
        let rows = locks
            .synchronizers
            .iter()
            .map(|it| vec![code(&it.class), threads(it.owner.as_slice()), threads(&it.blocked)]);
        sections.push(section("Locks of java.util.concurrent").child(table(&["class", "owner", "queue"], rows)));
    }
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
