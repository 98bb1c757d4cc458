//! Reading many objects, each with no collection in between.

use crate::heap::objects::Objects;
use crate::heap::{Heap, Result};
use crate::memory::Cached;

const MAX_BATCH: usize = 256;

#[derive(Clone, Copy)]
pub struct Batches<'b> {
    pub heap: &'b Heap<'b>,
}

impl Batches<'_> {
    /// The batches shrink until they fit between two collections.
    pub fn map<I, T>(self, items: &[I], read: impl Fn(Objects, &I) -> T) -> Result<Vec<T>> {
        let (heap, collections) = (self.heap, &self.heap.collections);
        let read_all = |items: &[I]| {
            let memory = Cached::new(heap.access.memory);
            Vec::from_iter(items.iter().map(|item| {
                read(
                    Objects {
                        heap,
                        memory: &memory,
                    },
                    item,
                )
            }))
        };
        let (mut results, mut size, mut deadline) =
            (Vec::new(), MAX_BATCH, collections.deadline(0));
        while results.len() < items.len() {
            let (epoch, rest) = (collections.await_epoch(deadline)?, &items[results.len()..]);
            let batch = read_all(&rest[..size.min(rest.len())]);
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

    pub fn once<T>(self, read: impl Fn(Objects) -> T) -> Result<T> {
        Ok(self.map(&[()], |objects, ()| read(objects))?.remove(0))
    }
}
