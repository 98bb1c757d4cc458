//! Today's product with what release 46467d4 left behind: saved reports, scripts, programs, and agents that are loaded.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::report::render;
use crate::support::*;

fn released(name: &str) -> PathBuf {
    root().join("tests/released/46467d4").join(name)
}

/// The first place at which `newer` lacks or changes something of `older`. It may have more members.
fn first_loss(older: &Value, newer: &Value) -> Option<String> {
    match (older, newer) {
        (Value::Object(members), Value::Object(now)) => members.iter().find_map(|(name, old)| {
            now.get(name).map_or(Some(String::new()), |new| first_loss(old, new)).map(|rest| format!(".{name}{rest}"))
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).find_map(|(old, new)| first_loss(old, new))
        }
        _ => (older != newer).then(|| format!(": {older} became {newer}")),
    }
}

#[test]
fn every_saved_report_opens_whole_in_every_format() {
    let files = fs::read_dir(released("")).unwrap().map(|entry| entry.unwrap().path());
    let reports: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    assert_eq!(reports.len(), 12);
    for path in reports {
        let saved = read_json(&path);
        assert_eq!(first_loss(&saved, &render(&saved, "json").success().json()), None, "{path:?}");
        let main = saved["vm"]["main"].as_str().unwrap_or_default();
        let [text, html] = ["text", "html"].map(|format| render(&saved, format).success().stdout);
        assert!(text.lines().count() > 1 && text.contains(main) && html.contains("</html>"), "{path:?}\n{text}");
    }
}

#[test]
fn every_flag_is_still_taken() {
    let flags = fs::read_to_string(released("flags.tsv")).unwrap();
    for (command, flag) in flags.lines().map(|line| line.split_once('\t').unwrap()) {
        let help = run(idhash().args([command, "--help"])).success().stdout;
        assert!(help.split([' ', '[', '=', '\n']).any(|word| word == flag), "{command} has no {flag}");
    }
}

#[test]
fn every_public_java_member_is_still_there() {
    let listing = fs::read_to_string(released("java-api.txt")).unwrap();
    let words = listing.lines().filter(|line| !line.starts_with(' ')).flat_map(|line| line.split(' '));
    let classes: Vec<&str> = words.filter(|word| word.starts_with("idhash.")).collect();
    let jars = format!("{}:{}", built("idhash.jar").display(), built("idhash-junit.jar").display());
    let now = run(newest_jdk().tool("javap").args(["-cp", &jars]).args(classes)).success().stdout;
    for line in listing.lines() {
        assert!(now.lines().any(|present| present == line), "{line} is gone");
    }
}

/// The commands that need an agent, with the flags that their recorded requests were made with.
const COMMANDS: [(&str, &[&str]); 4] = [
    ("watch", &["-d", "1"]),
    ("census", &["--live", "--top", "10000"]),
    ("find", &["0x1", "--via=agent"]),
    ("locks", &["--via=agent"]),
];

/// Each file holds a real conversation with the released agent: its greeting, the request, and its replies.
#[test]
fn the_released_agents_replies_are_understood_or_the_agent_is_named() {
    if !has_tool("perl") {
        return;
    }
    for (command, flags) in COMMANDS {
        let recording = fs::read_to_string(released(&format!("wire/{command}.jsonl"))).unwrap();
        let mut lines: Vec<&str> = recording.lines().collect();
        let request: Value = serde_json::from_str(lines.remove(1)).unwrap();
        let mut jvm = jvm_with_a_mock_agent(&(lines.join("\n") + "\n"));
        let finished = run(idhash().args([command, &jvm.pid(), "--format", "json"]).args(flags));
        if is_refused_as_older(command, &finished) {
            continue;
        }
        assert!(matches!(finished.code, Some(0 | 1)), "{finished:#?}");
        // The released agent passes over members that it does not know.
        assert_eq!(first_loss(&request, &serde_json::from_str(&jvm.wait_for("request")).unwrap()), None, "{command}");
        let reply: Value = serde_json::from_str(lines.last().unwrap()).unwrap();
        let key = if command == "census" {
            "totals"
        } else if command == "watch" {
            "hashes"
        } else {
            "found"
        };
        assert_eq!(first_loss(&reply["done"][key], &finished.json()[key]), None, "{command}");
    }
}

/// `watch` and `census` must work. The others may have come to need more of an agent.
fn is_refused_as_older(command: &str, finished: &Finished) -> bool {
    let is_named = finished.stderr.contains("older agent, of idhash 0.1.0") && finished.stderr.contains("restart");
    ["find", "locks"].contains(&command) && finished.code == Some(3) && is_named
}

#[test]
#[ignore = "`make test-released` builds the release, and runs this"]
fn the_released_agent_and_jar_work_with_todays() {
    let build = PathBuf::from(std::env::var_os("IDHASH_RELEASED").unwrap());
    let old_agent = format!("-agentpath:{}=quiet", build.join("libidhash.so").display());
    for jdk in jdks() {
        let jvm = jdk.target(&[&old_agent]);
        for (command, flags) in COMMANDS {
            let finished = run(idhash().args([command, &jvm.pid(), "--format", "json"]).args(flags));
            assert!(is_refused_as_older(command, &finished) || finished.json()["vm"]["main"] == "Target");
        }
        jvm.ends_undisturbed();

        let choices = |jar: &Path, agent: &str| -> Command {
            let classes = jdk.fixtures_against("api", built("idhash.jar").to_str().unwrap());
            let mut java = jdk.tool("java");
            java.args([agent, "-cp", &format!("{}:{}", jar.display(), classes.display()), "Choices"]);
            java
        };
        let expected = run(&mut choices(&build.join("idhash.jar"), &old_agent)).success().stdout;
        assert_eq!(run(&mut choices(&build.join("idhash.jar"), &agent("quiet"))).success().stdout, expected);
        let mixed = run(&mut choices(&built("idhash.jar"), &old_agent));
        assert!(mixed.stdout == expected || mixed.stderr.contains("use the jar of the same release"), "{mixed:?}");
    }
}
