//! Whether other code than its task can still end the wait for a future.
//!
//! Whoever has a future can cancel it, and can complete it if it is a `CompletableFuture`. So a wait proves no deadlock
//! if a timer's task or a thread that can go on has captured the future. Nor does it if the future is a
//! `CompletableFuture` whose task has not even begun, and any such thread can reach it.

use std::collections::HashSet;
use std::ops::ControlFlow;

use idhash_graph::trace::{self, End, Reached, Visitor};
use idhash_graph::{Class, Object, ObjectGraph, Role, RootKind, Strength, Value, follow};
use idhash_header::vm::class_name;

use super::futures::{COMPLETABLE_FUTURE, FORK_JOIN_TASK, FUTURE_TASK, Futures};
use super::seen::SeenThread;
use crate::heap::graph::{JvmGraph, Root, with_graph};
use crate::heap::{Heap, Result};

/// A task has captured what it refers to within so many steps.
const CAPTURE_STEPS: usize = 2;
const MAX_CAPTURED: usize = 256;

/// The ids of waiting threads.
#[derive(Default)]
pub struct Rescuable {
    /// A task that can still run has captured their future.
    pub captured: HashSet<i64>,
    /// A thread that can go on can reach their `CompletableFuture`.
    pub reachable: HashSet<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Other,
    Thread,
    /// What runs a `CompletableFuture`'s task, and completes it in the ordinary way.
    AsyncTask,
    /// A thread's place among the waiters of a `CompletableFuture`.
    Signaller,
    Scheduled,
    TimerTask,
    Future,
}

impl Kind {
    fn of(class: &Class) -> Kind {
        let inner = class.name.strip_prefix(COMPLETABLE_FUTURE).unwrap_or("");
        let is_scheduled = ["$ScheduledFutureTask", "$ScheduledForkJoinTask"]
            .iter()
            .any(|name| class.name.ends_with(name));
        let is_future = [COMPLETABLE_FUTURE, FUTURE_TASK, FORK_JOIN_TASK]
            .iter()
            .any(|name| class.is_a(name));
        match inner {
            "$AsyncSupply" | "$AsyncRun" => Kind::AsyncTask,
            "$Signaller" => Kind::Signaller,
            _ if is_scheduled => Kind::Scheduled,
            _ if is_future => Kind::Future,
            _ if class.is_a("java.lang.Thread") => Kind::Thread,
            _ if class.is_a("java.util.TimerTask") => Kind::TimerTask,
            _ => Kind::Other,
        }
    }
}

struct Search<'s> {
    futures: &'s Futures<'s>,
    stuck_ids: HashSet<i64>,
    stuck_names: HashSet<&'s str>,
    /// Of each class met so far.
    kinds: Vec<Kind>,
    found: Rescuable,
}

/// Traces all that the other threads than the `stuck` ones can reach. `None` if that could not be finished.
pub fn search(heap: &Heap, futures: &Futures, stuck: &[&SeenThread]) -> Result<Option<Rescuable>> {
    let mut search = Search {
        futures,
        stuck_ids: stuck.iter().filter_map(|it| it.name.id).collect(),
        stuck_names: stuck
            .iter()
            .filter_map(|it| it.name.name.as_deref())
            .collect(),
        kinds: Vec::new(),
        found: Rescuable::default(),
    };
    let traced = with_graph(heap, |graph| {
        trace::trace(graph, &mut search, Strength::Unsure, heap.access.budget)
    })??;
    Ok((traced.end == End::Complete).then_some(search.found))
}

fn id_of(graph: &mut JvmGraph, thread: Object) -> Option<i64> {
    match graph.field(thread, "tid")? {
        Value::Integer(id) => Some(id),
        _ => None,
    }
}

impl Search<'_> {
    #[inline(always)]
    fn kind(&mut self, graph: &JvmGraph, object: Object) -> Kind {
        while self.kinds.len() <= object.class as usize {
            self.kinds
                .push(Kind::of(graph.class(self.kinds.len() as u32)));
        }
        self.kinds[object.class as usize]
    }

    fn is_stuck(&self, graph: &mut JvmGraph, thread: Object) -> bool {
        id_of(graph, thread).is_some_and(|id| self.stuck_ids.contains(&id))
    }

    /// The application's code that a thread or a timer runs.
    fn task_of(graph: &mut JvmGraph, runner: Object, kind: Kind) -> Option<Object> {
        let fields: &[&str] = match kind {
            Kind::Thread => &["target", "holder", "task"],
            Kind::Scheduled => &["runnable", "callable", "task"],
            _ => &[],
        };
        let mut task = runner;
        for field in fields {
            task = follow(graph, task, field).unwrap_or(task);
        }
        let is_the_applications = !class_name::is_of_jdk(&graph.class(task.class).name);
        is_the_applications.then_some(task)
    }

    #[cold]
    fn note_captured(&mut self, graph: &mut JvmGraph, task: Object) {
        let mut holders = vec![task];
        for _ in 0..CAPTURE_STEPS {
            let mut held = Vec::new();
            for holder in holders.drain(..) {
                graph.references(holder, 0, |_, target, strength| {
                    held.extend((strength == Strength::Strong).then_some(target));
                });
            }
            held.truncate(MAX_CAPTURED);
            for id in held {
                let Some(object) = graph.object(id) else {
                    continue;
                };
                match self.kind(graph, object) {
                    Kind::Future | Kind::Scheduled => {
                        let future = self.futures.objects.at(id);
                        let waiters = future.map(|it| self.futures.waiting_on(it));
                        self.found.captured.extend(waiters.into_iter().flatten());
                    }
                    Kind::Other if graph.class(object.class).role != Role::Mirror => {
                        holders.push(object)
                    }
                    _ => {}
                }
            }
        }
    }
}

impl Visitor<JvmGraph<'_>> for Search<'_> {
    fn takes_root(&mut self, graph: &mut JvmGraph, root: &Root) -> bool {
        match graph.root_kind(root) {
            RootKind::Stack { thread, .. } | RootKind::JniLocal { thread } => {
                !self.stuck_names.contains(thread.as_str())
            }
            _ => true,
        }
    }

    #[inline(always)]
    fn enters(&mut self, graph: &mut JvmGraph, object: Object) -> bool {
        match self.kind(graph, object) {
            Kind::AsyncTask => false,
            Kind::Thread => !self.is_stuck(graph, object),
            _ => true,
        }
    }

    #[inline(always)]
    fn object(&mut self, graph: &mut JvmGraph, Reached { object, .. }: Reached) -> ControlFlow<()> {
        match self.kind(graph, object) {
            Kind::Signaller => {
                let waiter = follow(graph, object, "thread").and_then(|it| id_of(graph, it));
                self.found.reachable.extend(waiter);
            }
            Kind::Thread if self.is_stuck(graph, object) => {}
            kind @ (Kind::Thread | Kind::Scheduled | Kind::TimerTask) => {
                if let Some(task) = Search::task_of(graph, object, kind) {
                    self.note_captured(graph, task);
                }
            }
            Kind::Other | Kind::AsyncTask | Kind::Future => {}
        }
        ControlFlow::Continue(())
    }

    /// What was found is about threads, and stays true.
    fn forget_fleeting(&mut self) {}

    fn forget_all(&mut self) {}

    fn bytes(&self) -> u64 {
        0
    }
}
