//! Reading a running JVM. Nothing is loaded, signalled or paused here unless a flag has asked for it.

use std::time::{Duration, Instant};

use clap::ValueEnum;

use super::outcome::Failure;
use super::pausing::{self, Refused};
use super::progress::Progress;
use super::reading::{Answer, Opened, pause_and_notes};
use super::remedies::{self, Remedy};
use super::target::Target;
use idhash_hotspot::heap::Error;
use idhash_process::attach::{self, Connection};
use idhash_process::os::headroom;
use idhash_process::os::pace::Pace;
use idhash_process::os::process::Process;
use idhash_process::sources::process::{Refusal, RunningJvm};
use idhash_protocol::wire::Request;
use idhash_report::render::bytes;
use idhash_report::{Body, Origin, Via};

/// A process this young may still be setting up its JVM, and is given this long to finish.
const STARTING: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Way {
    Auto,
    Memory,
    Agent,
}

/// Whether the JVM is made to hold still.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Running,
    /// For at most this long.
    Paused(Duration),
    Snapshot,
}

struct Access {
    jvm: RunningJvm,
    via: Via,
    /// For a snapshot: what keeps it alive, and the pause that it took.
    snapshot: Option<(Connection, Duration)>,
}

pub fn read(target: &Target, way: Way, moment: Moment, answer: Answer) -> Result<Body, Failure> {
    let (process, began) = (Process { pid: target.pid()? }, Instant::now());
    let progress = Progress::start(format_args!("reading JVM {}", process.pid));
    loop {
        let may_be_starting = process.age().is_some_and(|age| age < STARTING)
            && target
                .given_timeout()
                .is_none_or(|timeout| began.elapsed() < timeout)
            && attach::may_become_a_jvm(process);
        let read = open(target, process, way, moment)?.map(|access| {
            (
                read_once(target, &access, moment, &progress, answer),
                access.via,
            )
        });
        match read {
            None | Some((Err(Refused::Heap(Error::Model(_))), _)) if may_be_starting => {
                std::thread::sleep(Duration::from_millis(20))
            }
            None => return Err(Failure::unreachable(attach::why_no_jvm(process.pid))),
            Some((Ok(body), _)) => return Ok(body),
            Some((Err(_), _)) if !process.is_alive() => {
                return Err(Failure::unreachable(format!(
                    "JVM {} ended while it was read",
                    process.pid
                )));
            }
            Some((Err(refused), via)) => return Err(explain(refused, via, moment)),
        }
    }
}

/// `None` if it is no JVM.
fn open(
    target: &Target,
    process: Process,
    way: Way,
    moment: Moment,
) -> Result<Option<Access>, Failure> {
    if moment == Moment::Snapshot {
        check_room_for_snapshot(process)?;
        let mut connection = target.ask(Request::Snapshot)?;
        let (memory, pause) = connection.borrow().map_err(Failure::unreachable)?;
        let jvm = RunningJvm::snapshot(process, memory).ok();
        return Ok(jvm.map(|jvm| Access {
            jvm,
            via: Via::Agent,
            snapshot: Some((connection, pause)),
        }));
    }
    if way != Way::Agent {
        match RunningJvm::open(process) {
            Ok(jvm) => {
                return Ok(Some(Access {
                    jvm,
                    via: Via::Memory,
                    snapshot: None,
                }));
            }
            Err(Refusal::NoJvm) => return Ok(None),
            Err(Refusal::Denied { .. }) if way == Way::Auto && attach::has_agent(process) => {}
            Err(Refusal::Denied {
                reason,
                helps_root,
                helps_agent,
            }) => {
                let remedies = [(helps_root, Remedy::Root), (helps_agent, Remedy::Agent)];
                let remedies: Vec<Remedy> = remedies
                    .into_iter()
                    .filter(|it| it.0)
                    .map(|it| it.1)
                    .collect();
                let heading = if remedies.is_empty() {
                    ""
                } else {
                    " These would answer:"
                };
                return Err(Failure::unreachable(format!(
                    "{reason}.{heading}{}",
                    remedies::listed(&remedies)
                )));
            }
        }
    }
    let jvm = match target.ask(Request::Lend)?.borrow() {
        Ok((memory, _)) => RunningJvm::lent(process, memory).ok(),
        // Root can read a JVM that cannot open its own memory.
        Err(reason) if !process.may_open_own_memory() => {
            Some(RunningJvm::open(process).map_err(|_| Failure::unreachable(reason))?)
        }
        Err(reason) => return Err(Failure::unreachable(reason)),
    };
    Ok(jvm.map(|jvm| Access {
        jvm,
        via: Via::Agent,
        snapshot: None,
    }))
}

/// While a forked child lives, each page that the JVM writes to exists twice.
fn check_room_for_snapshot(process: Process) -> Result<(), Failure> {
    let problem = match process
        .status()
        .and_then(|status| status.private_bytes)
        .zip(headroom::free_bytes(process))
    {
        Some((needed, free)) if needed > free => {
            format!(
                "it can need {} of memory, and the host or the cgroup has {} free",
                bytes(needed),
                bytes(free)
            )
        }
        None if attach::may_become_a_jvm(process) => {
            "/proc does not tell how much memory is free".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Failure::unreachable(format!(
        "no snapshot: {problem}; leave out --snapshot"
    )))
}

fn read_once(
    target: &Target,
    access: &Access,
    moment: Moment,
    progress: &Progress,
    answer: Answer,
) -> Result<Body, Refused> {
    let (jvm, process) = (&access.jvm, access.jvm.process);
    let pid = process.status().map(|status| status.inner_pid);
    let opened = Opened {
        memory: jvm,
        library: jvm.library,
        origin: Origin::now(access.via),
        pid,
        host_pid: Some(process.pid).filter(|&outer| Some(outer) != pid),
        uptime: process.age(),
        patience: target.given_timeout(),
        spare_bytes: headroom::spare_beside(process),
        pace: if matches!(moment, Moment::Paused(_)) {
            None
        } else {
            Pace::beside(process)
        },
    };
    let (mut body, pause) = opened.read(progress, |reading| {
        Ok(match (moment, access.via) {
            (Moment::Paused(limit), Via::Agent) => {
                pausing::at_safepoint(target, jvm, reading, limit, answer)
            }
            (Moment::Paused(limit), _) => pausing::by_ptrace(jvm, reading, limit, answer),
            _ => Ok((
                answer(reading)?,
                access
                    .snapshot
                    .as_ref()
                    .map_or(Duration::ZERO, |(_, pause)| *pause),
            )),
        })
    })??;
    if !jvm.is_still_there() {
        return Err(Refused::Agent(
            "the snapshot's process died, perhaps for lack of memory; the JVM is unharmed"
                .to_owned(),
        ));
    }
    if let Some((pause_ms, _)) = pause_and_notes(&mut body) {
        *pause_ms += pause.as_secs_f64() * 1e3;
    }
    Ok(body)
}

/// The way to one moment for someone who reads in this way.
pub fn pause_remedy(via: Via) -> Remedy {
    if via == Via::Agent {
        Remedy::Safepoint
    } else {
        Remedy::Pause
    }
}

fn explain(refused: Refused, via: Via, moment: Moment) -> Failure {
    let (problem, remedies) = match refused {
        Refused::Heap(error @ Error::KeptChanging(_)) if moment == Moment::Running => {
            (error.to_string(), vec![pause_remedy(via), Remedy::Patience])
        }
        Refused::Heap(error) => (error.to_string(), Vec::new()),
        Refused::TooShort(limit) => {
            let problem = format!(
                "the pause reached its limit of {limit:?} before there was an answer, and the JVM runs on"
            );
            (
                problem,
                vec![Remedy::LongerPause(
                    limit.as_secs().saturating_mul(4).max(20),
                )],
            )
        }
        Refused::Ptrace(error) => (
            format!("the JVM's threads cannot be stopped by ptrace: {error}"),
            vec![Remedy::Safepoint],
        ),
        Refused::Agent(reason) => return Failure::unreachable(reason),
    };
    let heading = if remedies.is_empty() {
        ""
    } else {
        ". These may answer:"
    };
    Failure::unreachable(format!("{problem}{heading}{}", remedies::listed(&remedies)))
}
