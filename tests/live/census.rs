//! `census` by the agent, against jcmd's histogram and a heap whose content is known.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// Only the classes whose name holds `part`.
fn only(mut all: Histogram, part: &str) -> Histogram {
    all.retain(|name, _| name.contains(part) && !name.contains("Lambda"));
    all
}

fn counted(census: &Value, part: &str, bytes: &str) -> Histogram {
    only(by_class_with(census, bytes), part)
}

fn census(jvm: &Running, flags: &[&str]) -> Value {
    jvm.ask("census", &[flags, &["--via=agent"]].concat())
        .success()
        .json()
}

fn zoo(jdk: &Jdk, flags: &[&str]) -> Running {
    Running::ready(jdk.java("heap").arg("-Xmx200m").args(flags).arg("Zoo"))
}

#[track_caller]
fn assert_right(jdk: &Jdk, jvm: &Running, context: &str) -> Value {
    let (first, second) = (census(jvm, &[]), census(jvm, &[]));
    assert_eq!(
        counted(&first, "Zoo$", "bytes"),
        only(histogram(jdk, jvm), "Zoo$"),
        "{context}"
    );
    assert_eq!(
        first["totals"]["hashed"], second["totals"]["hashed"],
        "{context}"
    );
    assert_eq!(first["skipped_bytes"], 0, "{context}");
    let class = |name: &str| one_with(&second["classes"], "name", &format!("Zoo${name}"));
    let states = |name| ["hashed", "locked", "inflated"].map(|key| number(&class(name)[key]));
    assert_eq!(
        ["Plain", "Hashed", "Contended"].map(states),
        [[0, 0, 0], [1000, 0, 0], [1, 1, 1]],
        "{context}"
    );
    assert_eq!(
        class("Plain")["ages"]
            .as_array()
            .unwrap()
            .iter()
            .map(number)
            .sum::<u64>(),
        100_000,
        "{context}"
    );
    first
}

#[test]
fn every_collector_is_counted_as_jcmd_counts_it_and_nothing_changes() {
    for jdk in jdks() {
        for (collector, flags) in jdk.collectors() {
            let (jvm, context) = (zoo(jdk, &flags), format!("{} {flags:?}", jdk.release));
            let direct = assert_right(jdk, &jvm, &context);
            let snapshot =
                run(idhash().args(["census", &jvm.pid(), "--snapshot", "--format", "json"]));
            if collector == "ZGC" {
                assert!(snapshot.exits(3).stderr.contains("--snapshot"), "{context}");
            } else {
                let snapshot = snapshot.success().json();
                assert_eq!(
                    counted(&snapshot, "Zoo$", "hashed"),
                    counted(&direct, "Zoo$", "hashed"),
                    "{context}"
                );
                eventually(|| {
                    let tasks = fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap();
                    let children = tasks.filter_map(|task| {
                        fs::read_to_string(task.ok()?.path().join("children")).ok()
                    });
                    children.collect::<String>().is_empty()
                });
            }
            jvm.finish().success();
        }
    }
}

#[test]
fn other_header_formats_are_counted_too() {
    let jdk = newest_jdk();
    let mut variations = vec![
        vec!["-XX:-UseCompressedOops", "-XX:+UseParallelGC"],
        vec!["-XX:ObjectAlignmentInBytes=32"],
    ];
    if jdk.has_flag("UseCompactObjectHeaders") {
        variations.extend(
            ["-XX:+UseSerialGC", "-XX:+UseZGC"]
                .map(|collector| vec!["-XX:+UseCompactObjectHeaders", collector]),
        );
    }
    for flags in variations {
        assert_right(jdk, &zoo(jdk, &flags), &format!("{flags:?}"));
    }
}

#[test]
fn a_stripped_jvm_is_counted_with_every_collector() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let folder = tempfile::tempdir().unwrap();
        let stripped = jdk.stripped(folder.path());
        for (_, flags) in jdk.collectors() {
            assert_right(
                jdk,
                &zoo(&stripped, &flags),
                &format!("{} {flags:?}", jdk.release),
            );
        }
    }
}

#[test]
fn the_compact_estimate_is_what_a_restart_with_the_flag_gives() {
    for jdk in jdks().filter(|jdk| jdk.has_flag("UseCompactObjectHeaders")) {
        let before = census(&zoo(jdk, &["-XX:-UseCompactObjectHeaders"]), &[]);
        let after = only(
            histogram(jdk, &zoo(jdk, &["-XX:+UseCompactObjectHeaders"])),
            "Zoo$",
        );
        assert_eq!(counted(&before, "Zoo$", "compact_bytes"), after);
        let now = counted(&before, "Zoo$", "bytes");
        assert!(
            after["Zoo$Shrinking"] < now["Zoo$Shrinking"] && after["Zoo$Wide"] == now["Zoo$Wide"]
        );
    }
}

#[test]
fn shared_hashes_are_listed_beside_their_expected_number() {
    let mut jvm = Running::start(newest_jdk().java("heap").args(["Zoo", "300000"]));
    let pairs_in_fixture: u64 = jvm.wait_for("ready").parse().unwrap();
    let census = census(&jvm, &["--live"]);
    let duplicates = &census["duplicates"];
    let groups = duplicates["groups"].as_array().unwrap();
    let listed = groups
        .iter()
        .filter(|group| group["classes"] == serde_json::json!(["Zoo$Hashed"]))
        .count() as u64;
    assert!(
        listed == pairs_in_fixture && number(&duplicates["pairs"]) >= listed && listed > 0,
        "{duplicates}"
    );
    // 300,000 squared, over 2 to the 32.
    assert!(
        (20.9..25.0).contains(&duplicates["expected_pairs"].as_f64().unwrap()),
        "{duplicates}"
    );
}

#[test]
fn the_stacks_of_virtual_threads_are_parsed() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        for flags in [
            ["-XX:+UseSerialGC", "-XX:-UseCompressedOops"],
            ["-XX:+UseG1GC", "-XX:+UseCompressedOops"],
        ] {
            let mut java = jdk.java("heap21");
            let mut jvm = Running::ready(
                java.args(flags)
                    .args(["-Djdk.virtualThreadScheduler.parallelism=4", "Parked"]),
            );
            jvm.send("");
            jvm.wait_for("collected");
            let census = census(&jvm, &[]);
            let chunks = counted(&census, "StackChunk", "bytes");
            assert!(
                chunks == only(histogram(jdk, &jvm), "StackChunk") && !chunks.is_empty(),
                "{chunks:?}"
            );
            assert_eq!(census["skipped_bytes"], 0);
        }
    }
}

#[test]
fn the_agent_adds_a_census_to_its_report() {
    for jdk in jdks() {
        let (report, _) = run_with_agent(&mut jdk.java("heap"), "census", &["Zoo"]);
        assert_eq!(
            one_with(&report["census"]["classes"], "name", "Zoo$Hashed")["hashed"],
            1000
        );
    }
}
