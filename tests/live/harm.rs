//! Programs that are easy to hang or to misread.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

fn ask(jvm: &Running, command: &str, flags: &[&str]) -> Value {
    run(idhash().args([command, &jvm.pid(), "--format=json", "--timeout=30"]).args(flags)).success().json()
}

/// Compiles tests/native/`name`.c into `folder`.
fn library(name: &str, folder: &Path) -> String {
    let (include, library) = (newest_jdk().home.join("include"), folder.join(format!("lib{name}.so")));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"]).arg(&library);
    cc.arg("-I").arg(&include).arg("-I").arg(include.join("linux"));
    run(cc.arg(root().join(format!("tests/native/{name}.c")))).success();
    library.display().to_string()
}

#[test]
fn a_jvm_with_a_full_heap_exits_and_reports_on_every_collector() {
    // Older collectors can thrash for minutes before they give up.
    let jdk = newest_jdk();
    for (collector, flags) in jdk.collectors().into_iter().filter(|(name, _)| *name != "Epsilon") {
        let mut java = jdk.java("harm");
        let (report, _) = run_with_agent(java.args(flags), "census", &["-Xmx32m", "Awkward", "full-heap"]);
        let filled = one_with(&report["census"]["classes"], "name", "java.lang.Object[]");
        assert!(number(&filled["bytes"]) > 8 << 20, "{collector}: {filled}");
    }
}

#[test]
fn a_thread_that_holds_the_system_properties_does_not_hold_up_the_exit() {
    let jdk = jdks().next().unwrap();
    let (report, _) = run_with_agent(&mut jdk.java("harm"), "", &["Awkward", "locked-properties"]);
    let banner = run(jdk.tool("java").arg("-version")).stderr;
    assert!(banner.contains(&report["vm"]["version"].to_string()), "{banner} {}", report["vm"]);
}

#[test]
fn native_libraries_cannot_deadlock_a_pause() {
    let folder = tempfile::tempdir().unwrap();
    for (program, source, flags) in
        [("fork-handlers", "fork_handlers", &["--snapshot"][..]), ("slow-load", "slow_load", &[])]
    {
        let arguments = ["-XX:+UseG1GC", &agent("quiet"), "Awkward", program, &library(source, folder.path())];
        let jvm = Running::ready(newest_jdk().java("harm").args(arguments));
        assert!(number(&ask(&jvm, "census", flags)["totals"]["instances"]) > 1000);
        jvm.finish().success();
    }
}

#[test]
fn a_census_is_called_live_only_if_the_collection_ran() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == 17) {
        let jvm = Running::ready(jdk.java("harm").args(["-XX:+UseG1GC", "-Xmx300m", "Awkward", "critical"]));
        let census = ask(&jvm, "census", &["--live"]);
        let has_dead = !all_with(&census["classes"], "name", "Awkward$Dead").is_empty();
        assert!(if census["live"] == true { !has_dead } else { census["notes"].to_string().contains("skipped") });
    }
}

#[test]
fn the_locks_of_a_running_thread_are_of_one_moment() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        let jvm = Running::ready(jdk.java("harm").args(["-Xint", "Awkward", "relocking"]));
        for _ in 0..20 {
            let locks = ask(&jvm, "locks", &[]);
            let entered_again = u64::from(all_with(&locks["objects"], "class", "Awkward$Outer").is_empty());
            for inner in all_with(&locks["objects"], "class", "Awkward$Inner") {
                assert!(inner["recursions"].as_u64().is_none_or(|again| again <= entered_again), "{locks}");
            }
        }
    }
}
