//! Programs that are easy to hang or to misread.

use serde_json::Value;

use crate::support::*;

fn ask(jvm: &Running, command: &str, flags: &[&str]) -> Value {
    jvm.ask(command, &[flags, &["--timeout=30"]].concat())
        .success()
        .json()
}

#[test]
fn a_jvm_with_a_full_heap_exits_and_reports_on_every_collector() {
    // Older collectors can thrash for minutes before they give up.
    let jdk = newest_jdk();
    for (collector, flags) in jdk
        .collectors()
        .into_iter()
        .filter(|(name, _)| *name != "Epsilon")
    {
        let mut java = jdk.java("harm");
        let (report, _) = run_with_agent(
            java.args(flags),
            "census",
            &["-Xmx32m", "Awkward", "full-heap"],
        );
        let filled = one_with(&report["census"]["classes"], "name", "java.lang.Object[]");
        assert!(number(&filled["bytes"]) > 8 << 20, "{collector}: {filled}");
    }
}

#[test]
fn a_thread_that_holds_the_system_properties_does_not_hold_up_the_exit() {
    let jdk = jdks().next().unwrap();
    let (report, _) = run_with_agent(&mut jdk.java("harm"), "", &["Awkward", "locked-properties"]);
    let banner = run(jdk.tool("java").arg("-version")).stderr;
    assert!(
        banner.contains(&report["vm"]["version"].to_string()),
        "{banner} {}",
        report["vm"]
    );
}

#[test]
fn native_libraries_cannot_deadlock_a_pause() {
    let folder = tempfile::tempdir().unwrap();
    for (program, source, flags) in [
        ("fork-handlers", "fork_handlers", &["--snapshot"][..]),
        ("slow-load", "slow_load", &["--via=agent", "--pause=60"]),
    ] {
        let arguments = [
            "-XX:+UseG1GC",
            &agent("quiet"),
            "Awkward",
            program,
            &native_library(source, folder.path()),
        ];
        let jvm = Running::ready(newest_jdk().java("harm").args(arguments));
        let census = ask(&jvm, "census", flags);
        assert_eq!(
            one_with(
                &census["classes"],
                "name",
                "java.util.concurrent.CountDownLatch"
            )["instances"],
            1
        );
        jvm.finish().success();
    }
}

#[test]
fn a_census_is_called_live_only_if_the_collection_ran() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == 17) {
        let jvm = Running::ready(jdk.java("harm").args([
            "-XX:+UseG1GC",
            "-Xmx300m",
            "Awkward",
            "critical",
        ]));
        let census = ask(&jvm, "census", &["--live"]);
        let has_dead = !all_with(&census["classes"], "name", "Awkward$Dead").is_empty();
        let was_skipped = census["notes"].to_string().contains("skipped");
        assert_eq!(
            [census["live"] == false, was_skipped],
            [has_dead; 2],
            "{}",
            census["notes"]
        );
    }
}

#[test]
fn the_locks_of_a_running_thread_are_of_one_moment() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let jvm = Running::ready(jdk.java("harm").args(["-Xint", "Awkward", "relocking"]));
        let (mut held, mut counted) = (0, 0);
        for _ in 0..20 {
            let locks = ask(&jvm, "locks", &["--via=agent", "--pause=60"]);
            let entered_again =
                u64::from(all_with(&locks["objects"], "class", "Awkward$Outer").is_empty());
            for inner in all_with(&locks["objects"], "class", "Awkward$Inner") {
                held += 1;
                if let Some(again) = inner["recursions"].as_u64() {
                    counted += u32::from(again == entered_again);
                    assert!(again <= entered_again, "{locks}");
                }
            }
        }
        // The thread is between two entries only for an instant.
        assert!(
            held >= 10 && counted > 0,
            "JDK {}: {held} held, {counted} counted",
            jdk.release
        );
    }
}

#[test]
fn the_timeout_bounds_the_wait_for_a_jvm_that_reaches_no_safepoint() {
    let folder = tempfile::tempdir().unwrap();
    let (library, log) = (
        native_library("stall", folder.path()),
        folder.path().join("gc.log"),
    );
    let (quiet, logging) = (agent("quiet"), format!("-Xlog:gc:file={}", log.display()));
    for flags in [&[&quiet, &logging][..], &[&logging]] {
        let mut java = newest_jdk().java("harm");
        let mut jvm = Running::ready(java.args(flags).args([
            "-Xint",
            "-XX:+UseSerialGC",
            "Awkward",
            "stalled",
            &library,
        ]));
        // The JVM stays stalled until the command has ended, so an end at all shows that the wait is bounded.
        let refusal = run(idhash().args(["census", &jvm.pid(), "--live", "--timeout", "1"]))
            .exits(3)
            .stderr;
        assert!(
            ["--timeout", "safepoint", "cannot be taken back"]
                .iter()
                .all(|text| refusal.contains(text)),
            "{refusal}"
        );
        jvm.send("");
        jvm.wait_for("resumed");
        reach(&jvm.pid());
        eventually(|| jvm.agent_threads() == 1);
        assert_eq!(jvm.finish().success().stdout, "ready\nresumed\n");
        let collections = std::fs::read_to_string(&log).unwrap();
        assert!(!collections.contains("Pause Full"), "{collections}");
    }
}
