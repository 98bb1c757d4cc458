//! `diff`, and `report` on a saved census, against a heap whose growth is known.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

/// Censuses of `Store`, before and after it grows.
pub static CENSUSES: LazyLock<[Value; 2]> = LazyLock::new(|| {
    let mut jvm = Running::ready(newest_jdk().java("dumps").arg("Store"));
    let census = |jvm: &Running| {
        run(idhash().args(["census", &jvm.pid(), "--live", "--format=json"]))
            .success()
            .json()
    };
    let before = census(&jvm);
    jvm.send("grow");
    jvm.wait_for("done");
    [before, census(&jvm)]
});

/// Runs a command on reports, which it saves first.
pub fn with_saved(command: &str, reports: &[&Value], flags: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let save = |(number, report): (usize, &&Value)| {
        let file = folder.path().join(format!("{number}.json"));
        fs::write(&file, report.to_string()).map(|()| file).unwrap()
    };
    run(idhash()
        .arg(command)
        .args(reports.iter().enumerate().map(save))
        .args(flags))
}

pub fn sample_report() -> Value {
    with_saved("diff", &CENSUSES.each_ref(), &["--format=json"])
        .success()
        .json()
}

fn released_census() -> Value {
    read_json(&root().join(Path::new("tests/released/46467d4/census.json")))
}

fn column(report: &Value, key: &str) -> Vec<Value> {
    report["classes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|class| class[key].clone())
        .collect()
}

#[test]
fn growth_is_listed_by_class_and_loader_with_the_largest_first() {
    let diff = sample_report();
    let change = |name| {
        ["instances", "bytes", "hashed"].map(|key| &one_with(&diff["classes"], "name", name)[key])
    };
    assert_eq!(change("Store$Receipt"), [5000, 80_000, 70]);
    assert_eq!(change("Store$Coupon")[0], -100);
    assert!(all_with(&diff["classes"], "name", "Store$Book").is_empty());
    assert_eq!(
        one_with(&diff["classes"], "name", "Store$Plugin")["instances"],
        4
    );
    let new_loader = &one_with(&diff["classes"], "name", "Store$Plugin")["loader"];
    assert_eq!(new_loader["class"], "Store$PluginLoader");
    assert_ne!(
        new_loader,
        &one_with(&CENSUSES[0]["classes"], "name", "Store$Plugin")["loader"]
    );
    assert!(column(&diff, "bytes").is_sorted_by(|a, b| a.as_i64() >= b.as_i64()));
    assert!(
        diff["seconds"].as_f64().unwrap() > 0.0 && diff["notes"] == json!([]),
        "{diff:#}"
    );

    let text = with_saved(
        "diff",
        &CENSUSES.each_ref(),
        &["--class", "store$", "--top", "1"],
    )
    .success()
    .stdout;
    let row = text
        .lines()
        .find(|line| line.contains("Store$"))
        .unwrap()
        .split_whitespace()
        .collect::<Vec<_>>();
    assert_eq!(
        row,
        [
            "+80,000",
            "+5,000",
            "+70",
            "80,000",
            "5,000",
            "Store$Receipt"
        ]
    );
    assert!(!text.contains("Coupon"), "{text}");
    let [old, new] = CENSUSES.each_ref();
    assert!(
        with_saved("diff", &[new, old], &[])
            .success()
            .stdout
            .contains("The first census is the later one")
    );
}

#[test]
fn a_released_census_is_compared_by_name_and_its_missing_classes_are_not_called_new() {
    let old = released_census();
    let diff = with_saved("diff", &[&old, &CENSUSES[1]], &["--format=json"])
        .success()
        .json();
    let strings = |report: &Value| {
        one_with(&report["classes"], "name", "java.lang.String")["instances"]
            .as_i64()
            .unwrap()
    };
    assert_eq!(strings(&diff), strings(&CENSUSES[1]) - strings(&old));
    assert_eq!(
        one_with(&diff["classes"], "name", "Heap$Plain")["instances"],
        -30_000
    );
    assert!(
        all_with(&diff["classes"], "name", "Store$Receipt").is_empty() && diff["seconds"].is_null()
    );
    assert!(
        diff["notes"].to_string().contains("saved with --top"),
        "{}",
        diff["notes"]
    );
}

#[test]
fn report_sorts_filters_and_cuts_a_saved_census() {
    let select = |report, flags: &[&str]| {
        column(
            &with_saved("report", &[report], &[flags, &["--format=json"]].concat())
                .success()
                .json(),
            "name",
        )
    };
    let flags = ["--class", "Store$*", "--sort", "instances", "--top", "2"];
    assert_eq!(
        select(&CENSUSES[1], &flags),
        ["Store$Receipt", "Store$Item"]
    );
    let released = released_census();
    assert_eq!(
        select(&released, &["--sort=hashed", "--top=1"]),
        ["Heap$Tagged"]
    );
    assert_eq!(select(&released, &[]), column(&released, "name"));

    let decoded = run(idhash().args(["decode", "0x1", "--jdk=17", "--format=json"]))
        .success()
        .json();
    assert!(
        with_saved("report", &[&decoded], &["--top=1"])
            .exits(2)
            .stderr
            .contains("holds no census")
    );
    assert!(
        with_saved("diff", &[&released, &decoded], &[])
            .exits(2)
            .stderr
            .contains("1.json is a report that holds no")
    );
}

#[test]
fn the_unused_ends_of_allocation_buffers_are_no_growth() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let flags = [
            "-XX:+UseSerialGC",
            "-Xms256m",
            "-XX:-ResizeTLAB",
            "-XX:TLABSize=8m",
            "Store",
        ];
        let mut jvm = Running::ready(jdk.java("dumps").args(flags));
        // Its collection leaves no thread with a buffer.
        live_histogram(jdk, &jvm);
        let collected = jvm.ask("census", &[]).success().json();
        jvm.send("grow");
        jvm.wait_for("done");
        let after = jvm.ask("census", &[]).success().json();
        let bytes = |census: &Value| number(&census["totals"]["bytes"]);
        assert!(
            bytes(&after) > bytes(&collected) + (7 << 20),
            "{} {}",
            collected["totals"],
            after["totals"]
        );

        let diff = with_saved("diff", &[&collected, &after], &["--format=json"])
            .success()
            .json();
        assert!(
            (80_000..2 << 20).contains(&diff["totals"]["bytes"].as_i64().unwrap()),
            "{}",
            diff["totals"]
        );
        assert!(
            column(&diff, "bytes")[0].as_i64() < Some(1 << 20),
            "{}",
            diff["classes"][0]
        );
    }
}
