//! Beside a debugger, with its separate file of symbols, and in JVMs that write a class archive.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn assert_both_arrays(report: &Value) {
    for class in ["short[]", "Debugged$Element[]"] {
        assert_eq!(
            one_with(&report["classes"], "name", class)["hashed"],
            1000,
            "{}",
            report["vm"]
        );
    }
    assert!(
        report["hashes"]["mismatched"] == 0 && number(&report["hashes"]["matched"]) >= 2000,
        "{}",
        report["hashes"]
    );
}

fn debugged(jdk: &Jdk, flags: &[&str], arguments: &[&str]) -> (Running, Debugger) {
    let jvm = Running::ready(
        jdk.java_with_api(Some(("debugged", "")))
            .args(flags)
            .arg("Debugged")
            .args(arguments),
    );
    let debugger = jvm.debugged("Debugged");
    (jvm, debugger)
}

fn check_from_the_start(jdk: &Jdk, is_ours_first: bool) -> Value {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    let ours = agent(&format!("strategy=3,file={}", file.path().display()));
    let (mut jvm, debugger) = debugged(
        jdk,
        &if is_ours_first {
            [&ours, JDWP]
        } else {
            [JDWP, &ours]
        },
        &["headers"],
    );
    jvm.send("");
    jvm.finish().success();
    debugger.did_its_work();
    let report = read_json(file.path());
    assert_both_arrays(&report);
    assert_eq!(report["hashes"]["identified"], 3);
    report
}

#[test]
fn hashes_and_headers_are_right_under_a_debugger() {
    for (position, jdk) in jdks_and_latest().enumerate() {
        check_from_the_start(jdk, position % 2 == 0);
    }
}

#[test]
fn a_debugger_is_noticed_in_a_stripped_jvm_too() {
    let folder = tempfile::tempdir().unwrap();
    let stripped = newest_jdk().stripped(folder.path());
    assert!(
        check_from_the_start(&stripped, true)["notes"]
            .to_string()
            .contains("system call")
    );
    let (alone, _) = run_with_agent(&mut stripped.java("hashes"), "", &["Hashes", "10"]);
    assert!(
        !alone["notes"].to_string().contains("system call"),
        "{}",
        alone["notes"]
    );
}

#[test]
fn a_debugged_jvm_can_be_watched() {
    for jdk in jdks_and_latest().filter(|jdk| is_full_run() || [8, 17, 28].contains(&jdk.release)) {
        let (mut jvm, debugger) = debugged(jdk, &[JDWP], &[]);
        let watch = jvm.watched(&["--stacks"]);
        jvm.send("");
        jvm.wait_for("done");
        assert_both_arrays(&watch.interrupted());
        jvm.finish().success();
        debugger.did_its_work();
    }
}

#[test]
fn recording_reads_leaves_a_debugger_its_breakpoints() {
    let groups = tempfile::NamedTempFile::new().unwrap();
    fs::write(&groups, "short[]\n").unwrap();
    let ours = agent(&format!("seed=1,quiet,reads={}", groups.path().display()));
    for flags in [[&ours, JDWP], [JDWP, &ours]] {
        let (mut jvm, debugger) = debugged(newest_jdk(), &flags, &[]);
        jvm.send("");
        jvm.finish().success();
        debugger.did_its_work();
    }
}

#[test]
fn a_jvm_that_is_told_to_write_a_class_archive_runs() {
    let (jdk, folder) = (newest_jdk(), tempfile::tempdir().unwrap());
    let in_folder = |command: &mut Command| run(command.current_dir(&folder)).success();
    in_folder(
        jdk.tool("jar")
            .args(["cf", "app.jar", "-C"])
            .arg(jdk.fixtures("attach"))
            .arg("."),
    );
    let java = jdk.home.join("bin/java").display().to_string();
    let under = |command: &[&str], line: &str| {
        in_folder(idhash().args(command).arg("--").args(line.split(' ')))
    };
    let older = jdks().next().unwrap().home.join("bin/java");
    let script = format!(
        "{} -version && {java} -XX:ArchiveClassesAtExit=a.jsa -cp app.jar Target",
        older.display()
    );
    fs::write(folder.path().join("start.sh"), script).unwrap();
    let automatic = format!(
        "{java} -XX:+AutoCreateSharedArchive -XX:SharedArchiveFile=a.jsa -cp app.jar Target"
    );

    for line in [&automatic, "sh start.sh"] {
        let finished = under(&["run"], line);
        let said = ["no archive is written", "idhash run: Target"]
            .map(|text| finished.stderr.contains(text));
        assert!(
            finished.stdout == "ready\n" && said == [true; 2],
            "{finished:#?}"
        );
    }
    let bisected = under(
        &["bisect", "--compare", "stdout", "--seeds", "1"],
        &automatic,
    );
    assert!(
        bisected.stderr.contains("no archive is written"),
        "{bisected:#?}"
    );
    assert!(!folder.path().join("a.jsa").exists());

    let dumped = under(
        &["run"],
        &format!("{java} -Xshare:dump -XX:SharedArchiveFile=b.jsa"),
    );
    assert!(
        dumped.stderr.contains("runs without the agent") && folder.path().join("b.jsa").exists(),
        "{dumped:#?}"
    );
    if jdk.has_flag("AOTCacheOutput") && is_full_run() {
        let trained = under(
            &["run"],
            &format!("{java} -XX:AOTCacheOutput=a.aot -cp app.jar Target"),
        );
        assert!(
            trained.stderr.contains("idhash run: Target") && folder.path().join("a.aot").exists(),
            "{trained:#?}"
        );
    }
}
