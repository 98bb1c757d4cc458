//! Loading the agent, its options, and the report at each kind of exit.

use std::fs;
use std::process::Command;

use crate::support::*;

#[test]
fn the_report_is_written_at_every_kind_of_exit() {
    for jdk in jdks() {
        for (ending, status) in [("end of input", 0), ("exit", 7), ("signal", 143)] {
            let folder = tempfile::tempdir().unwrap();
            let options = agent(&format!("file={}/a%2Cb %p.json", folder.path().display()));
            let mut jvm = Running::ready(jdk.java("hashes").args([&options, "Paced"]));
            let file = folder.path().join(format!("a,b {}.json", jvm.pid()));
            jvm.send("hash");
            jvm.wait_for("done");
            match ending {
                "exit" => jvm.send("7"),
                "signal" => jvm.signal("TERM"),
                _ => {}
            }
            let finished = if status == 0 {
                jvm.finish()
            } else {
                jvm.wait()
            }
            .exits(status);
            assert_eq!(
                (finished.stdout.as_str(), finished.stderr.as_str()),
                ("ready\ndone\n", "")
            );
            assert_eq!(
                one_with(&read_json(&file)["classes"], "name", "Paced$Item")["hashed"],
                1000
            );
        }
    }
}

#[test]
fn a_bad_option_or_file_stops_the_jvm_at_its_start() {
    for (options, named) in [
        ("stacks,sede=1", "'sede=1'"),
        ("file=/no/such/folder/r.json", "/no/such/folder"),
    ] {
        let finished = run(newest_jdk().java("hashes").args([&agent(options), "Paced"]));
        assert!(
            finished.code != Some(0) && !finished.stdout.contains("ready"),
            "{finished:?}"
        );
        assert!(finished.stderr.contains(named), "{finished:?}");
    }
}

#[test]
fn an_old_report_stays_until_there_is_a_new_one() {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, "old ".repeat(10_000)).unwrap();
    let options = agent(&format!("file={}", file.path().display()));
    let jvm = Running::ready(newest_jdk().java("hashes").args([&options, "Paced"]));
    assert!(fs::read_to_string(&file).unwrap().starts_with("old"));
    jvm.finish().success();
    assert_eq!(read_json(file.path())["kind"], "run");
}

#[test]
fn a_full_disk_sends_the_report_to_stderr() {
    let finished =
        run(newest_jdk()
            .java("hashes")
            .args([&agent("file=/dev/full"), "Hashes", "10"]))
        .success();
    assert!(
        finished.stderr.contains("No space left") && finished.stderr.contains("Hashes$Plain"),
        "{finished:?}"
    );
}

#[test]
fn quiet_says_nothing_and_help_lists_the_options() {
    let java = |options| {
        run(newest_jdk()
            .java("hashes")
            .args([&agent(options), "Hashes", "10"]))
        .success()
    };
    assert_eq!(java("quiet").stderr, "");
    let help = java("help");
    assert!(help.stdout.is_empty() && help.stderr.contains("collide=CLASS"));
}

#[test]
fn a_second_copy_of_the_agent_counts_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("libother.so");
    fs::copy(built("libidhash.so"), &copy).unwrap();
    let second = format!("-agentpath:{}", copy.display());
    let (report, finished) = run_with_agent(
        &mut newest_jdk().java("hashes"),
        "",
        &[&second, "Hashes", "10"],
    );
    assert_eq!(
        one_with(&report["classes"], "name", "Hashes$Plain")["hashed"],
        10
    );
    assert!(
        finished.stderr.contains("loaded twice") && finished.stderr.lines().count() == 1,
        "{finished:?}"
    );
}

#[test]
fn a_report_is_added_to_a_log_that_is_open_as_a_stream() {
    let folder = tempfile::tempdir().unwrap();
    let java = format!(
        "{}/bin/java -cp {}",
        newest_jdk().home.display(),
        newest_jdk().fixtures("attach").display()
    );
    let under_run = |file| {
        format!(
            "{} run -o {file} -- {java} Target",
            built("idhash").display()
        )
    };
    let with_agent = |file| format!("{java} {} Target", agent(&format!("file={file}")));
    for (command, redirection) in [
        (with_agent("/dev/stdout"), ">"),
        (with_agent("/dev/stderr"), "2>"),
        (with_agent("/dev/fd/3"), "3>>"),
        (with_agent("app.log"), ">>"),
        (under_run("/dev/stdout"), ">"),
        (under_run("/proc/self/fd/3"), "3>>"),
    ] {
        let stream = redirection.trim_end_matches('>');
        let stream = if stream.is_empty() { "1" } else { stream };
        let script = format!(
            "rm -f app.log; {{ echo before >&{stream}; {command}; echo after >&{stream}; }} {redirection}app.log"
        );
        run(Command::new("sh")
            .args(["-c", &script])
            .current_dir(&folder))
        .success();
        let log = fs::read_to_string(folder.path().join("app.log")).unwrap();
        assert!(
            log.starts_with("before\n")
                && log.contains("\nidhash run: Target")
                && log.ends_with("\nafter\n"),
            "{script}\n{log}"
        );
    }
}
