//! The page of `locks`.

use maud::{Markup, html};

use super::cycle;
use super::parts::{aside, cell, code, figure, items, notes, number, section, table, verdict};
use crate::render::locks::{self as words, Sections};
use crate::render::sites::Site;
use crate::render::{count, counted, phrases};
use crate::{Deadlock, Frame, ListedThread, LockedObject, Locks, Thread, ThreadGroup};

pub fn sections(locks: &Locks) -> Markup {
    let sections = Sections::of(&locks.threads);
    let has_deadlock = locks
        .deadlocks
        .as_ref()
        .is_some_and(|deadlocks| !deadlocks.is_empty());
    let (wanted, unwanted): (Vec<_>, Vec<_>) = rows(locks)
        .into_iter()
        .partition(|(is_wanted, _)| *is_wanted);
    let lock_table = |rows: Vec<(bool, Vec<Markup>)>| {
        let headings = [
            "lock",
            "held by",
            ">waiters",
            "who wants it",
            "in wait()",
            "header",
        ];
        html! { @if !rows.is_empty() { (table(&headings, rows.into_iter().map(|(_, row)| row))) } }
    };
    html! {
        (verdict(words::is_good(locks), words::verdict(locks)))
        (deadlocks(locks.deadlocks.as_deref().unwrap_or_default()))
        @for (position, (title, section)) in sections.titled().into_iter().enumerate() {
            (groups(title, section, position == 0 && !has_deadlock))
        }
        @if !wanted.is_empty() { (section("Locks that threads want", lock_table(wanted))) }
        @if let Some(rest) = words::the_rest(locks, &sections.idle) {
            details.rest {
                summary { (rest) }
                @for it in &sections.idle { (group(it, false)) }
                @if locks.found > locks.objects.len() as u64 {
                    (aside(format!("The first {} monitors are listed.", count(locks.objects.len() as u64))))
                }
                (lock_table(unwanted))
                (monitors(locks))
            }
        }
        (notes(&locks.notes))
    }
}

pub fn deadlocks(deadlocks: &[Deadlock]) -> Markup {
    html! {
        @for (number, deadlock) in (1..).zip(deadlocks) {
            @let members = words::alike(deadlock);
            (section(words::title(number, deadlock), html! {
                (cycle::picture(&members))
                p { (words::remedy(deadlock.kind)) }
                @for it in &members { (group(it, false)) }
            }))
            (groups(&format!("Queued behind deadlock {number}"), &Vec::from_iter(&deadlock.queued), false))
        }
    }
}

pub fn groups(title: &str, groups: &[&ThreadGroup], opens_first: bool) -> Markup {
    let content = html! { @for (position, it) in groups.iter().enumerate() { (group(it, opens_first && position == 0)) } };
    html! { @if !groups.is_empty() { (section(title, content)) } }
}

fn group(group: &ThreadGroup, is_open: bool) -> Markup {
    let activity = &group.activity;
    let row = |listed: &ListedThread| {
        let cpu_ms = listed
            .cpu_ms
            .map_or("?".to_owned(), |cpu_ms| format!("{cpu_ms:.1}"));
        vec![
            cell(phrases::thread(&listed.thread)),
            figure(listed.tid.map_or("?".to_owned(), |it| it.to_string())),
            figure(cpu_ms),
        ]
    };
    let listed = match group.threads.len() as u64 {
        listed if listed < group.count => format!("The first {}", counted(listed, "thread")),
        _ => "Native ids and processor time".to_owned(),
    };
    html! {
        details.group open[is_open] {
            summary {
                b { (words::headline(group)) }
                @if group.count > 1 { " " span.aside { (words::names(group)) } }
            }
            ul { (items(words::activity(activity))) }
            (stack(&activity.frames, activity.no_frames.as_deref()))
            details {
                summary.aside { (listed) }
                (table(&["thread", ">tid", ">processor time, ms"], group.threads.iter().map(row)))
            }
        }
        "\n"
    }
}

/// The JDK's frames are faint, and those of the headline stand out.
pub fn stack(frames: &[Frame], missing: Option<&str>) -> Markup {
    let site = Site::of(frames);
    let is_marked = |index| {
        site.as_ref()
            .is_some_and(|site| site.head == index || site.caller == Some(index))
    };
    html! {
        ol.code.stack {
            @for (index, frame) in frames.iter().enumerate() {
                li.aside[frame.is_of_jdk()].marked[is_marked(index)] { (frame) }
            }
            @if let Some(reason) = missing { li.aside { "(" (reason) ")" } }
        }
    }
}

/// A row for each lock, and whether some thread wants it.
fn rows(locks: &Locks) -> Vec<(bool, Vec<Markup>)> {
    let row =
        |name: String, holder: String, blocked: &[Thread], waiting: &[Thread], header: String| {
            let threads = [blocked, waiting].map(|threads| cell(words::threads(threads)));
            let cells = [code(name), cell(holder), number(blocked.len() as u64)]
                .into_iter()
                .chain(threads);
            (!blocked.is_empty(), cells.chain([code(header)]).collect())
        };
    let object = |object: &LockedObject| {
        let header = &object.header;
        let again = object
            .recursions
            .filter(|&again| again > 0)
            .map(|again| format!(", {} times", count(again.saturating_add(1))));
        let owner = header
            .owner
            .as_ref()
            .map(|owner| phrases::thread(owner) + &again.unwrap_or_default());
        let state = if object.is_busy() {
            header.state.name()
        } else {
            "inflated, idle"
        };
        let holder = owner.or(header.unknown.clone()).unwrap_or_default();
        row(
            words::object(object),
            holder,
            &object.blocked,
            &object.waiting,
            format!("{state} {}", header.word),
        )
    };
    let synchronizers = locks.synchronizers.iter().map(|lock| {
        let holder = lock.unknown.clone().unwrap_or(words::threads(
            lock.owner
                .as_ref()
                .map_or(&lock.readers, std::slice::from_ref),
        ));
        row(
            lock.class.clone(),
            holder,
            &lock.blocked,
            &[],
            String::new(),
        )
    });
    locks
        .objects
        .iter()
        .map(object)
        .chain(synchronizers)
        .collect()
}

fn monitors(locks: &Locks) -> Markup {
    let rows = locks.monitors.iter().map(|it| {
        vec![
            code(&it.class),
            number(it.busy),
            number(it.idle),
            number(it.native_bytes),
        ]
    });
    html! {
        @if !locks.monitors.is_empty() {
            h3 { "Monitors by class" }
            (table(&["class", ">busy", ">idle", ">native bytes"], rows))
        }
    }
}
