//! The threads that wait for a task's result.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use idhash_report::ThreadState;

use super::seen::{SeenThread, Wait, id_of};
use crate::heap::objects::{Instance, Objects};

pub const FUTURE_TASK: &str = "java.util.concurrent.FutureTask";
pub const FORK_JOIN_TASK: &str = "java.util.concurrent.ForkJoinTask";
pub const COMPLETABLE_FUTURE: &str = "java.util.concurrent.CompletableFuture";
const COUNTED_COMPLETER: &str = "java.util.concurrent.CountedCompleter";

/// Of one list, and of the stages that depend on one future.
const MAX_LINKS: usize = 1 << 16;

pub fn waits_for_a_result(thread: &SeenThread) -> bool {
    thread.state != ThreadState::Runnable
        && thread.state != ThreadState::Blocked
        && (thread.is_in(FUTURE_TASK, &["awaitDone"])
            || thread.is_in(COMPLETABLE_FUTURE, &["waitingGet", "timedGet"])
            || thread.is_in(
                FORK_JOIN_TASK,
                &["awaitDone", "internalWait", "externalAwaitDone"],
            )
            || thread.is_in(FORK_JOIN_TASK, &["externalInterruptibleAwaitDone"]))
}

pub struct Futures<'f> {
    pub objects: Objects<'f>,
    /// By an object's address, the threads in its `wait()`. Up to JDK 16 a `ForkJoinTask` is joined so.
    in_wait: HashMap<u64, Vec<i64>>,
}

impl<'f> Futures<'f> {
    pub fn new(objects: Objects<'f>, threads: &[SeenThread]) -> Futures<'f> {
        let mut in_wait = HashMap::<u64, Vec<i64>>::new();
        for thread in threads.iter().filter(|thread| waits_for_a_result(thread)) {
            if let Wait::Notification(monitor) = thread.wait
                && let Some(monitor) = objects.heap.jvm.monitors.at(monitor)
                && let Some(object) = objects.of_monitor(&monitor)
            {
                in_wait.entry(object).or_default().extend(thread.name.id);
            }
        }
        Futures { objects, in_wait }
    }

    /// The ids of the threads that cannot go on until `task` has run.
    pub fn waiting_for(&self, task: &Instance) -> Vec<i64> {
        let objects = self.objects;
        let name = task.class.name.as_str();
        if name.starts_with("java.util.concurrent.CompletableFuture$Async") {
            objects
                .follow(task, "dep")
                .map(|future| self.waiting_for_stage(future))
                .unwrap_or_default()
        } else if objects.is_a(task, FUTURE_TASK) {
            let wrapped = objects
                .follow(task, "QueueingFuture.task")
                .filter(|it| objects.is_a(it, FUTURE_TASK));
            let tasks = [task].into_iter().chain(&wrapped);
            tasks
                .flat_map(|task| self.threads_in(objects.follow(task, "FutureTask.waiters")))
                .collect()
        } else if objects.is_a(task, FORK_JOIN_TASK) {
            self.completed_with(task)
                .iter()
                .flat_map(|task| self.joining(task))
                .collect()
        } else {
            Vec::new()
        }
    }

    /// The ids of the threads that go on once this future is completed or cancelled.
    pub fn waiting_on(&self, future: Instance) -> Vec<i64> {
        if self.objects.is_a(&future, COMPLETABLE_FUTURE) {
            self.waiting_for_stage(future)
        } else {
            self.waiting_for(&future)
        }
    }

    /// The tasks that are not done before `task` has run. Code that counts completions itself can end them sooner.
    fn completed_with(&self, task: &Instance) -> Vec<Instance> {
        let objects = self.objects;
        if !objects.is_a(task, COUNTED_COMPLETER) {
            return vec![task.clone()];
        }
        if !task.class.name.starts_with("java.util.stream.")
            || objects.is_a(task, "java.util.stream.AbstractShortCircuitTask")
        {
            return Vec::new();
        }
        successors(Some(task.clone()), |task| objects.follow(task, "completer"))
            .take(MAX_LINKS)
            .collect()
    }

    fn joining(&self, task: &Instance) -> Vec<i64> {
        let mut threads = self.threads_in(self.objects.follow(task, "ForkJoinTask.aux"));
        threads.extend(self.in_wait.get(&task.address).into_iter().flatten());
        threads
    }

    fn linked(&self, first: Option<Instance>) -> impl Iterator<Item = Instance> {
        successors(first, |node| self.objects.follow(node, "next")).take(MAX_LINKS)
    }

    fn threads_in(&self, first: Option<Instance>) -> Vec<i64> {
        self.linked(first)
            .filter_map(|node| id_of(self.objects, &self.objects.follow(&node, "thread")?))
            .collect()
    }

    /// Those that wait for a `CompletableFuture`, or for a later stage that has no other way to complete.
    pub fn waiting_for_stage(&self, future: Instance) -> Vec<i64> {
        let objects = self.objects;
        let (mut threads, mut seen, mut stages) = (Vec::new(), HashSet::new(), vec![future]);
        while let Some(stage) = stages.pop().filter(|_| seen.len() < MAX_LINKS) {
            if !seen.insert(stage.address) || objects.follow(&stage, "result").is_some() {
                continue;
            }
            let completions: Vec<Instance> = self.linked(objects.follow(&stage, "stack")).collect();
            // `orTimeout` and `completeOnTimeout` leave this behind, to call their timer off.
            let is_timer = |it: &Instance| {
                objects
                    .follow(it, "fn")
                    .is_some_and(|it| it.class.name.ends_with("Canceller"))
            };
            if completions.iter().any(is_timer) {
                continue;
            }
            for completion in completions {
                let completion = objects
                    .follow(&completion, "CoCompletion.base")
                    .unwrap_or(completion);
                let kind = completion.class.name.rsplit('$').next().unwrap_or_default();
                if kind == "Signaller" {
                    threads.extend(
                        objects
                            .follow(&completion, "thread")
                            .and_then(|it| id_of(objects, &it)),
                    );
                } else if kind.starts_with("Uni") || kind.starts_with("Bi") {
                    stages.extend(objects.follow(&completion, "dep"));
                }
            }
        }
        threads
    }
}
