//! The report of `locks -d`.

use super::locks::{deadlocks, groups};
use super::page::Page;
use crate::render::contention::{self as words, Place};
use crate::render::{counted, locks, sites};
use crate::{Contention, HotLock, LockUse};

const LOCKS: usize = 10;
const PLACES: usize = 4;
const FRAMES: usize = 4;
/// A place with a smaller share of the time waited for all locks has its headline, and no frames.
const SHARE_FOR_FRAMES: f64 = 0.05;

pub fn render(contention: &Contention) -> String {
    let mut page = Page::about("locks", &contention.vm);
    page.section(words::verdict(contention));
    deadlocks(&mut page, &contention.deadlocks, false);
    let enough_ms = SHARE_FOR_FRAMES
        * contention
            .locks
            .iter()
            .map(|lock| lock.waited_ms)
            .sum::<f64>();
    for lock in contention.locks.iter().take(LOCKS) {
        page.section(words::title(lock, contention));
        places(
            &mut page,
            "Meanwhile its holder was",
            lock,
            &lock.holders,
            enough_ms,
        );
        places(
            &mut page,
            "The threads waited",
            lock,
            &lock.waiters,
            f64::INFINITY,
        );
    }
    if let Some(more @ 1..) = contention.locks.len().checked_sub(LOCKS) {
        page.section(format!(
            "--format json lists {}.",
            counted(more as u64, "more lock")
        ));
    }
    groups(&mut page, words::STUCK, &Vec::from_iter(&contention.stuck));
    if !contention.busy.is_empty() {
        page.section(words::BUSY);
    }
    for busy in &contention.busy {
        let names = if busy.group.count > 1 {
            format!(": {}", locks::names(&busy.group))
        } else {
            String::new()
        };
        page.line(format!("  {}{names}", words::load(busy, contention)));
        for line in locks::frames(&busy.group.activity, FRAMES) {
            page.line(format!("      {line}"));
        }
    }
    page.notes(&contention.notes);
    page.finish()
}

fn places(page: &mut Page, title: &str, lock: &HotLock, uses: &[LockUse], enough_ms: f64) {
    page.line(format!("  {title}"));
    for place in Place::all_of(uses).iter().take(PLACES) {
        page.line(format!("    {:>6} {}", place.share(lock), place.headline()));
        let frames = &place.largest.frames;
        let lines = match sites::Site::of(frames) {
            _ if place.waited_ms >= enough_ms => sites::lines(frames, FRAMES),
            Some(site) => vec![format!("at {}", frames[site.head])],
            None => Vec::new(),
        };
        for line in lines {
            page.line(format!("             {line}"));
        }
    }
}
