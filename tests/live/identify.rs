//! `idhash identify`, on hashes that real JVMs made.

use std::collections::HashMap;
use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Finished, Running, idhash, jdks, run, vectors};

fn identify(text: &str, format: &str) -> Finished {
    let mut running = Running::start(idhash().args(["identify", "--format", format]));
    running.send(text);
    running.finish()
}

#[test]
fn every_recorded_stream_is_named_and_continued() {
    let rows = vectors("hash-streams.tsv");
    assert_eq!(rows.len(), 89 * 40);
    for stream in rows.chunks(40) {
        let strategy = stream[0]["strategy"]
            .parse::<u8>()
            .map_or(5, |flag| flag.min(5));
        let check = |rows: &[&HashMap<String, String>],
                     columns: &[&str],
                     next: &[HashMap<String, String>]| {
            let line = |row: &&HashMap<String, String>| {
                columns
                    .iter()
                    .map(|&it| format!("{} ", row[it]))
                    .collect::<String>()
            };
            let report = identify(
                &rows.iter().map(line).collect::<Vec<_>>().join("\n"),
                "json",
            )
            .json();
            let context = format!("{columns:?} of {:?}: {report}", stream[0]);
            assert_eq!(
                json!([report["generator"], report["strategy"]]),
                json!(["hotspot", strategy]),
                "{context}"
            );
            assert_eq!(report["explained"], rows.len(), "{context}");
            let predicted: Vec<String> = report["next"]
                .as_array()
                .unwrap()
                .iter()
                .map(Value::to_string)
                .collect();
            match strategy {
                1 | 4 => assert!(predicted.is_empty(), "{context}"),
                _ => assert!(
                    predicted.len() == 10
                        && next
                            .iter()
                            .zip(predicted)
                            .all(|(row, it)| row["hash"] == it),
                    "{context}"
                ),
            }
        };
        let all: Vec<_> = stream.iter().collect();
        let with_gaps: Vec<_> = [0, 1, 3, 4, 5, 9, 10, 12, 15, 16, 17, 21, 22, 24, 29]
            .map(|index| all[index])
            .to_vec();
        check(&all[..30], &["hash", "address"], &stream[30..]);
        check(&with_gaps, &["hash", "address"], &stream[30..]);
        check(&all, &["hash"], &[]);
    }
}

#[test]
fn a_single_hash_is_placed_in_the_main_threads_stream() {
    let text = identify("java.lang.Object@69663380", "text")
        .success()
        .stdout;
    assert!(
        text.contains("strategy 5") && text.contains("@69663380 is hash number 316 "),
        "{text}"
    );
}

#[test]
fn a_worker_threads_log_predicts_its_next_hashes() {
    for jdk in jdks() {
        let printed = run(jdk.java("identify").arg("Log")).success().stdout;
        let (log, next) = printed.split_once("next ").unwrap();
        let report = identify(log, "json").success().json();
        assert_eq!(
            report["next"],
            serde_json::from_str::<Value>(next).unwrap(),
            "{log}"
        );
        assert_eq!(
            (&report["strategy"], &report["main_thread"]),
            (&json!(5), &Value::Null)
        );
    }
}

#[test]
fn too_few_hashes_or_no_fit_is_a_finding() {
    let few = identify("123456789\n987654321", "json").exits(1).json();
    assert!(few["verdict"].as_str().unwrap().starts_with("Too few") && few["generator"].is_null());
    let primes =
        "15485863 32452843 49979687 67867967 86028121 104395301 122949823 141650939 160481183";
    assert!(
        identify(primes, "text")
            .exits(1)
            .stdout
            .starts_with("No known generator")
    );
}

#[test]
fn input_that_cannot_be_used_is_refused() {
    assert!(
        identify("no hashes here", "text")
            .exits(2)
            .stderr
            .contains("found no hash")
    );
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("huge.log");
    assert!(
        run(idhash().arg("identify").arg(&log))
            .exits(2)
            .stderr
            .contains("cannot read")
    );
    File::create(&log).unwrap().set_len(1 << 32).unwrap();
    assert!(
        run(idhash().arg("identify").arg(&log))
            .exits(2)
            .stderr
            .contains("larger than 256.0 MiB")
    );
}
