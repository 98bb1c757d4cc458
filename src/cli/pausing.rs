//! `--pause`: one moment of a running JVM, between two collections and for a limited time.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use super::reading::{Answer, Reading};
use super::target::Target;
use idhash_hotspot::heap::{Error, Heap};
use idhash_hotspot::runtime::threads::Threads;
use idhash_process::os::pause::{self, PausePlan, Paused};
use idhash_process::sources::process::RunningJvm;
use idhash_protocol::wire::{Reply, Request};
use idhash_report::Body;

/// How often a pause may meet a collection. Each such pause counts against the limit.
const TRIES: usize = 20;

pub enum Refused {
    Heap(Error),
    /// With the limit.
    TooShort(Duration),
    Ptrace(io::Error),
    Agent(String),
}

impl From<Error> for Refused {
    fn from(error: Error) -> Refused {
        Refused::Heap(error)
    }
}

/// An answer, and for how long the JVM stood still.
type Answered = Result<(Body, Duration), Refused>;

type Try = Result<(Paused<Result<Body, Error>>, Duration), Refused>;

fn is_between_collections(heap: &Heap) -> bool {
    heap.collections
        .now()
        .is_ok_and(|epoch| !epoch.is_collecting)
}

/// `pause` is given the time that is left.
fn in_a_gap(heap: &Heap, limit: Duration, pause: impl Fn(Duration) -> Try) -> Answered {
    let (mut paused, began) = (Duration::ZERO, Instant::now());
    for _ in 0..TRIES {
        heap.collections.await_end_of_one()?;
        let (outcome, pause) = pause(limit.checked_sub(paused).ok_or(Refused::TooShort(limit))?)?;
        paused += pause;
        match outcome {
            Paused::Done(answer) => return Ok((answer?, paused)),
            Paused::TooShort => return Err(Refused::TooShort(limit)),
            Paused::NotReady => {}
        }
    }
    Err(Error::KeptChanging(began.elapsed()).into())
}

pub fn by_ptrace(jvm: &RunningJvm, reading: &Reading, limit: Duration, answer: Answer) -> Answered {
    let (heap, threads) = (
        reading.heap()?,
        Threads::read(reading.jvm.tables).map_err(Error::from)?,
    );
    in_a_gap(&heap, limit, |left| {
        let java_threads = threads.all().map_err(Error::from)?;
        let first: Vec<u32> = java_threads
            .iter()
            .filter_map(|it| jvm.threads.our_id(threads.tid(it)?))
            .collect();
        let plan = PausePlan {
            process: jvm.process,
            limit: left,
            first: &first,
            is_ready: &|| is_between_collections(&heap),
        };
        let paused = pause::while_paused(&plan, |registers, until| {
            jvm.while_frozen(registers, until, || answer(reading))
        });
        paused.map_err(|error| {
            if error.kind() == ErrorKind::TimedOut {
                Refused::TooShort(limit)
            } else {
                Refused::Ptrace(error)
            }
        })
    })
}

pub fn at_safepoint(
    target: &Target,
    jvm: &RunningJvm,
    reading: &Reading,
    limit: Duration,
    answer: Answer,
) -> Answered {
    let heap = reading.heap()?;
    in_a_gap(&heap, limit, |left| {
        let mut connection = target
            .ask(Request::Pause { limit: left })
            .map_err(|it| Refused::Agent(it.message))?;
        if connection.hear(|| false).map_err(Refused::Agent)? != Reply::Begun {
            return Err(Refused::Agent(connection.unexpected()));
        }
        // ZGC and Shenandoah go on moving objects at a safepoint, but cannot begin to.
        let answered = if is_between_collections(&heap) {
            jvm.while_frozen(Default::default(), Instant::now() + left, || {
                answer(reading)
            })
        } else {
            Paused::NotReady
        };
        connection.hang_up();
        match connection.hear(|| false).map_err(Refused::Agent)? {
            Reply::Resumed {
                pause,
                is_in_time: true,
            } => Ok((answered, pause)),
            Reply::Resumed {
                pause,
                is_in_time: false,
            } => Ok((Paused::TooShort, pause)),
            _ => Err(Refused::Agent(connection.unexpected())),
        }
    })
}
