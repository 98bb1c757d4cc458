//! Saved reports: `idhash report`, the published schema, and the formats of stacks.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{Finished, Running, agent, has_tool, idhash, newest_jdk, root, run};

/// A name that would run, draw or clear the screen wherever it did not stay text.
pub const MARKUP: &str =
    "</title></script><img src=x onerror=\"document.title='ran'\">&lt;'\x1b[2J\n;";

/// A real report of each kind, and of each part that a kind can have.
pub static REAL: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let jdk = newest_jdk();
    let ask = |command: &mut Command| run(command.args(["--format", "json"])).success().json();
    let observe = |options: &str| {
        let finished = run(jdk
            .java("hashes")
            .arg(agent(options))
            .args(["Hashes", "300"]))
        .success();
        serde_json::from_str(&finished.stderr).unwrap()
    };
    let mut identify = Running::start(idhash().args(["identify", "--format", "json"]));
    identify.send("java.lang.Object@69663380");
    let zoo = Running::ready(jdk.java("heap").arg("Zoo"));
    let bank = Running::ready(jdk.java("incidents").arg("Bank"));
    let order = zoo
        .printed()
        .lines()
        .find_map(|line| line.strip_prefix("order "))
        .unwrap();
    let [growth, retained] = crate::retained::sample_reports();
    vec![
        observe("format=json,stacks=all"),
        observe("format=json,seed=1,collide=Hashes$Plain,census"),
        ask(idhash().args(["decode", "0x7fd7acbfe8b8", "--jdk", "8"])),
        identify.finish().json(),
        crate::bisect::sample_report(),
        ask(idhash().args(["census", &zoo.pid(), "--top", "50"])),
        crate::diff::sample_report(),
        crate::heap_dumps::sample_report(),
        ask(idhash().args(["find", &zoo.pid(), order])),
        ask(idhash().args(["find", &zoo.pid(), "--class", "java.lang.Thread"])),
        ask(idhash().args(["locks", &zoo.pid()])),
        ask(idhash().args(["locks", &bank.pid()])),
        ask(idhash()
            .args(["layout", "String", "int[100]", "--estimates", "--java"])
            .arg(&jdk.home)),
        crate::contention::sample_report(),
        ask(idhash().arg("ps")),
        retained,
        growth,
    ]
});

pub fn real(kind: &str) -> Value {
    REAL.iter()
        .find(|report| report["kind"] == kind)
        .unwrap()
        .clone()
}

pub fn render(report: impl ToString, format: &str) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, report.to_string()).unwrap();
    run(idhash()
        .arg("report")
        .arg(file.path())
        .args(["--format", format]))
}

/// The report with [`MARKUP`] in every string that is free text.
pub fn with_markup(value: &Value) -> Value {
    const FIXED: &[&str] = &[
        "kind",
        "doing",
        "state",
        "event",
        "locking",
        "generator",
        "outcome",
        "purpose",
        "source",
        "via",
        "reachability",
        "owner",
    ];
    match value {
        Value::String(text) if !text.starts_with("0x") => format!("{text}{MARKUP}").into(),
        Value::Array(items) => items.iter().map(with_markup).collect(),
        Value::Object(members) => {
            let member = |(key, value): (&String, &Value)| {
                (
                    key.clone(),
                    if FIXED.contains(&key.as_str()) {
                        value.clone()
                    } else {
                        with_markup(value)
                    },
                )
            };
            Value::Object(members.iter().map(member).collect())
        }
        _ => value.clone(),
    }
}

#[test]
fn real_reports_of_every_kind_follow_the_published_schema() {
    let file = root().join("docs/report.schema.json");
    let mut schemas = boon::Schemas::new();
    let schema = boon::Compiler::new()
        .compile(file.to_str().unwrap(), &mut schemas)
        .unwrap();
    for report in REAL.iter() {
        schemas
            .validate(report, schema)
            .unwrap_or_else(|error| panic!("{error:#}"));
    }
    let mut broken = real("run");
    broken["samples"][0]["header"]["word"] = json!("1");
    assert!(schemas.validate(&broken, schema).is_err());
}

#[test]
fn a_saved_report_is_read_back_whole() {
    for report in REAL.iter() {
        assert_eq!(&render(report, "json").success().json(), report);
    }
}

#[test]
fn names_cannot_steer_a_terminal() {
    for report in REAL.iter() {
        let text = render(with_markup(report), "text").success().stdout;
        assert!(
            text.contains("\\u{1b}[2J") && !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text}"
        );
    }
}

#[test]
fn the_report_of_a_run_fits_on_a_screen() {
    let mut report = real("run");
    (report["stacks"], report["stack_recording"]) = (json!([]), Value::Null);
    let text = render(&report, "text").success().stdout;
    assert!(
        text.lines().count() <= 45 && text.lines().all(|line| line.len() <= 132),
        "{text}"
    );
    let sample = report["samples"][0]["header"]["word"].as_str().unwrap();
    for expected in [
        "hash:31",
        "strategy 5 (xorshift), as -XX:hashCode=5",
        "0 Park-Miller",
        "Hashes$Plain",
        sample,
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }

    report["hashes"]["identified"] = json!(3);
    report["hashes"]["mismatched"] = json!(1);
    let text = render(&report, "text").success().stdout;
    assert!(
        text.contains("MISMATCH") && text.contains("3 (sequence), BUT the flag is -XX:hashCode=5"),
        "{text}"
    );
}

#[test]
fn a_file_that_is_no_whole_report_is_refused_with_the_cause() {
    let whole = serde_json::to_string_pretty(&real("run")).unwrap();
    for (text, cause) in [
        (whole[..whole.len() / 2].to_owned(), "is truncated"),
        (whole[..whole.len() - 1].to_owned(), "is truncated"),
        (String::new(), "is empty"),
        (
            r#"{"schema": 2, "kind": "unheard-of"}"#.to_owned(),
            "newer schema 2",
        ),
        (whole.repeat(2), "more than one report"),
        (
            whole.replacen("\"assigned\"", "\"other\"", 1),
            "missing field `assigned`",
        ),
        ("idhash run: App".to_owned(), "not an idhash report in JSON"),
        ("[".repeat(100_000), "not an idhash report in JSON"),
    ] {
        let refused = render(text, "html").exits(2);
        assert!(
            refused.stderr.contains(cause) && refused.stdout.is_empty(),
            "{refused:#?}"
        );
    }
    assert!(
        render(real("decode"), "collapsed")
            .exits(2)
            .stderr
            .contains("holds no stacks")
    );
    render(format!("\u{feff}{}", whole.replace('\n', "\r\n")), "text").success();
}

#[test]
fn collapsed_stacks_run_from_main_to_the_class() {
    let folded = render(real("run"), "collapsed").success().stdout;
    let line = folded
        .lines()
        .find(|line| line.ends_with(";Hashes$Plain 300"))
        .unwrap_or_else(|| panic!("{folded}"));
    assert!(line.starts_with("Hashes.main:"), "{line}");
    let marked = render(with_markup(&real("run")), "collapsed")
        .success()
        .stdout;
    assert_eq!(
        marked.matches([';', '\n']).count(),
        folded.matches([';', '\n']).count()
    );
}

#[test]
fn go_tool_pprof_opens_a_profile() {
    if !has_tool("go") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("run.json"), real("run").to_string()).unwrap();
    run(idhash()
        .args(["report", "run.json", "-o", "run.pprof"])
        .current_dir(&folder))
    .success();
    let top = run(Command::new("go")
        .args(["tool", "pprof", "-top", "-lines", "run.pprof"])
        .current_dir(&folder));
    let top = top.success().stdout;
    assert!(
        top.lines()
            .any(|line| line.trim().starts_with("300 ") && line.ends_with(" Hashes$Plain")),
        "{top}"
    );
    assert!(top.contains("Hashes.main Hashes.java:"), "{top}");
}

#[test]
fn completions_and_the_manual_page_know_the_commands() {
    for arguments in [
        &["completions", "bash"][..],
        &["completions", "Zsh"],
        &["completions", "fish"],
        &["man"],
    ] {
        let text = run(idhash().args(arguments)).success().stdout;
        assert!(
            ["identify", "displaced"]
                .iter()
                .all(|word| text.contains(word)),
            "{arguments:?}"
        );
    }
}
