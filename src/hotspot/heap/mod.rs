//! The whole heap, read while the JVM stands still.
//!
//! A JVMTI walk would hash every object that it visits. So JVMTI only brings the safepoint, and inside its first
//! callback the heap is read directly, or by the collector's own iterator.

mod areas;
mod arena;
mod census;
mod crew;
mod find;
mod fork;
mod kinds;
mod locks;
mod marks;
mod owners;
mod path;
mod references;
mod thread_dump;
mod threads;
mod values;
mod walk;

pub use locks::Held;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use self::areas::{Access, Method};
use self::crew::Crew;
use self::kinds::Kind;
use self::references::References;
use super::HotSpot;
use super::klass::Klass;
use crate::header::mark::Hash;
use crate::jvmti::{Capability, Global, Jni, Jvmti, Result};
use crate::layout::Class;

const MAX_WORKERS: usize = 16;

/// The means of stopping this JVM and reading its heap.
pub struct Heap<'h> {
    hotspot: &'h HotSpot,
    jvmti: Jvmti,
    access: Access,
    beacon: Beacon,
    workers: usize,
}

/// The heap during a pause. Addresses are good only while this exists.
struct Paused<'p> {
    hotspot: &'p HotSpot,
    access: &'p Access,
    references: References,
    crew: &'p Crew,
    /// Reading a class takes many system calls, so all threads share what they have read.
    kinds: Mutex<HashMap<u64, Kind>>,
    hierarchies: Mutex<HashMap<Klass, Arc<[Class]>>>,
}

/// Objects of our own for JVMTI to find, so that it touches none of the application's.
#[derive(Clone, Copy)]
struct Beacon {
    class: crate::jvmti::GlobalClass,
    /// An array that holds the one instance of the class.
    holder: Global,
    /// JVMTI hashes whatever it reports. Where it does not, a walk from one object ends in a sweep of the whole heap.
    reports_hash: bool,
}

impl Beacon {
    fn get(hotspot: &HotSpot, jni: Jni, jvmti: Jvmti) -> Result<Beacon> {
        static MADE: Mutex<Option<Beacon>> = Mutex::new(None);
        let mut made = MADE.lock().map_err(|poisoned| poisoned.to_string())?;
        if let Some(beacon) = *made {
            return Ok(beacon);
        }
        jvmti.add(&[Capability::TagObjects])?;
        let class = jni.anchor_class()?;
        let instance = jni.allocate(class)?;
        let holder = jni.new_array_of(instance)?;
        // Whatever the first pause would hash is hashed now, so that every census sees the same.
        jvmti.untag(instance).and_then(|()| jvmti.untag(holder))?;
        let reports_hash = hotspot.read_header(jni, instance)?.mark.hash != Hash::Absent;
        Ok(*made.insert(Beacon { class: jni.keep(class)?, holder: jni.keep(holder)?, reports_hash }))
    }
}

impl<'h> Heap<'h> {
    /// An error says why this heap cannot be read without changing it.
    pub fn open(hotspot: &'h HotSpot, jni: Jni, jvmti: Jvmti) -> Result<Heap<'h>> {
        // A debug build passes objects to its closures in another way.
        let is_debug = jvmti.property(c"java.vm.version").is_some_and(|version| version.contains("debug"));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let granted = hotspot.tables.int_flag("ActiveProcessorCount").and_then(|count| usize::try_from(count).ok());
        Ok(Heap {
            access: Access::choose(hotspot, !is_debug)?,
            beacon: Beacon::get(hotspot, jni, jvmti)?,
            workers: granted.unwrap_or(cores).min(cores).clamp(1, MAX_WORKERS),
            hotspot,
            jvmti,
        })
    }

    /// Runs `work` while every Java thread is stopped, and gives the milliseconds for which they were.
    fn pause<T: Send>(&self, jni: Jni, work: impl FnOnce(&Paused) -> Result<T> + Send) -> Result<(T, f64)> {
        let helpers = if matches!(self.access.method, Method::Iterator(_)) { 0 } else { self.workers - 1 };
        Crew::with(helpers, |crew| self.pause_with(crew, jni, work))
    }

    fn pause_with<T: Send>(
        &self,
        crew: &Crew,
        jni: Jni,
        work: impl FnOnce(&Paused) -> Result<T> + Send,
    ) -> Result<(T, f64)> {
        let (hotspot, access) = (self.hotspot, &self.access);
        let (mut work, mut result) = (Some(work), None);
        let mut once = || {
            access.make_parsable();
            let paused = References::read(hotspot).map(|references| Paused {
                hotspot,
                access,
                references,
                crew,
                kinds: Mutex::default(),
                hierarchies: Mutex::default(),
            });
            result = work.take().map(|work| work(&paused?));
        };
        let (class, holder) = (jni.local(self.beacon.class), jni.local(self.beacon.holder));
        let began = Instant::now();
        if !access.is_self_sufficient() {
            self.jvmti.pause_at_instance(class, &mut once)?;
        } else if self.beacon.reports_hash {
            self.jvmti.pause_at_reference(Some(holder), Some(class), &mut once)?;
        } else {
            self.jvmti.pause_at_reference(None, None, &mut once)?;
        }
        let milliseconds = began.elapsed().as_secs_f64() * 1e3;
        Ok((result.ok_or("the walk of the heap did not finish; see the JVM's stderr")??, milliseconds))
    }
}
