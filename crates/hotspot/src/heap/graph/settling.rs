//! Beginning an epoch: which objects will stay where they are, and which parts of the heap are filled.

use std::ops::Range;
use std::time::{Duration, Instant};

use idhash_graph::Settled;

use super::reader::{Extra, HeapReader};
use crate::heap::collections::Deadline;
use crate::heap::collectors::Stability;
use crate::heap::survey::{self, Buffer, Survey, Surveyor};
use crate::heap::{Error, Heap, Result};

/// A search is starved if so many collections in a row, over so long a time, have each undone all its work.
const FUTILE_EPOCHS: u32 = 8;
const FUTILE_TIME: Duration = Duration::from_secs(4);

/// The most that a search has kept through a collection.
struct Best {
    settled_objects: u64,
    since: Instant,
    setbacks: u32,
}

pub struct Settler<'s> {
    heap: &'s Heap<'s>,
    /// From the first epoch on.
    surveyor: Option<(Surveyor<'s>, Deadline)>,
    best: Option<Best>,
    pub used_bytes: u64,
}

impl<'s> Settler<'s> {
    pub fn new(heap: &'s Heap<'s>) -> Settler<'s> {
        Settler {
            heap,
            surveyor: None,
            best: None,
            used_bytes: 0,
        }
    }

    pub fn settle(&mut self, reader: &mut HeapReader) -> Result<Vec<Settled>> {
        self.check_starvation()?;
        let survey = self.survey()?;
        self.used_bytes = survey.used_bytes();
        reader.pages.begin_epoch(
            survey.epoch,
            filled(&survey, &survey::buffers(self.heap.jvm)?),
        );
        reader.elements_left = reader.bounds.end - reader.bounds.start;
        if self.heap.collections.is_frozen() {
            return Ok(vec![Settled {
                ids: reader.bounds.clone(),
                version: 0,
            }]);
        }
        let mut settled = Vec::new();
        for (area, version) in survey.areas {
            if area.stability != Stability::UntilNextCollection {
                settled.push(Settled {
                    ids: area.used,
                    version,
                });
            } else if area.is_humongous
                && let Some(array) = reader.object(area.used.start)
                && let Extra::Elements { .. } = reader.layout(array.class).extra
            {
                // It never moves but in a full collection, and is too long to be read anew in each epoch.
                let version =
                    u64::from(survey.epoch.full_collections) << 32 | u64::from(array.length);
                settled.push(Settled {
                    ids: area.used,
                    version,
                });
            }
        }
        if reader.pages.is_interrupted() {
            self.settle(reader)
        } else {
            Ok(settled)
        }
    }

    pub fn note_setback(&mut self, settled_objects: u64) {
        match &mut self.best {
            // A few more are only what the collector has promoted.
            Some(best) if settled_objects <= best.settled_objects + best.settled_objects / 100 => {
                best.setbacks += 1
            }
            best => {
                *best = Some(Best {
                    settled_objects,
                    since: Instant::now(),
                    setbacks: 1,
                })
            }
        }
    }

    /// Going on is of no use then, unless the user has asked for it.
    fn check_starvation(&self) -> Result<()> {
        match &self.best {
            Some(best)
                if self.heap.access.patience.is_none()
                    && best.setbacks > FUTILE_EPOCHS
                    && best.since.elapsed() > FUTILE_TIME =>
            {
                Err(Error::KeptChanging(best.since.elapsed()))
            }
            _ => Ok(()),
        }
    }

    pub fn has_time_to_spare(&self) -> bool {
        self.surveyor
            .as_ref()
            .is_some_and(|(_, deadline)| deadline.is_far())
    }

    fn survey(&mut self) -> Result<Survey> {
        let collections = &self.heap.collections;
        if let Some((surveyor, deadline)) = &mut self.surveyor {
            deadline.check()?;
            return surveyor.survey(*deadline);
        }
        let mut surveyor = Surveyor::for_tracing(self.heap)?;
        let survey = surveyor.survey(collections.deadline(0))?;
        self.surveyor = Some((surveyor, collections.deadline(2 * survey.used_bytes())));
        Ok(survey)
    }
}

/// The areas without the unused ends of allocation buffers, joined where they touch.
fn filled(survey: &Survey, buffers: &[Buffer]) -> Vec<Range<u64>> {
    let mut filled: Vec<Range<u64>> = Vec::new();
    let mut add = |range: Range<u64>| match filled.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
        _ => filled.push(range),
    };
    let mut buffers = buffers.iter().peekable();
    for (area, _) in &survey.areas {
        let (mut start, end) = (
            area.used.start,
            if area.is_humongous {
                area.limit
            } else {
                area.used.end
            },
        );
        while let Some(Buffer { unused, .. }) = buffers.next_if(|buffer| buffer.unused.start < end)
        {
            add(start..unused.start);
            start = start.max(unused.end);
        }
        add(start..end);
    }
    filled
}
