//! `locks` on JVMs that are stuck, against their own thread dumps.

use serde_json::{Value, json};

use crate::prometheus::checked_series;
use crate::support::*;

const WAYS: [&str; 2] = ["--via=memory", "--via=agent"];

fn locks(jvm: &Running, way: &str) -> Value {
    jvm.ask("locks", &[way]).success().json()
}

fn texts<'v>(list: &'v Value, key: &str) -> Vec<&'v str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|element| element[key].as_str().unwrap())
        .collect()
}

/// The group that a thread is in.
fn group<'l>(locks: &'l Value, name: &str) -> &'l Value {
    let mut groups = locks["threads"].as_array().unwrap().iter();
    groups
        .find(|group| texts(&group["threads"], "name").contains(&name))
        .unwrap_or_else(|| panic!("no {name} in {locks}"))
}

/// Each frame as `Class.method File.java:7`. Releases differ in how they spell a lambda's address.
fn frames(thread: &Value) -> Vec<String> {
    let spell = |frame: &Value| {
        let line = frame["line"]
            .as_u64()
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        let [class, method, file] =
            ["class", "method", "file"].map(|key| frame[key].as_str().unwrap_or("Unknown Source"));
        format!("{}.{method} {file}{line}", class.split('/').next().unwrap())
    };
    thread["frames"]
        .as_array()
        .unwrap()
        .iter()
        .map(spell)
        .collect()
}

fn dumped_frames(dump: &str, name: &str) -> Vec<String> {
    let spell = |frame: &str| {
        let (method, place) = frame.trim_end_matches(')').split_once('(').unwrap();
        let (class, method) = method.rsplit_once('.').unwrap();
        format!(
            "{}.{method} {}",
            class.split('/').next().unwrap(),
            place.rsplit('/').next().unwrap()
        )
    };
    let thread = dump
        .split("\n\n")
        .find(|thread| thread.starts_with(&format!("\"{name}\"")))
        .unwrap();
    thread
        .lines()
        .filter_map(|line| line.strip_prefix("\tat "))
        .map(spell)
        .collect()
}

fn thread_dump(jdk: &Jdk, jvm: &Running) -> String {
    run(jdk.tool("jcmd").args([&jvm.pid(), "Thread.print"]))
        .success()
        .stdout
}

#[test]
fn a_cycle_over_a_monitor_and_a_lock_is_told_from_the_queue_behind_it() {
    for jdk in jdks_and_latest() {
        for flags in jdk.locking_modes() {
            let jvm = Running::ready(jdk.java("incidents").args(&flags).arg("Bank"));
            // Before anything has made the JVM pause, and so revoke or inflate a lock.
            let answers = WAYS.map(|way| {
                jvm.ask("locks", &[way, "--fail-on-deadlock"])
                    .exits(1)
                    .json()
            });
            let dump = thread_dump(jdk, &jvm);
            assert!(dump.contains("Found one Java-level deadlock"));
            for locks in answers {
                let context = format!("{} {flags:?} {locks}", jdk.release);
                let [deadlock] = &locks["deadlocks"].as_array().unwrap()[..] else {
                    panic!("{context}")
                };
                assert_eq!(
                    texts(&deadlock["threads"], "name"),
                    ["transfer", "audit"],
                    "{context}"
                );
                let (transfer, audit) = (&deadlock["threads"][0], &deadlock["threads"][1]);
                assert_eq!(
                    json!([audit["waits_for"], audit["state"], transfer["holds"]]),
                    json!(["Bank$Account", "blocked", ["Bank$Account"]])
                );
                assert!(
                    transfer["waits_for"]
                        .as_str()
                        .unwrap()
                        .contains("ReentrantLock")
                        && audit["holds"][0] == transfer["waits_for"]
                );
                assert_eq!(
                    [frames(transfer), frames(audit)],
                    ["transfer", "audit"].map(|it| dumped_frames(&dump, it)),
                    "{context}"
                );
                let queued = deadlock["queued"].as_array().unwrap();
                assert!(
                    queued
                        .iter()
                        .map(|group| number(&group["count"]))
                        .sum::<u64>()
                        == 20
                        && queued.len() <= 2,
                    "{context}"
                );
                let ledger = &locks["synchronizers"][0];
                assert_eq!(
                    json!([ledger["owner"]["name"], texts(&ledger["blocked"], "name")]),
                    json!(["audit", ["transfer"]])
                );
            }
        }
    }
}

#[test]
fn virtual_threads_deadlock_too() {
    for jdk in jdks_and_latest().filter(|jdk| jdk.release >= 21) {
        for (collector, way) in [
            ("-XX:+UseG1GC", WAYS[0]),
            ("-XX:+UseSerialGC", WAYS[1]),
            ("-XX:+UseZGC", WAYS[1]),
        ] {
            let jvm = Running::ready(jdk.java("incidents21").args([
                collector,
                "-Djdk.virtualThreadScheduler.parallelism=2",
                "Deadlocks",
            ]));
            let locks = locks(&jvm, way);
            let cycles: Vec<_> = locks["deadlocks"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| texts(&it["threads"], "name"))
                .collect();
            assert_eq!(
                cycles,
                [
                    ["platform-1", "platform-2"],
                    ["virtual-1", "virtual-2"],
                    ["reentrant-1", "reentrant-2"]
                ],
                "{collector} {locks}"
            );
            let first = &locks["deadlocks"][1]["threads"][0];
            assert_eq!(
                json!([first["virtual"], first["pins_carrier"], first["waits_for"]]),
                json!([true, jdk.release < 24, "Deadlocks$Account"])
            );
            assert_eq!(
                frames(first)[0],
                "Deadlocks.lambda$onMonitors$0 Deadlocks.java:15"
            );
        }
    }
}

#[test]
fn pinned_carriers_are_named_with_the_thread_that_is_next_in_line() {
    // Later releases do not pin a carrier for `synchronized`.
    for jdk in jdks().filter(|jdk| jdk.release == 21) {
        let pool = [
            "-Djdk.virtualThreadScheduler.parallelism=2",
            "-Djdk.virtualThreadScheduler.maxPoolSize=2",
        ];
        let jvm = Running::ready(jdk.java("incidents21").args(pool).arg("PinnedCarriers"));
        for locks in WAYS.map(|way| locks(&jvm, way)) {
            let pinned = one_with(&locks["deadlocks"][0]["threads"], "name", "request-1");
            let facts = json!([
                texts(&locks["deadlocks"][0]["threads"], "name"),
                pinned["pins_carrier"],
                pinned["holds"],
                pinned["next_in_line"]["name"],
                locks["deadlocks"][0]["kind"]
            ]);
            assert_eq!(
                facts,
                json!([
                    ["scoped", "request-0", "request-1"],
                    true,
                    ["PinnedCarriers$Span"],
                    "scoped",
                    "carriers"
                ])
            );
            assert!(
                pinned["waits_for"]
                    .as_str()
                    .unwrap()
                    .contains("ReentrantLock")
                    && !locks["notes"].to_string().contains("bias")
            );
        }
    }
}

#[test]
fn compiled_inlined_and_deoptimised_frames_are_those_of_a_thread_dump() {
    for jdk in jdks_and_latest() {
        for compiler in ["-XX:-TieredCompilation", "-XX:TieredStopAtLevel=1"] {
            let jvm = Running::ready(jdk.java("incidents").args([
                compiler,
                "-Xbatch",
                "-XX:+UseSerialGC",
                "Compiled",
            ]));
            let (locks, context) = (locks(&jvm, WAYS[0]), format!("{} {compiler}", jdk.release));
            let holders = jvm
                .ask("find", &[WAYS[0], "--class", "Compiled$Local"])
                .success()
                .json();
            let dump = thread_dump(jdk, &jvm);
            for name in ["parked", "blocked", "waiting", "deoptimised"] {
                assert_eq!(
                    frames(group(&locks, name)),
                    dumped_frames(&dump, name),
                    "{context} {name}"
                );
            }
            for name in ["parked", "blocked", "waiting"] {
                assert_eq!(
                    group(&locks, name)["holds"],
                    json!(["Compiled$Local"]),
                    "{context} {name}"
                );
            }
            let holder = &holders["holders"][0];
            let root = r#"a slot in the stack of 3 threads "blocked", "parked", "waiting""#;
            assert!(
                holder["path"][0].as_str().unwrap().starts_with(root)
                    && holder["reachability"] == "strong",
                "{context} {holders}"
            );
        }
    }
}

#[test]
fn any_depth_is_counted_and_a_thread_that_has_left_wait_is_blocked() {
    for jdk in jdks_and_latest() {
        let [deep, notified] =
            ["DeepLock", "Notified"].map(|main| Running::ready(jdk.java("incidents").arg(main)));
        for way in WAYS {
            let objects = &locks(&deep, way)["objects"];
            let recursions = ["DeepLock$Outer", "DeepLock$Again"]
                .map(|class| &one_with(objects, "class", class)["recursions"]);
            assert_eq!(recursions, [0, 2999], "{} {way}", jdk.release);
            let objects = &locks(&notified, way)["objects"];
            for (class, thread) in [
                ("Notified$Bell", "notified"),
                ("Notified$Clock", "timed-out"),
            ] {
                let object = one_with(objects, "class", class);
                assert_eq!(
                    [
                        texts(&object["blocked"], "name"),
                        texts(&object["waiting"], "name")
                    ],
                    [vec![thread], vec![]],
                    "{} {way}",
                    jdk.release
                );
            }
        }
    }
}

#[test]
fn many_threads_are_grouped_and_neither_deoptimised_nor_dumped() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == 17) {
        let flags = [
            "-Xmx128m",
            "-XX:+UseG1GC",
            "-XX:+ExitOnOutOfMemoryError",
            "ManyThreads",
            "2000",
            "600",
            "100",
        ];
        let jvm = Running::ready(jdk.java("incidents").args(flags));
        let held = |census: Value| {
            all_with(&census["classes"], "name", "ManyThreads$Held")
                .first()
                .map(|it| it["instances"].clone())
        };
        let before = held(jvm.ask("census", &[WAYS[0]]).success().json());
        for locks in WAYS.map(|way| locks(&jvm, way)) {
            let groups = locks["threads"].as_array().unwrap();
            let workers = groups.iter().filter(|it| {
                it["threads"][0]["name"]
                    .as_str()
                    .unwrap()
                    .starts_with("worker-")
            });
            assert!(
                workers.map(|group| number(&group["count"])).sum::<u64>() == 2000
                    && groups.len() < 20
            );
        }
        // Deoptimising a frame would make the object that its compiler has done away with.
        assert_eq!(held(jvm.ask("census", &[WAYS[1]]).success().json()), before);
        jvm.finish().success();
    }
}

#[test]
fn deadlocks_are_series_for_prometheus() {
    let jvm = Running::ready(newest_jdk().java("incidents").arg("Bank"));
    let text = run(idhash().args(["locks", &jvm.pid(), "--format", "prometheus"]))
        .success()
        .stdout;
    let (series, labels) = (
        checked_series(&text),
        format!("{{main=\"Bank\",pid=\"{}\"}}", jvm.pid()),
    );
    for (name, value) in [
        ("deadlocks", 1),
        ("deadlocked_threads", 2),
        ("queued_threads", 20),
        ("blocked_threads", 21),
    ] {
        assert!(
            series.contains(&format!("idhash_locks_{name}{labels} {value}").as_str()),
            "{name} in {text}"
        );
    }
}
