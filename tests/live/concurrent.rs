//! ZGC, Shenandoah and CMS, whose heaps are traced from the roots.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::core_files::{crash, kernel_writes_cores_in_place, small_java};
use crate::support::*;

const LINKS: u64 = 30_000;
/// `Relocating` has three threads with 40 frames each.
const FRAMES: u64 = 120;

fn start(java: &mut Command, flags: &[&str], links: u64) -> (Running, String) {
    let mut jvm = Running::start(java.args(flags).args(["Relocating", &links.to_string()]));
    let hash = jvm.wait_for("ready");
    (jvm, hash)
}

fn tell(jvm: &mut Running, command: &str) {
    jvm.send(command);
    jvm.wait_for("done");
}

#[track_caller]
fn assert_counts_the_fixture(census: &Value, links: u64, context: &str) {
    let class = |name: &str| one_with(&census["classes"], "name", &format!("Relocating${name}"));
    let counts = ["Link", "Leaf", "Local", "Lock"].map(|name| number(&class(name)["instances"]));
    assert_eq!(counts, [links, links, FRAMES, FRAMES], "{context}");
    assert_eq!(class("Leaf")["hashed"], links / 10, "{context}");
    assert!(
        census["reachable_only"] == true && census["pause_ms"] == 0.0,
        "{context}"
    );
}

#[track_caller]
fn assert_knows_the_holders(ask: impl Fn(&str, &[&str]) -> Value, hash: &str, context: &str) {
    let found = ask("find", &[hash]);
    assert_eq!(
        found["matches"][0]["path"][0], "static Relocating.chain",
        "{context}: {found}"
    );
    let locals = ask("find", &["--class", "Relocating$Local"]);
    let holders = locals["holders"].as_array().unwrap().iter();
    let in_frames = holders.filter(|holder| {
        holder["path"][0]
            .as_str()
            .is_some_and(|root| root.contains("descend"))
    });
    assert_eq!(
        in_frames
            .map(|holder| number(&holder["count"]))
            .sum::<u64>(),
        FRAMES,
        "{context}: {locals}"
    );
    let locks = ask("locks", &[]);
    let held_by = |group: &Value| {
        let holds = group["holds"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|class| *class == "Relocating$Lock");
        number(&group["count"]) * holds.count() as u64
    };
    let held: u64 = locks["threads"]
        .as_array()
        .unwrap()
        .iter()
        .map(held_by)
        .sum();
    assert_eq!(held, FRAMES, "{context}: {}", locks["threads"]);
}

fn of_the_fixture(mut histogram: Histogram) -> Histogram {
    histogram.retain(|name, _| name.starts_with("Relocating$") && !name.contains("Lambda"));
    histogram
}

#[test]
fn references_that_are_out_of_date_lead_to_the_objects_that_jcmd_counts() {
    for jdk in jdks_and_latest() {
        for (index, (_, mut flags)) in jdk.traced_collectors().into_iter().enumerate() {
            flags.extend(
                (jdk.has_flag("UseCompactObjectHeaders") && index % 2 == 0)
                    .then_some("-XX:+UseCompactObjectHeaders"),
            );
            let context = format!("JDK {} {flags:?}", jdk.release);
            let (mut jvm, hash) = start(
                jdk.java("heap").args(["-Xms256m", "-Xmx256m"]),
                &flags,
                LINKS,
            );
            for command in ["collect", "wake"] {
                tell(&mut jvm, command);
                let ask = |command: &str, flags: &[&str]| jvm.ask(command, flags).success().json();
                assert_counts_the_fixture(&ask("census", &[]), LINKS, &context);
                assert_knows_the_holders(ask, &hash, &context);
            }
            let ours = of_the_fixture(by_class(&jvm.ask("census", &[]).success().json()));
            assert_eq!(ours, of_the_fixture(live_histogram(jdk, &jvm)), "{context}");
        }
    }
}

#[test]
fn an_old_copy_that_a_stack_still_points_to_is_not_counted() {
    for jdk in jdks() {
        for (_, flags) in jdk.traced_collectors() {
            let mut java = jdk.java("heap");
            java.args(["-Xmx128m", "-Xint", "-XX:TLABSize=256k"]);
            let jvm = Running::ready(java.args(&flags).arg("Leftovers"));
            let census = jvm.ask("census", &[]).success().json();
            let items = one_with(&census["classes"], "name", "Leftovers$Item");
            assert_eq!(items["instances"], 500, "JDK {} {flags:?}", jdk.release);
        }
    }
}

#[test]
fn no_count_of_workers_and_no_size_is_taken_for_the_state_of_zgc() {
    for jdk in jdks_and_latest().filter(|jdk| jdk.has_flag("ZYoungGCThreads")) {
        // After one System.gc() the young cycle has the number 3 and the old one 2. After the next they are 5 and 3.
        for [young, old] in [[3, 2], [5, 3]] {
            let mut java = jdk.java("heap");
            java.args(
                jdk.has_flag("ZGenerational")
                    .then_some("-XX:+ZGenerational"),
            );
            java.arg(format!("-XX:ConcGCThreads={young}"));
            java.args([
                format!("-XX:ZYoungGCThreads={young}"),
                format!("-XX:ZOldGCThreads={old}"),
            ]);
            let flags = ["-XX:+UseZGC", "-XX:-UseDynamicNumberOfGCThreads", "-Xmx8g"];
            let (mut jvm, _) = start(&mut java, &flags, LINKS);
            for collections in 0..3 {
                let census = jvm.ask("census", &[]).success().json();
                assert_counts_the_fixture(
                    &census,
                    LINKS,
                    &format!("JDK {}, {collections}", jdk.release),
                );
                tell(&mut jvm, "collect");
            }
        }
    }
}

/// Flags under which a collector begins a cycle every second or so.
fn restless(jdk: &Jdk, name: &str, flags: &[&str]) -> Vec<&'static str> {
    let is_generational =
        flags.contains(&"-XX:+ZGenerational") || !jdk.has_flag("ZGenerational") && jdk.release > 21;
    match name {
        "ZGC" if is_generational => vec![
            "-XX:ZCollectionIntervalMinor=0.5",
            "-XX:ZCollectionIntervalMajor=3",
        ],
        "ZGC" => vec!["-XX:ZCollectionInterval=1"],
        "Shenandoah" => vec!["-XX:ShenandoahGuaranteedGCInterval=1000"],
        _ => vec!["-Xmn24m"],
    }
}

#[test]
fn an_object_that_moves_during_the_read_is_counted_once() {
    for jdk in jdks() {
        for (name, mut flags) in jdk.traced_collectors() {
            flags.extend(restless(jdk, name, &flags));
            let (mut jvm, _) = start(jdk.java("heap").arg("-Xmx128m"), &flags, LINKS);
            tell(&mut jvm, "churn");
            let (context, mut overtaken) = (format!("JDK {} {flags:?}", jdk.release), 0);
            while overtaken < if is_full_run() { 100 } else { 1 } {
                let census = jvm.ask("census", &["--timeout=100"]).success().json();
                assert_counts_the_fixture(&census, LINKS, &context);
                overtaken += u32::from(census["notes"].to_string().contains(" and ran "));
            }
        }
    }
}

#[test]
fn a_starved_read_gives_up_before_its_patience_ends_and_a_pause_answers() {
    const MANY: u64 = 2_000_000;
    let jdk = newest_jdk();
    if !jdk.has_flag("UseShenandoahGC") {
        return;
    }
    // It moves every object in every cycle, and one cycle follows the other.
    let flags = [
        "-XX:+UseShenandoahGC",
        "-XX:ShenandoahGCHeuristics=aggressive",
    ];
    let (mut jvm, _) = start(jdk.java("heap").arg("-Xmx1g"), &flags, MANY);
    tell(&mut jvm, "churn");
    eventually(|| {
        let census = jvm.ask("census", &[]);
        let waited = census.stderr.split_once("consistent read in ");
        let seconds = waited.and_then(|(_, rest)| rest.split(' ').next()?.parse::<f64>().ok());
        seconds.is_some_and(|it| it < 10.0) && census.exits(3).stderr.contains(" --pause\n")
    });
    let census = jvm.ask("census", &["--pause=100"]).success().json();
    assert_eq!(
        one_with(&census["classes"], "name", "Relocating$Link")["instances"],
        MANY
    );
}

fn shared_kilobytes(jvm: &Running) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", jvm.pid())).unwrap();
    status
        .split("RssShmem:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_stripped_jvm_is_neither_paused_nor_grown() {
    let folder = tempfile::tempdir().unwrap();
    let (jdk, log) = (
        newest_jdk().stripped(folder.path()),
        folder.path().join("safepoints.log"),
    );
    for (_, flags) in jdk.traced_collectors() {
        let mut java = jdk.java("heap");
        java.args([
            "-Xms512m",
            "-Xmx512m",
            "-Xint",
            "-XX:+DisableAttachMechanism",
            "-XX:GuaranteedSafepointInterval=0",
        ]);
        java.arg(format!(
            "-Xlog:safepoint:file={}::filecount=0",
            log.display()
        ));
        let ((jvm, hash), context) = (start(&mut java, &flags, LINKS), format!("{flags:?}"));
        let resident = || jvm.private_kilobytes() + shared_kilobytes(&jvm);
        let (logged, before) = (fs::read(&log).unwrap(), resident());
        let ask = |command: &str, flags: &[&str]| jvm.ask(command, flags).success().json();
        assert_counts_the_fixture(&ask("census", &[]), LINKS, &context);
        assert_knows_the_holders(ask, &hash, &context);
        assert!(
            resident() < before + 128,
            "{context}: from {before} to {} KiB",
            resident()
        );
        assert_eq!(fs::read(&log).unwrap(), logged, "{context}");
    }
}

#[test]
fn a_core_file_is_traced_as_the_jvm_was() {
    for jdk in jdks().filter(|_| kernel_writes_cores_in_place()) {
        for (_, flags) in jdk.traced_collectors() {
            let (folder, context) = (
                tempfile::tempdir().unwrap(),
                format!("JDK {} {flags:?}", jdk.release),
            );
            let mut java = small_java(jdk);
            java.args(UNLOCK)
                .args(["-Xmx48m", "-cp"])
                .arg(jdk.fixtures("heap"))
                .current_dir(&folder);
            let (mut jvm, hash) = start(&mut java, &flags, LINKS / 3);
            tell(&mut jvm, "collect");
            let core = crash(jvm, folder.path());
            let ask = |command: &str, flags: &[&str]| {
                run(idhash()
                    .arg(command)
                    .arg(&core)
                    .args(flags)
                    .args(["--format", "json"]))
                .success()
                .json()
            };
            assert_counts_the_fixture(&ask("census", &[]), LINKS / 3, &context);
            assert_knows_the_holders(ask, &hash, &context);
        }
    }
}

#[test]
fn the_frames_of_virtual_threads_are_read_in_every_state() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        for (_, flags) in jdk.traced_collectors() {
            let mut jvm =
                Running::ready(jdk.java("heap21").args(&flags).args(["-Xmx128m", "Parked"]));
            for _ in 0..3 {
                let census = jvm.ask("census", &[]).success().json();
                let locals = one_with(&census["classes"], "name", "Parked$Local");
                assert_eq!(locals["instances"], 500, "JDK {} {flags:?}", jdk.release);
                jvm.send("");
                jvm.wait_for("collected");
            }
        }
    }
}

#[test]
fn a_jvm_whose_records_look_different_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (jdk, libjvm) = newest_jdk().copied(folder.path());
    let mut bytes = fs::read(&libjvm).unwrap();
    for name in [&b"Shenandoah Pauses\0"[..], b"_ZPointerLoadGoodMask\0"] {
        let places: Vec<usize> = (0..bytes.len())
            .filter(|&place| bytes[place..].starts_with(name))
            .collect();
        places.into_iter().for_each(|place| bytes[place + 1] = b'?');
    }
    fs::write(&libjvm, bytes).unwrap();
    for (flag, missing) in [
        ("-XX:+UseShenandoahGC", "Shenandoah Pauses"),
        ("-XX:+UseZGC", "ZPointerLoadGoodMask"),
    ] {
        if jdk.has_flag(&flag["-XX:+".len()..]) && jdk.release >= 24 {
            let (jvm, _) = start(jdk.java("heap").arg("-Xmx64m"), &[flag], 10);
            let refusal = jvm.ask("census", &[]).exits(3).stderr;
            assert!(refusal.contains(missing), "{refusal}");
        }
    }
}
