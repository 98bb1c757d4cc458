//! `find` and `census --reachable` on a heap dump, against the JVM that wrote it and that JVM's core file.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::core_files::gcore;
use crate::heap_dumps::dump;
use crate::support::*;

const ITEMS: [&str; 2] = ["--class", "Owners$Item"];

fn ask(command: &str, file: &Path, flags: &[&str]) -> Finished {
    run(idhash()
        .arg(command)
        .arg(file)
        .args(flags)
        .arg("--format=json"))
}

/// With so large an eden that nothing is collected, and so little else that its core file is small.
fn owners(jdk: &Jdk) -> Running {
    let mut java = jdk.java("dumps");
    java.args([
        "-Xint",
        "-XX:+UseSerialGC",
        "-Xmx40m",
        "-Xmn32m",
        "-Xss256k",
        "-XX:CompressedClassSpaceSize=16m",
    ]);
    Running::ready(
        java.args(["-XX:ReservedCodeCacheSize=8m", "Owners"])
            .env("MALLOC_ARENA_MAX", "1"),
    )
}

fn what_holds(find: &Value) -> Value {
    json!([find["found"], find["holders"], find["untraced"]])
}

fn own_classes(census: &Value) -> Histogram {
    by_class(census)
        .into_iter()
        .filter(|(name, _)| name.starts_with("Owners$") && !name.contains("Lambda"))
        .collect()
}

#[test]
fn a_still_jvm_its_core_and_its_dump_have_the_same_reachable_objects_and_holders() {
    for (position, jdk) in jdks_and_latest().enumerate() {
        let (folder, jvm) = (tempfile::tempdir().unwrap(), owners(jdk));
        let (found, reachable) = (
            jvm.ask("find", &ITEMS).success().json(),
            jvm.ask("census", &["--reachable"]).success().json(),
        );
        let counts: Vec<u64> = found["holders"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| number(&it["count"]))
            .collect();
        assert_eq!(
            counts,
            [10_000, 500, 200, 30, 11, 7, 5, 3],
            "JDK {}: {found}",
            jdk.release
        );
        assert_eq!(
            json!([
                found["untraced"]["count"],
                found["untraced"]["reachability"]
            ]),
            json!([2, "none"])
        );

        let mut files = vec![folder.path().join("heap")];
        if (is_full_run() || position % 2 == 0) && jdk.release <= 25 && has_tool("gdb") {
            files.push(gcore(&jvm, folder.path()));
        }
        dump(
            jdk,
            &jvm,
            &files[0],
            if jdk.release >= 17 && position % 2 == 0 {
                &["-all", "-gz=1"]
            } else {
                &["-all"]
            },
        );
        drop(jvm);
        for file in &files {
            let context = format!("{} of JDK {}", file.display(), jdk.release);
            assert_eq!(
                what_holds(&ask("find", file, &ITEMS).success().json()),
                what_holds(&found),
                "{context}"
            );
            let census = ask("census", file, &["--reachable"]).success().json();
            assert_eq!(own_classes(&census), own_classes(&reachable), "{context}");
            assert_eq!(census["reachable_only"], true, "{context}");
        }
        let memo = ask("find", &files[0], &["--class", "Owners$Memo"])
            .success()
            .json();
        assert!(
            memo["untraced"].is_null() && memo["holders"][0]["reachability"] == "unknown",
            "{memo}"
        );
    }
}

#[test]
fn the_dump_of_an_out_of_memory_error_gives_its_holders() {
    for jdk in jdks() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("full.hprof");
        let mut java = jdk.java("dumps");
        java.args([
            "-Xmx30m",
            "-XX:+HeapDumpOnOutOfMemoryError",
            &format!("-XX:HeapDumpPath={}", file.display()),
        ]);
        let mut jvm = Running::ready(java.arg("Store"));
        jvm.send("fill");
        jvm.wait().exits(1);
        let found = ask("find", &file, &["--class", "long[]"]).success().json();
        let largest = &found["holders"][0];
        assert_eq!(
            json!([found["via"], largest["path"][0]]),
            json!(["hprof", "static Store.KEPT"]),
            "{found}"
        );
        assert_eq!(
            number(&largest["bytes"]),
            800_016 * number(&largest["count"]),
            "{found}"
        );
    }
}

#[test]
fn the_frames_of_a_parked_virtual_thread_hold_objects_or_are_said_to_be_missing() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        let (folder, jvm) = (
            tempfile::tempdir().unwrap(),
            Running::ready(jdk.java("dumps21").arg("Waiting")),
        );
        let file = folder.path().join("heap");
        dump(jdk, &jvm, &file, &[]);
        let found = ask("find", &file, &["--class", "Waiting$Request"])
            .success()
            .json();
        let is_held =
            found["holders"][0]["path"] == json!(["a slot in the stack of a virtual thread"]);
        let is_unknown = found["untraced"]["reason"]
            .as_str()
            .is_some_and(|reason| reason.contains("virtual threads"));
        assert!(
            is_held && found["holders"][0]["count"] == 20 || is_unknown && jdk.release == 21,
            "{found}"
        );
    }
}

#[test]
fn an_object_is_found_by_its_address_and_bad_requests_are_told_why() {
    let (jdk, folder) = (newest_jdk(), tempfile::tempdir().unwrap());
    let (jvm, file) = (
        Running::ready(jdk.java("incidents").args(["-XX:+UseSerialGC", "Bank"])),
        folder.path().join("heap"),
    );
    dump(jdk, &jvm, &file, &[]);
    let threads = run(jdk.tool("jcmd").args([&jvm.pid(), "Thread.print"]))
        .success()
        .stdout;
    let line = threads
        .lines()
        .find(|line| line.contains("(a Bank$Account)"))
        .unwrap();
    let found = ask("find", &file, &[line.trim_start_matches(['\t', ' ', '-'])])
        .success()
        .json();
    let live = jvm
        .ask("find", &[line.trim_start_matches(['\t', ' ', '-'])])
        .success()
        .json();
    for key in ["class", "size", "path", "reachability", "fields"] {
        assert_eq!(found["matches"][0][key], live["matches"][0][key], "{key}");
    }
    assert!(found["matches"][0]["header"].is_null());
    for format in ["text", "html"] {
        let page = run(idhash().arg("find").arg(&file).args([
            found["address"].as_str().unwrap(),
            "--format",
            format,
        ]));
        assert!(page.success().stdout.contains("Bank.ACCOUNT"));
    }

    assert_eq!(
        ask("find", &file, &["0x0000000000000008"]).exits(1).json()["found"],
        0
    );
    assert!(
        ask("find", &file, &["Bank$Account@1b6d3586"])
            .exits(2)
            .stderr
            .contains("no identity hashes")
    );
    assert!(
        ask("find", &file, &["--class=Bank", "--pause"])
            .exits(2)
            .stderr
            .contains("needs a running JVM")
    );

    let piped = "gzip -1 <\"$1\" | TMPDIR=$2 \"$0\" find - --class 'Bank$Account' --format json";
    let through_a_pipe = |temporary: &Path| {
        run(Command::new("sh")
            .args(["-c", piped])
            .arg(built("idhash"))
            .args([&file, temporary]))
    };
    assert_eq!(
        through_a_pipe(folder.path()).success().json()["holders"][0]["path"][0],
        "static Bank.ACCOUNT"
    );
    assert!(
        through_a_pipe(&folder.path().join("none"))
            .exits(2)
            .stderr
            .contains("TMPDIR")
    );

    let whole = fs::read(&file).unwrap();
    fs::write(&file, &whole[..whole.len() - 1000]).unwrap();
    let cut = ask("find", &file, &["--class", "java.lang.String"]).exits(2);
    assert!(
        cut.stderr.contains("is truncated") && cut.json()["untraced"]["reachability"] != "none",
        "{}",
        cut.stderr
    );
}
