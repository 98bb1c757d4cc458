//! The walk that counts every header.

use std::collections::HashMap;

use super::areas::Method;
use super::crew::Crew;
use super::kinds::{Kind, Seen};
use super::walk::Visitor;
use super::{Heap, Paused, fork, marks};
use crate::census::{Content, Count, Counted};
use crate::header::State;
use crate::header::mark::{Hash, Mark};
use crate::hotspot::HotSpot;
use crate::hotspot::klass::{Klass, Shape};
use crate::jvmti::{Jni, Result};
use crate::layout;
use crate::report::Census;

/// A hash and its class, in a vector that doubles, and again when the parts are joined.
const BYTES_PER_HASH: u64 = 24;

struct Counter<'h> {
    hotspot: &'h HotSpot,
    counts: Vec<Count>,
    hashes: Vec<(u32, u32)>,
    max_hashes: usize,
    /// Left for after the walk.
    locked: Vec<Seen>,
}

impl Visitor for Counter<'_> {
    #[inline(always)]
    fn visit(&mut self, seen: Seen, kinds: &[Kind]) {
        if seen.kind >= self.counts.len() {
            self.make_room(kinds);
        }
        let is_biasable = || self.hotspot.settings.biased_locking && seen.word & 0b111 == 0b101;
        if seen.word & self.hotspot.unhashed_mask == 1 || is_biasable() {
            let age = (seen.word >> self.hotspot.settings.mark.age.shift) as u8;
            self.counts[seen.kind].add(seen.size, seen.length, Some(age), Hash::Absent);
        } else {
            self.visit_marked(seen);
        }
    }
}

impl Counter<'_> {
    #[cold]
    #[inline(never)]
    fn visit_marked(&mut self, seen: Seen) {
        match marks::is_plain(seen.word) {
            true => self.count(seen, &Mark::decode(seen.word, &self.hotspot.settings.mark)),
            false => self.locked.push(seen),
        }
    }

    #[cold]
    fn make_room(&mut self, kinds: &[Kind]) {
        let alignment = self.hotspot.settings.alignment;
        let empty = |kind: &Kind| kind.elements().map_or_else(Count::default, |_| Count::of_arrays(alignment));
        self.counts.extend(kinds[self.counts.len()..].iter().map(empty));
    }

    #[inline]
    fn count(&mut self, seen: Seen, mark: &Mark) {
        self.counts[seen.kind].add(seen.size, seen.length, mark.age, mark.hash);
        if let Hash::Present(hash) = mark.hash
            && self.hashes.len() < self.max_hashes
        {
            self.hashes.push((hash, seen.kind as u32));
        }
    }
}

/// The counts of each part, before they are added up, which can wait until the JVM runs again.
struct Parts<'h> {
    parts: Vec<(Counter<'h>, Vec<Kind>)>,
    monitors: Option<u64>,
    skipped_bytes: u64,
}

impl Paused<'_> {
    /// Hashes that do not fit in `budget` bytes are counted, but not compared.
    fn count<'h>(&self, hotspot: &'h HotSpot, budget: u64) -> Result<Parts<'h>> {
        let max_hashes = (budget / BYTES_PER_HASH) as usize / (self.crew.size() * 2);
        let mut parts =
            self.walk(|| Counter { hotspot, counts: Vec::new(), hashes: Vec::new(), max_hashes, locked: Vec::new() })?;
        let monitors = self.monitors();
        for counter in parts.iter_mut().map(|part| &mut part.visitor) {
            for seen in std::mem::take(&mut counter.locked) {
                let (mark, monitor) = self.follow(&monitors, seen.address, seen.word);
                counter.count(seen, &mark);
                counter.counts[seen.kind].locked += u64::from(marks::is_held(&mark, monitor.as_ref()));
                counter.counts[seen.kind].inflated += u64::from(mark.state == State::Inflated);
            }
        }
        Ok(Parts {
            skipped_bytes: parts.iter().map(|part| part.skipped_bytes).sum(),
            parts: parts.into_iter().map(|part| (part.visitor, part.kinds.all)).collect(),
            monitors: monitors.count(),
        })
    }
}

impl Parts<'_> {
    fn report(self, hotspot: &HotSpot) -> Result<Census> {
        let monitor_bytes = self.monitors.zip(hotspot.monitors.bytes).map(|(monitors, bytes)| monitors * bytes);
        let mut counted =
            Counted { monitors: self.monitors, monitor_bytes, skipped_bytes: self.skipped_bytes, ..Counted::default() };
        let (mut klasses, mut indexes) = (Vec::new(), HashMap::new());
        for (counter, kinds) in self.parts {
            let mut merge = |(kind, count): (Kind, &Count)| {
                let index = *indexes.entry(kind.klass).or_insert_with(|| {
                    klasses.push(kind.klass);
                    counted.classes.push((kind.name, None, Count::default()));
                    klasses.len() - 1
                });
                counted.classes[index].2.merge(count);
                index as u32
            };
            let merged: Vec<u32> = kinds.into_iter().zip(&counter.counts).map(&mut merge).collect();
            counted.hashes.extend(counter.hashes.into_iter().map(|(hash, kind)| (hash, merged[kind as usize])));
        }
        Ok(counted.report(|index| content(hotspot, klasses[index]), &hotspot.object_format()?, hotspot.hash_mask))
    }
}

/// The class may have been unloaded since the pause, and then is unknown.
fn content(hotspot: &HotSpot, klass: Klass) -> Content {
    let content = match hotspot.classes.shape(klass) {
        Some(Shape::Array { .. }) => {
            let name = hotspot.classes.internal_name(klass);
            name.and_then(|name| Some(Content::Elements(layout::Kind::of_descriptor(name.get(1..)?))))
        }
        _ => hotspot.hierarchy(klass).map(Content::Fields),
    };
    content.unwrap_or(Content::Unknown)
}

impl Heap<'_> {
    pub fn census(&self, jni: Jni, budget: u64) -> Result<Census> {
        let (parts, pause_ms) = self.pause(jni, |paused| paused.count(self.hotspot, budget))?;
        Ok(Census { pause_ms, method: self.access.describe().to_owned(), ..parts.report(self.hotspot)? })
    }

    /// Why a forked child could not read this heap, if it could not.
    pub fn check_snapshot(&self) -> Result<()> {
        let reason = if matches!(self.access.method, Method::Iterator(_)) {
            "this collector's heap cannot be read in a forked child"
        } else if self.hotspot.tables.bool_flag("UseLargePages") == Some(true) {
            "copying a reserved large page can fail in a forked JVM"
        } else if self
            .hotspot
            .tables
            .flag_address("AllocateHeapAt")
            .and_then(crate::hotspot::memory::read_pointer)
            .is_some()
        {
            "a heap in a file is shared with a forked child, not copied"
        } else {
            return Ok(());
        };
        Err(format!("no snapshot: {reason}; leave out --snapshot"))
    }

    /// Pauses only to fork, and counts in the child.
    pub fn census_of_snapshot(&self, jni: Jni, budget: u64) -> Result<Census> {
        let count = |paused: &Paused| paused.count(self.hotspot, budget)?.report(self.hotspot);
        let (child, pause_ms) = self.pause_with(&Crew::default(), jni, |paused| fork::spawn(|| count(paused)))?;
        let census = child.result::<Result<Census>>()??;
        Ok(Census { pause_ms, method: format!("{}, in a forked child", self.access.describe()), ..census })
    }
}
