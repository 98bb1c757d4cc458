//! `idhash decode`, on words that real JVMs wrote, and the output options that all commands share.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Finished, idhash, run, vectors};

fn decode(arguments: &str) -> Finished {
    run(idhash().arg("decode").args(arguments.split(' ')))
}

#[test]
fn every_recorded_mark_word_is_decoded() {
    let rows = vectors("mark-words.tsv");
    assert!(rows.len() > 1000);
    for row in rows {
        let decode = |more: &[&str]| {
            let mut command = idhash();
            command.args([
                "decode",
                &row["word"],
                "--jdk",
                &row["jdk"],
                "--bits",
                &row["bits"],
                "--format",
                "json",
            ]);
            run(command.args(["--flags", &row["flags"]]).args(more))
                .success()
                .json()
        };
        let mut report = decode(&[]);
        assert_eq!(
            report["header"]["state"],
            row["state"].trim_end_matches("-table"),
            "{row:?}"
        );
        if !row["displaced"].is_empty() {
            assert!(
                report["header"]["hash"].is_null() && report["header"]["unknown"].is_string(),
                "{row:?}"
            );
            report = decode(&["--displaced", &row["displaced"]]);
        }
        let header = &report["header"];
        let number = |column: &str| row[column].parse::<u32>().map_or(Value::Null, Value::from);
        if ["marked", "inflating"].contains(&row["state"].as_str()) {
            assert!(
                header["hash"].is_null()
                    && header["age"].is_null()
                    && header["unknown"].is_string(),
                "{row:?}"
            );
        } else {
            assert_eq!(header["hash"], number("hash"), "{row:?}");
            assert!(
                row["age"].is_empty() || header["age"] == number("age"),
                "{row:?}"
            );
        }
        assert!(
            !report["notes"].to_string().contains("check --jdk"),
            "a real word raises no doubt: {row:?}"
        );
        let widths = report["fields"]
            .as_array()
            .unwrap()
            .iter()
            .map(|field| field["width"].as_u64().unwrap());
        assert_eq!(widths.sum::<u64>().to_string(), row["bits"], "{row:?}");
    }
}

#[test]
fn a_word_from_another_release_raises_a_doubt() {
    let text = decode("0x001751d7a4f8e001 --jdk 25").success().stdout;
    assert!(
        text.contains("Bits 42 to 63 are unused here, but not zero"),
        "{text}"
    );
    let value_object = |jdk| {
        decode(&format!("0x0017500000000081 --jdk {jdk}"))
            .success()
            .stdout
    };
    assert!(
        value_object(27).contains("Bits 7 to 10 are unused")
            && !value_object(28).contains("check --jdk")
    );
}

#[test]
fn art_words_name_their_owner_and_hash() {
    let thin = decode("0x00020011 --art --format json").success().json();
    assert_eq!(
        json!([
            thin["header"]["state"],
            thin["header"]["owner"]["id"],
            thin["recursions"]
        ]),
        json!(["thin", 17, 2])
    );
    let hashed = decode("0x9abcdef1 --art --format json").success().json();
    assert_eq!(
        json!([hashed["header"]["state"], hashed["header"]["hash"]]),
        json!(["hashed", 0x0abc_def1])
    );
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (arguments, cause) in [
        ("0x1", "--jdk"),
        ("0x1 --jdk 7", "from 8 up"),
        ("0x1 --jdk 17 --art", "--art"),
        ("0xZZ --jdk 17", "not a word"),
        ("0x100000001 --art", "32 bits"),
        (
            "0x1 --jdk 17 --flags=-XX:+UseCompactObjectHeaders",
            "came with JDK 24",
        ),
        ("0x1 --jdk 17 --displaced 0x1", "points at no header"),
        ("0x1 --jdk 17 --format pprof", "choose --format text"),
        (
            "0x1 --jdk 17 -o /no/such/folder/word.json",
            "cannot write /no/such/folder/word.json",
        ),
    ] {
        let refused = decode(arguments).exits(2);
        assert!(
            refused.stderr.contains(cause) && refused.stdout.is_empty(),
            "{refused:#?}"
        );
    }
}

#[test]
fn the_extension_selects_the_format_and_a_failure_keeps_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("word.JSON");
    let decode = |word| {
        run(idhash()
            .args(["decode", word, "--jdk", "17", "-o"])
            .arg(&file))
    };
    decode("nonsense").exits(2);
    assert!(!file.exists());
    assert_eq!(decode("0x1").success().stdout, "");
    decode("nonsense").exits(2);
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap()["kind"],
        "decode"
    );
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = idhash()
        .args(["decode", "1", "--jdk", "17"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}
