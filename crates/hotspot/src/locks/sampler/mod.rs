//! Sampling who waits for which lock, and what its holder does meanwhile.

mod glimpse;
mod holders;
mod platform;
mod tally;
mod unmounted;

pub use glimpse::Whereabouts;
pub use platform::History;
pub use tally::{ContendedLock, Share};

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use self::glimpse::{Glimpse, Wanted};
use self::holders::HolderFinder;
use self::platform::PlatformThreads;
use self::tally::{LockSample, Tally};
use self::unmounted::UnmountedThreads;
use super::capture::Camera;
use super::threads::ThreadReader;
use crate::heap::objects::Objects;
use crate::heap::{Error, Heap, Progress, Result};
use crate::memory::{Cached, NativeThreads};
use crate::runtime::frames::Frames;
use crate::runtime::threads::Threads;

const INTERVAL: Duration = Duration::from_millis(10);
/// The JVM cannot free compiled code, and run other code in its place, within this time.
const CODE_STAYS: Duration = Duration::from_millis(100);

pub struct Sampling<'s> {
    pub duration: Duration,
    /// What stops a running thread for its frames, if that is allowed.
    pub stopper: Option<&'s dyn NativeThreads>,
    /// Asked after each sample.
    pub goes_on: &'s dyn Fn() -> bool,
}

pub struct Samples {
    pub count: u64,
    pub duration: Duration,
    /// The most waited for first.
    pub locks: Vec<ContendedLock>,
    pub threads: Vec<History>,
    pub has_virtual_threads: bool,
    pub has_jvm_ended: bool,
}

struct Sampler<'s> {
    heap: &'s Heap<'s>,
    camera: Camera<'s>,
    stopping_camera: Option<Camera<'s>>,
    reader: ThreadReader<'s>,
    platform: PlatformThreads,
    unmounted: UnmountedThreads,
}

pub fn sample(heap: &Heap, sampling: &Sampling) -> Result<Samples> {
    let list = Threads::read(heap.jvm.tables)?;
    let frames = Frames::read(heap.jvm.classes, &list).ok();
    let mut sampler = Sampler {
        heap,
        camera: Camera {
            threads: &list,
            native: heap.access.memory.native_threads(),
        },
        stopping_camera: sampling.stopper.map(|native| Camera {
            threads: &list,
            native,
        }),
        reader: ThreadReader::new(frames.as_ref()),
        platform: PlatformThreads::default(),
        unmounted: UnmountedThreads::default(),
    };
    // The first look reads each method, and takes far longer than the others.
    sampler.take()?;

    let began = Instant::now();
    let (mut tally, mut count, mut has_jvm_ended) = (Tally::default(), 0, false);
    let (mut last_sample, mut last_check, mut code) = (began, began, HashMap::new());
    let mut next = began;
    for tick in 1.. {
        next = next.max(Instant::now() - INTERVAL) + interval(tick);
        sleep(next.saturating_duration_since(Instant::now()));
        if last_check.elapsed() > CODE_STAYS {
            if let Some(frames) = &frames {
                frames.forget_replaced(&mut code);
            }
            (heap.access.progress)(Progress::Sampling {
                left: sampling.duration.saturating_sub(began.elapsed()),
            });
            last_check = Instant::now();
        }
        let now = Instant::now();
        match sampler.take() {
            Ok(Some(locks)) => {
                tally.add(locks, now - last_sample);
                (count, last_sample) = (count + 1, now);
            }
            Ok(None) => {}
            Err(_) if has_ended(heap) => has_jvm_ended = true,
            Err(error) => return Err(error),
        }
        if has_jvm_ended || began.elapsed() >= sampling.duration || !(sampling.goes_on)() {
            break;
        }
        // However many threads there are, half of the processor is left to the JVM.
        next = next.max(now + 2 * now.elapsed() - interval(tick + 1));
    }
    if count == 0 {
        return Err(if has_jvm_ended {
            Error::Ended
        } else {
            Error::KeptChanging(began.elapsed())
        });
    }
    Ok(Samples {
        count,
        duration: last_sample - began,
        locks: tally.finish(),
        has_virtual_threads: sampler.unmounted.has_seen_any(),
        threads: sampler.platform.finish(),
        has_jvm_ended,
    })
}

/// A process that dies loses its memory a while before Linux shows it as ended.
fn has_ended(heap: &Heap) -> bool {
    !heap.collections.can_change() || matches!(heap.collections.now(), Err(Error::Ended))
}

/// Uneven, so that the samples keep step with no rhythm of the program's.
fn interval(tick: u32) -> Duration {
    let mixed = tick
        .wrapping_mul(0x9e37_79b9)
        .rotate_left(15)
        .wrapping_mul(0x85eb_ca6b);
    INTERVAL.mul_f64(0.5 + f64::from(mixed) / f64::from(u32::MAX))
}

impl Sampler<'_> {
    /// `None` if a collection got in the way.
    fn take(&mut self) -> Result<Option<Vec<LockSample>>> {
        let (heap, epoch) = (self.heap, self.heap.collections.now()?);
        if epoch.is_collecting {
            return Ok(None);
        }
        let memory = Cached::new(heap.access.memory);
        let objects = Objects {
            heap,
            memory: &memory,
        };
        self.platform
            .refresh(objects, self.camera, &self.reader, epoch)?;
        let (unmounted, scale) = self.unmounted.sample(objects, &self.reader, epoch);

        let mut waiters = HashMap::<Wanted, Vec<(Glimpse, f64)>>::new();
        let all = self
            .platform
            .glimpses()
            .map(|it| (it, 1.0))
            .chain(unmounted.iter().map(|it| (it, scale)));
        for (glimpse, threads) in all {
            if let Some(wanted) = glimpse.wants {
                waiters
                    .entry(wanted)
                    .or_default()
                    .push((glimpse.clone(), threads));
            }
        }
        let camera = self.stopping_camera.unwrap_or(self.camera);
        let finder = HolderFinder {
            objects,
            camera,
            reader: &self.reader,
            platform: &self.platform,
            unmounted: &self.unmounted,
        };
        let describe = |(wanted, waiters)| {
            let (class, holder) = finder.find(wanted)?;
            Some(LockSample {
                wanted,
                class,
                collections: epoch.collections,
                holder,
                waiters,
            })
        };
        let locks = waiters.into_iter().filter_map(describe).collect();
        if let Some(camera) = self.stopping_camera {
            self.platform
                .locate_one_running(objects, camera, &self.reader);
        }
        if heap.collections.now()? != epoch {
            self.platform.distrust_last_sample();
            return Ok(None);
        }
        Ok(Some(locks))
    }
}
