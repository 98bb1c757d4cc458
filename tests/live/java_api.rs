//! build/idhash.jar. The fixtures compare it with Unsafe, Instrumentation and what they did themselves.

use std::fs;
use std::process::Command;

use crate::support::{Finished, agent, built, jdks, newest_jdk, run};

/// `-Xcheck:jni` writes its complaints to standard output, so that holds nothing else.
#[track_caller]
fn passes(command: &mut Command) -> Finished {
    let finished = run(command).success();
    assert!(
        finished.stdout.ends_with("ok\n") && !finished.stdout.contains("WARNING"),
        "{finished:#?}"
    );
    finished
}

#[test]
fn header_names_the_owner_in_every_locking_mode() {
    for jdk in jdks() {
        for mode in jdk.locking_modes() {
            passes(
                jdk.java_with_api(None)
                    .args(&mode)
                    .args(["-Xcheck:jni", "Locks"]),
            );
        }
    }
}

#[test]
fn header_names_a_virtual_owner_mounted_or_not() {
    for jdk in jdks().filter(|jdk| jdk.release >= 21) {
        let mut modes = jdk.locking_modes();
        modes.push(vec!["-XX:+UseZGC", "-Dconcurrent=true"]);
        for mode in modes {
            passes(
                jdk.java_with_api(Some(("api21", "")))
                    .args(&mode)
                    .args(["-Xcheck:jni", "VirtualLocks"]),
            );
        }
    }
}

#[test]
fn layouts_sizes_and_footprints_are_the_jvms_own() {
    for jdk in jdks() {
        passes(jdk.java_with_api(None).args(["-Xcheck:jni", "Graphs"]));
        passes(
            jdk.java_with_api(None)
                .args(jdk.header_modes().pop().unwrap())
                .arg("Graphs"),
        );
        if jdk.release == newest_jdk().release && jdk.has_flag("UseZGC") {
            passes(
                jdk.java_with_api(None)
                    .args(["-XX:+UseZGC", "-Xcheck:jni", "Graphs"]),
            );
        }
        if jdk.release >= 21 {
            passes(jdk.java_with_api(Some(("api21", ""))).arg("Records"));
        }
    }
}

#[test]
fn a_million_nodes_are_counted_in_a_small_heap_without_being_hashed() {
    passes(
        newest_jdk()
            .java_with_api(None)
            .args(["-Xmx48m", "-Xss256k", "LongList", "1000000"]),
    );
}

#[test]
fn a_call_from_the_last_frame_that_fits_on_the_stack_crashes_nothing() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        passes(jdk.java_with_api(None).args([
            &agent("stacks=all,file=/dev/null"),
            "-Xss512k",
            "Overflow",
        ]));
    }
}

#[test]
fn a_footprint_is_exact_while_the_collector_moves_the_graph() {
    for jdk in [jdks().next().unwrap(), newest_jdk()] {
        for (_, flags) in jdk
            .collectors()
            .into_iter()
            .filter(|(name, _)| *name != "Epsilon")
        {
            passes(
                jdk.java_with_api(None)
                    .args(flags)
                    .args(["-Xmx128m", "-Xmn8m", "LongList", "30000", "churn"]),
            );
        }
    }
}

#[test]
fn hashes_are_predicted_and_chosen_and_a_seed_gives_the_same_everywhere() {
    let seeded = |command: &mut Command| run(command.arg("Choices")).success().stdout;
    let mut outputs: Vec<String> = jdks()
        .map(|jdk| seeded(&mut jdk.java_with_api(None)))
        .collect();
    outputs.push(seeded(newest_jdk().java_with_api(None).arg(agent("quiet"))));
    assert_eq!(outputs[0].split_whitespace().count(), 3, "{outputs:?}");
    assert!(
        outputs.iter().all(|output| *output == outputs[0]),
        "{outputs:?}"
    );
}

#[test]
fn the_jar_works_from_several_class_loaders_and_leaves_no_file() {
    let scratch = tempfile::tempdir().unwrap();
    for jdk in jdks() {
        let mut java = jdk.java("loaders");
        java.arg(format!("-Djava.io.tmpdir={}", scratch.path().display()))
            .arg("Loaders")
            .arg(built("idhash.jar"));
        assert_eq!(run(&mut java).success().stdout, "true true true\ntrue\n");
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn the_jar_uses_a_loaded_agent_and_otherwise_finds_a_folder_for_its_own() {
    let loaded_libraries = |flag: &str| {
        let mut java = newest_jdk().java("loaders");
        let finished = run(java
            .env("LD_DEBUG", "files")
            .args([flag, "Loaders"])
            .arg(built("idhash.jar")))
        .success();
        assert_eq!(finished.stdout, "true true true\ntrue\n");
        finished
            .stderr
            .lines()
            .filter(|line| line.contains("calling init") && line.contains("libidhash.so"))
            .count()
    };
    assert_eq!(loaded_libraries(&agent("quiet")), 1);
    assert_eq!(loaded_libraries("-Djava.io.tmpdir=/no/such/folder"), 3);
}

#[test]
fn the_jar_works_on_the_module_path() {
    for jdk in jdks().filter(|jdk| jdk.release >= 9) {
        let jar = built("idhash.jar");
        let mut java = jdk.tool("java");
        java.arg("-p")
            .arg(&jar)
            .args(["--add-modules", "idhash", "-cp"]);
        let finished = run(java
            .arg(jdk.fixtures_against("api", jar.to_str().unwrap()))
            .arg("Choices"))
        .success();
        assert_eq!(
            finished.stdout.split_whitespace().count(),
            3,
            "{finished:#?}"
        );
    }
}
