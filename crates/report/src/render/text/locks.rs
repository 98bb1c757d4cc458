//! The report of `locks`.

use super::page::Page;
use crate::render::{bytes, count, counted, locks as words, phrases};
use crate::{LockedObject, Locks, Thread, ThreadActivity, ThreadGroup};

const DEADLOCKS: usize = 20;
const GROUPS: usize = 12;
const OBJECTS: usize = 20;
const CLASSES: usize = 10;
const THREADS: usize = 8;
const FRAMES_IN_A_DEADLOCK: usize = 24;
const FRAMES_ELSEWHERE: usize = 12;

pub fn render(locks: &Locks) -> String {
    let mut page = Page::about("locks", &locks.vm);
    page.section(words::verdict(locks));
    let deadlocks = locks.deadlocks.as_deref().unwrap_or_default();
    for (number, deadlock) in (1..).zip(deadlocks).take(DEADLOCKS) {
        page.section(format!("Deadlock {number}, of {}", counted(deadlock.threads.len() as u64, "thread")));
        for stuck in &deadlock.threads {
            let kind = if stuck.activity.is_virtual { "virtual thread" } else { "thread" };
            thread(
                &mut page,
                format!("{kind} {}", phrases::thread(&stuck.thread)),
                &stuck.activity,
                FRAMES_IN_A_DEADLOCK,
            );
        }
        groups(&mut page, &format!("Queued behind deadlock {number}"), deadlock.queued.iter().collect());
    }
    unlisted(&mut page, deadlocks.len(), DEADLOCKS, "more deadlock");
    let (held_up, others): (Vec<_>, Vec<_>) = locks.threads.iter().partition(|group| group.activity.is_held_up());
    let awaited: Vec<&Thread> =
        held_up.iter().flat_map(|it| it.activity.held_by.iter().chain(&it.activity.next_in_line)).collect();
    let (awaited, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|it| it.threads.iter().any(|it| awaited.contains(&it)));
    groups(&mut page, "Held up by a lock", held_up);
    groups(&mut page, "The threads that those wait for", awaited);
    if !others.is_empty() {
        page.section("Other threads that wait or hold a lock; --format json has their frames");
        let row = |it: &&ThreadGroup| {
            vec![
                count(it.count),
                it.threads.first().map(phrases::thread).unwrap_or_default(),
                words::activity(&it.activity).join("; "),
            ]
        };
        page.table(&[">threads", "the first", "state"], others.iter().take(GROUPS).map(row));
        unlisted(&mut page, others.len(), GROUPS, "more group");
    }

    for lock in locks.synchronizers.iter().take(OBJECTS) {
        page.section(&lock.class);
        let owner = lock.owner.as_ref().map_or("none; it is free, or held in shared mode".to_owned(), phrases::thread);
        page.facts(&phrases::known([("owner", Some(owner)), ("queue", names(&lock.blocked))]));
    }
    unlisted(&mut page, locks.synchronizers.len(), OBJECTS, "more synchronizer");
    page.section(format!("{} held or inflated", counted(locks.found, "object")));
    let busy: Vec<&LockedObject> = locks.objects.iter().filter(|object| object.is_busy()).collect();
    busy.iter().take(OBJECTS).for_each(|object| describe(&mut page, object));
    unlisted(&mut page, busy.len(), OBJECTS, "more busy object");
    if !locks.monitors.is_empty() {
        let shown = locks.monitors.len().min(CLASSES);
        page.section(format!("Monitors by class ({shown} of {})", count(locks.monitors.len() as u64)));
        let rows = locks.monitors[..shown].iter().map(|class| {
            let native = class.native_bytes.map_or("?".to_owned(), bytes);
            vec![count(class.busy), count(class.idle), native, class.class.clone()]
        });
        page.table(&[">busy", ">idle", ">native memory", "class"], rows);
    }
    page.notes(&locks.notes);
    page.finish()
}

fn unlisted(page: &mut Page, all: usize, shown: usize, noun: &str) {
    if all > shown {
        page.section(format!("--format json lists {}.", counted((all - shown) as u64, noun)));
    }
}

fn groups(page: &mut Page, title: &str, groups: Vec<&ThreadGroup>) {
    if !groups.is_empty() {
        page.section(title);
        groups
            .iter()
            .take(GROUPS)
            .for_each(|group| thread(page, words::members(group), &group.activity, FRAMES_ELSEWHERE));
        unlisted(page, groups.len(), GROUPS, "more group");
    }
}

fn thread(page: &mut Page, name: String, activity: &ThreadActivity, frames: usize) {
    page.line(format!("  {name}"));
    words::activity(activity).iter().for_each(|line| page.line(format!("    {line}")));
    words::frames(activity, frames).iter().for_each(|line| page.line(format!("      {line}")));
}

fn names(threads: &[Thread]) -> Option<String> {
    (!threads.is_empty()).then(|| phrases::few(threads.iter().map(phrases::thread), THREADS))
}

fn describe(page: &mut Page, object: &LockedObject) {
    let header = &object.header;
    page.section(format!("{}: {}, mark word {}", words::object(object), header.state.name(), header.word));
    let facts = [
        ("owner", header.owner.as_ref().map(phrases::thread)),
        ("recursions", object.recursions.filter(|&again| again > 0).map(count)),
        ("blocked", names(&object.blocked)),
        ("waiting", names(&object.waiting)),
        ("unknown", header.unknown.clone()),
    ];
    page.facts(&phrases::known(facts));
}
