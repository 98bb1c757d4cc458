//! Thread pools: their workers, whether they can get more, and who waits for the tasks that they run or have queued.

use std::collections::{BTreeMap, HashMap};
use std::iter::successors;

use idhash_report::ThreadState;

use super::futures::{
    COMPLETABLE_FUTURE, FORK_JOIN_TASK, FUTURE_TASK, Futures, waits_for_a_result,
};
use super::seen::{SeenThread, id_of, thread_field};
use crate::heap::objects::{Instance, Objects};
use crate::heap::stacks;
use crate::runtime::frames::Frames;
use crate::runtime::threads::Threads;

const EXECUTOR: &str = "java.util.concurrent.ThreadPoolExecutor";
const WORKER: &str = "java.util.concurrent.ThreadPoolExecutor$Worker";
const FORK_JOIN_WORKER: &str = "java.util.concurrent.ForkJoinWorkerThread";
const CARRIER: &str = "jdk.internal.misc.CarrierThread";
const UNBOUNDED_QUEUES: [&str; 3] = [
    "PriorityBlockingQueue",
    "LinkedTransferQueue",
    "DelayedWorkQueue",
];

/// The bits of an executor's `ctl` that count its workers.
const WORKER_COUNT: u32 = (1 << 29) - 1;
/// How far a queue is searched: where that only explains a wait, and where it could prove a deadlock.
const TASKS_OF_A_BUSY_POOL: usize = 2000;
const TASKS_OF_A_STUCK_POOL: usize = 1 << 20;

pub struct Pool {
    pub class: String,
    /// Indexes into the threads.
    pub workers: Vec<usize>,
    /// These are all its workers, and it will start no other.
    pub is_full: bool,
    pub runs_virtual_threads: bool,
}

/// What a thread that waits for a result needs.
#[derive(Clone, Copy)]
pub enum Task {
    /// The id of the thread that runs it.
    Running(i64),
    /// The index of the pool in whose queue it is.
    Queued(usize),
}

#[derive(Default)]
pub struct Pools {
    pub all: Vec<Pool>,
    /// By the id of a thread that waits for a result.
    pub tasks: HashMap<i64, Task>,
}

pub struct PoolReader<'r> {
    pub list: &'r Threads<'r>,
    pub frames: Option<&'r Frames<'r>>,
    pub threads: &'r [SeenThread],
}

/// It is a virtual thread that could run.
pub fn waits_for_a_carrier(thread: &SeenThread) -> bool {
    thread.native.is_none() && thread.state == ThreadState::Runnable && !thread.is_running()
}

impl PoolReader<'_> {
    pub fn is_needed(&self) -> bool {
        let is_pinned = |thread: &SeenThread| {
            thread.is_virtual && thread.native.is_some() && thread.waits_without_limit()
        };
        self.threads.iter().any(waits_for_a_result)
            || self.threads.iter().any(waits_for_a_carrier) && self.threads.iter().any(is_pinned)
    }

    /// All of it within one epoch.
    pub fn read(&self, objects: Objects) -> Pools {
        let futures = Futures::new(objects, self.threads);
        let mut pools = Pools::default();
        let mut members = BTreeMap::<u64, (Instance, Vec<usize>)>::new();
        for (index, thread) in self.threads.iter().enumerate() {
            if let Some(pool) = self.pool_of(objects, thread) {
                members
                    .entry(pool.address)
                    .or_insert((pool, Vec::new()))
                    .1
                    .push(index);
            }
            if let Some(id) = thread.name.id {
                pools.tasks.extend(
                    self.runner_awaited_by(objects, thread)
                        .map(|runner| (id, Task::Running(runner))),
                );
                pools.tasks.extend(
                    self.waiting_for(&futures, thread)
                        .into_iter()
                        .map(|it| (it, Task::Running(id))),
                );
            }
        }
        for (pool, workers) in members.into_values() {
            let carrier = self.threads[workers[0]]
                .native
                .as_ref()
                .and_then(|it| objects.held(it.object));
            let runs_virtual_threads = carrier.is_some_and(|it| it.class.name == CARRIER);
            let is_full = is_full(objects, &pool, workers.len() as i64).unwrap_or(false);
            let is_stuck = is_full
                && workers
                    .iter()
                    .all(|&worker| self.threads[worker].waits_without_limit());
            let limit = if is_stuck {
                TASKS_OF_A_STUCK_POOL
            } else {
                TASKS_OF_A_BUSY_POOL
            };
            if !runs_virtual_threads {
                for waiter in queued_tasks(objects, &pool, limit)
                    .iter()
                    .flat_map(|task| futures.waiting_for(task))
                {
                    pools
                        .tasks
                        .entry(waiter)
                        .or_insert(Task::Queued(pools.all.len()));
                }
            }
            pools.all.push(Pool {
                class: pool.class.name.clone(),
                workers,
                is_full,
                runs_virtual_threads,
            });
        }
        pools
    }

    fn pool_of(&self, objects: Objects, thread: &SeenThread) -> Option<Instance> {
        let object = objects.held(thread.native.as_ref()?.object)?;
        if objects.is_a(&object, FORK_JOIN_WORKER) {
            return objects.follow(&object, "ForkJoinWorkerThread.pool");
        }
        let is_own_worker = |worker: &Instance| {
            worker.class.name == WORKER
                && objects
                    .follow(worker, "thread")
                    .is_some_and(|it| it.address == object.address)
        };
        let task = thread_field(objects, &object, "task")
            .or_else(|| objects.place(&object, "Thread.target"));
        let task = task
            .and_then(|place| objects.at(objects.in_field(place)?))
            .filter(is_own_worker);
        // A thread factory may have wrapped it.
        let in_frames = || {
            let is_worker = thread
                .frames
                .iter()
                .any(|frame| frame.class == EXECUTOR && frame.method == "runWorker");
            is_worker
                .then(|| self.references(objects, thread, &|_, _| true))?
                .into_iter()
                .find(is_own_worker)
        };
        objects.follow(&task.or_else(in_frames)?, "this$0")
    }

    /// A `FutureTask` is the only kind that names the thread that runs it.
    fn runner_awaited_by(&self, objects: Objects, thread: &SeenThread) -> Option<i64> {
        if !thread.is_in(FUTURE_TASK, &["awaitDone"]) {
            return None;
        }
        let task = objects.follow(&thread.object(objects)?, "java.lang.Thread.parkBlocker")?;
        let is_unfinished = objects.get(&task, "FutureTask.state") == Some(0_u32);
        id_of(
            objects,
            &objects
                .follow(&task, "FutureTask.runner")
                .filter(|_| is_unfinished)?,
        )
    }

    /// The threads that wait for the other kinds of task that `thread` is running.
    fn waiting_for(&self, futures: &Futures, thread: &SeenThread) -> Vec<i64> {
        let completes = |class: &str, method: &str| {
            class.starts_with("java.util.concurrent.CompletableFuture$Async") && method == "run"
        };
        let executes = |class: &str, method: &str| class == FORK_JOIN_TASK && method == "doExec";
        let (objects, mut waiters) = (futures.objects, Vec::new());
        if thread
            .frames
            .iter()
            .any(|frame| completes(&frame.class, &frame.method))
        {
            let held = self.references(objects, thread, &completes).into_iter();
            let stages = held.filter(|it| objects.is_a(it, COMPLETABLE_FUTURE));
            waiters.extend(stages.flat_map(|stage| futures.waiting_for_stage(stage)));
        }
        if thread
            .frames
            .iter()
            .any(|frame| executes(&frame.class, &frame.method))
        {
            let held = self.references(objects, thread, &executes).into_iter();
            waiters.extend(
                held.filter(|it| objects.is_a(it, FORK_JOIN_TASK))
                    .flat_map(|it| futures.waiting_for(&it)),
            );
        }
        waiters
    }

    /// What the frames of the wanted methods hold. A method that was inlined into has no frame of its own.
    fn references(
        &self,
        objects: Objects,
        thread: &SeenThread,
        is_wanted: &dyn Fn(&str, &str) -> bool,
    ) -> Vec<Instance> {
        let Some((frames, native)) = self.frames.zip(thread.native.as_ref()) else {
            return Vec::new();
        };
        let Some(stack) = stacks::of_thread(objects, self.list, frames, native, true) else {
            return Vec::new();
        };
        let slots = stack.references.iter().filter(|slot| {
            stack
                .frames
                .get(slot.frame)
                .is_some_and(|(method, _)| is_wanted(&method.class, &method.name))
        });
        let held = stacks::objects_in(objects, native.address, &slots.copied().collect::<Vec<_>>());
        held.into_iter()
            .filter_map(|address| objects.at(address?))
            .collect()
    }
}

/// Whether the pool has just so many workers, and a task that is submitted later would not add one.
fn is_full(objects: Objects, pool: &Instance, workers: i64) -> Option<bool> {
    let number = |field: &str| objects.get::<i32>(pool, field).map(i64::from);
    if objects.is_a(pool, EXECUTOR) {
        let count = objects
            .get::<u32>(&objects.follow(pool, "ThreadPoolExecutor.ctl")?, "value")?
            & WORKER_COUNT;
        let queue = objects.follow(pool, "ThreadPoolExecutor.workQueue")?;
        let kind = queue
            .class
            .name
            .strip_prefix("java.util.concurrent.")
            .and_then(|name| name.rsplit('$').next());
        // Past its core size a pool grows only when its queue refuses a task, as a subclass may do at will.
        let takes_all = kind.is_some_and(|kind| {
            UNBOUNDED_QUEUES.contains(&kind) || objects.get(&queue, "capacity") == Some(i32::MAX)
        });
        let most = number(if takes_all {
            "corePoolSize"
        } else {
            "maximumPoolSize"
        })?;
        return Some(i64::from(count) == workers && workers >= most);
    }
    let total = i64::from((objects.get::<u64>(pool, "ForkJoinPool.ctl")? >> 32) as i16);
    Some(match number("ForkJoinPool.parallelism") {
        Some(parallelism) => total == workers && workers >= parallelism,
        // Up to JDK 18 the count is of the workers beyond the parallelism.
        None => {
            let parallelism =
                number("ForkJoinPool.mode").or_else(|| number("ForkJoinPool.config"))? & 0xffff;
            total + parallelism == workers && total >= 0
        }
    })
}

fn queued_tasks(objects: Objects, pool: &Instance, limit: usize) -> Vec<Instance> {
    let either = |object: &Instance, fields: [&str; 2]| {
        fields
            .iter()
            .find_map(|field| objects.follow(object, field))
    };
    let Some(queue) = objects.follow(pool, "ThreadPoolExecutor.workQueue") else {
        let queues = either(pool, ["ForkJoinPool.queues", "ForkJoinPool.workQueues"]);
        let arrays = queues
            .iter()
            .flat_map(|it| objects.elements(it))
            .filter_map(|it| objects.follow(&it, "array"));
        return arrays
            .flat_map(|array| objects.elements(&array))
            .take(limit)
            .collect();
    };
    if let Some(array) = either(&queue, ["ArrayBlockingQueue.items", "Queue.queue"]) {
        return objects.elements(&array).take(limit).collect();
    }
    // A node that has been taken off links to itself.
    let next = |node: &Instance| {
        objects
            .follow(node, "next")
            .filter(|next| next.address != node.address)
    };
    let nodes = successors(either(&queue, ["Queue.head", "Deque.first"]), next).take(limit);
    nodes
        .filter_map(|node| objects.follow(&node, "item"))
        .collect()
}
