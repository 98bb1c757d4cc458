//! What the formats of `locks -d` say in the same words.

use super::locks::{self, quoted};
use super::{count, counted, folded, percent, phrases, sites};
use crate::{BusyGroup, Contention, HotLock, LockUse, Via};

pub const STUCK: &str = "Threads that never moved";
pub const BUSY: &str = "Threads that keep a processor busy";

pub fn verdict(contention: &Contention) -> String {
    let waited = contention.locks.iter().map(|lock| lock.waited_ms).sum();
    let mut findings = Vec::new();
    if !contention.deadlocks.is_empty() {
        findings.push(counted(contention.deadlocks.len() as u64, "deadlock"));
    }
    findings.push(match contention.locks.len() as u64 {
        0 => "no thread was seen waiting for a lock".to_owned(),
        locks => format!(
            "threads waited {} for {}",
            time(waited),
            counted(locks, "lock")
        ),
    });
    let stuck = contention
        .stuck
        .iter()
        .fold(0, |sum: u64, group| sum.saturating_add(group.count));
    if stuck > 0 {
        findings.push(format!("{} never moved", counted(stuck, "thread")));
    }
    let how = match (contention.origin.via, contention.pause_ms > 0.0) {
        (_, true) => format!(
            "no thread was stopped for more than {:.2} ms",
            contention.pause_ms
        ),
        (Some(Via::Agent), false) => "read through the agent, with no pause".to_owned(),
        (_, false) => phrases::how_read(&contention.origin, 0.0),
    };
    let (samples, threads) = (
        counted(contention.samples, "sample"),
        counted(contention.thread_count, "platform thread"),
    );
    format!(
        "In {}, {} ({samples} of {threads}; {how})",
        time(contention.duration_ms),
        findings.join("; ")
    )
}

/// `12.5 s`, `340 ms`
pub fn time(milliseconds: f64) -> String {
    if milliseconds < 1000.0 {
        format!("{milliseconds:.0} ms")
    } else {
        format!("{:.1} s", milliseconds / 1000.0)
    }
}

pub fn whole_milliseconds(milliseconds: u64) -> String {
    time(milliseconds as f64)
}

pub fn title(lock: &HotLock, contention: &Contention) -> String {
    let what = match lock.instances {
        0 | 1 => format!("a {}", lock.class),
        instances => format!("{} or more of {}", count(instances), lock.class),
    };
    let on_average = lock.waited_ms / contention.duration_ms;
    format!(
        "{} waited for {what}, by {on_average:.1} threads on average",
        time(lock.waited_ms)
    )
}

/// The uses of a lock that have the same headline.
pub struct Place<'p> {
    pub waited_ms: f64,
    /// The one with the largest share.
    pub largest: &'p LockUse,
    place: Option<String>,
}

impl<'p> Place<'p> {
    /// The largest share first.
    pub fn all_of(uses: &'p [LockUse]) -> Vec<Place<'p>> {
        let mut places = Vec::<Place>::new();
        for it in uses {
            let place = sites::place(&it.frames);
            match places
                .iter_mut()
                .find(|known| place.is_some() && known.place == place)
            {
                Some(known) => known.waited_ms += it.waited_ms,
                None => places.push(Place {
                    waited_ms: it.waited_ms,
                    largest: it,
                    place,
                }),
            }
        }
        places.sort_by(|one, other| other.waited_ms.total_cmp(&one.waited_ms));
        places
    }

    pub fn share(&self, lock: &HotLock) -> String {
        percent(self.waited_ms.round() as u64, lock.waited_ms.round() as u64)
    }

    /// `in Ledger.post, called from Teller.run: "teller-*"`
    pub fn headline(&self) -> String {
        let place = match (&self.place, &self.largest.no_frames) {
            (Some(place), _) => format!("in {place}"),
            (None, Some(reason)) => format!("({reason})"),
            (None, None) => "in the JVM".to_owned(),
        };
        let names = phrases::few(quoted(self.largest.names.clone()).into_iter(), 3);
        if names.is_empty() {
            place
        } else {
            format!("{place}: {names}")
        }
    }
}

pub fn load(busy: &BusyGroup, contention: &Contention) -> String {
    format!(
        "{:.0}% of a processor: {}",
        100.0 * busy.cpu_ms / contention.duration_ms,
        locks::headline(&busy.group)
    )
}

/// For each use of a lock, its frames from the outside in and then the lock's class, with its milliseconds.
pub fn paths(contention: &Contention, uses: fn(&HotLock) -> &[LockUse]) -> Vec<(Vec<String>, u64)> {
    let path = |lock: &HotLock, it: &LockUse| {
        let frames = it.frames.iter().rev().map(folded::frame);
        (
            frames
                .chain(unknown(it))
                .chain([lock.class.clone()])
                .collect(),
            it.waited_ms.round() as u64,
        )
    };
    contention
        .locks
        .iter()
        .flat_map(|lock| uses(lock).iter().map(move |it| path(lock, it)))
        .collect()
}

/// What stands for the frames, where there are none.
pub fn unknown(it: &LockUse) -> Option<String> {
    it.no_frames
        .as_ref()
        .filter(|_| it.frames.is_empty())
        .map(|reason| format!("[{reason}]"))
}

/// Both views of the same time, each under a root of its own.
pub fn folded(contention: &Contention) -> String {
    let under = |root: &str, paths: Vec<(Vec<String>, u64)>| {
        Vec::from_iter(
            paths
                .into_iter()
                .map(|(path, time)| ([vec![root.to_owned()], path].concat(), time)),
        )
    };
    let holders = under("[holders]", paths(contention, |lock| &lock.holders));
    folded::lines(
        holders
            .into_iter()
            .chain(under("[waiters]", paths(contention, |lock| &lock.waiters))),
    )
}
