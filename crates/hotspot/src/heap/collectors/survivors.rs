//! Which regions Shenandoah is likely to leave alone: the full ones that it has left alone before.
//!
//! A wrong guess costs only time. The stamp of such an area changes, and what was read in it is read again.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{Area, Stability};

/// Of two collections that end after an area was seen full, one has marked it and found it dense.
const FIRST_PROBATION: u32 = 2;
const MAX_PROBATION: u32 = 64;

/// It changes when the objects in its area may have moved.
pub type Stamp = [u64; 3];

pub struct Candidate {
    pub extent: Range<u64>,
    pub top: u64,
    /// `None` if the next collection can be expected to move its objects.
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Copy)]
struct Seen {
    stamp: Stamp,
    /// The count of collections when it was first seen full.
    since: u32,
    is_settled: bool,
}

#[derive(Default)]
struct History {
    areas: HashMap<u64, Seen>,
    /// How many lists have lacked an area that was taken for settled. Each doubles the probation.
    setbacks: u32,
}

#[derive(Default)]
pub struct Survivors(Mutex<History>);

impl Survivors {
    pub fn sort_out(&self, candidates: Vec<Candidate>, collections: u32) -> Vec<Area> {
        let mut history = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut before = std::mem::take(&mut history.areas);
        let stamps: HashMap<u64, Option<Stamp>> = candidates
            .iter()
            .map(|it| (it.extent.start, it.stamp))
            .collect();
        let is_lost = |(start, seen): (&u64, &Seen)| {
            seen.is_settled && stamps.get(start) != Some(&Some(seen.stamp))
        };
        history.setbacks += u32::from(before.iter().any(is_lost));
        let probation = (FIRST_PROBATION << history.setbacks.min(16)).min(MAX_PROBATION);

        let mut areas = Vec::new();
        for Candidate { extent, top, stamp } in candidates {
            let is_full = top - extent.start > (extent.end - extent.start) / 4 * 3;
            let mut stability = Stability::UntilNextCollection;
            if let Some(stamp) = stamp.filter(|_| is_full) {
                let new = Seen {
                    stamp,
                    since: collections,
                    is_settled: false,
                };
                let mut seen = before
                    .remove(&extent.start)
                    .filter(|seen| seen.stamp == stamp)
                    .unwrap_or(new);
                seen.is_settled |= collections.wrapping_sub(seen.since) >= probation;
                if seen.is_settled {
                    stability = Stability::WhileStamped(stamp.map(u64::to_le_bytes).concat());
                }
                history.areas.insert(extent.start, seen);
            }
            areas.push(Area {
                used: extent.start..top,
                limit: top,
                stability,
                marks: None,
                is_humongous: false,
            });
        }
        areas
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of these areas, each with its share in use and its stamp, are taken for settled.
    fn settled<const N: usize>(
        survivors: &Survivors,
        collections: u32,
        areas: [(u64, u64); N],
    ) -> Vec<bool> {
        let candidate = |(start, (percent, stamp))| Candidate {
            extent: start..start + 100,
            top: start + percent,
            stamp: Some([stamp; 3]),
        };
        let areas = survivors.sort_out(
            (0..).step_by(100).zip(areas).map(candidate).collect(),
            collections,
        );
        areas
            .iter()
            .map(|area| area.stability != Stability::UntilNextCollection)
            .collect()
    }

    #[test]
    fn a_full_area_settles_once_it_has_survived_a_whole_cycle() {
        let survivors = Survivors::default();
        assert_eq!(
            settled(&survivors, 7, [(100, 1), (100, 1), (30, 1)]),
            [false; 3]
        );
        assert_eq!(
            settled(&survivors, 8, [(100, 1), (100, 2), (30, 1)]),
            [false; 3]
        );
        assert_eq!(
            settled(&survivors, 9, [(100, 1), (100, 2), (30, 1)]),
            [true, false, false]
        );
    }

    #[test]
    fn a_wrong_guess_makes_the_next_area_wait_longer() {
        let survivors = Survivors::default();
        settled(&survivors, 0, [(100, 1), (100, 1)]);
        assert_eq!(settled(&survivors, 2, [(100, 1), (100, 1)]), [true, true]);
        assert_eq!(settled(&survivors, 3, [(100, 1), (100, 2)]), [true, false]);
        assert_eq!(settled(&survivors, 6, [(100, 1), (100, 2)]), [true, false]);
        assert_eq!(settled(&survivors, 7, [(100, 1), (100, 2)]), [true, true]);
    }
}
