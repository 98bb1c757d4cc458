//! A JVM that has been opened, from its memory or its core file, as a command gets to read it.

use std::thread;
use std::time::Duration;

use super::progress::Progress;
use idhash_hotspot::heap::{self, Heap, HeapAccess, Workers};
use idhash_hotspot::inspect;
use idhash_hotspot::memory::Memory;
use idhash_hotspot::runtime::tables::Tables;
use idhash_hotspot::runtime::{self, Jvm};
use idhash_process::os::pace::Pace;
use idhash_process::sources::exports::Exports;
use idhash_report::render::{bytes, count, percent};
use idhash_report::{Body, Origin, Vm};

/// More would take the processors that the JVM needs, for little gain.
const MAX_WORKERS: usize = 8;

/// What a command makes of a JVM.
pub type Answer<'a> = &'a dyn Fn(&Reading) -> heap::Result<Body>;

pub struct Reading<'r> {
    pub jvm: &'r Jvm<'r>,
    pub vm: Vm,
    pub origin: Origin,
    pub access: HeapAccess<'r>,
}

impl Reading<'_> {
    pub fn heap(&self) -> heap::Result<Heap<'_>> {
        Heap::open(self.jvm, self.access)
    }
}

/// The memory of a JVM, and what only its source can tell about it.
pub struct Opened<'o> {
    pub memory: &'o dyn Memory,
    /// Where libjvm's first page lies.
    pub library: u64,
    pub origin: Origin,
    pub pid: Option<u32>,
    /// If the JVM knows itself by another.
    pub host_pid: Option<u32>,
    pub uptime: Option<Duration>,
    pub patience: Option<Duration>,
    /// The memory that is free for idhash.
    pub spare_bytes: u64,
    /// For a JVM that runs on while it is read.
    pub pace: Option<Pace>,
}

impl Opened<'_> {
    pub fn read<T>(
        &self,
        progress: &Progress,
        work: impl FnOnce(&Reading) -> heap::Result<T>,
    ) -> heap::Result<T> {
        let unreadable = || {
            runtime::Error::Unreadable(
                "libjvm, as a 64-bit library with its table of names,".to_owned(),
            )
        };
        let tables = Tables::read(
            self.memory,
            &Exports::read(self.memory, self.library).ok_or_else(unreadable)?,
        )?;
        let jvm = &Jvm::read(&tables)?;
        // Names come from the class archive, which for a core file is on disk and may be another.
        if jvm
            .classes
            .internal_name(jvm.classes.object_class()?)
            .as_deref()
            != Some("java/lang/Object")
        {
            return Err(
                runtime::Error::Unreadable("first class, java.lang.Object,".to_owned()).into(),
            );
        }
        let count = thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_WORKERS);
        let access = HeapAccess {
            workers: &Threads {
                count,
                pace: self.pace.as_ref(),
            },
            patience: self.patience,
            // In the JVM's own container, the other half is for the JVM.
            budget: self.spare_bytes / 2,
            progress: &|step| show(progress, step),
            ..HeapAccess::of(self.memory)
        };
        let uptime_ms = self.uptime.map(|uptime| uptime.as_millis() as u64);
        let vm = Vm {
            pid: self.pid,
            host_pid: self.host_pid,
            uptime_ms,
            ..inspect::describe(jvm)
        };
        work(&Reading {
            jvm,
            vm,
            origin: self.origin.clone(),
            access,
        })
    }
}

fn show(progress: &Progress, step: heap::Progress) {
    match step {
        heap::Progress::Walking {
            done_bytes,
            all_bytes,
        } => {
            progress.show(format_args!(
                "reading the heap: {} of {}",
                percent(done_bytes, all_bytes),
                bytes(all_bytes)
            ));
        }
        heap::Progress::Sampling { left } => {
            progress.show(format_args!(
                "sampling for {:.0} s more; Ctrl-C ends it sooner",
                left.as_secs_f64().ceil()
            ));
        }
        heap::Progress::Searching { objects } => {
            progress.show(format_args!(
                "following references: {} objects",
                count(objects)
            ));
        }
    }
}

struct Threads<'t> {
    count: usize,
    pace: Option<&'t Pace>,
}

impl Workers for Threads<'_> {
    fn count(&self) -> usize {
        self.count
    }

    fn run(&self, job: &(dyn Fn() + Sync)) -> bool {
        thread::scope(|scope| {
            // A container can be out of threads, and then this one works alone.
            let helpers: Vec<_> = (1..self.count)
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, job).ok())
                .collect();
            job();
            helpers.into_iter().all(|helper| helper.join().is_ok())
        })
    }

    fn rest(&self) {
        if let Some(pace) = self.pace {
            pace.rest();
        }
    }
}

/// What every report of a JVM has besides its answer.
pub fn pause_and_notes(body: &mut Body) -> Option<(&mut f64, &mut Vec<String>)> {
    match body {
        Body::Census(it) => Some((&mut it.census.pause_ms, &mut it.census.notes)),
        Body::Find(it) => Some((&mut it.pause_ms, &mut it.notes)),
        Body::Retained(it) => Some((&mut it.pause_ms, &mut it.notes)),
        Body::Locks(it) => Some((&mut it.pause_ms, &mut it.notes)),
        _ => None,
    }
}
