//! `idhash retained`, judged by the collector and by the JVM's own counters.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::attach_confined::unshared;
use crate::core_files::gcore;
use crate::heap_dumps::dump;
use crate::pausing::stopped_threads;
use crate::prometheus::checked_series;
use crate::report::render;
use crate::support::*;

const THUMBS: &str = "static Gallery.thumbs";
const PHOTOS: &str = "static Gallery.byDate and static Gallery.byId";

pub fn gallery(jdk: &Jdk, flags: &[&str]) -> Running {
    let small = [
        "-Xmx200m",
        "-XX:TieredStopAtLevel=1",
        "-XX:CompressedClassSpaceSize=32m",
        "-XX:ReservedCodeCacheSize=16m",
    ];
    Running::ready(
        jdk.java("retained")
            .env("MALLOC_ARENA_MAX", "1")
            .args(small)
            .args(flags)
            .arg("Gallery"),
    )
}

fn tell(jvm: &mut Running, command: &str) -> u64 {
    jvm.send(command);
    jvm.wait_for("done").trim().parse().unwrap()
}

pub fn retained(jvm: &Running) -> Value {
    jvm.ask("retained", &[]).success().json()
}

fn figures(holder: &Value) -> [u64; 2] {
    [number(&holder["objects"]), number(&holder["bytes"])]
}

fn diff(old: &Value, new: &Value) -> Value {
    let folder = tempfile::tempdir().unwrap();
    for (name, report) in [("old.json", old), ("new.json", new)] {
        fs::write(folder.path().join(name), report.to_string()).unwrap();
    }
    run(idhash()
        .args(["diff", "old.json", "new.json", "--format", "json"])
        .current_dir(&folder))
    .success()
    .json()
}

/// A report, and its diff with an earlier one.
pub fn sample_reports() -> [Value; 2] {
    let mut jvm = gallery(newest_jdk(), &[]);
    let old = retained(&jvm);
    tell(&mut jvm, "grow");
    let new = retained(&jvm);
    [diff(&old, &new), new]
}

#[test]
fn the_heap_shrinks_by_the_stated_bytes_when_the_named_field_is_cleared() {
    for jdk in jdks() {
        let mut jvm = gallery(
            jdk,
            &["-XX:+UseSerialGC", "-XX:MarkSweepDeadRatio=0", "-Xint"],
        );
        let live_bytes = |jvm: &Running| {
            live_histogram(jdk, jvm)
                .values()
                .map(|[_, bytes]| bytes)
                .sum::<u64>()
        };
        // The first reflection and the first jcmd make objects of their own.
        tell(&mut jvm, "clear scrap");
        live_bytes(&jvm);
        let (mut before, report) = (live_bytes(&jvm), retained(&jvm));
        let suspects = Vec::from_iter(
            report["suspects"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["name"].as_str().unwrap()),
        );
        assert_eq!(
            suspects[..3],
            [THUMBS, "static Gallery.sessions", PHOTOS],
            "JDK {}",
            jdk.release
        );

        let bytes_of = |name| number(&one_with(&report["holders"], "name", name)["bytes"]);
        let stated = [
            ("thumbs", bytes_of(THUMBS)),
            ("sessions", bytes_of("static Gallery.sessions")),
            ("byId", bytes_of("static Gallery.byId")),
            // The list alone is too small to be listed: 2,000 references, with room for half as many more.
            ("byDate", bytes_of(PHOTOS) + 10_000),
        ];
        for (field, bytes) in stated {
            tell(&mut jvm, &format!("clear {field}"));
            let after = live_bytes(&jvm);
            assert!(
                (before - after).abs_diff(bytes) < 4096,
                "JDK {}: {field} had {bytes}, not {}",
                jdk.release,
                before - after
            );
            before = after;
        }
    }
}

#[test]
fn a_jvm_its_pause_its_core_and_its_dump_have_the_same_holders() {
    for jdk in jdks() {
        let (jvm, folder) = (gallery(jdk, &[]), tempfile::tempdir().unwrap());
        let mut files = vec![folder.path().join("gallery.hprof")];
        dump(jdk, &jvm, &files[0], &[]);
        if jdk.release == newest_jdk().release && has_tool("gdb") {
            files.push(gcore(&jvm, folder.path()));
        }
        let of_file = |file| {
            run(idhash().arg("retained").arg(file).arg("--format=json"))
                .success()
                .json()
        };
        let mut reports = vec![
            retained(&jvm),
            jvm.ask("retained", &["--pause=100"]).success().json(),
        ];
        assert!(reports[0]["pause_ms"] == 0.0 && reports[1]["pause_ms"].as_f64() > Some(0.0));
        reports.extend(files.iter().map(of_file));
        assert!(
            reports[2]["outside_heap"]["resident_bytes"].is_null()
                && reports[2]["outside_heap"]["loaders"].is_null()
        );

        let summary = |report: &Value| {
            let suspects = [THUMBS, "static Gallery.sessions", PHOTOS]
                .map(|it| one_with(&report["suspects"], "name", it));
            let outside = &report["outside_heap"];
            json!([
                suspects.map(|it| (figures(it), &it["path"])),
                outside["direct_bytes"],
                outside["mapped_bytes"]
            ])
        };
        for report in &reports {
            assert_eq!(
                summary(report),
                summary(&reports[0]),
                "JDK {} by {}",
                jdk.release,
                report["via"]
            );
            let threads = one_with(&report["holders"], "name", "thread \"pool-1-thread-*\"");
            let trails = one_with(
                &threads["children"],
                "name",
                "the ThreadLocal in Gallery.TRAIL",
            );
            // Each has a list, its array, and 500 strings with theirs.
            assert_eq!(
                [&threads["count"], &trails["count"], &trails["objects"]],
                [12, 12, 12 * 1002]
            );
        }
    }
}

#[test]
fn every_collector_has_the_same_suspects() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        for (name, flags) in jdk.collectors() {
            let report = retained(&gallery(jdk, &flags));
            // The map, its table, and 150 nodes and arrays. Only the keys from 128 on are not the JDK's own.
            let first = &report["suspects"][0];
            assert_eq!(
                json!([first["name"], first["objects"]]),
                json!([THUMBS, 2 + 300 + 22]),
                "{} {name}",
                jdk.release
            );
            assert_eq!(
                one_with(&report["suspects"], "name", PHOTOS)["objects"],
                4000,
                "{} {name}",
                jdk.release
            );
        }
    }
}

#[test]
fn references_hold_nothing_and_each_kind_has_a_total() {
    for jdk in jdks() {
        let mut jvm = gallery(
            jdk,
            &["-XX:+UseSerialGC", "-Xms200m", "-Xmn100m", "-XX:-UseTLAB"],
        );
        let before = retained(&jvm);
        tell(&mut jvm, "weaken");
        let after = retained(&jvm);
        for (total, expected) in [
            ("bytes", 0),
            ("soft_bytes", 3e6 as u64),
            ("weak_bytes", 2e6 as u64),
            ("garbage_bytes", 1e6 as u64),
        ] {
            let grown = number(&after["totals"][total]).abs_diff(number(&before["totals"][total]));
            assert!(
                grown.abs_diff(expected) < 100_000,
                "JDK {}: {total} grew by {grown}",
                jdk.release
            );
        }
        assert_eq!(after["suspects"][0], before["suspects"][0]);
    }
}

#[test]
fn memory_outside_the_heap_is_what_the_jvm_and_the_kernel_count() {
    for jdk in jdks() {
        let mut jvm = gallery(jdk, &[]);
        let [_, direct, metaspace] =
            ["metaspace", "direct", "metaspace"].map(|it| tell(&mut jvm, it));
        let report = retained(&jvm);
        let outside = &report["outside_heap"];
        // New JDKs leave their own temporary buffers out of their count.
        assert!(
            (direct..direct + (64 << 10)).contains(&number(&outside["direct_bytes"])),
            "{outside}"
        );
        assert_eq!(outside["mapped_bytes"], 5 << 20);
        let holders = [
            ("static Gallery.archive", "mapped_bytes", 5 << 20),
            (
                "the ThreadLocal in Gallery.SCRATCH",
                "direct_bytes",
                3 << 20,
            ),
        ];
        for (name, kind, bytes) in holders {
            assert_eq!(one_with(&outside["buffers"], "name", name)[kind], bytes);
        }
        let ours = number(&outside["metaspace_bytes"]);
        assert!(
            (metaspace / 2..=metaspace + 50_000).contains(&ours),
            "JDK {}: {ours} of {metaspace}",
            jdk.release
        );
        assert!(
            outside["loaders"].to_string().contains("AppClassLoader")
                && number(&outside["threads"]) > 12
        );

        let status = fs::read_to_string(format!("/proc/{}/status", jvm.pid())).unwrap();
        let kilobytes = status
            .split("VmRSS:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap();
        assert!(
            number(&outside["resident_bytes"]).abs_diff(kilobytes << 10) < 8 << 20,
            "{outside} {kilobytes}"
        );
        assert!(
            number(&outside["heap_resident_bytes"]) >= number(&report["totals"]["bytes"]) * 9 / 10,
            "{outside}"
        );
        assert!(
            [
                "stack_bytes",
                "code_bytes",
                "file_bytes",
                "unexplained_bytes"
            ]
            .iter()
            .all(|it| number(&outside[it]) > 0)
        );
    }
}

#[test]
fn diff_names_the_holder_that_grew_and_the_one_that_shrank() {
    let mut jvm = gallery(newest_jdk(), &[]);
    tell(&mut jvm, "clear scrap");
    let old = retained(&jvm);
    tell(&mut jvm, "grow");
    tell(&mut jvm, "clear sessions");
    let changes = diff(&old, &retained(&jvm));
    let (first, last) = (
        &changes["holders"][0],
        changes["holders"].as_array().unwrap().last().unwrap(),
    );
    // Each thumb has a node, a key and an array.
    assert_eq!(
        json!([first["path"], first["objects"]]),
        json!([[THUMBS], 450]),
        "{changes}"
    );
    assert!(number(&first["bytes"]).abs_diff(150 * 80_000) < 20_000);
    let sessions = one_with(&old["holders"], "name", "static Gallery.sessions");
    assert_eq!(
        json!([last["path"], last["bytes"]]),
        json!([sessions["path"], -sessions["bytes"].as_i64().unwrap()])
    );
    assert_eq!(diff(&old, &old)["holders"], json!([]));
}

#[test]
fn young_collections_during_the_search_change_no_figure() {
    let mut jvm = gallery(newest_jdk(), &["-XX:+UseSerialGC", "-Xmn5m"]);
    let still = retained(&jvm);
    tell(&mut jvm, "churn");
    eventually(|| {
        let busy = jvm.ask("retained", &["--timeout", "100"]).success().json();
        for name in [THUMBS, "static Gallery.sessions", PHOTOS] {
            let [now, before] =
                [&busy, &still].map(|report| figures(one_with(&report["suspects"], "name", name)));
            assert_eq!(now, before, "{name}");
        }
        busy["accuracy"]["one_moment"] == false && number(&busy["accuracy"]["collections"]) > 0
    });
}

#[test]
fn each_format_adds_up_to_the_reachable_bytes() {
    let report = retained(&gallery(newest_jdk(), &[]));
    let folded = render(&report, "collapsed").success().stdout;
    let sum: u64 = folded
        .lines()
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum();
    assert_eq!(sum, report["totals"]["bytes"]);
    assert!(
        folded.contains(
            "static Gallery.thumbs: java.util.HashMap;java.util.HashMap[*]: byte[] 12002400\n"
        ),
        "{folded}"
    );

    if has_tool("go") {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("holders.json"), report.to_string()).unwrap();
        run(idhash()
            .args(["report", "holders.json", "-o", "holders.pprof"])
            .current_dir(&folder))
        .success();
        let mut pprof = Command::new("go");
        pprof.args(["tool", "pprof", "-top", "-unit=B", "holders.pprof"]);
        let top = run(pprof.current_dir(&folder)).success().stdout;
        assert!(
            top.contains(&format!("of {sum}B total")) && top.contains(THUMBS),
            "{top}"
        );
    }

    let metrics = render(&report, "prometheus").success().stdout;
    let thumbs = format!("holder=\"{THUMBS}\"}} {}", report["holders"][0]["bytes"]);
    assert!(
        checked_series(&metrics).len() < 50 && metrics.contains(&thumbs),
        "{metrics}"
    );
    let text = render(&report, "text").success().stdout;
    assert!(
        text.contains("1. static Gallery.thumbs keeps 11.5 MiB alive")
            && text.lines().count() < 100,
        "{text}"
    );
}

#[test]
fn ctrl_c_ends_it_with_no_report_and_the_jvm_runs_on() {
    let mut jvm = Running::ready(newest_jdk().java("held").args(["-Xmx1g", "Large"]));
    let (folder, pid) = (tempfile::tempdir().unwrap(), jvm.pid());
    eventually(|| {
        let report = folder.path().join("holders.json");
        let _ = fs::remove_file(&report);
        let command = Running::start(
            idhash()
                .args(["retained", &pid, "--pause=100", "-o"])
                .arg(&report),
        );
        eventually(|| stopped_threads(&jvm) > 0 || !command.is_alive());
        command.signal("INT");
        command.finish().code.is_none()
    });
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    jvm.send("");
    jvm.wait_for("done");
}

/// Runs `retained` where the kernel seems to have so little memory free.
fn with_little_memory(jvm: &Running, kilobytes: u64, temporary: &str) -> Option<Finished> {
    let meminfo = tempfile::NamedTempFile::new().unwrap();
    let real = fs::read_to_string("/proc/meminfo").unwrap();
    let available = real
        .lines()
        .find(|line| line.starts_with("MemAvailable:"))
        .unwrap();
    fs::write(
        &meminfo,
        real.replace(available, &format!("MemAvailable: {kilobytes} kB")),
    )
    .unwrap();
    let mut command = Command::new("env");
    command
        .arg(format!("TMPDIR={temporary}"))
        .arg(built("idhash"))
        .args(["retained", &jvm.pid(), "--format=json"]);
    let setup = format!("mount --bind {} /proc/meminfo", meminfo.path().display());
    Some(run(&mut unshared(&[], &setup, &command)?))
}

#[test]
fn without_memory_the_index_goes_into_a_file_or_is_refused_at_the_start() {
    let mut jvm = gallery(newest_jdk(), &[]);
    tell(&mut jvm, "crowd");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let Some(spilled) = with_little_memory(&jvm, 24_000, folder.path().to_str().unwrap()) else {
        return;
    };
    let spilled = spilled.success().json();
    assert!(
        spilled["notes"].to_string().contains("temporary file"),
        "{}",
        spilled["notes"]
    );
    assert_eq!(
        one_with(&spilled["holders"], "name", "static Gallery.scrap")["objects"],
        300_001
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    for (temporary, cause) in [
        ("/dev/shm", "is itself memory"),
        ("/no/such/folder", "cannot be written"),
    ] {
        let refused = with_little_memory(&jvm, 24_000, temporary)
            .unwrap()
            .exits(3)
            .stderr;
        assert!(
            refused.contains(cause)
                && refused.contains(" objects needs ")
                && refused.contains("TMPDIR"),
            "{refused}"
        );
    }
}
