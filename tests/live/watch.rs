//! `idhash watch`.

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn assert_one_batch(report: &Value) {
    for class in ["Target$ByMethod", "Target$BySystem"] {
        assert_eq!(
            one_with(&report["classes"], "name", class)["hashed"],
            BATCH,
            "{class} in {}",
            report["vm"]
        );
    }
    assert_eq!(report["hashes"]["mismatched"], 0, "{report}");
}

#[test]
fn a_window_counts_exactly_its_own_hashes_in_compiled_code() {
    let quiet = agent("quiet");
    for (strategy, jdk) in [0, 3, 5, 1, 4].into_iter().cycle().zip(jdks()) {
        let flag = format!("-XX:hashCode={strategy}");
        for flags in [&["-Xbatch", &flag][..], &["-Xbatch", &flag, &quiet]] {
            let mut jvm = jdk.target(flags);
            for stacks in [&[][..], &["--stacks=all"]] {
                // With -Xbatch, this many calls have been compiled by the time they end.
                jvm.hash_a_batch();
                let watch = jvm.watched(stacks);
                jvm.hash_a_batch();
                let report = watch.interrupted();
                assert_one_batch(&report);
                assert_eq!(report["hashes"]["identified"], strategy, "{report}");
                let recorded = all_with(&report["stacks"], "class", "Target$ByMethod");
                assert_eq!(
                    recorded.iter().map(|it| number(&it["count"])).sum::<u64>(),
                    BATCH * stacks.len() as u64
                );
            }
            jvm.ends_undisturbed();
        }
    }
}

#[test]
fn the_hook_is_idle_after_a_window_has_ended_or_its_command_was_killed() {
    let mut jvm = newest_jdk().target(&[]);
    reach(&jvm.pid());
    drop(jvm.watched(&["--stacks"]));
    eventually(|| jvm.agent_threads() == 1);
    jvm.send("late");
    jvm.wait_for("late");

    // A class's sample is the first of its objects that the hook ever looked at.
    let watch = jvm.watched(&[]);
    jvm.send("late");
    let second = jvm.wait_for("late");
    assert_eq!(
        one_with(&watch.interrupted()["samples"], "class", "Target$Late")["header"]["hash"]
            .to_string(),
        second
    );
    jvm.ends_undisturbed();
}

#[test]
fn windows_overlap_with_each_other_and_with_the_agents_own() {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    let mut jvm = newest_jdk().target(&[&agent(&format!("file={}", file.path().display()))]);
    let first = jvm.watched(&[]);
    jvm.hash_a_batch();
    let second = jvm.watched(&[]);
    assert_one_batch(&first.interrupted());
    jvm.hash_a_batch();
    assert_one_batch(&second.interrupted());
    jvm.hash_a_batch();
    jvm.ends_undisturbed();
    assert_eq!(
        one_with(
            &read_json(file.path())["classes"],
            "name",
            "Target$ByMethod"
        )["hashed"],
        3 * BATCH
    );
}

#[test]
fn a_jvm_that_exits_during_a_window_still_reports() {
    for jdk in jdks() {
        let mut jvm = jdk.target(&[]);
        let watch = jvm.watched(&[]);
        jvm.hash_a_batch();
        jvm.ends_undisturbed();
        assert_one_batch(&watch.wait().success().json());
    }
}

#[test]
fn a_jvm_that_is_killed_during_a_window_is_said_to_have_ended() {
    let jvm = newest_jdk().target(&[&agent("quiet")]);
    let watch = jvm.watched(&[]);
    drop(jvm);
    assert!(
        watch
            .wait()
            .exits(3)
            .stderr
            .contains("ended before it answered")
    );
}

#[test]
fn a_command_too_many_is_refused_until_another_has_ended() {
    let jvm = newest_jdk().target(&[&agent("quiet")]);
    let mut watches: Vec<Running> = (0..16).map(|_| jvm.watched(&[])).collect();
    assert!(
        glance(idhash(), &jvm.pid())
            .exits(3)
            .stderr
            .contains("busy with 16 commands")
    );
    watches.pop();
    eventually(|| jvm.agent_threads() == 16);
    reach(&jvm.pid());
    jvm.ends_undisturbed();
}

#[test]
fn the_text_starts_with_who_hashes() {
    let mut jvm = newest_jdk().target(&[]);
    let report = {
        let watch = jvm.watched(&[]);
        jvm.hash_a_batch();
        watch.interrupted()
    };
    let text = crate::report::render(report, "text").success().stdout;
    let first: Vec<&str> = text.lines().take(7).collect();
    assert!(
        first[0].starts_with("idhash watch: Target")
            && first[5..].iter().all(|row| row.contains("Target$By")),
        "{text}"
    );
}
