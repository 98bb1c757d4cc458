//! build/idhash-junit.jar, under JUnit's parallel execution.

use std::collections::BTreeSet;

use crate::support::{Finished, JUNIT, Jdk, agent, built, jdks, maven_jars, newest_jdk, run};

fn launch(jdk: &Jdk, class: &str, flags: &[&str]) -> Finished {
    let jars = format!(
        "{}:{}",
        built("idhash-junit.jar").display(),
        maven_jars(&[JUNIT])
    );
    let mut java = jdk.java_with_api(Some(("junit", &jars)));
    let parallel = [
        "enabled=true",
        "mode.default=concurrent",
        "config.strategy=fixed",
        "config.fixed.parallelism=4",
    ];
    java.args(parallel.map(|setting| format!("-Djunit.jupiter.execution.parallel.{setting}")));
    java.args(["-XX:TieredStopAtLevel=1"])
        .args(flags)
        .args(["org.junit.platform.console.ConsoleLauncher", "execute"]);
    let details = if class == "WrappedTest" {
        "--details=tree"
    } else {
        "--details=summary"
    };
    run(java.args([details, "--disable-ansi-colors", "--select-class", class]))
}

fn tests(finished: &Finished, outcome: &str) -> usize {
    let line = finished
        .stdout
        .lines()
        .find(|line| line.contains(&format!(" tests {outcome} ")));
    line.and_then(|line| line.split_whitespace().nth(1)?.parse().ok())
        .unwrap_or_else(|| panic!("{finished:#?}"))
}

/// The flag that each failure offers, in order.
fn replays(finished: &Finished) -> Vec<&str> {
    let offered = finished
        .stdout
        .lines()
        .filter_map(|line| line.split_once("(replay with ")?.1.split(')').next());
    let mut replays: Vec<&str> = offered.collect();
    replays.sort_unstable();
    replays
}

#[test]
fn a_collision_fails_the_broken_registry_and_touches_no_other_test() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let finished = launch(jdk, "RegistryTest", &[]).exits(1);
        assert_eq!(
            (tests(&finished, "successful"), tests(&finished, "failed")),
            (3, 1),
            "{}",
            finished.stdout
        );
        assert!(
            finished.stdout.contains("RegistryTest:brokenRegistry()"),
            "{}",
            finished.stdout
        );
        assert!(
            finished
                .stdout
                .contains("with colliding identity hashes for RegistryTest$Listener")
        );
    }
}

#[test]
fn a_failure_names_its_seed_and_replays_on_any_jdk() {
    let all = launch(jdks().next().unwrap(), "OrderTest", &[]).exits(1);
    let failed = replays(&all);
    assert!((2..19).contains(&failed.len()), "{}", all.stdout);
    assert_eq!(
        (tests(&all, "failed"), tests(&all, "successful")),
        (failed.len(), 23 - failed.len())
    );
    assert_eq!(
        replays(&launch(newest_jdk(), "OrderTest", &[]).exits(1)),
        failed
    );

    let replayed = launch(newest_jdk(), "OrderTest", &failed[..1]).exits(1);
    assert_eq!(
        (replays(&replayed), tests(&replayed, "found")),
        (failed[..1].to_vec(), 2)
    );
}

#[test]
fn assumptions_and_exception_handlers_see_what_the_test_threw() {
    let finished = launch(newest_jdk(), "WrappedTest", &[]).success();
    assert_eq!(
        (tests(&finished, "aborted"), tests(&finished, "successful")),
        (2, 1),
        "{}",
        finished.stdout
    );
}

#[test]
fn a_test_says_what_its_annotation_could_not_do() {
    for jdk in jdks() {
        let said = launch(jdk, "UnreachedTest", &["-XX:TieredStopAtLevel=4"])
            .success()
            .stderr;
        let about = |test: &str| {
            Vec::from_iter(
                said.lines()
                    .filter(|line| line.contains(&format!("#{test}: "))),
            )
        };
        for (test, words) in [
            ("enumKeys", "the hashes of UnreachedTest$Role are fixed"),
            (
                "classKeys",
                "the hashes of UnreachedTest$Key.class, UnreachedTest$Role.class are fixed",
            ),
            (
                "enumKeys",
                "idhash bisect --compare tests -- mvn test -Dtest='UnreachedTest#enumKeys'",
            ),
            (
                "movedToAnotherThread",
                "no colliding identity hashes for UnreachedTest$Key",
            ),
        ] {
            assert!(
                matches!(about(test)[..], [only] if only.contains(words)),
                "{}: {words}\n{said}",
                jdk.release
            );
        }
        assert!(about("freshKeys").is_empty(), "{said}");
    }
}

#[test]
fn tests_are_skipped_with_the_reason_on_a_platform_without_an_agent() {
    let finished = launch(newest_jdk(), "WrappedTest", &["-Dos.name=Plan9"]).success();
    assert_eq!(
        (tests(&finished, "skipped"), tests(&finished, "started")),
        (2, 0),
        "{}",
        finished.stdout
    );
    assert_eq!(
        finished
            .stdout
            .matches("this jar has no agent for Plan9")
            .count(),
        3,
        "{}",
        finished.stdout
    );
}

#[test]
fn keyed_by_test_a_test_gets_the_same_hashes_alone_as_in_a_parallel_suite() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let hashes = |is_parallel: bool, selector: &str| {
            let jars = format!(
                "{}:{}",
                built("idhash-junit.jar").display(),
                maven_jars(&[JUNIT])
            );
            let mut java = jdk.java_with_api(Some(("junit", &jars)));
            java.args([&agent("seed=3,key=test,quiet"), "-XX:TieredStopAtLevel=1"]);
            java.arg(format!(
                "-Djunit.jupiter.execution.parallel.enabled={is_parallel}"
            ));
            java.args(["-Djunit.jupiter.execution.parallel.mode.default=concurrent"]);
            java.args([
                "org.junit.platform.console.ConsoleLauncher",
                "execute",
                selector,
            ]);
            let printed = run(&mut java).success().stdout;
            BTreeSet::from_iter(
                printed
                    .lines()
                    .filter(|line| line.starts_with("hashes of "))
                    .map(str::to_owned),
            )
        };
        let all = hashes(true, "--select-class=KeyedTest");
        assert_eq!(
            BTreeSet::from_iter(all.iter().map(|line| line.split(": ").nth(1))).len(),
            4,
            "{all:?}"
        );
        for alone in [
            "--select-method=KeyedTest#second",
            "--select-iteration=method:KeyedTest#each(int)[1]",
        ] {
            let alone = hashes(false, alone);
            assert!(
                alone.len() == 1 && alone.is_subset(&all),
                "{alone:?} {all:?}"
            );
        }
    }
}
