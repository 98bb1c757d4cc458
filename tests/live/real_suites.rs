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
    let (main, test) = (
        folder.join("src/main/java/shop"),
        folder.join("src/test/java/shop"),
    );
    let _ = fs::remove_dir_all(&folder);
    [&main, &test]
        .into_iter()
        .for_each(|sources| fs::create_dir_all(sources).unwrap());
    let files = |source: &str| {
        fs::read_dir(root().join("java").join(source))
            .unwrap()
            .map(|it| it.unwrap().path())
    };
    let copy = |file: &Path, to: &Path| {
        fs::copy(file, to.join(file.file_name().unwrap()))
            .map(drop)
            .unwrap()
    };
    files(&format!("real-cases/{tool}")).for_each(|file| copy(&file, &folder));
    files("fixtures/suite11").for_each(|file| {
        copy(
            &file,
            if file.ends_with("Shop.java") {
                &main
            } else {
                &test
            },
        )
    });
    for (class, numbers) in Vec::from_iter(0..181).chunks(19).enumerate() {
        let method = |number: &usize| {
            let size = [
                "Shop.roles().length()",
                "Shop.receipt(new Shop.Item(\"a\"), new Shop.Item(\"b\")).size()",
            ];
            format!(
                "    @Test void case{number}() {{ assertTrue({} > 1); }}\n",
                size[number % 2]
            )
        };
        let imports =
            "import static org.junit.jupiter.api.Assertions.*;\nimport org.junit.jupiter.api.Test;";
        let methods = String::from_iter(numbers.iter().map(method));
        let source = format!("package shop;\n{imports}\nclass Plain{class}Test {{\n{methods}}}\n");
        fs::write(test.join(format!("Plain{class}Test.java")), source).unwrap();
    }
    folder
}

/// The processor time of all the children that have ended, in Linux's ticks of 10 ms.
fn ticks() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(13)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().unwrap())
        .sum()
}

/// Gives the standard output and the time taken. The progress goes to ours.
fn timed(command: &mut Command, folder: &Path) -> (String, String) {
    // These JVMs are too short-lived to gain from the optimising compiler.
    command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
    let (start, before) = (Instant::now(), ticks());
    let output = command
        .current_dir(folder)
        .stderr(std::io::stderr())
        .output()
        .unwrap();
    let time = format!(
        "{} s ({} s of processor time)",
        start.elapsed().as_secs(),
        (ticks() - before) / 100
    );
    (String::from_utf8_lossy(&output.stdout).into_owned(), time)
}

/// `arguments` has more options of bisect, and the command.
fn examine(folder: &Path, arguments: &[&str]) -> Value {
    let (_, time) = timed(
        idhash()
            .arg("bisect")
            .args(TESTS)
            .args(["-o", "idhash.json"])
            .args(arguments),
        folder,
    );
    let report: Value =
        serde_json::from_slice(&fs::read(folder.join("idhash.json")).unwrap()).unwrap();
    println!(
        "{}",
        timed(idhash().args(["report", "idhash.json"]), folder).0
    );
    println!(
        "idhash on `{}`: {} runs in {time}",
        arguments.join(" "),
        report["runs"]
    );
    report
}

fn bisect(folder: &Path, words: &[&str]) -> Value {
    let report = examine(folder, &[&["--"], words].concat());
    let count = |outcome: &str| {
        report["tests"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["outcome"] == outcome)
            .count()
    };
    assert_eq!(rightly_blamed(&report).len(), 12);
    assert_eq!(
        ["unstable", "failing", "skipped", "independent"].map(count),
        [1, 1, 1, 185]
    );
    // The test that fails at random can imitate a dependence for a while, so about one search in 30 takes more.
    assert!(number(&report["runs"]) <= 45, "{} runs", report["runs"]);
    report
}

fn lists_roles(report: &Value) -> &Value {
    report["tests"]
        .as_array()
        .unwrap()
        .iter()
        .find(|test| test["name"].to_string().contains("listsRoles"))
        .unwrap()
}

#[test]
#[ignore = "make real-cases"]
fn maven() {
    let folder = project("maven", "maven");
    let report = bisect(&folder, &["mvn", "test"]);
    assert!(replay(lists_roles(&report), &folder).contains("Tests run: 1, Failures: 1"));
}

#[test]
#[ignore = "make real-cases"]
fn two_forks_in_parallel_mode_with_jacoco() {
    let words = [
        "--seeds",
        "10",
        "--",
        "mvn",
        "-Pcrowded",
        "-Dtest=*Test,!TroubleTest",
        "test",
    ];
    let report = examine(&project("crowded", "maven"), &words);
    assert_eq!(rightly_blamed(&report).len(), 12);
    assert!(
        report["tests"].as_array().unwrap()[12..]
            .iter()
            .all(|test| test["outcome"] == "independent")
    );
}

#[test]
#[ignore = "make real-cases"]
fn modules_with_junit_4_reruns_test_ng_and_failsafe() {
    let folder = root().join("build/real-suites/modules");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    run(Command::new("cp")
        .arg("-rT")
        .arg(root().join("java/real-cases/modules"))
        .arg(&folder))
    .success();
    let report = examine(&folder, &["--seeds", "5", "--", "mvn", "verify"]);
    let (dependent, others) = report["tests"].as_array().unwrap().split_at(2);
    assert_eq!(
        Vec::from_iter(others.iter().map(|test| &test["outcome"])),
        ["independent"; 3]
    );
    for (test, (module, class)) in dependent
        .iter()
        .zip([("new", "ShelfIT$Book"), ("old", "QueueTest$Customer")])
    {
        assert_eq!(
            [&test["module"], &test["culprits"][0]["class"]],
            [module, class]
        );
        assert!(replay(test, &folder).contains("Failures: 1"), "{test:#}");
    }
}

/// Gradle with a home of its own, so that every daemon in it is a test's.
struct Gradle {
    folder: PathBuf,
    words: [String; 3],
}

impl Gradle {
    fn in_project(name: &str) -> Gradle {
        let path = |name: &str| root().join(".cache").join(name).display().to_string();
        let words = [
            path("gradle/bin/gradle"),
            "-g".to_owned(),
            path("gradle-home"),
        ];
        let gradle = Gradle {
            folder: project(name, "gradle"),
            words,
        };
        gradle.ask(&["--stop"]);
        gradle
    }

    fn with<'w>(&'w self, more: &[&'w str]) -> Vec<&'w str> {
        self.words
            .iter()
            .map(String::as_str)
            .chain(more.iter().copied())
            .collect()
    }

    fn ask(&self, more: &[&str]) -> String {
        run(Command::new(&self.words[0])
            .args(&self.with(more)[1..])
            .current_dir(&self.folder))
        .stdout
    }

    fn has_daemon(&self) -> bool {
        let status = self.ask(&["--status"]);
        status.contains("IDLE") || status.contains("BUSY")
    }
}

impl Drop for Gradle {
    fn drop(&mut self) {
        self.ask(&["--stop"]);
    }
}

#[test]
#[ignore = "make real-cases"]
fn gradle() {
    let gradle = Gradle::in_project("gradle");
    let report = bisect(&gradle.folder, &gradle.with(&["test"]));
    assert!(!gradle.has_daemon());
    assert!(replay(lists_roles(&report), &gradle.folder).contains("1 test completed, 1 failed"));
    assert!(!gradle.has_daemon());
}

#[test]
#[ignore = "make real-cases"]
fn the_users_warm_daemon_with_tests_that_are_up_to_date() {
    let gradle = Gradle::in_project("warm");
    let by_status = |seeds: &str, test: &str| {
        let mut bisect = idhash();
        bisect
            .args(["bisect", "--seeds", seeds, "--"])
            .args(gradle.with(&["test", "--tests", test]));
        timed(&mut bisect, &gradle.folder).0
    };
    let passes = |test: &&str| {
        gradle
            .ask(&["test", "--tests", test])
            .contains("BUILD SUCCESSFUL")
    };
    let tests = [
        "*.picksShard",
        "*.listsRoles",
        "*.prefersJson",
        "*.callsListeners",
        "*.listsRates",
        "*.printsReceipt",
    ];
    let text = by_status("20", tests.into_iter().find(passes).unwrap());
    assert!(
        text.contains("Verdict: dependent") && text.contains("(Shop.java:"),
        "{text}"
    );
    let text = by_status("1", "*.countsRoles");
    assert!(
        text.contains("Verdict: independent") && gradle.has_daemon(),
        "{text}"
    );
}

#[test]
#[ignore = "make real-cases"]
fn nondex() {
    let folder = project("nondex", "maven");
    let goal = |goal: &str| {
        let mut maven = Command::new("timeout");
        timed(
            maven.args([
                "1800",
                "mvn",
                "-B",
                "-DnondexRuns=20",
                &format!("{NONDEX}:{goal}"),
            ]),
            &folder,
        )
    };
    let (log, time) = goal("nondex");
    let summary = log.split_once("Across all seeds:").expect(&log).1;
    let named = Vec::from_iter(
        summary
            .lines()
            .filter_map(|line| line.strip_prefix("[INFO] shop.")),
    );
    println!("NonDex names {} tests in {time}: {named:#?}", named.len());
    let (log, time) = goal("debug");
    fs::write(folder.join("debug.log"), &log).unwrap();
    println!("NonDex's debug takes {time}, and says:");
    for execution in fs::read_dir(folder.join(".nondex")).unwrap() {
        let found = fs::read_to_string(execution.unwrap().path().join("debug")).unwrap_or_default();
        found
            .lines()
            .filter(|line| line.contains("shop."))
            .take(2)
            .for_each(|line| println!("  {line}"));
    }
}
