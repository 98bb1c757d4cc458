//! The page of `locks -d`.

use maud::{Markup, html};

use super::flame;
use super::locks::{deadlocks, groups, stack};
use super::parts::{aside, notes, section, verdict};
use crate::render::contention::{self as words, Place};
use crate::render::locks;
use crate::{Contention, HotLock, LockUse};

pub fn sections(contention: &Contention) -> Markup {
    let graph = |title: &str, legend: &str, uses: fn(&HotLock) -> &[LockUse]| {
        let flames = flame::graph(words::paths(contention, uses), words::whole_milliseconds);
        section(title, html! { (aside(legend)) (flames) })
    };
    let busy = html! {
        @for busy in &contention.busy {
            details.group {
                summary { b { (words::load(busy, contention)) } " " span.aside { (locks::names(&busy.group)) } }
                (stack(&busy.group.activity.frames, busy.group.activity.no_frames.as_deref()))
            }
        }
    };
    html! {
        (verdict((!contention.deadlocks.is_empty()).then_some(false), words::verdict(contention)))
        (deadlocks(&contention.deadlocks))
        @if !contention.locks.is_empty() {
            (section("Locks", html! {
                @for (position, it) in contention.locks.iter().enumerate() { (lock(it, contention, position == 0)) }
            }))
            (graph(
                "What the holders did",
                "Each stack is as wide as the time that others waited meanwhile, and ends in the lock's class. Click a frame to zoom.",
                |lock| &lock.holders,
            ))
            (graph("Where the threads waited", "The same time, by the stacks of those who waited.", |lock| &lock.waiters))
        }
        (groups(words::STUCK, &Vec::from_iter(&contention.stuck), contention.locks.is_empty()))
        @if !contention.busy.is_empty() { (section(words::BUSY, busy)) }
        (notes(&contention.notes))
    }
}

fn lock(lock: &HotLock, contention: &Contention, is_open: bool) -> Markup {
    html! {
        details.group open[is_open] {
            summary { b { (words::title(lock, contention)) } }
            @for (title, uses) in [("Meanwhile its holder was", &lock.holders), ("The threads waited", &lock.waiters)] {
                h3 { (title) }
                @for place in Place::all_of(uses) {
                    details {
                        summary {
                            meter max=(lock.waited_ms) value=(place.waited_ms) {} " "
                            (place.share(lock)) " " (place.headline())
                        }
                        (stack(&place.largest.frames, place.largest.no_frames.as_deref()))
                    }
                }
            }
        }
    }
}
