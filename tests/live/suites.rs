//! `idhash bisect --compare tests`. real_suites.rs has the long forms, with Maven and Gradle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::bisect::{Desk, oldest};
use crate::support::*;

pub const TESTS: [&str; 2] = ["--compare", "tests"];

fn tests(report: &Value) -> &[Value] {
    report["tests"].as_array().unwrap()
}

pub fn outcomes(report: &Value) -> BTreeMap<&str, &str> {
    tests(report)
        .iter()
        .map(|test| {
            (
                test["name"].as_str().unwrap(),
                test["outcome"].as_str().unwrap(),
            )
        })
        .collect()
}

/// The lines of Shop.java that end in a comment, by that comment.
fn marked_lines() -> BTreeMap<String, u64> {
    let source = fs::read_to_string(root().join("java/fixtures/suite11/Shop.java")).unwrap();
    source
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.split_once(" // ")?.1.to_owned(), number)))
        .collect()
}

/// Checks the dependent tests of a report on java/fixtures/suite11, and gives their methods.
#[track_caller]
pub fn rightly_blamed(report: &Value) -> Vec<String> {
    let marked = marked_lines();
    let check = |test: &Value| {
        // Gradle gives the name that a test displays.
        let method = match test["name"].as_str().unwrap() {
            "Euros come first" => "listsCurrencies",
            "[2] 2" | "groups(int)[2]" => "groups",
            name => name.trim_end_matches("()"),
        };
        let (culprit, stack) = (&test["culprits"][0], &test["culprits"][0]["stacks"][0]);
        assert_eq!(
            Some(&number(&stack["site"]["line"])),
            marked.get(method),
            "{test:#}"
        );
        assert_eq!(stack["site"]["file"], "Shop.java");
        if let Some(line) = marked.get(&format!("iterates {method}")) {
            assert!(
                stack["iterated_at"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|frame| frame["line"] == *line),
                "{test:#}"
            );
        }
        let source = match method {
            "listsCurrencies" => "immutable-order",
            "opensFirst" => "method-order",
            _ => "hash",
        };
        assert_eq!(culprit["source"], source);
        assert!(
            !stack["frames"].to_string().contains("reflect")
                && test["replay"].to_string().contains(method),
            "{test:#}"
        );
        method.to_owned()
    };
    let mut methods = Vec::from_iter(
        tests(report)
            .iter()
            .filter(|test| test["outcome"] == "dependent")
            .map(check),
    );
    methods.sort();
    methods
}

/// Runs the replay of this test, which must fail, and gives what it printed.
pub fn replay(test: &Value, folder: &Path) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", test["replay"].as_str().unwrap()])
        .current_dir(folder)
        .env_remove("JAVA_TOOL_OPTIONS");
    let finished = run(&mut shell).exits(1);
    finished.stdout + &finished.stderr
}

#[test]
fn each_dependent_test_gets_its_line_and_a_replay_that_fails_alone() {
    let (jdk, folder, junit) = (
        newest_jdk(),
        tempfile::tempdir().unwrap(),
        maven_jars(&[JUNIT]),
    );
    if jdk.release < 11 {
        return say_skipped("the suite needs JDK 11");
    }
    let mut bisect = idhash();
    bisect
        .arg("bisect")
        .args(TESTS)
        .args(["--seeds", "5", "--format", "json", "--"])
        .arg(jdk.home.join("bin/java"));
    bisect.args([
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-jar",
        &junit,
        "execute",
        "--reports-dir",
        "reports",
    ]);
    bisect
        .arg("-cp")
        .arg(jdk.fixtures_against("suite11", &junit))
        .args(["-e", "junit-jupiter"]);
    bisect.args([
        "-m",
        "shop.TroubleTest#broken",
        "-m",
        "shop.TroubleTest#disabled",
        "-m",
        "shop.OrderTest#printsReceipt",
    ]);
    bisect.args([
        "-m",
        "shop.OrderTest#receiptHasEachItem",
        "-c",
        "shop.SettingsTest",
    ]);
    let report = run(bisect.current_dir(&folder)).exits(1).json();
    assert_eq!(
        rightly_blamed(&report),
        [
            "listsCurrencies",
            "listsRates",
            "opensFirst",
            "prefersJson",
            "printsReceipt"
        ]
    );
    let others = [
        "broken()",
        "disabled()",
        "looksUpRate()",
        "receiptHasEachItem()",
    ]
    .map(|name| outcomes(&report)[name]);
    assert_eq!(others, ["failing", "skipped", "independent", "independent"]);
    let printed = replay(&tests(&report)[1], folder.path());
    assert!(
        printed.contains(" 1 tests found") && printed.contains(" 1 tests failed"),
        "{printed}"
    );
}

fn stale(class: &str) -> String {
    format!(
        "<testsuite><testcase classname='{class}' name='stale'><failure/></testcase></testsuite>"
    )
}

#[test]
fn old_reports_never_count_and_come_back_after_a_clean() {
    let desk = oldest();
    let old = [
        "a/target/reports/TEST-Reports.xml",
        "a/target/reports/TEST-Old.xml",
        "src/test/resources/sample.xml",
    ];
    for name in old {
        fs::create_dir_all(desk.path(name).parent().unwrap()).unwrap();
        fs::write(desk.path(name), stale(name)).unwrap();
    }
    let script = "mv a/target/reports/TEST-Old.xml .; rm -rf a/target
        mkdir -p b/target/test-classes; cp src/test/resources/* b/target/test-classes
        reports a/target/reports/TEST-Reports.xml order broken; reports b/target/reports/TEST-Reports.xml broken fine";
    let report = desk.bisect(
        &[&TESTS[..], &["--seeds", "4"]].concat(),
        script,
        "dependent",
    );
    let found = Vec::from_iter(
        tests(&report)
            .iter()
            .map(|it| format!("{} {} {}", it["module"], it["name"], it["outcome"])),
    );
    let expected = [
        "a order dependent",
        "a broken failing",
        "b broken failing",
        "b fine independent",
    ];
    assert_eq!(
        Vec::from_iter(found.iter().map(|row| row.replace('"', ""))),
        expected
    );
    assert_eq!(
        old.map(|name| fs::read_to_string(desk.path(name)).unwrap()),
        old.map(stale)
    );
    assert!(!desk.path("b/target/reports/TEST-Reports.xml").exists());

    fs::write(desk.path("r.json"), report.to_string()).unwrap();
    let page = run(idhash()
        .args(["report", "--format", "html"])
        .arg(desk.path("r.json")))
    .success()
    .stdout;
    assert_eq!(page.matches("<tr>").count(), 1 + expected.len());
    assert!(page.contains("&lt;b&gt;no") && page.contains("Reports.java:"));
}

#[test]
fn a_test_that_has_no_result_or_passes_only_without_idhash_is_not_cleared() {
    let script = "reports out/a.xml fine unseeded; reports out/b.xml dies";
    let report = oldest().bisect(
        &["--compare", "Tests:out", "--seeds", "4"],
        script,
        "unstable",
    );
    assert_eq!(
        outcomes(&report),
        [
            ("dies", "unstable"),
            ("fine", "independent"),
            ("unseeded", "unstable")
        ]
        .into()
    );
}

#[test]
fn reports_that_prove_nothing_give_no_all_clear() {
    let (desk, options) = (oldest(), [&TESTS[..], &["--seeds", "1"]].concat());
    let no_reports = run(&mut desk.command(&options, "cases key")).exits(2);
    assert!(
        no_reports.stderr.contains("wrote no JUnit XML"),
        "{no_reports:#?}"
    );
    assert_eq!(
        desk.bisect(&options, "reports out/a.xml broken", "undecided")["reason"],
        "no test passed in any run"
    );
    let stops_early = desk.bisect(&options, "reports out/a.xml fine; exit 1", "undecided");
    assert!(
        stops_early["reason"]
            .as_str()
            .unwrap()
            .contains("tests that have no result")
    );
    let report = desk.bisect(
        &options,
        "test -e once || reports out/a.xml fine; touch once",
        "unstable",
    );
    assert!(
        tests(&report)[0]["note"]
            .as_str()
            .unwrap()
            .contains("1 seed had no result")
    );
}

#[test]
fn by_status_a_suite_that_never_passes_is_sent_to_compare_tests() {
    let options = ["--compare", "status", "--seeds", "1"];
    let finished =
        run(&mut oldest().command(&options, "reports out/a.xml order broken; exit 1")).exits(2);
    let first = finished.stdout.lines().next().unwrap();
    assert!(
        first.contains("no run passed") && first.contains("--compare tests"),
        "{first}"
    );
    assert!(!finished.stdout.contains("independent"));
}

#[test]
fn tests_are_compared_by_default_and_the_latent_ones_are_told_apart() {
    let (desk, script) = (
        oldest(),
        "reports out/a.xml order fields strings fine renamed",
    );
    let report = desk.bisect(&["--seeds", "3", "--shuffle", "all"], script, "dependent");
    let row = |it: &Value| {
        format!(
            "{} {} {}",
            it["outcome"], it["latent"], it["culprits"][0]["source"]
        )
        .replace('"', "")
    };
    let expected = [
        "dependent false hash",
        "dependent true field-order",
        "dependent true map-order",
        "independent false null",
        "independent false null",
    ];
    assert_eq!(
        Vec::from_iter(tests(&report).iter().map(row)),
        expected,
        "{report:#}"
    );
    assert!(
        !tests(&report)[0]["replay"]
            .to_string()
            .contains("--shuffle all")
    );
}

#[test]
fn an_order_that_a_test_of_the_same_name_has_cached_is_shown_where_this_one_fails() {
    let (jdk, folder, junit) = (
        newest_jdk(),
        tempfile::tempdir().unwrap(),
        maven_jars(&[JUNIT]),
    );
    let source =
        fs::read_to_string(root().join("java/fixtures/overloads/CachedTest.java")).unwrap();
    fs::write(folder.path().join("CachedTest.java"), &source).unwrap();
    let line_of = |mark| {
        source
            .lines()
            .position(|line| line.ends_with(mark))
            .unwrap()
            + 1
    };
    let mut bisect = idhash();
    // Under a script, every run has both tests.
    bisect
        .args([
            "bisect",
            "--shuffle",
            "maps",
            "--seeds",
            "1",
            "--format",
            "json",
            "--",
        ])
        .args([
            "sh",
            "-c",
            "$0 -XX:TieredStopAtLevel=1 -jar $1 execute --reports-dir out -cp $2 -c CachedTest",
        ])
        .arg(jdk.home.join("bin/java"))
        .arg(&junit)
        .arg(jdk.fixtures_against("overloads", &junit));
    let report = run(bisect.current_dir(&folder)).exits(1).json();
    let stack = &one_with(&report["tests"], "outcome", "dependent")["culprits"][0]["stacks"][0];
    assert_eq!(stack["site"]["line"], line_of("// expects"), "{report:#}");
    assert_eq!(stack["iteration_site"]["line"], line_of("// walks"));
    assert!(!stack["frames"].to_string().contains("prints"), "{stack:#}");
}

#[test]
fn a_test_whose_jvm_had_no_seed_is_not_cleared() {
    let desk = oldest();
    let script = "reports a/target/r/a.xml fine; JAVA_TOOL_OPTIONS= reports b/target/r/a.xml order; sed -i s/Reports/Roles/g b/target/r/a.xml";
    fs::write(desk.path("Roles.java"), "class Roles {}").unwrap();
    let report = desk.bisect(&["--seeds", "1"], script, "undecided");
    assert_eq!(
        outcomes(&report),
        [("fine", "independent"), ("order", "undecided")].into()
    );
    assert!(
        report["reason"]
            .as_str()
            .unwrap()
            .starts_with("1 test of b ran in no JVM that had a seed"),
        "{report:#}"
    );
}

#[test]
fn a_failure_that_the_reports_lack_clears_no_test_that_it_can_belong_to() {
    let desk = oldest();
    let overwritten = |then: &str| {
        format!(
            "reports out/a.xml order; grep -q failure out/a.xml && failed=1; reports out/a.xml fine; [ -z $failed ] || {then}"
        )
    };
    let options = [&TESTS[..], &["--seeds", "1"]].concat();
    for sign in [
        "exit 1",
        "echo '[ERROR] Tests run: 1, Failures: 1, Errors: 0, Skipped: 0'",
    ] {
        let report = desk.bisect(&options, &overwritten(sign), "undecided");
        assert_eq!(outcomes(&report), [("fine", "undecided")].into());
        assert!(
            report["reason"]
                .as_str()
                .unwrap()
                .contains("failures that its test reports lack"),
            "{report:#}"
        );
    }
    let by_itself = desk.bisect(&["--seeds", "1"], &overwritten("exit 1"), "dependent");
    assert_eq!(
        [&by_itself["compare"], &by_itself["culprits"][0]["class"]],
        ["status", "Reports$Coin"]
    );
}

/// A script called `mvn`, which is given the options that Maven would be.
fn with_fake_maven(desk: &Desk, script: &str, goals: &str) -> Value {
    let reports =
        "reports() { \"$JDK/bin/java\" -XX:TieredStopAtLevel=1 Reports target/r/a.xml \"$@\"; }";
    fs::write(
        desk.path("mvn"),
        format!("{reports}\necho \"$*\" >>calls\n{script}"),
    )
    .unwrap();
    let mut bisect = idhash();
    bisect
        .args([
            "bisect", "--seeds", "3", "--format", "json", "--", "sh", "mvn",
        ])
        .args(goals.split(' '));
    run(desk.furnish(&mut bisect)).json()
}

#[test]
fn narrowing_stops_when_a_narrowed_run_fails_in_another_way() {
    let script = "reports order fine
        case $* in *-Dtest=*) sed -i \"s,'order'>.*<testcase,'order'><error>a.NoParameter</error></testcase><testcase,\" target/r/a.xml;; esac";
    let report = with_fake_maven(&oldest(), script, "test");
    assert_eq!(report["culprits"][0]["class"], "Reports$Coin", "{report:#}");
    assert!(
        report["notes"].to_string().contains("fails in another way")
            && !report["replay"].to_string().contains("-Dtest")
    );
}

#[test]
fn the_invocations_of_one_method_share_the_run_that_confirms_their_replay() {
    let with_invocations = |names: &str| {
        let number =
            "for n in 1 2 3; do sed -i \"s/'order'/'order(int)[$n]'/\" target/r/a.xml; done";
        with_fake_maven(&oldest(), &format!("reports {names}; {number}"), "test")
    };
    let (one, three) = (
        with_invocations("order"),
        with_invocations("order order order"),
    );
    assert_eq!(
        Vec::from_iter(outcomes(&three).into_values()),
        ["dependent"; 3]
    );
    assert!(tests(&three).iter().all(|it| it["replay"] == one["replay"]));
    assert_eq!(number(&three["runs"]), number(&one["runs"]), "{three:#}");
}

#[test]
fn only_the_first_run_cleans_unless_a_test_needs_that() {
    let cleans = |desk: &Desk| {
        fs::read_to_string(desk.path("calls"))
            .unwrap()
            .matches("clean")
            .count()
    };
    let desk = oldest();
    assert_eq!(
        with_fake_maven(&desk, "reports fine", "clean test")["outcome"],
        "independent"
    );
    assert_eq!(cleans(&desk), 1);
    let desk = oldest();
    let script = "case $* in *clean*) reports fine;; *) reports broken; sed -i s/broken/fine/ target/r/a.xml;; esac";
    assert_eq!(
        with_fake_maven(&desk, script, "clean test")["outcome"],
        "independent"
    );
    assert_eq!(cleans(&desk), 4);
}

#[test]
fn ctrl_c_gives_the_tests_that_vary() {
    let desk: Desk = oldest();
    run(Command::new("mkfifo").arg(desk.path("pipe"))).success();
    let script =
        "echo >>runs; [ $(wc -l <runs) -le 5 ] || cases hang >pipe; reports out/a.xml order fine";
    let bisect = Running::start(&mut desk.command(
        &[&TESTS[..], &["--seeds", "4", "--format", "json"]].concat(),
        script,
    ));
    Running::start(Command::new("cat").arg(desk.path("pipe"))).wait_for("ready");
    assert!(
        bisect.stderr().contains("\n  Reports#order: failed under "),
        "{}",
        bisect.stderr()
    );
    bisect.signal("INT");
    let finished = bisect.wait();
    assert_eq!(
        (finished.code, &finished.json()["outcome"]),
        (None, &"undecided".into())
    );
    assert_eq!(
        outcomes(&finished.json()),
        [("fine", "independent"), ("order", "undecided")].into()
    );
}
