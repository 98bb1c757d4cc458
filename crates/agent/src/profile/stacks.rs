//! Call stacks with their counts. `F` is a frame as the JVM identifies it.

use std::collections::HashMap;
use std::hash::Hash;

use super::ClassId;
use idhash_report::{Event, Frame, Stack, StackRecording};

/// The innermost frames that are kept of a stack.
pub const MAX_DEPTH: usize = 96;

/// The frames of all distinct stacks together.
const MAX_FRAMES: usize = 1 << 19;

/// The JVM chooses the keys, so they need no random seed.
type QuickMap<K, V> = HashMap<K, V, foldhash::fast::FixedState>;

struct Counts<F> {
    stacks: QuickMap<Box<[F]>, u64>,
    overflowed: u64,
}

pub struct StackTable<F> {
    by_event: QuickMap<(ClassId, Event), Counts<F>>,
    names: HashMap<F, Frame>,
    room: usize,
    walked: u64,
}

impl<F: Copy + Eq + Hash> StackTable<F> {
    pub fn new() -> Self {
        StackTable {
            by_event: QuickMap::default(),
            names: HashMap::new(),
            room: MAX_FRAMES,
            walked: 0,
        }
    }

    /// Counts a stack of up to `MAX_DEPTH + 1` frames, and gives those of them that have yet to be named.
    pub fn add(&mut self, class: ClassId, event: Event, frames: &[F], weight: u64) -> Vec<F> {
        self.walked += 1;
        let counts = self
            .by_event
            .entry((class, event))
            .or_insert_with(|| Counts {
                stacks: QuickMap::default(),
                overflowed: 0,
            });
        if let Some(count) = counts.stacks.get_mut(frames) {
            *count += weight;
        } else if let Some(room) = self.room.checked_sub(frames.len()) {
            self.room = room;
            counts.stacks.insert(frames.into(), weight);
            return frames
                .iter()
                .copied()
                .filter(|frame| !self.names.contains_key(frame))
                .collect();
        } else {
            counts.overflowed += weight;
        }
        Vec::new()
    }

    pub fn name(&mut self, frames: impl IntoIterator<Item = (F, Frame)>) {
        self.names.extend(frames);
    }

    /// `exact` gives the true number of events, to which sampled counts are scaled.
    pub fn report(
        self,
        class_name: impl Fn(ClassId) -> String,
        exact: Option<impl Fn(ClassId, Event) -> u64>,
    ) -> (Vec<Stack>, StackRecording) {
        let mut recording = StackRecording {
            sampled: exact.is_some(),
            walked: self.walked,
            overflowed: 0,
        };
        let mut stacks = Vec::new();
        for ((class, event), counts) in self.by_event {
            // Two calls on one line are one stack to the reader.
            let mut by_lines: HashMap<(Vec<&Frame>, bool), u64> = HashMap::new();
            for (frames, count) in &counts.stacks {
                let named = frames
                    .iter()
                    .take(MAX_DEPTH)
                    .map_while(|frame| self.names.get(frame))
                    .collect::<Vec<_>>();
                let truncated = named.len() < frames.len();
                *by_lines.entry((named, truncated)).or_default() += count;
            }
            let weight = by_lines.values().sum::<u64>() + counts.overflowed;
            let total = exact.as_ref().map_or(weight, |exact| exact(class, event));
            // Rounding the running sum makes the shares add up to the total.
            let scaled =
                |part: u64| (u128::from(part) * u128::from(total) / u128::from(weight)) as u64;
            let mut passed = 0;
            for ((frames, truncated), part) in by_lines {
                let count = scaled(passed + part) - scaled(passed);
                passed += part;
                let frames = frames.into_iter().cloned().collect();
                stacks.push(Stack {
                    class: class_name(class),
                    event,
                    count,
                    frames,
                    truncated,
                });
            }
            recording.overflowed += total - scaled(passed);
        }
        stacks.retain(|stack| stack.count > 0);
        stacks.sort_by(|a, b| {
            (b.count, &a.class, a.event, &a.frames).cmp(&(a.count, &b.class, b.event, &b.frames))
        });
        (stacks, recording)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_counts_what_it_drops() {
        let mut table = StackTable::new();
        let fitting = (MAX_FRAMES / MAX_DEPTH) as u32;
        for line in 0..fitting + 5 {
            let unnamed = table.add(1, Event::Assign, &[line; MAX_DEPTH], 2);
            let frame = Frame {
                class: "A".into(),
                method: "m".into(),
                file: None,
                line: Some(line),
            };
            table.name(unnamed.first().map(|&raw| (raw, frame)));
        }
        let (stacks, recording) = table.report(|_| "A".into(), None::<fn(_, _) -> _>);
        assert_eq!((stacks.len() as u32, recording.overflowed), (fitting, 10));
    }
}
