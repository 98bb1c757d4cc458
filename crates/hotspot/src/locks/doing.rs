//! What a thread is doing, where it waits for nothing that has an owner. Only its frames tell that.

use idhash_report::{Doing, Frame, ThreadState};

use super::seen::{SeenThread, StackState};

/// Where a worker waits for work: the end of a class's name, and a method.
const WORK_QUEUES: [(&str, &str); 7] = [
    (".ThreadPoolExecutor", "getTask"),
    ("java.util.concurrent.ForkJoinPool", "awaitWork"),
    (".QueuedThreadPool$Runner", "idleJobPoll"),
    (".ReservedThreadExecutor$ReservedThread", "waitForTask"),
    (".ReservedThreadExecutor$ReservedThread", "reservedWait"),
    ("io.netty.channel.epoll.Native", "epollWait"),
    ("ReferenceQueue", "remove"),
];
/// These wait in their own frame, and call the work from there too.
const WORK_LOOPS: [(&str, &str); 5] = [
    ("java.util.concurrent.DelayScheduler", "loop"),
    ("java.util.concurrent.ForkJoinPool", "runWorker"),
    ("java.util.TimerThread", "mainLoop"),
    ("java.lang.ref.Reference", "tryHandlePending"),
    ("java.lang.ref.Reference", "processPendingReferences"),
];
const WAIT_METHODS: [&str; 7] = [
    "park",
    "parkNanos",
    "parkUntil",
    "wait",
    "wait0",
    "waitForReferencePendingList",
    "deactivate",
];
/// The first frames of the threads that the JVM and the JDK run for themselves.
const OWN_THREADS: [&str; 5] = [
    "java.lang.ref.",
    "jdk.internal.ref.",
    "jdk.internal.misc.InnocuousThread",
    "java.lang.VirtualThread$",
    "sun.nio.ch.Poller",
];
const INPUT_AND_OUTPUT: [&str; 5] = [
    "java.net.",
    "java.io.",
    "sun.nio.",
    "java.lang.UNIXProcess",
    "java.lang.Process",
];

/// A server's loop has few frames. A client that waits for its answer in a selector has many.
const MAX_FRAMES_OF_A_LOOP: usize = 8;

pub fn by_frames(thread: &SeenThread) -> Doing {
    let Some(newest) = thread.frames.first().filter(|_| !thread.is_running()) else {
        return match (thread.stack, thread.state) {
            (StackState::Whole, _) if !thread.is_virtual => Doing::Jvm,
            (_, ThreadState::Runnable) => Doing::Running,
            _ => Doing::Signal,
        };
    };
    let does_io = INPUT_AND_OUTPUT
        .iter()
        .any(|package| newest.class.starts_with(package))
        && newest.line.is_none();
    if is_idle(thread) {
        let is_own = |frame: &Frame| {
            OWN_THREADS
                .iter()
                .any(|start| frame.class.starts_with(start))
        };
        let is_of_jvm =
            thread.frames.iter().all(Frame::is_of_jdk) && thread.frames.last().is_some_and(is_own);
        if is_of_jvm { Doing::Jvm } else { Doing::Idle }
    } else if thread.state == ThreadState::Runnable {
        if does_io { Doing::Io } else { Doing::Running }
    } else if thread.is_in("java.lang.Thread", &["sleep"]) {
        Doing::Sleep
    } else if thread.is_in("sun.nio.ch.Poller", &["poll", "pollIndirect"]) {
        Doing::Io
    } else {
        Doing::Signal
    }
}

fn is_idle(thread: &SeenThread) -> bool {
    let is_among = |frame: &Frame, places: &[(&str, &str)]| {
        places
            .iter()
            .any(|(class, method)| frame.method == *method && frame.class.ends_with(class))
    };
    let mut callers = thread
        .frames
        .iter()
        .skip_while(|frame| WAIT_METHODS.contains(&frame.method.as_str()));
    let is_a_loop = thread
        .frames
        .iter()
        .filter(|frame| !frame.is_of_jdk())
        .count()
        <= MAX_FRAMES_OF_A_LOOP;
    let serves = thread.is_in("sun.nio.ch.SelectorImpl", &["lockAndDoSelect"])
        || thread.is_in("java.net.ServerSocket", &["accept"])
        || thread.is_in("sun.nio.ch.ServerSocketChannelImpl", &["accept"]);
    thread
        .frames
        .iter()
        .any(|frame| is_among(frame, &WORK_QUEUES))
        || callers
            .next()
            .is_some_and(|frame| is_among(frame, &WORK_LOOPS))
        || thread.is_in(
            "java.lang.VirtualThread",
            &["takeVirtualThreadListToUnblock"],
        )
        || thread.is_in(
            "sun.nio.ch.Poller",
            &["pollLoop", "pollerLoop", "subPollerLoop"],
        )
        || is_a_loop && serves
}
