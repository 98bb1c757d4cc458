//! The report of `locks`.

use super::page::Page;
use crate::render::locks::{self as words, Sections};
use crate::render::{bytes, count, counted, phrases};
use crate::{
    Deadlock, ListedThread, LockedObject, Locks, Synchronizer, Thread, ThreadActivity, ThreadGroup,
};

const DEADLOCKS: usize = 20;
/// Later groups have their headline, and no frames.
const GROUPS_WITH_FRAMES: usize = 12;
const GROUPS: usize = 200;
const LOCKS: usize = 20;
const CLASSES: usize = 10;
/// Fewer monitors take too little memory to mention.
const MANY_MONITORS: u64 = 1000;
const FRAMES_IN_A_DEADLOCK: usize = 16;
const FRAMES_ELSEWHERE: usize = 8;

pub fn render(locks: &Locks) -> String {
    let mut page = Page::about("locks", &locks.vm);
    page.section(words::verdict(locks));
    deadlocks(
        &mut page,
        locks.deadlocks.as_deref().unwrap_or_default(),
        locks.lists_all,
    );
    let sections = Sections::of(&locks.threads);
    if locks.lists_all {
        dump(&mut page, locks);
    } else {
        for (title, section) in sections.titled() {
            groups(&mut page, title, section);
        }
    }
    let synchronizers = Vec::from_iter(
        locks
            .synchronizers
            .iter()
            .filter(|it| locks.lists_all || !it.blocked.is_empty()),
    );
    let is_shown =
        |object: &&LockedObject| !object.blocked.is_empty() || locks.lists_all && object.is_busy();
    let objects = Vec::from_iter(locks.objects.iter().filter(is_shown));
    let shown = if locks.lists_all { usize::MAX } else { LOCKS };
    for lock in objects.iter().take(shown) {
        object(&mut page, lock);
    }
    for lock in synchronizers.iter().take(shown) {
        synchronizer(&mut page, lock);
    }
    unlisted(
        &mut page,
        objects.len().saturating_sub(shown) + synchronizers.len().saturating_sub(shown),
        "more lock",
    );
    monitors(&mut page, locks);
    if let Some(rest) = words::the_rest(locks, &sections.idle).filter(|_| !locks.lists_all) {
        page.section(format!("--all also lists {rest}."));
    }
    page.notes(&locks.notes);
    page.finish()
}

pub fn deadlocks(page: &mut Page, deadlocks: &[Deadlock], lists_all: bool) {
    let shown = if lists_all { usize::MAX } else { DEADLOCKS };
    for (number, deadlock) in (1..).zip(deadlocks).take(shown) {
        page.section(words::title(number, deadlock));
        for members in words::alike(deadlock) {
            group(page, &members, Some(FRAMES_IN_A_DEADLOCK));
        }
        page.line(format!("  {}", words::remedy(deadlock.kind)));
        groups(
            page,
            &format!("Queued behind deadlock {number}"),
            &Vec::from_iter(&deadlock.queued),
        );
    }
    unlisted(page, deadlocks.len().saturating_sub(shown), "more deadlock");
}

fn unlisted(page: &mut Page, more: usize, noun: &str) {
    if more > 0 {
        page.section(format!("--all lists {}.", counted(more as u64, noun)));
    }
}

pub fn groups(page: &mut Page, title: &str, groups: &[&ThreadGroup]) {
    if !groups.is_empty() {
        page.section(title);
    }
    for (position, it) in groups.iter().enumerate().take(GROUPS) {
        group(
            page,
            it,
            (position < GROUPS_WITH_FRAMES).then_some(FRAMES_ELSEWHERE),
        );
    }
    unlisted(page, groups.len().saturating_sub(GROUPS), "more group");
}

fn group(page: &mut Page, group: &ThreadGroup, frames: Option<usize>) {
    let names = if group.count > 1 {
        format!(": {}", words::names(group))
    } else {
        String::new()
    };
    page.line(format!("  {}{names}", words::headline(group)));
    if let Some(frames) = frames {
        details(page, &group.activity, frames);
    }
}

fn details(page: &mut Page, activity: &ThreadActivity, frames: usize) {
    for line in words::activity(activity) {
        page.line(format!("    {line}"));
    }
    for line in words::frames(activity, frames) {
        page.line(format!("      {line}"));
    }
}

/// Every thread by itself, oldest first.
fn dump(page: &mut Page, locks: &Locks) {
    let deadlocks = || locks.deadlocks.iter().flatten();
    let groups = deadlocks()
        .flat_map(|deadlock| &deadlock.queued)
        .chain(&locks.threads);
    let mut threads: Vec<(&ListedThread, &ThreadActivity)> = groups
        .flat_map(|group| group.threads.iter().map(|listed| (listed, &group.activity)))
        .collect();
    threads.extend(
        deadlocks()
            .flat_map(|deadlock| &deadlock.threads)
            .map(|it| (&it.listed, &it.activity)),
    );
    threads.sort_by_key(|(listed, _)| listed.thread.id);
    page.section("Every thread");
    for (listed, activity) in threads {
        let mut facts = vec![activity.state.name().to_owned()];
        if activity.is_virtual {
            facts.push("virtual".to_owned());
        }
        facts.extend(listed.tid.map(|tid| format!("tid {tid}")));
        facts.extend(
            listed
                .cpu_ms
                .map(|cpu_ms| format!("processor time {cpu_ms:.1} ms")),
        );
        page.section(format!(
            "  {}: {}",
            phrases::thread(&listed.thread),
            facts.join(", ")
        ));
        details(page, activity, usize::MAX);
    }
}

fn names(threads: &[Thread]) -> Option<String> {
    match threads.len() {
        0 => None,
        1 => Some(words::threads(threads)),
        all => Some(format!(
            "{}: {}",
            counted(all as u64, "thread"),
            words::threads(threads)
        )),
    }
}

fn synchronizer(page: &mut Page, lock: &Synchronizer) {
    page.section(&lock.class);
    let facts = [
        ("owner", lock.owner.as_ref().map(phrases::thread)),
        ("readers", names(&lock.readers)),
        ("queue", names(&lock.blocked)),
        ("unknown", lock.unknown.clone()),
    ];
    page.facts(&phrases::known(facts));
}

fn object(page: &mut Page, object: &LockedObject) {
    let header = &object.header;
    page.section(format!(
        "{}: {}, mark word {}",
        words::object(object),
        header.state.name(),
        header.word
    ));
    let facts = [
        ("owner", header.owner.as_ref().map(phrases::thread)),
        (
            "recursions",
            object.recursions.filter(|&again| again > 0).map(count),
        ),
        ("blocked", names(&object.blocked)),
        ("waiting", names(&object.waiting)),
        ("unknown", header.unknown.clone()),
    ];
    page.facts(&phrases::known(facts));
}

fn monitors(page: &mut Page, locks: &Locks) {
    if locks.monitors.is_empty() || !locks.lists_all && locks.found < MANY_MONITORS {
        return;
    }
    let shown = locks.monitors.len().min(CLASSES);
    page.section(format!(
        "Monitors by class ({shown} of {})",
        count(locks.monitors.len() as u64)
    ));
    let rows = locks.monitors[..shown].iter().map(|class| {
        let native = class.native_bytes.map_or("?".to_owned(), bytes);
        vec![
            count(class.busy),
            count(class.idle),
            native,
            class.class.clone(),
        ]
    });
    page.table(&[">busy", ">idle", ">native memory", "class"], rows);
}
