//! `locks` on every kind of hang, and on healthy programs that look like one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::prometheus::checked_series;
use crate::support::*;

pub fn hanging(jdk: &Jdk, arguments: &[&str]) -> Running {
    Running::ready(jdk.java("hangs").args(arguments))
}

pub fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is no list"))
}

pub fn names(threads: &Value) -> Vec<&str> {
    list(threads)
        .iter()
        .map(|thread| thread["name"].as_str().unwrap())
        .collect()
}

/// The group that a thread is in.
#[track_caller]
pub fn group<'g>(groups: &'g Value, name: &str) -> &'g Value {
    let found = list(groups)
        .iter()
        .find(|group| names(&group["threads"]).contains(&name));
    found.unwrap_or_else(|| panic!("no {name} in {groups}"))
}

/// The deadlock that a thread is a member of.
#[track_caller]
fn deadlock<'l>(locks: &'l Value, name: &str) -> &'l Value {
    let found = list(&locks["deadlocks"])
        .iter()
        .find(|deadlock| names(&deadlock["threads"]).contains(&name));
    found.unwrap_or_else(|| panic!("{name} is in no deadlock: {locks}"))
}

pub fn has_frame(thread: &Value, method: &str) -> bool {
    list(&thread["frames"])
        .iter()
        .any(|frame| frame["method"] == method)
}

fn text(jvm: &Running, flags: &[&str]) -> String {
    run(idhash().args(["locks", &jvm.pid()]).args(flags))
        .success()
        .stdout
}

#[test]
fn seeded_rings_of_mixed_waits_are_deadlocks_unless_one_wait_can_end() {
    for jdk in jdks_and_latest() {
        let kinds_of_thread = if jdk.release >= 21 {
            &[&[][..], &["virtual"]][..]
        } else {
            &[&[][..]]
        };
        for seed in 0..if is_full_run() { 20 } else { 1 } {
            for threads in kinds_of_thread {
                let seed = (100 * jdk.release + seed).to_string();
                let jvm = hanging(
                    jdk,
                    &[
                        &[
                            "-Djdk.virtualThreadScheduler.parallelism=100",
                            "Rings",
                            &seed,
                            "18",
                        ],
                        *threads,
                    ]
                    .concat(),
                );
                let rings = jvm
                    .printed()
                    .lines()
                    .filter_map(|line| line.strip_prefix("deadlock "));
                let expected: BTreeSet<Vec<&str>> =
                    rings.map(|ring| ring.split(' ').collect()).collect();
                let locks = jvm.ask("locks", &["--fail-on-deadlock"]).exits(1).json();
                let from_its_first = |deadlock| {
                    let mut ring = names(deadlock);
                    let first = ring.iter().position(|name| name.ends_with("-0")).unwrap();
                    ring.rotate_left(first);
                    ring
                };
                let found: BTreeSet<_> = list(&locks["deadlocks"])
                    .iter()
                    .map(|it| from_its_first(&it["threads"]))
                    .collect();
                assert!(
                    expected.len() == 9 && found == expected,
                    "{} {seed} {threads:?}\n{}",
                    jdk.release,
                    text(&jvm, &[])
                );
                let mut members = list(&locks["deadlocks"])
                    .iter()
                    .flat_map(|deadlock| list(&deadlock["threads"]));
                assert!(
                    members.all(|member| has_frame(member, "waitFor")),
                    "{locks}"
                );
            }
        }
    }
}

#[test]
fn each_kind_of_deadlock_has_its_threads_and_its_cause() {
    let hangs = [
        "subclass",
        "upgrade",
        "readerBehindWriter",
        "endedOwner",
        "fixedPool",
        "forkJoinPool",
        "shutdownHook",
    ];
    for jdk in jdks_and_latest() {
        let jvm = hanging(jdk, &[&["Hangs"][..], &hangs].concat());
        let mut locks = Value::Null;
        // Nothing tells the program that a thread has begun to wait for a class.
        eventually(|| {
            locks = jvm.ask("locks", &[]).success().json();
            has_frame(one_with_name(&locks, "base"), "<clinit>")
                && one_with_name(&locks, "base")["doing"] == "class-init"
        });
        let summary = |name| {
            let deadlock = deadlock(&locks, name);
            let queued: u64 = list(&deadlock["queued"])
                .iter()
                .map(|group| number(&group["count"]))
                .sum();
            json!([deadlock["kind"], list(&deadlock["threads"]).len(), queued])
        };
        let expected = json!([
            ["class-init", 2, 0],
            ["read-lock", 1, 8],
            ["read-lock", 3, 0],
            ["ended-owner", 1, 1],
            ["pool", 2, 0],
            ["pool", 4, 1],
            ["join", 2, 0],
        ]);
        let found = [
            "base", "upgrader", "writer", "heir", "fixed-1", "syncer", "hook",
        ]
        .map(summary);
        assert_eq!(
            (json!(found), list(&locks["deadlocks"]).len()),
            (expected, hangs.len()),
            "{}",
            jdk.release
        );
        let fact = |name, key: &str| one_with_name(&locks, name).pointer(key).cloned();
        let facts = [
            ("base", "/waits_for"),
            ("derived", "/waits_for"),
            ("writer", "/held_by/name"),
        ];
        let more = [
            ("analyser", "/awaits/0/name"),
            ("heir", "/held_by/name"),
            ("leaver", "/awaits/0/name"),
        ];
        assert_eq!(
            json!(
                [facts, more]
                    .concat()
                    .into_iter()
                    .map(|(name, key)| fact(name, key))
                    .collect::<Vec<_>>()
            ),
            json!([
                "Hangs$Derived",
                "Hangs$Base",
                "reader",
                "writer",
                "gone",
                "hook"
            ])
        );
        assert_eq!(text(&jvm, &[]).matches("Remedy: ").count(), hangs.len());
    }
}

/// A thread's entry, inside a deadlock or not.
fn one_with_name<'l>(locks: &'l Value, name: &str) -> &'l Value {
    let mut members = list(&locks["deadlocks"])
        .iter()
        .flat_map(|deadlock| list(&deadlock["threads"]));
    members
        .find(|member| member["name"] == name)
        .unwrap_or_else(|| group(&locks["threads"], name))
}

#[test]
fn carriers_that_are_all_pinned_are_a_deadlock() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        let jvm = hanging(
            jdk,
            &[
                "-Djdk.virtualThreadScheduler.parallelism=2",
                "Hangs",
                "carriers",
            ],
        );
        // Later releases do not pin, so the owner runs, and ends with the lock.
        let (kind, members) = if jdk.release < 24 {
            ("carriers", &["owner", "pinned-0", "pinned-1"][..])
        } else {
            ("ended-owner", &["pinned-0"][..])
        };
        eventually(|| {
            let locks = jvm.ask("locks", &[]).success().json();
            list(&locks["deadlocks"])
                .first()
                .is_some_and(|it| it["kind"] == kind && names(&it["threads"]) == members)
        });
    }
}

#[test]
fn a_future_that_other_code_can_complete_or_cancel_proves_no_deadlock() {
    for jdk in jdks_and_latest() {
        let jvm = hanging(
            jdk,
            &[
                "Hangs",
                "publishedStage",
                "watchdog",
                "completer",
                "fixedPool",
            ],
        );
        let locks = jvm.ask("locks", &[]).success().json();
        let deadlocks = Vec::from_iter(
            list(&locks["deadlocks"])
                .iter()
                .map(|it| names(&it["threads"])),
        );
        assert_eq!(deadlocks, [["fixed-1", "fixed-2"]], "JDK {}", jdk.release);
        for waiter in ["published-1", "watched-1", "impatient"] {
            assert_eq!(group(&locks["threads"], waiter)["doing"], "signal");
        }
        assert!(
            locks["notes"].to_string().contains("A cycle of 4 threads"),
            "{}",
            locks["notes"]
        );
    }
}

#[test]
fn the_frames_of_reflection_split_no_group() {
    for jdk in jdks() {
        let jvm = hanging(jdk, &["Hangs", "reflective"]);
        let count = |flags| {
            group(
                &jvm.ask("locks", flags).success().json()["threads"],
                "reflective-1",
            )["count"]
                .clone()
        };
        assert_eq!(
            [count(&[]), count(&["--all"])],
            [2, 1],
            "JDK {}",
            jdk.release
        );
    }
}

#[test]
fn a_wait_that_can_end_is_no_deadlock_and_no_stuck_thread_is_left_out() {
    for jdk in jdks_and_latest() {
        let mut hangs = vec![
            "Hangs",
            "backOff",
            "growingPool",
            "promise",
            "eitherWay",
            "stamped",
            "socket",
            "finalizer",
        ];
        hangs.extend(if jdk.release > 8 {
            &["timedStage", "spinner"][..]
        } else {
            &["spinner"]
        });
        let jvm = hanging(jdk, &hangs);
        let locks = jvm.ask("locks", &["--fail-on-deadlock"]).success().json();
        let doing = [
            "backoff-0",
            "growing-1",
            "promised-1",
            "stamped-0",
            "caller-0",
            "Finalizer",
            "spinner",
            "Reference Handler",
        ]
        .map(|name| &group(&locks["threads"], name)["doing"]);
        assert_eq!(
            json!(doing),
            json!([
                "lock",
                "queued-task",
                "signal",
                "lock",
                "io",
                "io",
                "running",
                "jvm"
            ]),
            "{locks}"
        );
        assert_eq!(
            json!([locks["threads"][0]["count"], locks["threads"][0]["names"]]),
            json!([10, ["caller-*"]])
        );

        let text = text(&jvm, &[]);
        let unknown = 17 + u32::from(jdk.release > 8);
        let verdict = format!(
            "; {} wait, and for {unknown} the cause is unknown",
            unknown + 4
        );
        let lines = [
            "10 threads wait in Hangs.fetch",
            "Hangs$Connection.finalize(Hangs.java:",
            "\"spinner\"",
            "a timeout will end",
        ];
        assert!(
            text.contains(&verdict) && lines.iter().all(|line| text.contains(line)),
            "{text}"
        );
        assert!(!text.contains("Reference Handler"), "{text}");
    }
}

#[test]
fn all_is_a_whole_thread_dump() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let jvm = hanging(jdk, &["Hangs", "socket", "upgrade"]);
        let (locks, text) = (
            jvm.ask("locks", &["--all"]).success().json(),
            text(&jvm, &["--all"]),
        );
        let dump = run(jdk.tool("jcmd").args([&jvm.pid(), "Thread.print"]))
            .success()
            .stdout;
        let is_lasting = |line: &&str| {
            line.contains("\" #") && !line.contains("Attach") && !line.contains("Compiler")
        };
        for line in dump.lines().filter(is_lasting) {
            let (name, nid) = (
                line.split('"').nth(1).unwrap(),
                line.split("nid=")
                    .nth(1)
                    .unwrap()
                    .split(' ')
                    .next()
                    .unwrap(),
            );
            let tid = nid
                .strip_prefix("0x")
                .map_or_else(|| nid.parse(), |hex| u32::from_str_radix(hex, 16))
                .unwrap();
            let is_its_line = |line: &str| {
                line.starts_with(&format!("  \"{name}\" #"))
                    && line.contains(&format!("tid {tid},"))
            };
            assert!(text.lines().any(is_its_line), "{line}\n{text}");
        }
        let main = &group(&locks["threads"], "main")["threads"][0];
        let schedstat = std::fs::read_to_string(format!(
            "/proc/{}/task/{}/schedstat",
            jvm.pid(),
            main["tid"]
        ))
        .unwrap();
        let nanoseconds: f64 = schedstat.split(' ').next().unwrap().parse().unwrap();
        assert!(
            (main["cpu_ms"].as_f64().unwrap() - nanoseconds / 1e6).abs() < 5.0,
            "{main} {schedstat}"
        );
    }
}

#[test]
fn threads_behind_a_read_lock_count_as_held_up() {
    let jvm = hanging(newest_jdk(), &["Hangs", "upgrade"]);
    let text = text(&jvm, &["--format", "prometheus"]);
    let expected = format!(
        "idhash_locks_held_up_threads{{main=\"Hangs\",pid=\"{}\"}} 9",
        jvm.pid()
    );
    assert!(checked_series(&text).contains(&expected.as_str()), "{text}");
}

#[test]
fn healthy_contention_is_never_a_deadlock_nor_a_state_that_cannot_exist() {
    let reads = if is_full_run() {
        10_000 / jdks().count() / 2
    } else {
        10
    };
    for jdk in jdks() {
        for program in ["ledger", "mixed"] {
            let (jvm, mut owners) = (hanging(jdk, &["-Xmx32m", "Hot", program]), 0);
            // On a machine that is overloaded, the ledger is mostly between two owners.
            for read in 0.. {
                if read >= reads && (owners > 0 || program == "mixed") {
                    break;
                }
                assert!(
                    read < reads + 100,
                    "the ledger never had an owner on {}",
                    jdk.release
                );
                let locks = jvm.ask("locks", &["--fail-on-deadlock"]).success().json();
                for group in list(&locks["threads"]) {
                    let holds = |class: &Value| list(&group["holds"]).contains(class);
                    let is_blocked_by_itself =
                        group["doing"] == "monitor" && holds(&group["waits_for"]);
                    let is_ours = |class: &Value| {
                        ["Ledger", "$FairSync", "ReadWrite"]
                            .iter()
                            .any(|it| class.to_string().contains(it))
                    };
                    let is_idle_owner =
                        has_frame(group, "getTask") && list(&group["holds"]).iter().any(is_ours);
                    assert!(
                        !is_blocked_by_itself && !is_idle_owner,
                        "{} {group}",
                        jdk.release
                    );
                }
                for ledger in all_with(&locks["objects"], "class", "Hot$Ledger") {
                    let owner = &ledger["header"]["owner"];
                    assert!(!list(&ledger["blocked"]).contains(owner), "{ledger}");
                    owners += usize::from(!owner.is_null());
                }
            }
        }
    }
}

#[test]
fn a_deadlock_is_found_while_the_collector_runs_back_to_back() {
    for (jdk, collector) in [
        (jdks().next().unwrap(), "-XX:+UseParallelGC"),
        (newest_jdk(), "-XX:+UseSerialGC"),
        (newest_jdk(), "-XX:+UseG1GC"),
    ] {
        let jvm = hanging(
            jdk,
            &[
                "-Xmx32m",
                collector,
                "-XX:-UseGCOverheadLimit",
                "Hangs",
                "thrash",
            ],
        );
        let locks = jvm
            .ask("locks", &["--via=memory", "--fail-on-deadlock"])
            .exits(1)
            .json();
        assert_eq!(
            names(&deadlock(&locks, "left")["threads"]),
            ["left", "right"]
        );
        assert!(
            has_frame(one_with_name(&locks, "left"), "update"),
            "{locks}"
        );
    }
}

#[test]
fn hangs_inside_real_libraries_are_named_by_the_applications_frames() {
    let jars = maven_jars(&[
        "com.zaxxer:HikariCP:4.0.3",
        "org.slf4j:slf4j-api:1.7.36",
        "com.h2database:h2:2.2.224",
        "ch.qos.reload4j:reload4j:1.2.25",
        "com.github.ben-manes.caffeine:caffeine:2.9.3",
        "org.checkerframework:checker-qual:3.19.0",
        "com.google.errorprone:error_prone_annotations:2.10.0",
    ]);
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        let class_path = format!(
            "{jars}:{}",
            jdk.fixtures_against("libraries", &jars).display()
        );
        let jvm = Running::ready(jdk.tool("java").args(["-cp", &class_path, "Service"]));
        let locks = jvm.ask("locks", &[]).success().json();
        let cycles: Vec<_> = list(&locks["deadlocks"])
            .iter()
            .map(|it| names(&it["threads"]))
            .collect();
        assert_eq!(
            cycles,
            [["closer", "auditor"], ["loader-1", "loader-2"]],
            "{locks}"
        );
        let headline = "41 threads wait in HikariPool.getConnection, called from Service$OrderService.place: \"http-exec-*\"";
        for text in [text(&jvm, &[]), text(&jvm, &["-d", "0.2"])] {
            assert!(
                text.contains(headline)
                    && text.contains("at Service$OrderService.place(Service.java:"),
                "{text}"
            );
        }
    }
}
