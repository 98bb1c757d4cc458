//! build/idhash-junit.jar, under JUnit's parallel execution.

use crate::support::{Finished, JUNIT, Jdk, built, jdks, maven_jars, newest_jdk, run};

fn launch(jdk: &Jdk, class: &str, flags: &[&str]) -> Finished {
    let jars = format!("{}:{}", built("idhash-junit.jar").display(), maven_jars(&[JUNIT]));
    let mut java = jdk.java_with_api(Some(("junit", &jars)));
    let parallel = ["enabled=true", "mode.default=concurrent", "config.strategy=fixed", "config.fixed.parallelism=4"];
    java.args(parallel.map(|setting| format!("-Djunit.jupiter.execution.parallel.{setting}"))).args(flags);
    java.args(["-XX:TieredStopAtLevel=1", "org.junit.platform.console.ConsoleLauncher", "execute"]);
    run(java.args(["--details=summary", "--disable-ansi-colors", "--select-class", class]))
}

fn tests(finished: &Finished, outcome: &str) -> usize {
    let line = finished.stdout.lines().find(|line| line.contains(&format!(" tests {outcome} ")));
    line.and_then(|line| line.split_whitespace().nth(1)?.parse().ok()).unwrap_or_else(|| panic!("{finished:#?}"))
}

/// The flag that each failure offers, in order.
fn replays(finished: &Finished) -> Vec<&str> {
    let offered = finished.stdout.lines().filter_map(|line| line.split_once("(replay with ")?.1.split(')').next());
    let mut replays: Vec<&str> = offered.collect();
    replays.sort_unstable();
    replays
}

#[test]
fn a_collision_fails_the_broken_registry_and_touches_no_other_test() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let finished = launch(jdk, "RegistryTest", &[]).exits(1);
        assert_eq!((tests(&finished, "successful"), tests(&finished, "failed")), (3, 1), "{}", finished.stdout);
        assert!(finished.stdout.contains("RegistryTest:brokenRegistry()"), "{}", finished.stdout);
        assert!(finished.stdout.contains("with colliding identity hashes for RegistryTest$Listener"));
    }
}

#[test]
fn a_failure_names_its_seed_and_replays_on_any_jdk() {
    let all = launch(jdks().next().unwrap(), "OrderTest", &[]).exits(1);
    let failed = replays(&all);
    assert!((2..19).contains(&failed.len()), "{}", all.stdout);
    assert_eq!((tests(&all, "failed"), tests(&all, "successful")), (failed.len(), 23 - failed.len()));
    assert_eq!(replays(&launch(newest_jdk(), "OrderTest", &[]).exits(1)), failed);

    let replayed = launch(newest_jdk(), "OrderTest", &failed[..1]).exits(1);
    assert_eq!((replays(&replayed), tests(&replayed, "found")), (failed[..1].to_vec(), 2));
}
