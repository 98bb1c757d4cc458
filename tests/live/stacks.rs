//! Which lines take hashes.

use serde_json::Value;

use crate::support::*;

/// The events that the report gives to the line of the fixture that ends in this comment.
fn count_at(report: &Value, class: &str, event: &str, comment: &str) -> u64 {
    let source = include_str!("../../java/fixtures/hashes/Sites.java");
    let line = source
        .lines()
        .position(|line| line.ends_with(&format!("// {comment}")))
        .unwrap()
        + 1;
    let is_there = |frame: &Value| {
        frame["file"] == "Sites.java" && frame["method"] == "main" && frame["line"] == line
    };
    let stacks = all_with(&report["stacks"], "class", &format!("Sites${class}"));
    let there = stacks.iter().filter(|stack| {
        stack["event"] == event && stack["frames"].as_array().unwrap().iter().any(is_there)
    });
    there.map(|stack| number(&stack["count"])).sum()
}

#[test]
fn every_stack_is_counted_with_what_its_hash_did() {
    for jdk in jdks() {
        for flags in jdk.locking_modes() {
            let (report, _) =
                run_with_agent(jdk.java("hashes").args(&flags), "stacks=all", &["Sites"]);
            let at = |class, event, comment| count_at(&report, class, event, comment);
            let context = format!("{} {flags:?}: {}", jdk.release, report["classes"]);
            assert_eq!(
                [
                    at("Fresh", "assign", "often"),
                    at("Fresh", "assign", "sometimes")
                ],
                [30_000, 10_000],
                "{context}"
            );
            // With a monitor table, compiled code reads the hash of an inflated object by itself.
            assert!(
                at("Hot", "reread", "again") == 4999 || report["vm"]["monitor_table"] == true,
                "{context}"
            );
            assert_eq!(
                at("Locked", "inflate", "locked") == 1,
                report["vm"]["locking"] == "stack",
                "{context}"
            );
            assert_eq!(
                at("Biased", "revoke", "biased") == 1,
                flags.contains(&"-XX:+UseBiasedLocking"),
                "{context}"
            );
        }
    }
}

#[test]
fn sampled_stacks_add_up_and_keep_the_rare_ones() {
    let (report, _) = run_with_agent(&mut newest_jdk().java("hashes"), "stacks", &["Sites"]);
    let [often, sometimes] =
        ["often", "sometimes"].map(|comment| count_at(&report, "Fresh", "assign", comment));
    assert!(
        often + sometimes == 40_000 && sometimes.abs_diff(10_000) < 2500,
        "{often} {sometimes}"
    );
    assert_eq!(count_at(&report, "Rare", "assign", "once"), 1);
    assert!(number(&report["stack_recording"]["walked"]) < 10_000);
}

#[test]
fn stacks_that_differ_only_in_an_outer_line_are_told_apart() {
    let source = include_str!("../../java/fixtures/hashes/Paths.java");
    let odd = source
        .lines()
        .position(|line| line.ends_with("// odd"))
        .unwrap()
        + 1;
    for jdk in jdks() {
        let mut variations = vec![
            vec!["Paths"],
            vec!["-Xint", "Paths"],
            vec!["-XX:-Inline", "-Xbatch", "Paths"],
        ];
        variations.extend((jdk.release >= 21).then(|| vec!["Paths", "virtual"]));
        for arguments in variations {
            let (report, finished) =
                run_with_agent(&mut jdk.java("hashes"), "stacks=all", &arguments);
            let mut counts = [0; 16];
            for stack in all_with(&report["stacks"], "class", "Paths$Leaf") {
                let turns = all_with(&stack["frames"], "method", "turn")
                    .into_iter()
                    .skip(1);
                counts[turns.fold(0, |path, frame| {
                    path * 2 + usize::from(frame["line"] == odd)
                })] += number(&stack["count"]);
            }
            let printed: Vec<u64> = finished
                .stdout
                .lines()
                .map(|count| count.parse().unwrap())
                .collect();
            assert_eq!(
                (&counts[..], &report["notes"]),
                (&printed[..], &serde_json::json!([])),
                "{} {arguments:?}",
                jdk.release
            );
        }
    }
}
