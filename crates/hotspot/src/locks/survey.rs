//! Taking a snapshot, of the whole JVM or of a few of its threads.

use std::collections::HashSet;

use super::batches::Batches;
use super::candidates::Candidates;
use super::capture::Camera;
use super::pools::PoolReader;
use super::seen::SeenThread;
use super::snapshot::{Snapshot, Unwalked};
use super::threads::{ThreadReader, Unmounted};
use super::{class_init, monitors, readers, settle, synchronizers};
use crate::heap::{Error, Heap, HeapAccess, Result};
use crate::memory::{Activity, Cached, Memory, NativeThreads};
use crate::runtime::frames::Frames;
use crate::runtime::threads::Threads;

/// How often the heap is walked again for virtual threads that moved before they could be read.
const WALKS: usize = 6;

/// A running JVM, read as a core file is: at once, and whatever the collector has written into the headers.
struct AsIfFrozen<'m>(&'m dyn Memory);

impl Memory for AsIfFrozen<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        self.0.read(address, into)
    }

    fn activity(&self) -> Activity {
        Activity::Frozen
    }
}

#[derive(Clone, Copy)]
pub struct LockSurvey<'s> {
    batches: Batches<'s>,
    pub native: &'s dyn NativeThreads,
}

impl<'s> LockSurvey<'s> {
    pub fn new(heap: &'s Heap<'s>) -> LockSurvey<'s> {
        LockSurvey {
            batches: Batches { heap },
            native: heap.access.memory.native_threads(),
        }
    }

    pub fn heap(self) -> &'s Heap<'s> {
        self.batches.heap
    }

    pub fn everything(self) -> Result<Snapshot> {
        let (candidates, unwalked) = match Candidates::gather(self.heap()) {
            Ok(found) if found.skipped_bytes > 0 => {
                let unwalked = Unwalked::SkippedBytes(found.skipped_bytes);
                (found, Some(unwalked))
            }
            Ok(found) => (found, None),
            Err(error @ Error::KeptChanging(_)) => {
                (Candidates::default(), Some(Unwalked::Failed(error)))
            }
            Err(error) => return Err(error),
        };
        self.read(None, candidates, unwalked)
    }

    /// Without a walk of the heap.
    pub fn platform_threads(self) -> Result<Snapshot> {
        self.read(None, Candidates::default(), Some(Unwalked::NotAsked))
    }

    /// The same, at once. What it has from the heap may be torn.
    pub fn amid_collections(self) -> Result<Snapshot> {
        let Heap { jvm, access, .. } = *self.heap();
        let memory = AsIfFrozen(access.memory);
        let heap = Heap::open(
            jvm,
            HeapAccess {
                memory: &memory,
                ..access
            },
        )?;
        let snapshot =
            LockSurvey::new(&heap).read(None, Candidates::default(), Some(Unwalked::Thrashing))?;
        Ok(Snapshot {
            is_frozen: false,
            is_collecting: false,
            ..snapshot
        })
    }

    /// These threads once more, and the locks that they want.
    pub fn again(self, threads: &[&SeenThread]) -> Result<Snapshot> {
        let platform = threads
            .iter()
            .filter_map(|thread| Some(thread.native.as_ref()?.address))
            .collect();
        let unmounted = threads.iter().filter(|thread| thread.native.is_none());
        let virtual_threads = unmounted
            .filter_map(|thread| Some((thread.address, thread.name.id?)))
            .collect();
        self.read(
            Some(platform),
            Candidates {
                virtual_threads,
                ..Candidates::default()
            },
            None,
        )
    }

    fn read(
        self,
        only: Option<Vec<u64>>,
        candidates: Candidates,
        mut unwalked: Option<Unwalked>,
    ) -> Result<Snapshot> {
        let (batches, heap) = (self.batches, self.heap());
        let (metadata, list) = (
            Cached::new(heap.jvm.memory),
            Threads::read(heap.jvm.tables)?,
        );
        let frames = Frames::read(heap.jvm.classes.through(&metadata), &list).ok();
        let uncached_frames = Frames::read(heap.jvm.classes, &list).ok();
        let mut reader = ThreadReader::new(frames.as_ref());
        reader.uncached_frames = uncached_frames.as_ref();
        let camera = Camera {
            threads: &list,
            native: self.native,
        };
        let wants_all = only.is_none();

        let addresses = only.map_or_else(|| list.list(), Ok)?;
        let usages = settle::usages(camera, &addresses);
        let owned = batches.map(&candidates.synchronizers, synchronizers::read_at)?;
        let platform = batches.map(&addresses, |objects, &thread| {
            let capture = camera.capture(objects, thread, None, &mut || {})?;
            Some(reader.platform(objects, capture, false))
        })?;
        let mut threads: Vec<SeenThread> = platform.into_iter().flatten().collect();
        if !self.add_unmounted(&reader, candidates.virtual_threads, &mut threads)? {
            unwalked = Some(Unwalked::KeptMoving);
        }
        let mut snapshot = Snapshot {
            monitors: monitors::read(batches, &threads, wants_all)?,
            synchronizers: reader
                .synchronizers
                .with(owned.into_iter().flatten(), &threads),
            stack_locked: candidates.stack_locked,
            is_frozen: heap.collections.is_frozen(),
            is_collecting: heap.collections.is_frozen() && heap.collections.now()?.is_collecting,
            threads,
            unwalked,
            ..Snapshot::default()
        };
        readers::add(batches, &snapshot.threads, &mut snapshot.synchronizers)?;
        settle::owners(batches, camera, &reader, &usages, &mut snapshot)?;
        snapshot.initialisations = class_init::read(batches, &mut snapshot.threads)?;
        let pools = PoolReader {
            list: &list,
            frames: frames.as_ref(),
            threads: &snapshot.threads,
        };
        if pools.is_needed() {
            match batches.once(|objects| pools.read(objects)) {
                Err(Error::KeptChanging(_)) => snapshot.lacks_pools = true,
                read => snapshot.pools = read?,
            }
        }
        Ok(snapshot)
    }

    /// Tells whether all of them were read.
    fn add_unmounted(
        self,
        reader: &ThreadReader,
        mut unread: Vec<(u64, i64)>,
        threads: &mut Vec<SeenThread>,
    ) -> Result<bool> {
        let mounted: HashSet<_> = threads.iter().filter_map(|thread| thread.name.id).collect();
        unread.retain(|(_, id)| !mounted.contains(id));
        for walk in 1..=WALKS {
            let read = self.batches.map(&unread, |objects, &(address, id)| {
                reader.unmounted(objects, address, id)
            })?;
            let mut moved = HashSet::new();
            for (&(_, id), found) in unread.iter().zip(read) {
                match found {
                    Unmounted::Seen(thread) => threads.push(*thread),
                    Unmounted::Moved => _ = moved.insert(id),
                    Unmounted::NotAlive => {}
                }
            }
            if moved.is_empty() {
                return Ok(true);
            }
            if walk == WALKS || !self.heap().collections.can_change() {
                break;
            }
            let Ok(again) = Candidates::gather(self.heap()) else {
                break;
            };
            unread = again
                .virtual_threads
                .into_iter()
                .filter(|(_, id)| moved.contains(id))
                .collect();
        }
        Ok(false)
    }
}
