//! `idhash run`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// `idhash run FLAGS -- java`, with no flag unlocked.
fn java_under_run(jdk: &Jdk, flags: &[&str], fixtures: &str) -> Command {
    let mut command = idhash();
    command
        .arg("run")
        .args(flags)
        .arg("--")
        .arg(jdk.home.join("bin/java"))
        .arg("-cp")
        .arg(jdk.fixtures(fixtures));
    command
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn hashes_report(flags: &[&str]) -> (Value, Finished) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = java_under_run(
        newest_jdk(),
        &[flags, &["-o", "run.json"]].concat(),
        "hashes",
    );
    let finished = run(command.args(["Hashes", "100"]).current_dir(&folder)).success();
    (read_json(&folder.path().join("run.json")), finished)
}

#[test]
fn one_jvm_reports_to_exactly_the_file_whatever_the_paths_hold() {
    for jdk in jdks() {
        let [temporary, reports] =
            [(); 2].map(|()| tempfile::TempDir::with_prefix("it's a, 100%p ").unwrap());
        let file = reports.path().join("a b,c.json");
        let mut command = java_under_run(jdk, &["-o", file.to_str().unwrap()], "hashes");
        run(command
            .args(["-XX:hashCode=3", "Hashes", "100"])
            .env("TMPDIR", temporary.path()))
        .success();
        assert_eq!(names_in(reports.path()), ["a b,c.json"]);
        assert_eq!(read_json(&file)["hashes"]["identified"], 3);
        let unpacked = temporary.path().join(&names_in(temporary.path())[0]);
        assert!(
            matches!(&names_in(&unpacked)[..], [agent] if agent.ends_with(".so")),
            "only the agent is left"
        );
    }
}

#[test]
fn child_jvms_report_too_and_keep_the_users_options() {
    for jdk in jdks() {
        let folder = tempfile::tempdir().unwrap();
        let mut command = java_under_run(jdk, &["-o", "run.json"], "attach");
        command
            .env("JAVA_TOOL_OPTIONS", "-XX:hashCode=2 -Dkept='a b'")
            .current_dir(&folder);
        assert_eq!(
            run(command.args(["Parent", "Parent", "Target"]))
                .success()
                .stdout,
            "a b\na b\nready\n"
        );
        let main = |name: String| {
            let vm = &read_json(&folder.path().join(&name))["vm"];
            assert!(
                name == format!("run-{}.json", vm["pid"]) && vm["strategy"] == 2,
                "{name}: {vm}"
            );
            vm["main"].as_str().unwrap().to_owned()
        };
        let mut mains: Vec<String> = names_in(folder.path()).into_iter().map(main).collect();
        mains.sort();
        assert_eq!(mains, ["Parent", "Parent", "Target"]);
    }
}

#[test]
fn options_that_nearly_fill_what_jdk_8_reads_are_kept() {
    let value = "x".repeat(950);
    for jdk in jdks() {
        let mut command = java_under_run(jdk, &[], "attach");
        let finished = run(command
            .env("JAVA_TOOL_OPTIONS", format!("-Dkept={value}"))
            .arg("Parent"))
        .success();
        assert!(
            finished.stdout.trim() == value && finished.stderr.contains("xorshift"),
            "{finished:?}"
        );
    }
}

#[test]
fn standard_output_stays_the_commands_unless_it_is_asked_for() {
    let printed =
        |flags: &[&str]| run(java_under_run(newest_jdk(), flags, "attach").arg("Target")).success();
    let text = printed(&[]);
    assert!(
        text.stdout == "ready\n" && text.stderr.contains("xorshift"),
        "{text:?}"
    );

    let json = printed(&["--format", "json"]);
    let (before, report) = json.stderr.split_at(json.stderr.find("\n{").unwrap());
    assert!(
        json.stdout == "ready\n" && before.contains("-o -"),
        "{json:?}"
    );
    let asked = printed(&["--format", "json", "-o", "-"]).stdout;
    for report in [report, asked.strip_prefix("ready\n").unwrap()] {
        assert_eq!(
            serde_json::from_str::<Value>(report).unwrap()["vm"]["main"],
            "Target"
        );
    }
}

#[test]
fn the_commands_status_and_signals_pass_through() {
    let start = || Running::ready(java_under_run(newest_jdk(), &[], "hashes").arg("Paced"));
    let (mut exiting, terminated) = (start(), start());
    exiting.send("7");
    terminated.signal("TERM");
    for (command, status) in [(exiting, 7), (terminated, 143)] {
        assert!(command.wait().exits(status).stderr.contains("xorshift"));
    }
    let killed = idhash()
        .args(["run", "--", "sh", "-c", "kill -KILL $$"])
        .output()
        .unwrap();
    assert_eq!(killed.status.signal(), Some(9));
}

#[test]
fn a_missing_jvm_or_report_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let under_run = |words: &[&str]| {
        run(idhash()
            .args(["run", "-o", "run.json", "--"])
            .args(words)
            .current_dir(&folder))
    };
    assert!(
        under_run(&["sh", "-c", "exit 5"])
            .exits(5)
            .stderr
            .contains("started no JVM")
    );
    assert!(
        under_run(&["java App"])
            .exits(127)
            .stderr
            .contains("a word of its own")
    );
    under_run(&["/"]).exits(126);
    let java = newest_jdk().home.join("bin/java");
    assert!(
        under_run(&[java.to_str().unwrap(), "-Xmx1k", "App"])
            .exits(1)
            .stderr
            .contains("JVM")
    );
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn bad_flags_are_refused_before_the_command_starts() {
    for (flags, cause) in [
        (&["-o", "/no/such/folder/run.json"][..], "/no/such/folder"),
        (&["--strategy", "6"], "0..=5"),
        (&["--strategy", "3", "--seed", "1"], "strategy"),
        (&["--collide", " "], "give a class"),
        (&["--format", "pprof"], "-o"),
    ] {
        let refused = run(idhash()
            .arg("run")
            .args(flags)
            .args(["--", "echo", "started"]))
        .exits(2);
        assert!(
            refused.stderr.contains(cause) && refused.stdout.is_empty(),
            "{refused:?}"
        );
    }
}

#[test]
fn a_daemon_that_outlives_the_run_can_still_start_jvms() {
    let (jdk, folder) = (newest_jdk(), tempfile::tempdir().unwrap());
    let script = r#"mkfifo out; exec 3<&0; ("$@" Target >out && "$@" Parent; echo "status $?") <&3 & head -1 out"#;
    let mut command = idhash();
    command
        .args(["run", "--", "sh", "-c", script, "sh"])
        .env("TMPDIR", folder.path())
        .current_dir(&folder);
    let daemon = Running::ready(
        command
            .arg(jdk.home.join("bin/java"))
            .arg("-cp")
            .arg(jdk.fixtures("attach")),
    );
    eventually(|| !daemon.is_alive());
    assert!(daemon.finish().success().stdout.ends_with("status 0\n"));
}

#[test]
fn the_flags_reach_the_agent() {
    assert_eq!(
        hashes_report(&["--strategy", "0"]).0["hashes"]["identified"],
        0
    );

    let [first, again, other] =
        ["-7", "-7", "8"].map(|seed| hashes_report(&["--seed", seed]).1.stdout);
    assert!(first == again && first != other, "{first}{again}{other}");

    let (collided, _) = hashes_report(&["--collide", "Hashes$P*n", "--stacks=all"]);
    assert!(
        number(&collided["quality"]["duplicates"]["pairs"]) >= 100 * 99 / 2,
        "{}",
        collided["quality"]
    );
    let stacks = all_with(&collided["stacks"], "class", "Hashes$Plain");
    assert!(
        stacks
            .iter()
            .any(|stack| stack["event"] == "assign" && stack["count"] == 100),
        "{stacks:?}"
    );
}

#[test]
fn a_format_of_stacks_records_them_unasked() {
    let folder = tempfile::tempdir().unwrap();
    run(
        java_under_run(newest_jdk(), &["-o", "run.collapsed"], "hashes")
            .arg("Hashes")
            .current_dir(&folder),
    )
    .success();
    let folded = fs::read_to_string(folder.path().join("run.collapsed")).unwrap();
    assert!(folded.contains(";Hashes$Plain 20000\n"), "{folded}");
}

#[test]
fn chosen_hashes_end_in_a_line_or_two_unless_a_report_is_asked_for() {
    let said = |flags: &[&str]| {
        let finished =
            run(java_under_run(newest_jdk(), flags, "hashes").args(["Hashes", "100"])).success();
        finished
            .stderr
            .lines()
            .filter(|line| !line.starts_with("Picked up"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert!(
        matches!(&said(&["--seed", "1"])[..], [only] if only.contains("(Hashes)") && only.ends_with("chosen by seed=1"))
    );
    // 4,950 pairs among 2^31 values.
    let odds = "100 objects of Hashes$Plain got the same hash; in an ordinary run, the chance that any two of them do is 1 in 433,835";
    assert_eq!(
        said(&["--collide", "Hashes$Plain"])[1..],
        [format!("idhash: {odds}")]
    );
    assert!(said(&["--collide", "Plain"])[1].contains("no object of Plain"));

    let whole = said(&["--seed", "1", "--format", "text"]).join("\n");
    assert!(
        whole.contains("Classes hashed most") && !whole.contains("identified"),
        "{whole}"
    );
    let stacks = said(&["--collide", "Hashes$Plain", "--stacks=all"]);
    let first = stacks
        .iter()
        .find(|line| line.contains(": first hash"))
        .unwrap();
    assert!(
        first.contains("100 x Hashes$Plain") && stacks[4].ends_with(odds),
        "{stacks:#?}"
    );
}
