//! Each remedy of `bisect`, applied to the fault that it is given for.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::*;

const JACKSON: [&str; 3] = [
    "com.fasterxml.jackson.core:jackson-databind:2.13.3",
    "com.fasterxml.jackson.core:jackson-core:2.13.3",
    "com.fasterxml.jackson.core:jackson-annotations:2.13.3",
];

/// By the name of a faulty test: its line, and some words of its remedy.
fn faults() -> BTreeMap<String, (u64, String)> {
    let source =
        fs::read_to_string(root().join("java/fixtures/remedies11/RemedyTest.java")).unwrap();
    let fault = |(line, number): (&str, u64)| {
        let (test, remedy) = line.split_once("; // ")?.1.split_once(": ")?;
        Some((format!("{test}()"), (number, remedy.to_owned())))
    };
    source.lines().zip(1..).filter_map(fault).collect()
}

fn examine(options: &[&str], status: i32) -> Vec<Value> {
    let (jdk, folder) = (newest_jdk(), tempfile::tempdir().unwrap());
    let (junit, jackson) = (maven_jars(&[JUNIT]), maven_jars(&JACKSON));
    let classes = jdk.fixtures_against("remedies11", &format!("{junit}:{jackson}"));
    let mut bisect = idhash();
    bisect
        .args(["bisect", "--shuffle", "all", "--format", "json"])
        .args(options)
        .arg("--")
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
    bisect.args([
        "-cp",
        &format!("{}:{jackson}", classes.display()),
        "-e",
        "junit-jupiter",
        "-c",
        "RemedyTest",
    ]);
    let report = run(bisect.current_dir(&folder)).exits(status).json();
    report["tests"].as_array().unwrap().clone()
}

#[test]
fn every_fault_shows_within_four_seeds_and_no_mended_test_fails() {
    if newest_jdk().release < 11 {
        return say_skipped("the suite needs JDK 11");
    }
    let faults = faults();
    for test in examine(&["--seeds", "3", "--no-explain"], 2) {
        let is_faulty = faults.contains_key(test["name"].as_str().unwrap());
        assert_eq!(
            test["outcome"],
            if is_faulty {
                "undecided"
            } else {
                "independent"
            },
            "{test:#}"
        );
    }
}

#[test]
#[ignore = "make real-cases"]
fn each_fault_gets_its_own_line_and_the_remedy_that_mends_it() {
    let (mut faults, mut wrong) = (faults(), Vec::new());
    for test in examine(&[], 1) {
        let name = test["name"].as_str().unwrap();
        let culprit = &test["culprits"][0];
        let is_right = match faults.remove(name) {
            None => test["outcome"] == "independent",
            Some((line, remedy)) => {
                test["latent"] == name.starts_with("latent")
                    && culprit["stacks"][0]["own_site"]["line"] == line
                    && culprit["remedy"]
                        .as_str()
                        .is_some_and(|it| it.contains(&remedy))
            }
        };
        if !is_right {
            wrong.push(test);
        }
    }
    assert!(wrong.is_empty(), "{:#}", Value::from(wrong));
    assert!(faults.is_empty(), "{faults:?}");
}
