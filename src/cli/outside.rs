//! Answering a request from a JVM's memory or from its core file, with no agent.

use std::thread;
use std::time::Duration;

use super::progress::Progress;
use idhash_hotspot::heap::{self, Heap, Means, Workers};
use idhash_hotspot::inspect::{self, headroom};
use idhash_hotspot::memory::Memory;
use idhash_hotspot::model::tables::Tables;
use idhash_hotspot::model::{self, Jvm};
use idhash_process::sources::exports::Exports;
use idhash_protocol::wire::{Request, Wanted};
use idhash_report::render::{bytes, count, percent};
use idhash_report::{Body, Census, CensusReport, Origin, Via, Vm};

/// More would take the processors that the JVM needs, for little gain.
const MAX_WORKERS: usize = 8;
/// For finding the objects that share a hash.
const MAX_HASH_BYTES: u64 = 64 << 20;

struct Threads(usize);

impl Workers for Threads {
    fn count(&self) -> usize {
        self.0
    }

    fn run(&self, job: &(dyn Fn() + Sync)) -> bool {
        thread::scope(|scope| {
            // A container can be out of threads, and then this one works alone.
            let helpers: Vec<_> =
                (1..self.0).filter_map(|_| thread::Builder::new().spawn_scoped(scope, job).ok()).collect();
            job();
            helpers.into_iter().all(|helper| helper.join().is_ok())
        })
    }
}

/// The memory of a JVM, and what only its source can tell about it.
pub struct Outside<'o> {
    pub memory: &'o dyn Memory,
    /// Where libjvm's first page lies.
    pub library: u64,
    pub origin: Origin,
    pub pid: Option<u32>,
    pub uptime: Option<Duration>,
    pub patience: Option<Duration>,
}

pub struct Answer {
    pub body: Body,
    /// What only a pause could tell.
    pub needs_pause: Option<String>,
}

impl Outside<'_> {
    pub fn with_jvm<T>(&self, work: impl FnOnce(&Jvm, Vm) -> heap::Result<T>) -> heap::Result<T> {
        let unreadable = || model::Error::Unreadable("libjvm, as a 64-bit library with its table of names,".to_owned());
        let tables = Tables::read(self.memory, &Exports::read(self.memory, self.library).ok_or_else(unreadable)?)?;
        let jvm = Jvm::read(&tables)?;
        // Names come from the class archive, which for a core file is on disk and may be another.
        if jvm.classes.internal_name(jvm.classes.object_class()?).as_deref() != Some("java/lang/Object") {
            return Err(model::Error::Unreadable("first class, java.lang.Object,".to_owned()).into());
        }
        let uptime_ms = self.uptime.map(|uptime| uptime.as_millis() as u64);
        work(&jvm, Vm { pid: self.pid, uptime_ms, ..inspect::describe(&jvm) })
    }

    pub fn answer(&self, request: &Request, progress: &Progress) -> heap::Result<Answer> {
        let workers = &Threads(thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS));
        let progress = &|step| match step {
            heap::Progress::Walking { done_bytes, all_bytes } => {
                progress.show(format_args!(
                    "reading the heap: {} of {}",
                    percent(done_bytes, all_bytes),
                    bytes(all_bytes)
                ));
            }
            heap::Progress::Searching { objects } => {
                progress.show(format_args!("searching for a path: {} objects", count(objects)))
            }
        };
        self.with_jvm(|jvm, vm| {
            let heap =
                || Heap::open(jvm, Means { workers, patience: self.patience, progress, ..Means::of(self.memory) });
            let origin = self.origin.clone();
            let find = |wanted: &Wanted, path: bool| {
                let mut found = inspect::find(&heap()?, wanted, path.then(headroom::spare_bytes))?;
                let needs_pause = found.needs_pause.take();
                Ok(Answer {
                    body: Body::Find(Box::new(found.report(wanted, vm.clone(), origin.clone(), 0.0))),
                    needs_pause,
                })
            };
            let body = match request {
                Request::Find { hash, class, path } => {
                    return find(&Wanted::Hash { hashes: vec![*hash], class: class.clone() }, *path);
                }
                Request::Search { wanted, path, .. } => return find(wanted, *path),
                Request::Layout(question) => {
                    Body::Layout(Box::new(inspect::layout::of_loaded(jvm, question, vm, origin)))
                }
                Request::Locks { all } => Body::Locks(Box::new(inspect::locks(&heap()?, *all, vm, origin)?)),
                Request::Census { .. } | Request::Watch { .. } => {
                    let method =
                        if origin.via == Some(Via::Core) { "from a core file" } else { "from outside, with no agent" };
                    let census = inspect::census(&heap()?, MAX_HASH_BYTES.min(headroom::spare_bytes() / 4))?;
                    Body::Census(Box::new(CensusReport {
                        vm,
                        origin,
                        census: Census { method: method.to_owned(), ..census },
                    }))
                }
            };
            let needs_pause = if let Body::Locks(locks) = &body { locks.deadlocks_unknown.clone() } else { None };
            Ok(Answer { body, needs_pause })
        })
    }
}
