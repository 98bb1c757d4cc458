//! The agent's main job: every first hash, compared with the six models.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

fn hashed(report: &Value, class: &str) -> u64 {
    number(&one_with(&report["classes"], "name", class)["hashed"])
}

/// The fixture `Hashes` takes this many of each kind.
const EACH: u64 = 20_000;

#[track_caller]
fn assert_identified(report: &Value, strategy: usize) {
    let hashes = &report["hashes"];
    assert_eq!(
        (&hashes["identified"], &hashes["mismatched"]),
        (&strategy.into(), &0.into()),
        "{report}"
    );
    assert!(
        number(&hashes["models"][strategy]["matched"]) * 100 >= number(&hashes["assigned"]) * 99,
        "{report}"
    );
}

#[track_caller]
fn assert_counted(report: &Value) {
    let counts = ["Plain", "Overriding", "Plain[]", "Colour"]
        .map(|class| hashed(report, &format!("Hashes${class}")));
    assert_eq!(counts, [EACH, EACH, EACH, 3], "{report}");
}

#[test]
fn every_jdk_follows_the_model_of_every_strategy() {
    for jdk in jdks() {
        for (flag, strategy) in [(0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (-1, 5)] {
            let (report, _) = run_with_agent(
                &mut jdk.java("hashes"),
                "",
                &[&format!("-XX:hashCode={flag}"), "Hashes"],
            );
            assert_eq!(report["vm"]["strategy"], flag);
            assert_identified(&report, strategy);
            assert_counted(&report);
            for other in (0..6).filter(|&other| other != strategy) {
                assert!(
                    number(&report["hashes"]["models"][other]["matched"]) < EACH / 10,
                    "{report}"
                );
            }
        }
    }
}

#[test]
fn interpreted_and_compiled_code_are_both_seen() {
    for jdk in jdks() {
        for mode in ["-Xint", "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"] {
            let (report, _) = run_with_agent(
                &mut jdk.java("hashes"),
                "strategy=3",
                &[mode, "-Xbatch", "Hashes"],
            );
            assert_identified(&report, 3);
            assert_counted(&report);
        }
    }
}

#[test]
fn virtual_threads_are_seen() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        let (report, _) = run_with_agent(&mut jdk.java("hashes21"), "stacks", &["Virtual"]);
        assert_identified(&report, 5);
        assert_eq!(hashed(&report, "Virtual$Item"), 10_000);
    }
}

#[test]
fn races_and_collections_cause_no_mismatch() {
    let mut strategies = [4, 0, 5, 3, 1].into_iter().cycle();
    for jdk in jdks() {
        let collectors = jdk
            .collectors()
            .into_iter()
            .map(|(name, flags)| (Some(name), flags));
        for (collector, flags) in
            collectors.chain(jdk.locking_modes().into_iter().map(|flags| (None, flags)))
        {
            let strategy = strategies.next().unwrap();
            let collect = (collector != Some("Epsilon")).to_string();
            let mut java = jdk.java("hashes");
            java.args(&flags).arg("-Xmx128m");
            let (report, _) = run_with_agent(
                &mut java,
                &format!("strategy={strategy}"),
                &["Racing", "20000", &collect],
            );
            let (hashes, context) = (
                &report["hashes"],
                format!("{} {flags:?}: {report}", jdk.release),
            );
            assert!(
                collector.is_none_or(|name| report["vm"]["collector"] == name),
                "{context}"
            );
            assert_eq!(
                (&hashes["identified"], &hashes["mismatched"]),
                (&strategy.into(), &0.into()),
                "{context}"
            );
            assert_eq!(hashed(&report, "Racing$Own"), 8 * 20_000, "{context}");
            assert!(
                strategy != 5 || hashed(&report, "Racing$Shared") == 20_000,
                "{context}"
            );
        }
    }
}

#[test]
fn a_lost_race_is_traced_to_its_winner() {
    for jdk in jdks() {
        let (report, _) =
            run_with_agent(&mut jdk.java("hashes"), "", &["Racing", "100000", "true"]);
        let hashes = &report["hashes"];
        assert_eq!(
            (&hashes["mismatched"], &hashes["unverifiable"]),
            (&0.into(), &0.into()),
            "{report}"
        );
        assert_eq!(hashed(&report, "Racing$Shared"), 100_000, "{report}");
    }
    // A chosen value is in no thread's stream.
    let (report, _) = run_with_agent(
        &mut newest_jdk().java("hashes"),
        "seed=1",
        &["Racing", "5000", "true"],
    );
    assert_eq!(
        (
            hashed(&report, "Racing$Shared"),
            number(&report["hashes"]["unverifiable"])
        ),
        (5000, 0),
        "{report}"
    );
}

#[test]
fn a_second_draw_is_no_mismatch() {
    for jdk in jdks() {
        let (report, _) = run_with_agent(&mut jdk.java("hashes"), "", &["Contended", "200000"]);
        assert_identified(&report, 5);
        assert_eq!(report["hashes"]["unverifiable"], 0, "{report}");
    }
}

#[test]
fn the_application_prints_what_it_prints_without_the_agent() {
    // On JDK 11 the hashes differ between any two runs.
    for jdk in jdks().filter(|jdk| jdk.release != 11) {
        let plain = run(jdk.java("hashes").arg("Hashes")).success();
        let checked = run(jdk.java("hashes").args([&agent(""), "Hashes"])).success();
        assert_eq!(checked.stdout, plain.stdout);
        assert!(
            checked.stderr.contains("0 mismatched") && checked.stderr.lines().count() < 50,
            "{}",
            checked.stderr
        );
    }
}

#[test]
fn jni_checks_find_nothing() {
    for jdk in jdks() {
        // The launcher of JDK 8 earns a warning of its own.
        let lines = run(jdk.java("hashes").args(["-Xcheck:jni", "Hashes", "1"]))
            .success()
            .stdout
            .lines()
            .count();
        for options in ["", "seed=1,stacks=all,census"] {
            let (report, finished) = run_with_agent(
                &mut jdk.java("hashes"),
                options,
                &["-Xcheck:jni", "Hashes", "300"],
            );
            assert_identified(&report, 5);
            assert_eq!(
                (finished.stdout.lines().count(), finished.stderr.as_str()),
                (lines, ""),
                "{}",
                finished.stdout
            );
        }
    }
}

#[test]
fn a_sample_holds_the_hash_and_size_that_the_jvm_reports() {
    for jdk in jdks() {
        let (report, finished) =
            run_with_agent(&mut jdk.java("hashes"), "strategy=2", &["Hashes", "100"]);
        assert!(finished.stdout.starts_with("java.lang.Object@1\n"));
        let sample = one_with(&report["samples"], "class", "Hashes$Plain");
        assert_eq!(
            (&sample["header"]["hash"], &sample["header"]["state"]),
            (&1.into(), &"unlocked".into())
        );
        let expected = if report["vm"]["compact_headers"] == true {
            (8, 8)
        } else {
            (12, 16)
        };
        assert_eq!(
            (
                number(&sample["header_size"]),
                number(&sample["instance_size"])
            ),
            expected
        );
    }
}

#[test]
fn a_stripped_libjvm_has_its_state_recovered() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let folder = tempfile::tempdir().unwrap();
        let stripped = jdk.stripped(folder.path());
        for strategy in 0..6 {
            let options = format!("strategy={strategy}");
            let (report, _) = run_with_agent(&mut stripped.java("hashes"), &options, &["Hashes"]);
            assert_eq!(report["vm"]["stripped"], true);
            assert_identified(&report, strategy);
        }
    }
}

/// Overwrites a variable of the running JVM's libjvm, found by `nm`. `None` if libjvm is stripped.
fn overwrite(jvm: &Running, symbol: &str, value: u32) -> Option<()> {
    let maps = fs::read_to_string(format!("/proc/{}/maps", jvm.pid())).unwrap();
    let mapping = maps
        .lines()
        .find(|line| line.ends_with("libjvm.so"))
        .unwrap();
    let symbols = run(Command::new("nm").arg(&mapping[mapping.find('/').unwrap()..])).stdout;
    let line = symbols
        .lines()
        .find(|line| line.split(' ').nth(2) == Some(symbol))?;
    let hex = |text: &str| u64::from_str_radix(text.split(['-', ' ']).next().unwrap(), 16).unwrap();
    let memory = File::options()
        .write(true)
        .open(format!("/proc/{}/mem", jvm.pid()))
        .unwrap();
    memory
        .write_all_at(&value.to_le_bytes(), hex(mapping) + hex(line))
        .ok()
}

#[test]
fn a_switched_strategy_shows_in_the_counts() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r.json");
    let options = agent(&format!("strategy=3,file={}", file.display()));
    let mut jvm = Running::ready(newest_jdk().java("hashes").args([&options, "Paced"]));
    for flag in [3, 3, 3, 0] {
        let Some(()) = overwrite(&jvm, "hashCode", flag) else {
            return;
        };
        jvm.send("hash");
        jvm.wait_for("done");
    }
    jvm.finish().success();
    let report = read_json(&file);
    let matched = |strategy: usize| number(&report["hashes"]["models"][strategy]["matched"]) / 1000;
    assert_eq!((matched(3), matched(0)), (3, 1), "{report}");
    assert_eq!(
        (&report["hashes"]["identified"], &report["vm"]["strategy"]),
        (&3.into(), &0.into())
    );
}

/// A copy of the newest JDK in whose libjvm each `old` byte is `new`, where `is_it` picks the bytes from two before it on.
fn patched(folder: &Path, old: u8, new: u8, is_it: impl Fn(&[u8]) -> bool) -> Jdk {
    let (jdk, libjvm) = newest_jdk().copied(folder);
    let mut bytes = fs::read(&libjvm).unwrap();
    let places: Vec<usize> = (2..bytes.len())
        .filter(|&at| bytes[at] == old && is_it(&bytes[at - 2..]))
        .collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at] = new);
    fs::write(libjvm, bytes).unwrap();
    jdk
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_jvm_that_departs_from_the_model_shows_mismatches() {
    // In x86 code, every multiplication by 16807 becomes one by 16811.
    let folder = tempfile::tempdir().unwrap();
    let jdk = patched(folder.path(), 0xa7, 0xab, |code| {
        matches!(code, [0x69, _, 0xa7, 0x41, 0, 0, ..])
    });
    let (report, _) = run_with_agent(
        &mut jdk.java("hashes"),
        "strategy=0",
        &["-Xshare:off", "Hashes", "200"],
    );
    let hashes = &report["hashes"];
    assert!(
        hashes["identified"].is_null() && number(&hashes["models"][0]["matched"]) < 10,
        "{report}"
    );
    assert!(
        report["vm"]["stripped"] == true || number(&hashes["mismatched"]) > 500,
        "{report}"
    );
}

#[test]
fn a_jvm_that_is_not_understood_runs_on_but_never_unseeded() {
    let folder = tempfile::tempdir().unwrap();
    let jdk = patched(folder.path(), b'h', b'c', |text| {
        text.starts_with(b"::hash_shift\0")
    });
    let finished = run(jdk.java("hashes").args([&agent(""), "Hashes"])).success();
    assert_eq!(
        (
            finished.stdout.lines().count(),
            finished.stderr.lines().count()
        ),
        (2, 1),
        "{finished:?}"
    );
    assert!(finished.stderr.contains("not understood"));
    let stopped = run(jdk.java("hashes").args([&agent("seed=1"), "Hashes"])).exits(1);
    assert!(
        stopped.stdout.is_empty() && stopped.stderr.contains("cannot choose hashes"),
        "{stopped:?}"
    );
}

#[test]
fn finished_threads_leave_no_memory_behind() {
    let flags = [
        "-Xmx16m",
        "-Xms16m",
        "-XX:+AlwaysPreTouch",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
    ];
    let mut jvm = Running::ready(
        newest_jdk()
            .java("hashes")
            .args(flags)
            .args([&agent(""), "Paced"]),
    );
    let mut kilobytes_after_threads = || {
        jvm.send("threads");
        jvm.wait_for("done");
        jvm.private_kilobytes()
    };
    let before = kilobytes_after_threads();
    // A tally for each of these threads would be 28 MB.
    assert!(kilobytes_after_threads() < before + 8000);
}
