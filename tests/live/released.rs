//! Today's product with what earlier releases left behind: saved reports, scripts and programs.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::report::render;
use crate::support::*;

/// The file of this name of each release.
fn released(name: &str) -> [PathBuf; 2] {
    ["46467d4", "a7cea98"].map(|commit| root().join("tests/released").join(commit).join(name))
}

fn released_text(name: &str) -> String {
    released(name)
        .map(|file| fs::read_to_string(file).unwrap())
        .concat()
}

/// The first place at which `newer` lacks or changes something of `older`. It may have more members.
fn first_loss(older: &Value, newer: &Value) -> Option<String> {
    match (older, newer) {
        (Value::Object(members), Value::Object(now)) => members.iter().find_map(|(name, old)| {
            now.get(name)
                .map_or(Some(String::new()), |new| first_loss(old, new))
                .map(|rest| format!(".{name}{rest}"))
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .find_map(|(old, new)| first_loss(old, new)),
        _ => (older != newer).then(|| format!(": {older} became {newer}")),
    }
}

#[test]
fn every_saved_report_opens_whole_in_every_format() {
    let files = released("")
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path());
    let reports: Vec<PathBuf> = files
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .collect();
    assert_eq!(reports.len(), 22);
    for path in reports {
        let saved = read_json(&path);
        assert_eq!(
            first_loss(&saved, &render(&saved, "json").success().json()),
            None,
            "{path:?}"
        );
        let main = saved["vm"]["main"].as_str().unwrap_or_default();
        let [text, html] = ["text", "html"].map(|format| render(&saved, format).success().stdout);
        assert!(
            text.lines().count() > 1 && text.contains(main) && html.contains("</html>"),
            "{path:?}\n{text}"
        );
    }
}

#[test]
fn every_flag_is_still_taken() {
    let flags = released_text("flags.tsv");
    for (command, flag) in flags.lines().map(|line| line.split_once('\t').unwrap()) {
        let help = run(idhash().args([command, "--help"])).success().stdout;
        assert!(
            help.split([' ', '[', '=', '\n']).any(|word| word == flag),
            "{command} has no {flag}"
        );
    }
}

#[test]
fn every_public_java_member_is_still_there() {
    let listing = released_text("java-api.txt");
    let words = listing
        .lines()
        .filter(|line| !line.starts_with(' '))
        .flat_map(|line| line.split(' '));
    let classes: Vec<&str> = words.filter(|word| word.starts_with("idhash.")).collect();
    let jars = format!(
        "{}:{}",
        built("idhash.jar").display(),
        built("idhash-junit.jar").display()
    );
    let now = run(newest_jdk()
        .tool("javap")
        .args(["-cp", &jars])
        .args(classes))
    .success()
    .stdout;
    for line in listing.lines() {
        assert!(now.lines().any(|present| present == line), "{line} is gone");
    }
}
