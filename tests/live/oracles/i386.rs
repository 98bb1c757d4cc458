//! `decode --bits 32`, the 32-bit estimates and heap dumps, against a running 32-bit JVM.

use std::process::Command;

use serde_json::json;

use super::hierarchies;
use crate::support::*;

#[test]
#[ignore = "make test-i386 installs its JVM, and runs it"]
fn words_and_sizes_are_those_of_a_32_bit_jvm() {
    let (folder, jdk) = (tempfile::tempdir().unwrap(), newest_jdk());
    let mut classes = hierarchies::write(folder.path(), 300);
    let elements = ["byte", "char", "int", "long", "Object"];
    classes.extend(
        elements
            .iter()
            .flat_map(|element| (0..6).map(move |length| format!("{element}[{length}]"))),
    );
    let dump = folder.path().join("heap.hprof");

    let with_api = jdk.java_with_api(Some(("words", "")));
    let mut arguments: Vec<_> = with_api
        .get_args()
        .map(|argument| argument.to_owned())
        .collect();
    let class_path = arguments
        .iter()
        .position(|argument| argument == "-cp")
        .unwrap()
        + 1;
    arguments[class_path].extend([":".as_ref(), folder.path().as_os_str()]);
    let mut java = Command::new(root().join(".cache/jdk/i386/bin/java"));
    let printed = run(java
        .args(arguments)
        .args(["-XX:-RestrictContended", "Words"])
        .arg(&dump)
        .args(&classes))
    .success();
    let lines = |label| {
        printed
            .stdout
            .lines()
            .filter_map(move |line| line.strip_prefix(label))
    };

    for line in lines("word ") {
        let [state, hash, word, ref displaced @ ..] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let mut decode = idhash();
        decode.args(["decode", word, "--jdk=17", "--bits=32", "--format=json"]);
        let report = run(decode.args(displaced.iter().flat_map(|word| ["--displaced", word])))
            .success()
            .json();
        let hash = hash.parse::<u32>().ok().filter(|&hash| hash != 0);
        assert_eq!(
            json!([
                report["header"]["state"],
                report["header"]["hash"],
                report["notes"]
            ]),
            json!([state, hash, []])
        );
    }

    let mut layout = idhash();
    layout
        .args([
            "layout",
            "--estimates",
            "--format=json",
            "--flags=-XX:-RestrictContended",
            "--java",
        ])
        .arg(&jdk.home);
    let layouts = run(layout.arg("--cp").arg(folder.path()).args(&classes))
        .success()
        .json();
    let census = run(idhash().arg("census").arg(&dump).arg("--format=json"))
        .success()
        .json();
    let (mut equal, mut dumped) = (0, 0);
    for (class, size) in layouts["classes"]
        .as_array()
        .unwrap()
        .iter()
        .zip(lines("size "))
    {
        let (name, size) = (
            class["name"].as_str().unwrap(),
            size.parse::<u64>().unwrap(),
        );
        let estimate = one_with(&class["estimates"], "setting", "32-bit");
        if estimate["refused"].is_null() {
            assert_eq!(estimate["instance_size"], size, "{name}");
            equal += 1;
        }
        if class["length"].is_null() && !name.starts_with("Padded") {
            assert_eq!(
                one_with(&census["classes"], "name", name)["bytes"],
                10 * size,
                "{name}"
            );
            dumped += 1;
        }
    }
    let words = lines("word ").count();
    println!(
        "{words} words; {equal} of {} estimates equal, the rest refused; {dumped} dumped sizes",
        classes.len()
    );
    assert!(words > 60 && equal * 20 > classes.len() * 19 && dumped > 300);
}
