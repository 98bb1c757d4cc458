//! Who holds a read lock. The lock names only its first reader; the others count their holds in a `ThreadLocal`.

use super::batches::Batches;
use super::seen::SeenThread;
use super::synchronizers::{Holder, Synchronizer};
use crate::heap::Result;
use crate::heap::objects::{Instance, Objects};

/// Completes the readers of the locks that threads wait for.
pub fn add(batches: Batches, threads: &[SeenThread], locks: &mut [Synchronizer]) -> Result<()> {
    let mut wanted: Vec<_> = locks
        .iter_mut()
        .filter(|it| it.read_holds.is_some() && !it.queue.is_empty())
        .collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let keys: Vec<u32> = wanted.iter().filter_map(|lock| lock.read_holds).collect();
    let held = batches.map(threads, |objects, thread| {
        let Some(object) = thread.object(objects) else {
            return Vec::new();
        };
        (0..keys.len())
            .filter(|&lock| counts_holds(objects, &object, keys[lock]))
            .collect()
    })?;
    for (thread, locks) in threads.iter().zip(held) {
        let reader = Holder {
            thread: thread.name.clone(),
            has_ended: false,
        };
        for lock in locks {
            if !wanted[lock].readers.contains(&reader) {
                wanted[lock].readers.push(reader.clone());
            }
        }
    }
    Ok(())
}

/// Whether the thread has a count above 0 in the `ThreadLocal` whose hash is `key`. No two have the same.
pub fn counts_holds(objects: Objects, thread: &Instance, key: u32) -> bool {
    let count = || {
        let table = objects.follow(
            &objects.follow(thread, "java.lang.Thread.threadLocals")?,
            "table",
        )?;
        let (_, length) = objects.measure(&table)?;
        let probed = (0..length).map(|step| key.wrapping_add(step) & (length - 1));
        let has_key = |entry: &Instance| {
            let local = objects.follow(entry, "referent");
            local.is_some_and(|local| objects.get(&local, "threadLocalHashCode") == Some(key))
        };
        let entry = probed
            .map_while(|index| objects.element(&table, index))
            .find(has_key)?;
        objects.get::<i32>(&objects.follow(&entry, "value")?, "HoldCounter.count")
    };
    count().is_some_and(|count| count > 0)
}
