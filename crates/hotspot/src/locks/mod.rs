//! Who holds which lock, who wants it, and who waits in a circle.

mod candidates;
mod deadlocks;
mod monitors;
mod owners;
mod synchronizers;
mod threads;

pub use deadlocks::WaitGraph;
pub use monitors::Inflated;
pub use owners::Owners;
pub use synchronizers::Synchronizer;
pub use threads::{Entered, SeenThread, StackState, Wait};

use std::collections::HashSet;

use self::candidates::Candidates;
use self::synchronizers::Synchronizers;
use self::threads::ThreadReader;
use crate::heap::objects::Objects;
use crate::heap::{Error, Heap, Result};
use crate::memory::Cached;
use crate::model::frames::Frames;
use crate::model::threads::Threads;

const MAX_BATCH: usize = 256;
/// How often the heap is walked again for virtual threads that moved before they could be read.
const WALKS: usize = 6;

/// The threads and locks of a JVM. Outside a pause each was read at its own moment.
pub struct Snapshot {
    pub threads: Vec<SeenThread>,
    pub monitors: Vec<Inflated>,
    pub synchronizers: Vec<Synchronizer>,
    /// The objects that a walk has found stack-locked.
    pub stack_locked: Vec<Entered>,
    /// Why there can be more virtual threads and locks than these.
    pub unwalked: Option<Unwalked>,
    pub is_frozen: bool,
    pub is_collecting: bool,
}

pub enum Unwalked {
    Failed(Error),
    SkippedBytes(u64),
    KeptMoving,
}

impl Snapshot {
    pub fn read(heap: &Heap) -> Result<Snapshot> {
        // First, since by its walk ZGC brings the threads' and monitors' pointers up to date.
        let (mut candidates, mut unwalked) = match Candidates::gather(heap) {
            Err(error @ Error::KeptChanging(_)) => (Candidates::default(), Some(Unwalked::Failed(error))),
            gathered => (gathered?, None),
        };
        unwalked =
            unwalked.or((candidates.skipped_bytes > 0).then_some(Unwalked::SkippedBytes(candidates.skipped_bytes)));
        let (metadata, list) = (Cached::new(heap.jvm.memory), Threads::read(heap.jvm.tables)?);
        let frames = Frames::read(heap.jvm.classes.through(&metadata), &list).ok();
        let (reader, synchronizers) = (ThreadReader::new(&list, frames.as_ref()), Synchronizers::default());

        let owned = in_batches(heap, &candidates.synchronizers, synchronizers::read_at)?;
        let platform =
            in_batches(heap, &list.list()?, |objects, &thread| reader.platform(objects, thread, &synchronizers))?;
        let mut threads: Vec<SeenThread> = platform.into_iter().flatten().collect();
        let mounted: HashSet<_> = threads.iter().filter_map(|thread| thread.name.id).collect();
        let mut unread = std::mem::take(&mut candidates.virtual_threads);
        unread.retain(|(_, id)| !mounted.contains(id));
        for walk in 1..=WALKS {
            let read = in_batches(heap, &unread, |objects, &(address, id)| {
                reader.unmounted(objects, address, id, &synchronizers)
            })?;
            let moved: HashSet<i64> =
                unread.iter().zip(&read).filter(|(_, it)| it.is_none()).map(|((_, id), _)| *id).collect();
            threads.extend(read.into_iter().flatten().flatten());
            if moved.is_empty() {
                break;
            }
            match (walk < WALKS && heap.collections.can_change()).then(|| Candidates::gather(heap)) {
                Some(Ok(again)) => {
                    unread = again.virtual_threads.into_iter().filter(|(_, id)| moved.contains(id)).collect()
                }
                _ => {
                    unwalked = Some(Unwalked::KeptMoving);
                    break;
                }
            }
        }
        Ok(Snapshot {
            monitors: monitors::read(heap, &threads)?,
            synchronizers: synchronizers.with(owned.into_iter().flatten(), &threads),
            stack_locked: candidates.stack_locked,
            is_frozen: heap.collections.is_frozen(),
            is_collecting: heap.collections.is_frozen() && heap.collections.now()?.is_collecting,
            threads,
            unwalked,
        })
    }
}

/// Reads each item with no collection in between. The batches shrink until they fit between two collections.
fn in_batches<I, T>(heap: &Heap, items: &[I], read: impl Fn(Objects, &I) -> T) -> Result<Vec<T>> {
    let (collections, mut results, mut size) = (&heap.collections, Vec::new(), MAX_BATCH);
    let mut deadline = collections.deadline(0);
    while results.len() < items.len() {
        let (epoch, memory) = (collections.await_epoch(deadline)?, Cached::new(heap.means.memory));
        let batch: Vec<T> = items[results.len()..]
            .iter()
            .take(size)
            .map(|item| read(Objects { heap, memory: &memory }, item))
            .collect();
        if collections.now()? == epoch {
            results.extend(batch);
            (size, deadline) = (MAX_BATCH.min(2 * size), collections.deadline(0));
        } else {
            deadline.check()?;
            size = size.div_ceil(4);
        }
    }
    Ok(results)
}
