//! Naming a JVM, `ps`, the selection flags of `census`, and conversations that go wrong.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

#[test]
fn a_jvm_is_named_by_its_main_class_or_jar() {
    let (jdk, folder) = (jdks().next().unwrap(), tempfile::tempdir().unwrap());
    // No other test, and no other run of this one, has a JVM of these names.
    let (class, jar) = (
        format!("Shop{}", std::process::id()),
        format!("my shop-{}", std::process::id()),
    );
    let main = "public static void main(String[] args) throws Exception { System.out.println(\"ready\"); System.in.read(); }";
    fs::write(
        folder.path().join("Shop.java"),
        format!("package acme; class {class} {{ {main} }}"),
    )
    .unwrap();
    let (full, file) = (format!("acme.{class}"), format!("{jar}.jar"));
    run(jdk
        .tool("javac")
        .args(["-d", ".", "Shop.java"])
        .current_dir(&folder))
    .success();
    run(jdk
        .tool("jar")
        .args(["cfe", &file, &full, "acme"])
        .current_dir(&folder))
    .success();

    let start =
        |arguments: &[&str]| Running::ready(jdk.tool("java").args(arguments).current_dir(&folder));
    let (by_class, by_jar) = (
        start(&["-cp", ".", &full]),
        start(&["-jar", &format!("./{file}")]),
    );
    let names = [
        (&full, &by_class),
        (&class, &by_class),
        (&class.to_lowercase(), &by_class),
        (&file, &by_jar),
        (&jar, &by_jar),
    ];
    for (name, jvm) in names {
        assert_eq!(reach(name)["vm"]["pid"].to_string(), jvm.pid(), "{name}");
    }
    let twin = start(&["-cp", ".", &full]);
    let refusal = glance(idhash(), &class).exits(2).stderr;
    assert!(
        refusal.contains(&twin.pid()) && refusal.contains(&by_class.pid()),
        "{refusal}"
    );
    assert!(
        glance(idhash(), &format!("{class}Missing"))
            .exits(3)
            .stderr
            .contains("idhash ps")
    );
}

#[test]
fn ps_lists_jvms_without_their_arguments_and_disturbs_none() {
    let other = Running::start(&mut Command::new("cat"));
    for jdk in jdks() {
        let plain = Running::ready(jdk.java("attach").args(["Target", "a-secret"]));
        let prepared = jdk.target(&["-XX:-UsePerfData", &agent("quiet")]);
        let ps = |format| run(idhash().args(["ps", "--format", format])).success();
        let listed = ps("json").json();
        let row = |of: &Running| row_of(&listed, &of.pid());
        assert_eq!(row(&other), None);
        for (jvm, has_agent) in [(&plain, false), (&prepared, true)] {
            assert!(
                row(jvm).is_some_and(|row| row["main"] == "Target" && row["agent"] == has_agent),
                "{listed}"
            );
        }
        assert_eq!(
            row(&plain).unwrap()["version"],
            reach(&prepared.pid())["vm"]["version"]
        );
        let (text, html) = (ps("text").stdout, ps("html").stdout);
        assert!(
            text.contains(&plain.pid()) && !text.contains("a-secret"),
            "{text}"
        );
        assert!(html.contains(&format!(">{}</td>", plain.pid())));
        plain.ends_undisturbed();
    }
}

#[test]
fn a_census_is_sorted_cut_and_filtered() {
    let jvm = Running::ready(
        newest_jdk()
            .java("heap")
            .args(newest_jdk().standard_headers())
            .arg("Zoo"),
    );
    let census = |flags: &[&str]| {
        run(idhash()
            .args(["census", &jvm.pid(), "--format", "json"])
            .args(flags))
        .success()
        .json()
    };
    let column = |census: &Value, key: &str| -> Vec<Value> {
        census["classes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|class| class[key].clone())
            .collect()
    };
    for key in ["bytes", "instances", "hashed", "locked", "inflated"] {
        let sorted = census(&["--sort", key, "--top", "30"]);
        let counts: Vec<u64> = column(&sorted, key).iter().map(number).collect();
        assert!(
            counts.len() == 30 && counts[0] > 0 && counts.iter().rev().is_sorted(),
            "{key}: {counts:?}"
        );
        assert!(number(&sorted["totals"]["classes"]) > 100);
    }
    let names = |flags: &[&str]| column(&census(flags), "name");
    assert_eq!(
        names(&["--class", "zoo$h*d", "--class", "$Await", "--sort", "name"]),
        ["Zoo$Awaited", "Zoo$Hashed", "Zoo$Held"]
    );
    assert_eq!(
        names(&[
            "--class",
            "Zoo$Wide",
            "--class",
            "Zoo$Shrinking",
            "--sort",
            "saving"
        ])[0],
        "Zoo$Shrinking"
    );
    assert!(
        census(&["--class", "Absent*"])["notes"]
            .to_string()
            .contains("No class in the heap matches Absent*")
    );
}

#[test]
fn a_command_that_is_killed_leaves_a_jvm_that_answers_the_next() {
    let jvm = Running::ready(newest_jdk().java("heap").arg("Zoo"));
    let pid = jvm.pid();
    reach(&pid);
    for words in [
        &["census", &pid][..],
        &["census", &pid, "--snapshot"],
        &["find", &pid, "1", "--pause=1h"],
        &["locks", &pid],
    ] {
        eventually(|| jvm.agent_threads() == 1);
        let command = Running::start(idhash().args(words).arg("--via=agent"));
        eventually(|| jvm.agent_threads() > 1 || !command.is_alive());
        drop(command);
        run(idhash().args(["locks", &pid, "--via=agent"])).success();
    }
    eventually(|| jvm.agent_threads() == 1);
    assert_eq!(
        run(Command::new("ps").args(["-o", "pid=", "--ppid", &pid])).stdout,
        "",
        "a snapshot is left"
    );
    jvm.finish().success();
}

#[test]
fn an_agent_that_is_of_another_release_garbled_or_silent_is_named() {
    if !has_tool("perl") {
        return;
    }
    let hello = || {
        format!(
            "{{\"hello\":{{\"version\":\"{}\"}}}}\n",
            env!("CARGO_PKG_VERSION")
        )
    };
    for (lines, cause) in [
        (
            "{\"hello\":{\"protocol\":2,\"version\":\"0.1.0\"}}\n".to_owned(),
            "holds the agent of idhash 0.1.0",
        ),
        (hello() + "{\"done\":{\"schema\":99}}\n", "cannot be read"),
        (hello() + "{\"failed\":\"\\u001b[2J\"}\n", "\\u{1b}[2J"),
        (hello(), "--timeout"),
    ] {
        let jvm = jvm_with_a_mock_agent(&lines);
        let refusal = run(idhash().args(["locks", &jvm.pid(), "--via=agent", "--timeout", "0.2"]))
            .exits(3)
            .stderr;
        assert!(refusal.contains(cause), "{refusal}");
        jvm.ends_undisturbed();
    }
}
