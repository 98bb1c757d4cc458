//! `locks -d`, and the frames of running threads.

use serde_json::{Value, json};

use crate::core_files::{gcore, small_java_with};
use crate::hangs::{group, hanging, has_frame, list};
use crate::support::*;

fn sampled(jvm: &Running, flags: &[&str]) -> Value {
    jvm.ask("locks", flags).success().json()
}

/// A machine that is overloaded gives idhash less time, and then it samples for longer.
fn with_samples(jvm: &Running, samples: u64, flags: &[&str]) -> Value {
    let mut reports = (0..8).map(|round| {
        sampled(
            jvm,
            &[&["-d", &format!("{}ms", (12 * samples) << round)], flags].concat(),
        )
    });
    reports
        .find(|report| number(&report["samples"]) >= samples)
        .unwrap()
}

fn waited(value: &Value) -> f64 {
    value["waited_ms"].as_f64().unwrap()
}

/// The share of a lock's time that falls to the stacks with this method.
fn share(lock: &Value, side: &str, method: &str) -> f64 {
    list(&lock[side])
        .iter()
        .filter(|it| has_frame(it, method))
        .map(waited)
        .sum::<f64>()
        / waited(lock)
}

pub fn sample_report() -> Value {
    with_samples(&hanging(newest_jdk(), &["Contended"]), 30, &[])
}

#[test]
fn the_time_waited_goes_to_the_stacks_of_holders_and_waiters() {
    let (serial, mut runs) = ("-XX:+UseSerialGC", Vec::new());
    runs.extend(jdks_and_latest().map(|jdk| (jdk, serial, &[][..])));
    runs.extend(
        jdks()
            .filter(|jdk| jdk.release >= 21)
            .map(|jdk| (jdk, serial, &["virtual"][..])),
    );
    runs.extend(
        jdks()
            .rfind(|jdk| jdk.release >= 17)
            .map(|jdk| (jdk, "-XX:+UseZGC", &[][..])),
    );
    for (jdk, collector, threads) in runs {
        // The collections move the locks.
        let flags = [
            "-Xmx32m",
            "-Xmn4m",
            collector,
            "-Djdk.virtualThreadScheduler.parallelism=12",
            "Contended",
        ];
        let jvm = hanging(jdk, &[&flags, threads].concat());
        let report = with_samples(&jvm, 50, &[]);
        let context = format!("{} {collector} {threads:?} {report}", jdk.release);
        assert_eq!(
            json!([report["kind"], report["pause_ms"]]),
            json!(["contention", 0.0])
        );
        let stock = &report["locks"][0];
        let orders = one_with(
            &report["locks"],
            "class",
            "java.util.concurrent.locks.ReentrantLock$FairSync",
        );
        assert_eq!(stock["class"], "Contended$Stock", "{context}");
        // Of the three threads that want this one, all but its holder always wait.
        let waiting = waited(orders) / report["duration_ms"].as_f64().unwrap();
        assert!((1.0..=3.0).contains(&waiting), "{waiting} {context}");
        for (lock, waiter, holder, other) in [
            (stock, "reserve", "askWarehouse", "chargeCard"),
            (orders, "order", "chargeCard", "askWarehouse"),
        ] {
            let for_holders: f64 = list(&lock["holders"]).iter().map(waited).sum();
            assert!(
                (for_holders / waited(lock) - 1.0).abs() < 0.001,
                "{context}"
            );
            assert!(
                share(lock, "waiters", waiter) > 0.5 && share(lock, "holders", holder) > 0.0,
                "{context}"
            );
            assert_eq!(share(lock, "holders", other), 0.0, "{context}");
        }
        let stuck: Vec<_> = list(&report["stuck"])
            .iter()
            .map(|group| (&group["names"], &group["count"]))
            .collect();
        assert_eq!(json!(stuck[0]), json!([["caller-*"], 10]), "{context}");
        assert!(
            !json!(stuck).to_string().contains("clerk")
                && !json!(stuck).to_string().contains("idle"),
            "{context}"
        );
    }
}

#[test]
fn a_thread_that_burns_a_processor_is_located_only_with_pause() {
    for jdk in jdks_and_latest() {
        let jvm = hanging(jdk, &["Hangs", "spinner"]);
        // On a machine that is overloaded, it gets too little of a processor.
        let spinner = |flags: &[&str]| {
            let mut report = Value::Null;
            eventually(|| {
                report = sampled(&jvm, flags);
                report["busy"].to_string().contains("spinner")
            });
            (
                group(&report["busy"], "spinner").clone(),
                report["pause_ms"].as_f64().unwrap(),
            )
        };
        let (running, pause_ms) = spinner(&["-d", "0.3"]);
        assert!(
            running["frames"] == json!([]) && running["no_frames"].is_string() && pause_ms == 0.0,
            "{running}"
        );
        let (stopped, pause_ms) = spinner(&["-d", "0.3", "--pause"]);
        assert!(
            stopped["frames"][0]["method"] == "spin" && pause_ms > 0.0,
            "{stopped}"
        );
        // The JVM itself may have stopped it for a moment, at a place that cannot be decoded.
        eventually(|| {
            has_frame(
                group(&sampled(&jvm, &["--pause=60"])["threads"], "spinner"),
                "spin",
            )
        });
    }
}

#[test]
fn a_running_thread_has_frames_in_a_core_file_which_cannot_be_sampled() {
    if !has_tool("gdb") {
        return;
    }
    let jvm = Running::ready(small_java_with(newest_jdk(), "hangs").args(["Hangs", "spinner"]));
    let folder = tempfile::tempdir().unwrap();
    eventually(|| {
        let core = gcore(&jvm, folder.path());
        assert!(
            run(idhash().arg("locks").arg(&core).args(["-d", "1"]))
                .exits(2)
                .stderr
                .contains("needs a running JVM")
        );
        let locks = run(idhash().arg("locks").arg(&core).args(["--format", "json"]))
            .success()
            .json();
        has_frame(group(&locks["threads"], "spinner"), "spin")
    });
}

#[test]
fn sampling_ends_with_the_deadlocks_of_virtual_threads_too() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        let jvm = hanging(
            jdk,
            &[
                "-Djdk.virtualThreadScheduler.parallelism=100",
                "Rings",
                "1",
                "6",
                "virtual",
            ],
        );
        let rings = jvm
            .printed()
            .lines()
            .filter(|it| it.starts_with("deadlock "))
            .count();
        assert_eq!(
            (list(&with_samples(&jvm, 5, &[])["deadlocks"]).len(), rings),
            (3, 3)
        );
    }
}

#[test]
fn ctrl_c_ends_the_sampling_with_a_report_and_so_does_the_jvms_end() {
    let jvm = hanging(newest_jdk(), &["Contended"]);
    let start = || {
        let idhash =
            Running::start(idhash().args(["locks", &jvm.pid(), "-d", "1h", "--format", "json"]));
        // It sleeps once between two samples.
        eventually(|| {
            let threads = std::fs::read_dir(format!("/proc/{}/task", idhash.pid())).unwrap();
            let mut statuses = threads
                .filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("status")).ok());
            statuses.any(|status| {
                let sleeps = status
                    .lines()
                    .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
                sleeps.unwrap().trim().parse::<u32>().unwrap() > 100
            })
        });
        idhash
    };
    assert_eq!(start().interrupted()["kind"], "contention");
    let idhash = start();
    jvm.signal("KILL");
    assert!(
        idhash.wait().success().json()["notes"]
            .to_string()
            .contains("when the sampling ended")
    );
}

#[test]
fn no_frame_of_a_running_thread_is_wrong() {
    let no_inlining = "-XX:-Inline";
    let compilers = [
        &["-Xint"][..],
        &["-XX:TieredStopAtLevel=1", no_inlining],
        &["-XX:-TieredCompilation", no_inlining],
        &[],
    ];
    for jdk in jdks_and_latest() {
        for compiler in compilers {
            let jvm = hanging(jdk, &[compiler, &["-Xmx32m", "Calls"]].concat());
            let report = with_samples(&jvm, if is_full_run() { 1000 } else { 30 }, &["--pause"]);
            let holders = list(&report["locks"][0]["holders"]);
            for holder in holders
                .iter()
                .filter(|holder| holder["frames"] != json!([]))
            {
                let own = list(&holder["frames"])
                    .iter()
                    .rev()
                    .filter(|frame| frame["class"] == "Calls");
                let path: Vec<&str> = own.map(|frame| frame["method"].as_str().unwrap()).collect();
                let chains = [
                    &["hold", "a1", "a2", "a3", "a4"][..],
                    &["hold", "b1", "b2", "b3"],
                ];
                let is_real =
                    !path.is_empty() && chains.iter().any(|chain| chain.starts_with(&path));
                assert!(
                    is_real && has_frame(holder, "runUnchecked"),
                    "{} {compiler:?} {holder}",
                    jdk.release
                );
            }
            assert!(
                holders.iter().any(|holder| has_frame(holder, "hold")),
                "{} {compiler:?} {report}",
                jdk.release
            );
        }
    }
}

#[test]
fn samples_come_as_folded_stacks_and_as_pprof() {
    let report = sample_report();
    let folded = crate::report::render(&report, "collapsed").success().stdout;
    let total: f64 = list(&report["locks"]).iter().map(waited).sum();
    for root in ["[holders];", "[waiters];"] {
        let lines = || folded.lines().filter(|line| line.starts_with(root));
        let sum: f64 = lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum();
        assert!(
            (sum - total).abs() <= lines().count() as f64,
            "{total}\n{folded}"
        );
    }
    assert!(
        folded
            .lines()
            .any(|line| line.contains(";Contended.reserve:") && line.contains(";Contended$Stock "))
    );

    if has_tool("go") {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("locks.json"), report.to_string()).unwrap();
        run(idhash()
            .args(["report", "locks.json", "-o", "locks.pprof"])
            .current_dir(&folder))
        .success();
        for (side, method) in [
            ("holding", "Contended.askWarehouse"),
            ("waiting", "Contended.reserve"),
        ] {
            let mut pprof = std::process::Command::new("go");
            pprof
                .args([
                    "tool",
                    "pprof",
                    "-top",
                    "-sample_index",
                    side,
                    "locks.pprof",
                ])
                .current_dir(&folder);
            let top = run(&mut pprof).success().stdout;
            assert!(
                top.contains(method) && top.contains("askWarehouse") == (side == "holding"),
                "{top}"
            );
        }
    }
}
