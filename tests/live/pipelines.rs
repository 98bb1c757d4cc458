//! `idhash bisect` in CI: shards, a state, a time limit, a baseline and SARIF.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::bisect::{Desk, oldest};
use crate::suites::outcomes;
use crate::support::*;

const SUITE: &str = "echo >>runs; reports out/a.xml order fine renamed";

/// Runs bisect, checks its status, and saves its report under this name.
#[track_caller]
fn saved(desk: &Desk, name: &str, options: &[&str], script: &str, status: i32) -> Value {
    run(&mut desk.command(&[options, &["-o", name]].concat(), script)).exits(status);
    serde_json::from_slice(&fs::read(desk.path(name)).unwrap()).unwrap()
}

fn report(desk: &Desk, format: &str, files: &[&str]) -> Finished {
    run(idhash()
        .args(["report", "--format", format])
        .args(files)
        .current_dir(desk.path("")))
}

fn runs(desk: &Desk) -> u64 {
    fs::read_to_string(desk.path("runs")).unwrap().len() as u64
}

#[test]
fn shards_share_the_seeds_and_a_missing_one_is_no_all_clear() {
    let (desk, clean) = (oldest(), "reports out/a.xml fine renamed");
    for (file, shard) in [("1.json", "1/3"), ("2.json", "2/3"), ("3.json", "3/3")] {
        let share = saved(
            &desk,
            file,
            &["--compare", "tests", "--seeds", "5", "--shard", shard],
            clean,
            0,
        );
        assert_eq!((&share["runs"], &share["seeds"]), (&json!(2), &json!(2)));
    }
    let all = report(&desk, "json", &["3.json", "1.json", "2.json"])
        .success()
        .json();
    assert_eq!(
        [&all["outcome"], &all["seeds"], &all["pairs"]],
        [&json!("independent"), &json!(6), &json!(3)]
    );
    assert_eq!(
        Vec::from_iter(
            all["tests"]
                .as_array()
                .unwrap()
                .iter()
                .map(|test| &test["seeds"])
        ),
        [6, 6]
    );

    for (files, missing) in [
        (&["1.json", "3.json"][..], "shard 2/3,"),
        (&["2.json"], "shard 1/3, 3/3,"),
    ] {
        let text = report(&desk, "text", files).exits(2).stdout;
        assert!(
            text.contains(missing) && !text.contains("independent"),
            "{text}"
        );
    }
    saved(
        &desk,
        "other.json",
        &["--compare", "tests", "--seeds", "5", "--shard", "3/3"],
        "reports out/a.xml fine",
        0,
    );
    for (files, cause) in [
        (["1.json", "1.json"], "a second report"),
        (["1.json", "other.json"], "different searches"),
    ] {
        assert!(
            report(&desk, "text", &files)
                .exits(2)
                .stderr
                .contains(cause)
        );
    }
    for (shard, cause) in [("0/3", "counts from 1"), ("1/30", "too few for 30 shards")] {
        assert!(
            run(&mut desk.command(&["--shard", shard], clean))
                .exits(2)
                .stderr
                .contains(cause)
        );
    }
}

#[test]
fn a_test_that_fails_under_all_seeds_of_a_shard_is_still_explained() {
    let desk = oldest();
    for (file, shard) in [("1.json", "1/2"), ("2.json", "2/2")] {
        run(&mut desk.command(
            &[
                "--compare",
                "tests",
                "--seeds",
                "1",
                "--shard",
                shard,
                "-o",
                file,
            ],
            SUITE,
        ));
    }
    let merged = report(&desk, "json", &["1.json", "2.json"]).exits(1).json();
    let test = &merged["tests"][0];
    assert_eq!(
        [
            &test["name"],
            &test["culprits"][0]["class"],
            &test["failed_seeds"]
        ],
        [&json!("order"), &json!("Reports$Coin"), &json!(1)]
    );
    assert_eq!(merged["tests"].as_array().unwrap().len(), 3);
}

#[test]
fn shards_of_a_command_with_one_result_are_compared_with_one_seed() {
    let desk = oldest();
    let options = |shard| {
        [
            "--compare",
            "stdout",
            "--first-seed",
            "100",
            "--seeds",
            "1",
            "--shard",
            shard,
            "--no-explain",
        ]
    };
    saved(&desk, "1.json", &options("1/2"), "cases key", 0);
    let second = saved(&desk, "2.json", &options("2/2"), "cases key", 2);
    assert!(
        second["notes"]
            .to_string()
            .contains("seeds 100 and 101 gave different results"),
        "{second:#}"
    );
    assert_eq!(
        report(&desk, "json", &["1.json", "2.json"]).exits(2).json()["seeds"],
        2
    );
}

#[test]
fn a_killed_search_goes_on_from_its_state_and_other_code_is_refused() {
    let (desk, options) = (
        oldest(),
        ["--compare", "tests", "--seeds", "3", "--state", "state"],
    );
    fs::write(desk.path("App.java"), "class App {}").unwrap();
    run(Command::new("mkfifo").arg(desk.path("pipe"))).success();
    let script = format!(
        "date +%N >Made.java; [ -e runs ] && [ $(wc -l <runs) = 2 ] && [ -p pipe ] && {{ cases hang >pipe; exit; }}; {SUITE}"
    );
    let bisect = Running::start(&mut desk.command(&options, &script));
    Running::start(Command::new("cat").arg(desk.path("pipe"))).wait_for("ready");
    bisect.signal("KILL");
    bisect.wait();
    fs::remove_file(desk.path("pipe")).unwrap();

    let found = saved(
        &desk,
        "found.json",
        &[&options[..], &["--no-explain"]].concat(),
        &script,
        2,
    );
    assert_eq!((outcomes(&found)["order"], runs(&desk)), ("undecided", 4));
    let explained = saved(&desk, "explained.json", &options, &script, 1);
    assert_eq!(
        (outcomes(&explained)["order"], number(&explained["runs"])),
        ("dependent", runs(&desk))
    );
    let again = saved(&desk, "again.json", &options, &script, 1);
    assert_eq!(
        (&again["tests"], number(&again["runs"])),
        (&explained["tests"], runs(&desk))
    );

    assert!(
        run(&mut desk.command(&options, SUITE))
            .exits(2)
            .stderr
            .contains("is from another command")
    );
    fs::write(desk.path("App.java"), "class App { int mended; }").unwrap();
    assert!(
        run(&mut desk.command(&options, &script))
            .exits(2)
            .stderr
            .contains("other code: App.java has changed")
    );
}

#[test]
fn the_time_limit_ends_a_search_that_would_never_end_and_clears_nothing() {
    for compare in ["tests", "status"] {
        let script = "test -e once && cases hang; touch once; reports out/a.xml fine";
        let stopped = oldest().bisect(
            &["--compare", compare, "--time-limit", "2"],
            script,
            "undecided",
        );
        assert!(
            stopped["reason"].as_str().unwrap().contains("time limit"),
            "{stopped:#}"
        );
        assert!(
            !stopped["tests"].to_string().contains("independent"),
            "{stopped:#}"
        );
    }
}

#[test]
fn only_new_findings_fail_the_job_and_each_has_its_line_in_sarif() {
    let desk = oldest();
    fs::create_dir_all(desk.path(".git")).unwrap();
    fs::create_dir_all(desk.path("my src")).unwrap();
    let source = fs::read_to_string(root().join("java/fixtures/bisect/Reports.java")).unwrap();
    fs::write(desk.path("my src/Reports.java"), &source).unwrap();
    let options = ["--compare", "tests", "--seeds", "1"];
    let with = |more: &[&'static str]| [&options[..], more].concat();
    saved(
        &desk,
        "known.json",
        &options,
        "reports out/a.xml order fine",
        1,
    );

    let flaky = "echo >>runs; reports out/a.xml order fine; [ $(wc -l <runs) = 2 ] || reports out/b.xml gone";
    let new = saved(
        &desk,
        "new.json",
        &with(&["--baseline", "known.json"]),
        flaky,
        1,
    );
    assert_eq!(
        Vec::from_iter(
            new["tests"]
                .as_array()
                .unwrap()
                .iter()
                .map(|test| &test["known"])
        ),
        [true, false, false]
    );
    fs::remove_file(desk.path("runs")).unwrap();
    saved(
        &desk,
        "allowed.json",
        &with(&["--baseline", "known.json", "--allow-unstable"]),
        flaky,
        0,
    );
    // What is known does not excuse a search that was left open.
    saved(
        &desk,
        "open.json",
        &with(&["--baseline", "known.json", "--no-explain"]),
        "reports out/a.xml order fine",
        2,
    );

    let sarif = report(&desk, "sarif", &["known.json"]).success().json();
    let result = &sarif["runs"][0]["results"][0];
    let line = source
        .lines()
        .position(|line| line.contains("Coin.values()"))
        .unwrap()
        + 1;
    let place = json!({"artifactLocation": {"uri": "my%20src/Reports.java"}, "region": {"startLine": line}});
    assert_eq!(
        (
            &result["level"],
            &result["locations"][0]["physicalLocation"]
        ),
        (&json!("error"), &place)
    );
    assert!(
        run(idhash().args(["ps", "--format", "sarif"]))
            .exits(2)
            .stderr
            .contains("a format of `bisect`")
    );
}
