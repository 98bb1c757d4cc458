//! What the two kinds of `find` share.

use std::time::{Duration, Instant};

use idhash_graph::Gap;
use idhash_report::Find;

use crate::heap::{Heap, Result, stacks};
use crate::memory::Cached;
use crate::runtime::frames::Frames;
use crate::runtime::threads::Threads;

const ATTEMPTS: usize = 4;
/// A search that has found a strong holder is repeated only within this time.
const QUICK: Duration = Duration::from_millis(500);

/// Searches again while the application's running leaves something unknown, since it may hold still next time. Keeps the
/// report without a gap, or else the one with the most that is `strong`.
pub fn best_attempt(
    find: &mut Find,
    strong: fn(&Find) -> u64,
    attempt: impl Fn(&mut Find) -> Result<Option<Gap>>,
) -> Result<Option<Gap>> {
    let (unsearched, began) = (find.clone(), Instant::now());
    let mut gap = attempt(find)?;
    for _ in 1..ATTEMPTS {
        if gap != Some(Gap::Ran)
            || !find.has_unknown()
            || strong(find) > 0 && began.elapsed() > QUICK
        {
            break;
        }
        let mut other = unsearched.clone();
        let other_gap = attempt(&mut other)?;
        if other_gap.is_none() || strong(&other) > strong(find) {
            (*find, gap) = (other, other_gap);
        }
    }
    Ok(gap)
}

/// Objects pile up before the finalizer when that thread is stuck.
pub fn note_finalizer(heap: &Heap, find: &mut Find) {
    let frames = || {
        let (objects, threads) = (heap.objects(), Threads::read(heap.jvm.tables).ok()?);
        let is_finalizer =
            |object| objects.is_a(&object, "java.lang.ref.Finalizer$FinalizerThread");
        let thread = threads
            .all()
            .ok()?
            .into_iter()
            .find(|it| objects.held(it.object).is_some_and(is_finalizer))?;
        let metadata = Cached::new(heap.jvm.memory);
        let frames = Frames::read(heap.jvm.classes.through(&metadata), &threads).ok()?;
        let stack = stacks::of_thread(objects, &threads, &frames, &thread, false)?;
        Some(
            stack
                .frames
                .iter()
                .map(|(method, index)| method.frame(*index))
                .collect(),
        )
    };
    if find.has_finalizing() {
        find.finalizer = heap.collections.between(frames).ok().flatten();
    }
}
