//! Each job once, on one JDK: what `make check` runs.

use crate::retained::gallery;
use crate::support::*;

#[test]
fn the_agent_checks_hashes() {
    let java = run(newest_jdk().java("hashes").arg(agent("")).arg("Hashes")).success();
    assert!(java.stderr.contains("Verdict: OK"), "{}", java.stderr);
}

#[test]
fn a_running_jvm_is_counted_and_searched() {
    let jvm = gallery(newest_jdk(), &[]);
    let ask = |command, flags: &[&str]| jvm.ask(command, flags).success().json();
    let census = by_class(&ask("census", &["--reachable"]));
    assert_eq!(
        census["Gallery$Photo"],
        live_histogram(newest_jdk(), &jvm)["Gallery$Photo"]
    );
    assert_eq!(
        ask("retained", &[])["suspects"][0]["name"],
        "static Gallery.thumbs"
    );
    let sessions = ask("find", &["--class", "Gallery$Session"]);
    assert_eq!(sessions["holders"][0]["path"][0], "static Gallery.sessions");
}

#[test]
fn a_deadlock_is_found() {
    let jvm = Running::ready(newest_jdk().java("hangs").args(["Hangs", "upgrade"]));
    let locks = jvm.ask("locks", &["--fail-on-deadlock"]).exits(1).json();
    assert_eq!(locks["deadlocks"][0]["threads"][0]["name"], "upgrader");
}
