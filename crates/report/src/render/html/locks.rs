//! The page of `locks`.

use maud::{Markup, html};

use super::parts::{aside, cell, code, items, notes, number, section, table, unbroken, verdict};
use crate::render::{count, counted, locks as words, phrases};
use crate::{LockedObject, Locks, Thread, ThreadActivity, ThreadGroup};

fn thread(name: String, activity: &ThreadActivity, is_open: bool) -> Markup {
    html! {
        details open[is_open] {
            summary { (name) ": " (words::activity(activity).join("; ")) }
            ul.code { (items(words::frames(activity, usize::MAX))) }
        }
    }
}

fn groups(title: String, groups: &[ThreadGroup]) -> Markup {
    let threads = html! { @for group in groups { (thread(words::members(group), &group.activity, false)) } };
    html! { @if !groups.is_empty() { (section(title, threads)) } }
}

pub fn sections(locks: &Locks) -> Markup {
    let threads = |threads: &[Thread]| html! { td { @for it in threads { div { (unbroken(phrases::thread(it))) } } } };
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
    let objects = html! {
        @if locks.found > locks.objects.len() as u64 {
            (aside(format!("The first {} are listed.", count(locks.objects.len() as u64))))
        }
        (table(&headings, locks.objects.iter().map(row)))
    };
    let synchronizers =
        locks.synchronizers.iter().map(|it| vec![code(&it.class), threads(it.owner.as_slice()), threads(&it.blocked)]);
    let monitors = locks
        .monitors
        .iter()
        .map(|it| vec![code(&it.class), number(it.busy), number(it.idle), number(it.native_bytes)]);
    html! {
        (verdict(locks.deadlocks.as_ref().map(Vec::is_empty), words::verdict(locks)))
        @for (number, deadlock) in (1..).zip(locks.deadlocks.iter().flatten()) {
            @let title = format!("Deadlock {number}, of {}", counted(deadlock.threads.len() as u64, "thread"));
            (section(title, html! { @for it in &deadlock.threads { (thread(phrases::thread(&it.thread), &it.activity, true)) } }))
            (groups(format!("Queued behind deadlock {number}"), &deadlock.queued))
        }
        (groups("Threads that wait or hold a lock".to_owned(), &locks.threads))
        @if !locks.synchronizers.is_empty() {
            (section("Locks of java.util.concurrent", table(&["class", "owner", "queue"], synchronizers)))
        }
        @if !locks.objects.is_empty() { (section("Objects", objects)) }
        @if !locks.monitors.is_empty() {
            (section("Monitors by class", table(&["class", ">busy", ">idle", ">native bytes"], monitors)))
        }
        (notes(&locks.notes))
    }
}
