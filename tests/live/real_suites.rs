//! `make real-cases`: a suite of 200 tests under Maven and Gradle, with NonDex beside us. The projects and their
//! reports stay in build/real-suites.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::suites::{TESTS, replay, rightly_blamed};
use crate::support::*;

const NONDEX: &str = "edu.illinois:nondex-maven-plugin:2.2.1";

/// Makes a project from the files of this tool, the 19 tests of the fixture and 181 that depend on no order.
fn project(name: &str, tool: &str) -> PathBuf {
    let folder = root().join("build/real-suites").join(name);
    let (main, test) = (folder.join("src/main/java/shop"), folder.join("src/test/java/shop"));
    let _ = fs::remove_dir_all(&folder);
    [&main, &test].into_iter().for_each(|sources| fs::create_dir_all(sources).unwrap());
    let files = |source: &str| fs::read_dir(root().join("java").join(source)).unwrap().map(|it| it.unwrap().path());
    let copy = |file: &Path, to: &Path| fs::copy(file, to.join(file.file_name().unwrap())).map(drop).unwrap();
    files(&format!("real-cases/{tool}")).for_each(|file| copy(&file, &folder));
    files("fixtures/suite11").for_each(|file| copy(&file, if file.ends_with("Shop.java") { &main } else { &test }));
    for (class, numbers) in Vec::from_iter(0..181).chunks(19).enumerate() {
        let method = |number: &usize| {
            let size = ["Shop.roles().length()", "Shop.receipt(new Shop.Item(\"a\"), new Shop.Item(\"b\")).size()"];
            format!("    @Test void case{number}() {{ assertTrue({} > 1); }}\n", size[number % 2])
        };
        let imports = "import static org.junit.jupiter.api.Assertions.*;\nimport org.junit.jupiter.api.Test;";
        let methods = String::from_iter(numbers.iter().map(method));
        let source = format!("package shop;\n{imports}\nclass Plain{class}Test {{\n{methods}}}\n");
        fs::write(test.join(format!("Plain{class}Test.java")), source).unwrap();
    }
    folder
}

/// Gives the standard output and the seconds taken. The progress goes to ours.
fn timed(command: &mut Command, folder: &Path) -> (String, u64) {
    let start = Instant::now();
    let output = command.current_dir(folder).stderr(std::io::stderr()).output().unwrap();
    (String::from_utf8_lossy(&output.stdout).into_owned(), start.elapsed().as_secs())
}

fn bisect(folder: &Path, words: &[&str]) -> Value {
    let (_, seconds) = timed(idhash().arg("bisect").args(TESTS).args(["-o", "idhash.json", "--"]).args(words), folder);
    let report: Value = serde_json::from_slice(&fs::read(folder.join("idhash.json")).unwrap()).unwrap();
    let count =
        |outcome: &str| report["tests"].as_array().unwrap().iter().filter(|it| it["outcome"] == outcome).count();
    println!("{}", timed(idhash().args(["report", "idhash.json"]), folder).0);
    println!("idhash on `{}`: {} runs in {seconds} s", words.join(" "), report["runs"]);
    assert_eq!(rightly_blamed(&report).len(), 12);
    assert_eq!(["unstable", "failing", "skipped", "independent"].map(count), [1, 1, 1, 185]);
    assert!(number(&report["runs"]) <= 100);
    report
}

#[test]
#[ignore = "make real-cases"]
fn maven() {
    let folder = project("maven", "maven");
    let report = bisect(&folder, &["mvn", "test"]);
    assert!(replay(&report["tests"][0], &folder).contains("Tests run: 1, Failures: 1"));
}

#[test]
#[ignore = "make real-cases"]
fn two_forks_in_parallel_mode_with_jacoco() {
    bisect(&project("crowded", "maven"), &["mvn", "-Pcrowded", "test"]);
}

#[test]
#[ignore = "make real-cases"]
fn gradle() {
    let folder = project("gradle", "gradle");
    // A home of its own, so that every daemon in it is this test's.
    let home = root().join(".cache/gradle-home");
    let gradle = root().join(".cache/gradle/bin/gradle").display().to_string();
    let words = [gradle.as_str(), "-g", home.to_str().unwrap()];
    let ask = |more: &[&str]| timed(Command::new(words[0]).args(&words[1..]).args(more), &folder).0;
    let has_daemon = || ["IDLE", "BUSY"].iter().any(|state| ask(&["--status"]).contains(state));
    ask(&["--stop"]);
    let report = bisect(&folder, &[&words[..], &["test"]].concat());
    assert!(!has_daemon());
    assert!(replay(&report["tests"][0], &folder).contains("1 test completed, 1 failed"));
    assert!(!has_daemon());

    // On the user's own warm daemon, with tests that are up to date under the JVM's own hashes.
    let passes = |test: &&str| ask(&["test", "--tests", test]).contains("BUILD SUCCESSFUL");
    let lucky =
        ["*.picksShard", "*.listsRoles", "*.prefersJson", "*.callsListeners", "*.listsRates", "*.printsReceipt"];
    let lucky = lucky.into_iter().find(passes).unwrap();
    let mut by_status = idhash();
    let (text, _) = timed(by_status.args(["bisect", "--"]).args(words).args(["test", "--tests", lucky]), &folder);
    let is_left_alone = has_daemon();
    ask(&["--stop"]);
    assert!(text.contains("Verdict: dependent") && text.contains("(Shop.java:") && is_left_alone, "{text}");
}

#[test]
#[ignore = "make real-cases"]
fn nondex() {
    let folder = project("nondex", "maven");
    let goal = |goal: &str| {
        let mut maven = Command::new("timeout");
        timed(maven.args(["1800", "mvn", "-B", "-DnondexRuns=20", &format!("{NONDEX}:{goal}")]), &folder)
    };
    let (log, seconds) = goal("nondex");
    let summary = log.split_once("Across all seeds:").expect(&log).1;
    let named = Vec::from_iter(summary.lines().filter_map(|line| line.strip_prefix("[INFO] shop.")));
    println!("NonDex names {} tests in {seconds} s: {named:#?}", named.len());
    let (log, seconds) = goal("debug");
    fs::write(folder.join("debug.log"), &log).unwrap();
    println!("NonDex's debug takes {seconds} s, and says:");
    for execution in fs::read_dir(folder.join(".nondex")).unwrap() {
        let found = fs::read_to_string(execution.unwrap().path().join("debug")).unwrap_or_default();
        found.lines().filter(|line| line.contains("shop.")).take(2).for_each(|line| println!("  {line}"));
    }
}
