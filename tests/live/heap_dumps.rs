//! `census` of a heap dump, against jcmd's histogram of the same heap.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::diff::with_saved;
use crate::support::*;

pub fn dump(jdk: &Jdk, jvm: &Running, file: &Path, options: &[&str]) {
    run(jdk
        .tool("jcmd")
        .args([&jvm.pid(), "GC.heap_dump"])
        .args(options)
        .arg(file))
    .success();
}

fn census(file: &Path, flags: &[&str]) -> Finished {
    run(idhash()
        .arg("census")
        .arg(file)
        .arg("--format=json")
        .args(flags))
}

fn store(jdk: &Jdk, flags: &[&str]) -> Running {
    Running::ready(
        jdk.java("dumps")
            .args(["-Xmx100m", "-XX:TieredStopAtLevel=1"])
            .args(flags)
            .arg("Store"),
    )
}

/// A dump of `Store` on the newest JDK, and its census.
static SAMPLE: LazyLock<(PathBuf, Value)> = LazyLock::new(|| {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("store-without-an-ending");
    let _ = fs::remove_file(&file);
    dump(
        newest_jdk(),
        &store(newest_jdk(), &["-XX:+UseSerialGC"]),
        &file,
        &[],
    );
    (file.clone(), census(&file, &[]).success().json())
});

pub fn sample_report() -> Value {
    SAMPLE.1.clone()
}

#[track_caller]
fn assert_equals_the_jvms_count(jdk: &Jdk, flags: &[&str], dump_options: &[&str]) {
    let (folder, jvm) = (tempfile::tempdir().unwrap(), store(jdk, flags));
    let (file, context) = (
        folder.path().join("heap"),
        format!("JDK {} {flags:?}", jdk.release),
    );
    dump(jdk, &jvm, &file, dump_options);
    let (report, real) = (
        census(&file, &[]).success().json(),
        live_histogram(jdk, &jvm),
    );
    let counted = by_class(&report);
    let has_one_size =
        |name: &str| !name.ends_with("[]") && !name.contains("Lambda") && name != "a filler";
    let mut compared = 0;
    for (name, &[instances, bytes]) in &real {
        if name.starts_with("Store$") || ["double[]", "float[]"].contains(&name.as_str()) {
            assert_eq!(
                counted.get(name),
                Some(&[instances, bytes]),
                "{name} on {context}: {}",
                report["notes"]
            );
        } else if let Some(ours) = counted.get(name).filter(|_| has_one_size(name)) {
            // The JDK's objects come and go, and a dump omits archived ones that are not in use.
            let is_named = report["approximate"]
                .as_array()
                .unwrap()
                .contains(&json!(name));
            let is_excused = is_named && (jdk.release > 28 || name == "java.lang.Class");
            assert!(
                is_excused || ours[1] * instances == bytes * ours[0],
                "{name} on {context}: {ours:?}, not {bytes}/{instances}"
            );
            compared += 1;
        }
    }
    assert!(
        compared > 100
            && report["notes"][0]
                .as_str()
                .unwrap()
                .starts_with("The addresses in the dump show"),
        "{context}"
    );
    assert!(
        report["vm"]["version"]
            .as_str()
            .unwrap()
            .trim_start_matches("1.")
            .starts_with(&jdk.release.to_string())
    );
    let plugin = &one_with(&report["classes"], "name", "Store$Plugin")["loader"];
    let item = &one_with(&report["classes"], "name", "Store$Item")["loader"];
    assert_eq!(
        json!([plugin["class"], plugin["name"]]),
        json!(["Store$PluginLoader", null]),
        "{context}"
    );
    assert_eq!(
        item["name"],
        json!((jdk.release > 8).then_some("app")),
        "{context}"
    );
}

#[test]
fn sizes_are_the_jvms_own_under_each_header_format_and_collector() {
    for (turn, jdk) in jdks().enumerate() {
        let collectors = if is_full_run() {
            jdk.collectors()
        } else {
            Vec::new()
        };
        let collectors = collectors
            .into_iter()
            .filter(|(name, _)| *name != "Epsilon")
            .map(|(_, flags)| flags);
        let mut variations: Vec<_> = jdk.header_modes().into_iter().chain(collectors).collect();
        if !is_full_run() {
            // Between them, the JDKs cover each format.
            let other = variations[1 + turn % (variations.len() - 1)].clone();
            variations = vec![
                other,
                if jdk.release == 21 {
                    vec!["-XX:+UseZGC"]
                } else {
                    vec![]
                },
            ];
            variations.extend(
                jdk.has_flag("UseCompactObjectHeaders")
                    .then(|| vec!["-XX:+UseCompactObjectHeaders"]),
            );
        }
        for (index, flags) in variations.iter().enumerate() {
            let options: &[&str] = match (jdk.release, index % 2) {
                (25.., 0) => &["-gz=1", "-parallel=2"],
                (17.., 0) => &["-gz=1"],
                _ => &[],
            };
            assert_equals_the_jvms_count(jdk, flags, options);
        }
    }
}

#[test]
fn what_needs_headers_is_null_and_diff_takes_the_report() {
    let report = sample_report();
    let class = &report["classes"][0];
    for unknown in [
        &report["duplicates"],
        &report["live"],
        &report["vm"]["pid"],
        &report["totals"]["hashed"],
        &class["locked"],
        &class["ages"],
    ] {
        assert!(unknown.is_null(), "{unknown}");
    }
    assert_eq!(
        json!([report["via"], report["pause_ms"], report["vm"]["main"]]),
        json!(["hprof", 0.0, "Store"])
    );
    let text = run(idhash().arg("census").arg(&SAMPLE.0)).success().stdout;
    assert!(
        text.contains("java.lang.Class") && !text.contains("hashed") && !text.contains("dead"),
        "{text}"
    );

    let diff = with_saved(
        "diff",
        &[&report, &crate::diff::CENSUSES[1]],
        &["--format=json"],
    )
    .success()
    .json();
    let receipts = one_with(&diff["classes"], "name", "Store$Receipt");
    assert_eq!(
        json!([receipts["instances"], receipts["hashed"]]),
        json!([5000, null])
    );
    assert!(
        all_with(&diff["classes"], "name", "Store$Book").is_empty(),
        "both name its loader alike"
    );
    let same = run(idhash()
        .args(["diff", "--format=json"])
        .args([&SAMPLE.0, &SAMPLE.0]))
    .success()
    .json();
    assert_eq!(
        json!([same["old"]["bytes"], same["classes"]]),
        json!([report["totals"]["bytes"], []])
    );
    assert!(
        run(idhash().arg("report").arg(&SAMPLE.0))
            .exits(2)
            .stderr
            .contains("is a heap dump")
    );
}

#[test]
fn each_estimate_is_what_a_restart_with_its_flags_takes() {
    // The JDK's own objects differ a little from run to run.
    const TOLERANCE: f64 = 0.005;
    for jdk in
        jdks().filter(|jdk| is_full_run() || [8, newest_jdk().release].contains(&jdk.release))
    {
        for mode in jdk
            .header_modes()
            .into_iter()
            .take(if is_full_run() { usize::MAX } else { 1 })
        {
            let flags = [
                &[
                    "-XX:+UseSerialGC",
                    "-Xshare:off",
                    "-XX:MarkSweepDeadRatio=0",
                ][..],
                &mode,
            ]
            .concat();
            let (folder, jvm) = (tempfile::tempdir().unwrap(), store(jdk, &flags));
            dump(jdk, &jvm, &folder.path().join("heap"), &[]);
            let dumped = census(&folder.path().join("heap"), &[]).success().json();
            let live = run(idhash().args(["census", &jvm.pid(), "--live", "--format=json"]))
                .success()
                .json();
            let estimates = dumped["estimates"].as_array().unwrap();
            assert!(estimates.len() >= 3);
            for row in estimates
                .iter()
                .filter(|row| number(&row["jdk"]) <= jdk.release.into())
            {
                let flags: Vec<&str> = flags
                    .iter()
                    .copied()
                    .chain(row["flags"].as_str().unwrap().split(' '))
                    .collect();
                let real: u64 = live_histogram(jdk, &store(jdk, &flags))
                    .values()
                    .map(|[_, bytes]| bytes)
                    .sum();
                for row in [
                    row,
                    one_with(&live["estimates"], "name", row["name"].as_str().unwrap()),
                ] {
                    let error = number(&row["bytes"]) as f64 / real as f64 - 1.0;
                    println!(
                        "JDK {} {mode:?} {}: {:+.3}%",
                        jdk.release,
                        row["name"],
                        100.0 * error
                    );
                    assert!(
                        error.abs() < TOLERANCE,
                        "JDK {}: {row}, but a restart takes {real}",
                        jdk.release
                    );
                }
            }
        }
    }
}

#[test]
fn the_collectors_filler_arrays_hold_no_references_to_widen() {
    let (jdk, folder) = (newest_jdk(), tempfile::tempdir().unwrap());
    let jvm = store(jdk, &["-XX:+UseG1GC"]);
    let live = run(idhash().args(["census", &jvm.pid(), "--format=json"]))
        .success()
        .json();
    // A dump records them as the arrays of `int` that they are.
    dump(jdk, &jvm, &folder.path().join("heap"), &["-all"]);
    let [live, dumped] = [
        live,
        census(&folder.path().join("heap"), &[]).success().json(),
    ]
    .map(|report| {
        number(&one_with(&report["estimates"], "name", "wide references")["bytes"])
            - number(&report["totals"]["bytes"])
    });
    assert!(live.abs_diff(dumped) < dumped / 20, "{live} and {dumped}");
}

#[test]
fn flags_override_what_the_addresses_show() {
    let flag = "-XX:-UseCompressedOops";
    let real = live_histogram(newest_jdk(), &store(newest_jdk(), &[flag]));
    for flag in [flag, "-Xmx40G"] {
        let report = census(&SAMPLE.0, &["--flags", flag]).success().json();
        let counted = by_class(&report);
        assert!(
            ["Store$Shelf", "Store$Item[]"]
                .iter()
                .all(|name| counted[*name] == real[*name])
        );
        assert!(
            report["notes"][0]
                .as_str()
                .unwrap()
                .contains("4-byte references"),
            "{}",
            report["notes"]
        );
    }
    assert!(
        census(&SAMPLE.0, &["--flags=-XX:ObjectAlignmentInBytes=12"])
            .exits(2)
            .stderr
            .contains("power of two")
    );
}

#[test]
fn the_dump_of_an_out_of_memory_error_and_one_from_a_pipe_are_read() {
    let (folder, jdk) = (tempfile::tempdir().unwrap(), jdks().next().unwrap());
    let file = folder.path().join("full.hprof");
    let mut jvm = store(
        jdk,
        &[
            "-Xmx30m",
            "-XX:+HeapDumpOnOutOfMemoryError",
            &format!("-XX:HeapDumpPath={}", file.display()),
        ],
    );
    jvm.send("fill");
    jvm.wait().exits(1);
    let report = census(&file, &[]).success().json();
    assert_eq!(
        json!([report["classes"][0]["name"], report["truncated"]]),
        json!(["long[]", false])
    );

    let piped = "gzip -1 <\"$1\" | \"$0\" census - --format json";
    let piped = run(Command::new("sh")
        .args(["-c", piped])
        .arg(built("idhash"))
        .arg(&file))
    .success()
    .json();
    assert_eq!(by_class(&piped), by_class(&report));
}

#[test]
fn the_frames_of_virtual_threads_count_in_their_stack_chunks() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        let folder = tempfile::tempdir().unwrap();
        let mut jvm = Running::ready(
            jdk.java("heap21")
                .args(["-Djdk.virtualThreadScheduler.parallelism=4", "Parked"]),
        );
        jvm.send("");
        jvm.wait_for("collected");
        dump(jdk, &jvm, &folder.path().join("heap"), &[]);
        let (counted, real) = (
            by_class(&census(&folder.path().join("heap"), &[]).success().json()),
            live_histogram(jdk, &jvm),
        );
        for name in ["jdk.internal.vm.StackChunk", "java.lang.VirtualThread"] {
            assert_eq!(counted[name], real[name], "{name} on JDK {}", jdk.release);
        }
    }
}

#[test]
fn a_truncated_dump_gives_what_it_holds_and_another_file_is_named() {
    let (whole, file) = (
        fs::read(&SAMPLE.0).unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let census_of = |bytes: &[u8]| {
        fs::write(&file, bytes)
            .map(|()| census(file.path(), &[]))
            .unwrap()
    };
    let cut = census_of(&whole[..whole.len() * 2 / 3]).exits(2);
    let objects = |report: &Value| number(&report["totals"]["instances"]);
    assert!(
        (1000..objects(&SAMPLE.1)).contains(&objects(&cut.json()))
            && cut.stderr.contains("warning")
    );
    assert!(
        cut.json()["notes"][0]
            .as_str()
            .unwrap()
            .contains("is truncated")
    );
    let text = run(idhash().arg("census").arg(file.path())).exits(2).stdout;
    assert!(
        text.split("\n\n")
            .nth(1)
            .unwrap()
            .trim_start()
            .starts_with("incomplete"),
        "{text}"
    );
    run(idhash().arg("diff").args([&SAMPLE.0, file.path()])).exits(2);

    run(Command::new("sh")
        .args(["-c", "gzip -1 <\"$0\" >\"$1\""])
        .args([&SAMPLE.0, file.path()]))
    .success();
    let mut gzipped = fs::read(&file).unwrap();
    let checksum = gzipped.len() - 8;
    gzipped[checksum] ^= 1;
    let damaged = census_of(&gzipped).exits(2);
    assert!(
        damaged.stderr.contains("checksum") && damaged.json()["truncated"] == true,
        "{}",
        damaged.stderr
    );
    for (bytes, kind) in [
        (&whole[..1000], "is truncated"),
        (&[], "is empty"),
        (&fs::read(built("idhash.jar")).unwrap(), "a jar"),
        (SAMPLE.1.to_string().as_bytes(), "a saved report"),
        (b"2026-01-01\r\nFull thread dump OpenJDK", "a thread dump"),
        (b"JAVA PROFILE 1.0.3\0\0\0\0\x04\0\0\0\0\0\0\0\0", "Android"),
    ] {
        let refused = census_of(bytes).exits(2);
        assert!(refused.stderr.contains(kind), "{refused:#?}");
    }
    assert!(
        census(Path::new("/no/such.hprof"), &[])
            .exits(2)
            .stderr
            .contains("No such file")
    );
}

#[test]
fn the_dump_of_the_old_hprof_agent_is_refused_with_the_remedy() {
    for jdk in jdks().filter(|jdk| jdk.release == 8) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("java.hprof");
        let agent = format!("-agentlib:hprof=heap=dump,format=b,file={}", file.display());
        run(jdk.java("dumps").args([&agent, "Store"])).success();
        let refused = census(&file, &[]).exits(2);
        assert!(
            refused.stdout.is_empty() && refused.stderr.contains("GC.heap_dump"),
            "{refused:#?}"
        );
    }
}

#[test]
fn seeded_damage_causes_no_panic_hang_or_large_allocation() {
    let (whole, file) = (
        fs::read(&SAMPLE.0).unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let mut state = 7_u64;
    let mut next = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize
    };
    // The classes are the most tangled part, and follow the symbols.
    let classes = whole
        .windows(10)
        .position(|bytes| bytes[..5] == [0x1c, 0, 0, 0, 0] && bytes[9] == 0x20)
        .unwrap();
    for round in 0..if is_full_run() { 1000 } else { 8 } {
        let mut bytes = whole.clone();
        for _ in 0..1 + next() % 8 {
            let place = if round % 2 == 0 {
                classes + next() % 100_000
            } else {
                next() % whole.len()
            };
            bytes[place] = [0, 0xff, next() as u8][next() % 3];
        }
        fs::write(&file, bytes).unwrap();
        let limited = "ulimit -d 200000 -t 30; exec \"$0\" census \"$1\"";
        let finished = run(Command::new("sh")
            .args(["-c", limited])
            .arg(built("idhash"))
            .arg(file.path()));
        assert!(
            matches!(finished.code, Some(0 | 2)),
            "round {round}: {finished:#?}"
        );
    }
}
