//! What differs in the JDKs after the matrix. `make test-new-jdks` runs every other test on them too.

use std::fs;

use crate::support::*;

#[test]
fn it_is_listed_and_attached_to_with_or_without_its_counters() {
    let Some(jdk) = latest_jdk() else { return };
    for flags in [&[][..], &["-XX:-UsePerfData"], &["-Xrs"]] {
        let mut jvm = jdk.target(flags);
        let listed = run(idhash().args(["ps", "--format", "json"]))
            .success()
            .json();
        assert_eq!(row_of(&listed, &jvm.pid()).unwrap()["main"], "Target");
        let watch = jvm.watched(&[]);
        jvm.hash_a_batch();
        let report = watch.interrupted();
        assert_eq!(
            one_with(&report["classes"], "name", "Target$BySystem")["hashed"],
            BATCH
        );
        assert_eq!(report["hashes"]["matched"], report["hashes"]["assigned"]);
        jvm.ends_undisturbed();
    }
    let jvm = jdk.target(&["-Xrs"]);
    eventually(|| fs::remove_file(format!("/tmp/.java_pid{}", jvm.pid())).is_ok());
    assert!(
        glance(idhash(), &jvm.pid())
            .exits(3)
            .stderr
            .contains("-Xrs")
    );
    jvm.ends_undisturbed();
}

#[test]
fn value_objects_are_counted_apart_and_are_no_mismatch() {
    let Some(jdk) = latest_jdk() else { return };
    for options in ["", "strategy=3", "seed=1", "stacks=all"] {
        // Compiled code can compute a value object's hash by itself.
        let (report, _) = run_with_agent(
            &mut jdk.java("preview28"),
            options,
            &["--enable-preview", "-Xint", "ValueHashes"],
        );
        let hashes = &report["hashes"];
        assert!(
            hashes["value_objects"] == 2000 && hashes["matched"] == hashes["assigned"],
            "{options}: {hashes}"
        );
        assert_eq!(
            one_with(&report["classes"], "name", "ValueHashes$Key")["hashed"],
            1000
        );
        assert!(all_with(&report["classes"], "name", "ValueHashes$Point").is_empty());
    }
}

#[test]
fn flattened_values_are_part_of_their_holder_and_what_they_refer_to_is_followed() {
    let Some(jdk) = latest_jdk() else { return };
    for fixture in ["FlatGraphs", "Graphs"] {
        let finished = run(jdk.java_with_api(Some(("previewapi28", ""))).args([
            "--enable-preview",
            "-Xcheck:jni",
            fixture,
        ]));
        assert_eq!(finished.success().stdout, "ok\n");
    }
}
