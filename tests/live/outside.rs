//! Reading a JVM from outside: what it counts, what it leaves alone, and the JVMs that no agent could help.

use std::fs;

use serde_json::Value;

use crate::support::*;

fn from_memory(jvm: &Running, command: &str, flags: &[&str]) -> Value {
    jvm.ask(
        command,
        &[flags, &["--via", "memory", "--timeout=120"]].concat(),
    )
    .success()
    .json()
}

#[test]
fn every_class_is_counted_as_jcmd_counts_it() {
    for (position, jdk) in jdks_and_latest().enumerate() {
        let mut formats = vec![
            vec![],
            vec!["-XX:-UseCompressedOops"],
            vec!["-XX:ObjectAlignmentInBytes=32", "-Xint"],
        ];
        formats.extend([vec!["-XX:TieredStopAtLevel=1"], vec!["-XX:-UseTLAB"]]);
        formats.extend(
            jdk.has_flag("UseCompressedClassPointers")
                .then(|| vec!["-XX:-UseCompressedClassPointers", "-Xint"]),
        );
        formats.extend(
            jdk.has_flag("UseCompactObjectHeaders")
                .then(|| vec!["-XX:+UseCompactObjectHeaders"]),
        );
        for (index, (name, collector)) in jdk.walkable_collectors().into_iter().enumerate() {
            // The short form takes another format for each collector.
            let chosen = |format: usize| {
                is_full_run() || format == (2 * position + index + 3) % formats.len()
            };
            for (_, format) in formats
                .iter()
                .enumerate()
                .filter(|(format, _)| chosen(*format))
            {
                let jvm = Running::ready(
                    jdk.java("heap")
                        .args(&collector)
                        .args(format)
                        .args(["-Xmx200m", "Zoo"]),
                );
                let (census, theirs) =
                    beside_histogram(jdk, &jvm, || from_memory(&jvm, "census", &[]));
                let context = format!("{} {name} {format:?}", jdk.release);
                assert_same(&by_class(&census), &theirs, &context);
                let class =
                    |name: &str| one_with(&census["classes"], "name", &format!("Zoo${name}"));
                let states =
                    |name| ["hashed", "locked", "inflated"].map(|key| number(&class(name)[key]));
                assert_eq!(
                    ["Plain", "Hashed", "Contended"].map(states),
                    [[0, 0, 0], [1000, 0, 0], [1, 1, 1]],
                    "{context}"
                );
            }
        }
    }
}

#[test]
fn dead_objects_are_stepped_over_as_g1_does_it() {
    for jdk in jdks() {
        let flags = [
            "-XX:+UseG1GC",
            "-XX:G1HeapRegionSize=8m",
            "-XX:+ExplicitGCInvokesConcurrent",
            "-XX:MaxTenuringThreshold=0",
            "Unloaded",
        ];
        let mut java = jdk.java("heap");
        // What the JVM has freed is overwritten at once, as in time it would be anyway.
        java.env(
            "GLIBC_TUNABLES",
            "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165",
        );
        let mut jvm = Running::start(java.args(flags));
        let last = jvm.wait_for("ready");
        let (census, theirs) = beside_histogram(jdk, &jvm, || from_memory(&jvm, "census", &[]));
        assert_same(&by_class(&census), &theirs, &jdk.release.to_string());
        assert_eq!(
            [
                &one_with(&census["classes"], "name", "Unloaded$Survivor")["instances"],
                &census["skipped_bytes"]
            ],
            [10_000, 0]
        );
        assert_eq!(
            from_memory(&jvm, "find", &[&last])["matches"][0]["path"][0],
            "static Unloaded.MIXED"
        );
    }
}

#[test]
fn nothing_is_loaded_signalled_or_paused() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("safepoints.log");
    let flags = [
        "-XX:+DisableAttachMechanism",
        "-Xrs",
        "-XX:-UsePerfData",
        &format!("-Xlog:safepoint:file={}", log.display()),
    ];
    let mut jvm = Running::start(
        newest_jdk()
            .stripped(folder.path())
            .java("incidents")
            .args(flags)
            .arg("Shop"),
    );
    let (order, logged) = (jvm.wait_for("ready"), fs::read(&log).unwrap());
    for (command, flags) in [
        ("census", &[][..]),
        ("find", &[order.as_str()]),
        ("find", &["--class", "Order"]),
        ("locks", &[]),
    ] {
        let report = jvm.ask(command, flags).success().json();
        assert!(
            report["via"] == "memory"
                && report["pause_ms"] == 0.0
                && report["vm"]["main"] == "Shop",
            "{report}"
        );
        assert!(
            report["notes"].to_string().contains("no atomic snapshot")
                && number(&report["vm"]["uptime_ms"]) > 0
        );
        humantime::parse_rfc3339(report["taken_at"].as_str().unwrap()).unwrap();
    }
    assert_eq!(fs::read(&log).unwrap(), logged);
    assert!(
        !fs::read_to_string(format!("/proc/{}/maps", jvm.pid()))
            .unwrap()
            .contains("libidhash")
    );
    assert_eq!(jvm.finish().success().stdout, format!("ready {order}\n"));
}

fn is_stopped(jvm: &Running) -> bool {
    fs::read_to_string(format!("/proc/{}/status", jvm.pid()))
        .unwrap()
        .contains("(stopped)")
}

#[test]
fn a_full_a_stopped_and_a_stalled_jvm_are_read() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let jvm = Running::ready(jdk.java("incidents").args(["-Xmx32m", "FullHeap"]));
        // In a full heap, whatever one of the JVM's own threads allocates sets off a collection.
        eventually(|| {
            ["CONT", "STOP"]
                .into_iter()
                .for_each(|signal| jvm.signal(signal));
            eventually(|| is_stopped(&jvm));
            !jvm.ask("census", &[])
                .stderr
                .contains("in the middle of a collection")
        });
        let links = number(
            &one_with(
                &jvm.ask("census", &[]).success().json()["classes"],
                "name",
                "FullHeap$Link",
            )["instances"],
        );
        assert!(links * 16 > 24 << 20, "{links}");
        let holders = jvm
            .ask("find", &["--class", "FullHeap$Link"])
            .success()
            .json();
        assert_eq!(
            holders["holders"][0]["path"],
            serde_json::json!(["static FullHeap.head"]),
            "{holders}"
        );
        assert!(
            number(&holders["holders"][0]["count"]).abs_diff(links) < 2,
            "{holders}"
        );
        assert!(is_stopped(&jvm));
    }
    let folder = tempfile::tempdir().unwrap();
    let (jdk, library) = (newest_jdk(), native_library("stall", folder.path()));
    let jvm = Running::ready(jdk.java("harm").args([
        "-Xint",
        "-XX:+UseSerialGC",
        "Awkward",
        "stalled",
        &library,
    ]));
    assert_eq!(
        jvm.ask("locks", &["--fail-on-deadlock"]).success().json()["via"],
        "memory"
    );
    assert_eq!(jvm.ask("census", &[]).success().json()["skipped_bytes"], 0);
}

#[test]
fn flags_that_contradict_each_other_are_refused_before_the_jvm_is_touched() {
    let jvm = newest_jdk().target(&[]);
    assert!(
        jvm.ask("census", &["--via", "MEMORY", "--live"])
            .exits(2)
            .stderr
            .contains("--live needs the agent")
    );
    assert!(
        jvm.ask("census", &["--live", "--snapshot", "--pause"])
            .exits(2)
            .stderr
            .contains("leave out --pause")
    );
    assert_eq!(jvm.agent_threads(), 0);
}

/// A JVM that allocates and collects hard, and knows how many objects of two classes it has.
struct Busy(Running, String);

impl Busy {
    fn start(jdk: &Jdk, flags: &[&str], rest: &str) -> Busy {
        let mut java = jdk.java("incidents");
        java.args([
            "-Xmx64m",
            "-Xms64m",
            "-Xmn8m",
            "-XX:MaxTenuringThreshold=2",
            "-XX:InitiatingHeapOccupancyPercent=30",
        ]);
        let mut jvm = Running::start(java.args(flags).args(["Busy", rest]));
        let needle = jvm.wait_for("ready");
        Busy(jvm, needle)
    }

    fn newcomers(&mut self) -> u64 {
        self.0.send("");
        self.0.wait_for("newcomers").parse().unwrap()
    }

    /// `census` gives `None` if it has refused, which it may.
    fn check_census(&mut self, census: impl FnOnce(&Running) -> Option<Value>) -> bool {
        let before = self.newcomers();
        let Some(census) = census(&self.0) else {
            return false;
        };
        let (settled, newcomers) = (
            one_with(&census["classes"], "name", "Busy$Settled"),
            all_with(&census["classes"], "name", "Busy$Newcomer"),
        );
        assert_eq!(
            [
                &settled["instances"],
                &settled["hashed"],
                &census["skipped_bytes"]
            ],
            [50_000, 1000, 0],
            "{}",
            census["vm"]
        );
        // One may be made and not yet counted.
        let (counted, known) = (
            newcomers.first().map_or(0, |it| number(&it["instances"])),
            before..=self.newcomers() + 1,
        );
        assert!(
            known.contains(&counted),
            "{counted} is not in {known:?}: {}",
            census["vm"]
        );
        true
    }
}

#[test]
fn soak_objects_that_live_through_a_read_are_counted_once() {
    let (folder, mut reads) = (tempfile::tempdir().unwrap(), 0);
    let jdks: Vec<&Jdk> = jdks_and_latest().collect();
    for (position, jdk) in jdks.iter().enumerate() {
        let collectors = [
            "-XX:+UseG1GC",
            "-XX:+UseSerialGC",
            "-XX:+UseG1GC",
            "-XX:+UseParallelGC",
        ];
        for (index, collector) in collectors
            .into_iter()
            .enumerate()
            .filter(|it| is_full_run() || it.0 == (position + 2) % 4)
        {
            let log = folder.path().join(format!("{position}-{index}.log"));
            let logging = match jdk.release {
                8 => format!("-Xloggc:{}", log.display()),
                _ => format!("-Xlog:gc,class+unload:file={}", log.display()),
            };
            let mut flags = vec![collector, &logging];
            flags.extend(
                (index >= 2 && jdk.has_flag("UseCompactObjectHeaders"))
                    .then_some("-XX:+UseCompactObjectHeaders"),
            );
            let mut busy = Busy::start(jdk, &flags, "300");
            for turn in 0..if is_full_run() {
                10_000_usize.div_ceil(4 * jdks.len())
            } else {
                12
            } {
                reads += 1;
                match turn % 40 {
                    5 => {
                        let found = from_memory(&busy.0, "find", &[&busy.1]);
                        assert_eq!(
                            one_with(&found["matches"], "class", "Busy$Needle")["path"][0],
                            "static Busy.NEEDLE",
                            "{found}"
                        );
                    }
                    9 => assert_eq!(
                        from_memory(&busy.0, "locks", &[])["deadlocks"],
                        serde_json::json!([])
                    ),
                    _ => {
                        _ = busy.check_census(|jvm| {
                            Some(from_memory(jvm, "census", &["--class", "Busy$"]))
                        })
                    }
                }
            }
            busy.0.finish().success();
            let log = fs::read_to_string(log).unwrap().to_lowercase();
            let [all, mixed, full, unloaded] = ["m->|k->", "(mixed)", "full", "unloading class"]
                .map(|it| {
                    it.split('|')
                        .map(|it| log.matches(it).count())
                        .sum::<usize>()
                });
            println!(
                "JDK {} {collector}: {all} collections, {mixed} mixed, {full} full; {unloaded} classes unloaded",
                jdk.release
            );
            assert!(all > 0 && (!is_full_run() || full > 0 && (mixed > 0 || index % 2 == 1)));
        }
    }
    println!("{reads} reads");
}

#[test]
fn a_jvm_that_is_stopped_at_any_moment_is_counted_or_refused() {
    for collector in ["-XX:+UseG1GC", "-XX:+UseSerialGC"] {
        let (mut busy, mut counted, mut refused) =
            (Busy::start(newest_jdk(), &[collector], "0"), 0, 0);
        while counted < 3 || refused == 0 {
            let is_counted = busy.check_census(|jvm| {
                jvm.signal("STOP");
                let finished = jvm.ask("census", &["--via", "memory"]);
                jvm.signal("CONT");
                assert!(
                    finished.code == Some(0)
                        || finished.stderr.contains("in the middle of a collection"),
                    "{finished:?}"
                );
                // A thread can be stopped between taking a part of the heap and noting that it has.
                Some(finished)
                    .filter(|it| it.code == Some(0))
                    .map(|it| it.json())
                    .filter(|it| it["skipped_bytes"] == 0)
            });
            (counted, refused) = (
                counted + u32::from(is_counted),
                refused + u32::from(!is_counted),
            );
            assert!(counted + refused < 500);
        }
    }
}

#[test]
fn collections_without_end_are_given_up_on() {
    let mut java = newest_jdk().java("harm");
    let jvm = Running::ready(java.args(["-XX:+UseSerialGC", "-Xmx300m", "Awkward", "collecting"]));
    // A read succeeds only if the JVM happens to lose its processor between two collections.
    let mut answers =
        std::iter::repeat_with(|| jvm.ask("census", &["--via", "memory", "--timeout", "0.2"]))
            .take(20);
    let refusal = answers
        .find(|it| it.code != Some(0))
        .unwrap()
        .exits(3)
        .stderr;
    assert!(
        refusal.contains("no time for a consistent read") && refusal.contains("--timeout"),
        "{refusal}"
    );
}

#[test]
fn the_holes_between_the_numa_nodes_of_eden_hold_no_objects() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libnuma.so.1");
    std::fs::rename(native_library("numa", folder.path()), &library).unwrap();
    for jdk in jdks() {
        let mut java = jdk.java("heap");
        java.env("LD_PRELOAD", &library)
            .env("LD_LIBRARY_PATH", folder.path());
        let jvm = Running::ready(java.args([
            "-XX:+UseParallelGC",
            "-XX:+UseNUMA",
            "-Xms128m",
            "-Xmx128m",
            "Numa",
        ]));
        let census = jvm.ask("census", &[]).success().json();
        let (ours, theirs) = (by_class(&census), histogram(jdk, &jvm));
        assert_eq!(
            (ours.get("Numa$Gone"), ours["Numa$Kept"]),
            (None, theirs["Numa$Kept"]),
            "JDK {}",
            jdk.release
        );
        assert_eq!(census["skipped_bytes"], 0, "JDK {}", jdk.release);
        // For its histogram the JVM fills the hole, which shows that there is one.
        let bytes = |histogram: &Histogram| histogram.values().map(|[_, bytes]| bytes).sum::<u64>();
        assert!(
            bytes(&theirs) > bytes(&ours) + (4 << 20),
            "JDK {}: eden has no hole",
            jdk.release
        );
    }
}
