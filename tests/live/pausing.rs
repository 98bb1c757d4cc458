//! `--pause`, and the agent that only lends its memory.

use std::fs;

use crate::support::*;

pub fn stopped_threads(jvm: &Running) -> usize {
    let threads = fs::read_dir(format!("/proc/{}/task", jvm.pid()))
        .unwrap()
        .flatten();
    let states = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
    states
        .filter(|status| status.contains("(tracing stop)"))
        .count()
}

fn is_stopped(command: &Running) -> bool {
    fs::read_to_string(format!("/proc/{}/status", command.pid()))
        .is_ok_and(|status| status.contains("(stopped)"))
}

/// It answers each line, and has a heap that takes a while to search.
fn large_jvm(flags: &[&str]) -> Running {
    Running::ready(
        newest_jdk()
            .java("held")
            .args(flags)
            .args(["-Xmx1g", "Large"]),
    )
}

fn answers(jvm: &mut Running) {
    jvm.send("");
    jvm.wait_for("done");
}

#[test]
fn a_jvm_that_thrashes_gets_the_remedy_and_with_it_an_answer() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let jvm =
            Running::ready(
                jdk.java("held")
                    .args(["-Xmx48m", "-XX:+UseSerialGC", "Thrashing"]),
            );
        // Under load, the JVM can lose its processor between two collections for long enough.
        let unpaused = jvm.ask("census", &[]);
        let remedy = format!("census {} --format json --pause\n", jvm.pid());
        assert!(
            unpaused.code == Some(0)
                || unpaused.code == Some(3) && unpaused.stderr.contains(&remedy),
            "{unpaused:?}"
        );
        let census = jvm.ask("census", &["--pause=60"]).success().json();
        assert!(number(&one_with(&census["classes"], "name", "long[]")["bytes"]) > 30 << 20);
        assert!(
            census["via"] == "memory"
                && census["truncated"] == false
                && census["pause_ms"].as_f64() > Some(0.0)
        );
        assert_eq!((jvm.agent_threads(), stopped_threads(&jvm)), (0, 0));
    }
}

#[test]
fn a_pause_keeps_its_limit_and_ends_with_the_command() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("safepoints.log");
    let mut jvm = large_jvm(&[&format!("-Xlog:safepoint:file={}", log.display())]);
    let pid = jvm.pid();
    let search = |flags: &[&str]| {
        Running::start(idhash().args(["find", &pid, "--class", "Link"]).args(flags))
    };
    // The reader and the thread that ends the pause each watch the limit, and either can see it first.
    for way in ["--via=memory", "--via=agent"].repeat(10) {
        let refusal = search(&[way, "--pause=5ms"]).finish().exits(3).stderr;
        assert!(
            refusal.contains("limit") && refusal.contains("--pause=20"),
            "{refusal}"
        );
        answers(&mut jvm);
    }
    assert!(fs::read_to_string(&log).unwrap().contains("HeapWalk"));

    // The JVM runs on when idhash is killed, and at the limit when idhash is stopped.
    for (signal, limit) in [("KILL", "--pause=1h"), ("STOP", "--pause=2")] {
        let command = loop {
            let command = search(&[limit]);
            eventually(|| stopped_threads(&jvm) > 0 || !command.is_alive());
            if command.is_alive() {
                break command;
            }
        };
        command.signal(signal);
        if signal == "STOP" {
            // It wakes itself more than once.
            for _ in 0..2 {
                eventually(|| !is_stopped(&command));
                command.signal(signal);
            }
        }
        answers(&mut jvm);
        eventually(|| stopped_threads(&jvm) == 0);
    }
    jvm.finish().success();
}

#[test]
fn lending_takes_no_jvmti_environment_and_no_safepoint() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("safepoints.log");
    let mut jvm = large_jvm(&[&format!("-Xlog:safepoint:file={}", log.display())]);
    let (logged, memory_before) = (fs::read(&log).unwrap(), jvm.private_kilobytes());
    for (command, flags) in [
        ("census", &[][..]),
        ("find", &["--class", "Link"]),
        ("locks", &[]),
    ] {
        let report = jvm
            .ask(command, &[flags, &["--via=agent"]].concat())
            .success()
            .json();
        assert!(
            report["via"] == "agent" && report["pause_ms"] == 0.0,
            "{report}"
        );
    }
    // The first JVMTI environment of a JVM with virtual threads brings a safepoint.
    assert_eq!(fs::read(&log).unwrap(), logged);
    assert!(jvm.private_kilobytes() < memory_before + 4096);
    reach(&jvm.pid());
    assert_ne!(fs::read(&log).unwrap(), logged);
    answers(&mut jvm);
}

#[test]
fn no_collector_makes_idhash_load_the_agent_or_pause_unasked() {
    let jdk = newest_jdk();
    for (name, flags) in jdk
        .collectors()
        .into_iter()
        .filter(|(name, _)| matches!(*name, "ZGC" | "Shenandoah" | "G1"))
    {
        let jvm = Running::ready(jdk.java("held").args(flags).args(["-Xmx64m", "Shapes"]));
        for (command, flags) in [
            ("census", &[][..]),
            ("find", &["--class", "Step"]),
            ("locks", &[]),
        ] {
            let report = jvm.ask(command, flags).success().json();
            assert!(
                report["via"] == "memory" && report["pause_ms"] == 0.0,
                "{name} {report}"
            );
        }
        assert!(
            !fs::read_to_string(format!("/proc/{}/maps", jvm.pid()))
                .unwrap()
                .contains("libidhash")
        );
        jvm.finish().success();
    }
}
