//! Layouts, estimates and header reads against JOL and real JVMs. `make oracles` runs these at full length.

mod hierarchies;
mod i386;

use std::collections::HashMap;
use std::thread;

use serde_json::Value;

use crate::support::{Jdk, idhash, is_full_run, jdks, jdks_and_latest, maven_jars, run};

const JOL: &str = "org.openjdk.jol:jol-core:0.17";

/// The oldest and the newest JDK, or at full length all.
fn some_jdks() -> impl Iterator<Item = &'static Jdk> {
    let last = jdks().count() - 1;
    jdks()
        .enumerate()
        .filter(move |&(position, _)| is_full_run() || position == 0 || position == last)
        .map(|(_, jdk)| jdk)
}

/// The fixtures look at every n-th class of java.base.
fn step() -> &'static str {
    if is_full_run() { "1" } else { "40" }
}

#[test]
fn java_base_has_jols_offsets_and_the_jvms_sizes() {
    let jol = maven_jars(&[JOL]);
    for jdk in jdks() {
        let mut modes = jdk.header_modes();
        for mode in modes.split_off(if is_full_run() { 0 } else { modes.len() - 1 }) {
            let mut java = jdk.java_with_api(Some(("oracles", &jol)));
            java.args(&mode).args([
                "-Djol.skipDynamicAttach=true",
                "-Djol.skipHotspotSAAttach=true",
            ]);
            let finished = run(java.args(["-XX:TieredStopAtLevel=1", "Offsets", step()])).success();
            let counts = finished
                .stdout
                .lines()
                .find_map(|line| line.strip_prefix("compared "))
                .unwrap();
            let counts: Vec<usize> = counts
                .split(' ')
                .map(|count| count.parse().unwrap())
                .collect();
            println!(
                "JDK {} {mode:?}: {} classes, {} with JOL, {} with the JVM",
                jdk.release, counts[0], counts[1], counts[2]
            );
            assert!(
                counts[0] > 100 && counts.iter().all(|count| count * 4 > counts[0] * 3),
                "{counts:?}"
            );
        }
    }
}

/// A release, and the bytes of a header, of a reference and of the alignment.
type Format = [u64; 4];

/// What `idhash layout --estimates` says under each header mode of a JDK.
fn layouts(jdk: &Jdk, classes: &[String], arguments: &[&str]) -> HashMap<Format, Vec<Value>> {
    let layout = |mode: Vec<&str>| {
        let mut command = idhash();
        command
            .args(["layout", "--estimates", "--format=json", "--java"])
            .arg(&jdk.home)
            .args(arguments);
        let mut report = run(command
            .arg(format!("--flags={}", mode.join(" ")))
            .args(classes))
        .success()
        .json();
        let number = |key: &str| report["vm"][key].as_u64().unwrap();
        let reference = if report["vm"]["compressed_oops"] == true {
            4
        } else {
            8
        };
        let format = [
            jdk.release.into(),
            number("header_bytes"),
            reference,
            number("alignment"),
        ];
        (
            format,
            serde_json::from_value(report["classes"].take()).unwrap(),
        )
    };
    jdk.header_modes().into_iter().map(layout).collect()
}

/// Checks each estimate against the JVM that really has its settings, if one was run.
fn check_estimates(
    what: &str,
    layouts: &HashMap<Format, Vec<Value>>,
    may_refuse: impl Fn(&str) -> bool,
) {
    let (mut equal, mut refused) = (0, 0);
    for (own, classes) in layouts {
        for (position, class) in classes.iter().enumerate() {
            for estimate in class["estimates"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["setting"] != "32-bit")
            {
                let format = ["release", "header_bytes", "reference_bytes", "alignment"];
                let Some(real) = layouts.get(&format.map(|key| estimate[key].as_u64().unwrap()))
                else {
                    continue;
                };
                let case = || format!("{} from {own:?}: {estimate}", class["name"]);
                if let Some(reason) = estimate["refused"].as_str() {
                    assert!(
                        reason.contains("@Contended")
                            && may_refuse(class["name"].as_str().unwrap()),
                        "{}",
                        case()
                    );
                    refused += 1;
                } else {
                    assert_eq!(
                        estimate["instance_size"],
                        real[position]["instance_size"],
                        "{}",
                        case()
                    );
                    equal += 1;
                }
            }
        }
    }
    println!("{what}: {equal} estimates equal the real size, {refused} refused");
    assert!(
        equal > 1000 && refused * 20 < equal,
        "{equal} equal, {refused} refused"
    );
}

#[test]
fn estimates_of_random_hierarchies_are_the_sizes_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut classes = hierarchies::write(folder.path(), if is_full_run() { 1000 } else { 50 });
    let elements = ["byte", "char", "int", "long", "Object"];
    classes.extend(
        elements
            .iter()
            .flat_map(|element| (0..6).map(move |length| format!("{element}[{length}]"))),
    );
    let arguments = [
        "--flags=-XX:-RestrictContended",
        "--cp",
        folder.path().to_str().unwrap(),
    ];
    let layouts = jdks_and_latest()
        .flat_map(|jdk| layouts(jdk, &classes, &arguments))
        .collect();
    check_estimates(&format!("{} classes", classes.len()), &layouts, |class| {
        class.starts_with("Padded")
    });
}

#[test]
fn estimates_of_java_base_are_the_sizes_after_a_restart() {
    let jol = maven_jars(&[JOL]);
    for jdk in some_jdks() {
        let listed = run(jdk
            .java_with_api(Some(("oracles", &jol)))
            .args(["JavaBase", step()]))
        .success()
        .stdout;
        let classes: Vec<String> = listed.lines().map(str::to_owned).collect();
        let what = format!("JDK {}, {} classes", jdk.release, classes.len());
        check_estimates(&what, &layouts(jdk, &classes, &[]), |_| false);
    }
}

#[test]
fn headers_are_read_right_under_contention_and_constant_collection() {
    let milliseconds = if is_full_run() { "60000" } else { "300" };
    for jdk in some_jdks() {
        // Each collector gets another way of locking.
        let collectors = jdk
            .collectors()
            .into_iter()
            .filter(|(name, _)| *name != "Epsilon");
        let runs: Vec<_> = collectors
            .zip(jdk.locking_modes().into_iter().rev().cycle())
            .collect();
        let storm = |((name, collector), locking): &((&str, Vec<&str>), Vec<&str>)| {
            let mut java = jdk.java_with_api(None);
            let finished =
                run(java
                    .args(collector)
                    .args(locking)
                    .args(["-Xmx64m", "Storm", milliseconds]))
                .success();
            println!(
                "JDK {} {name} {locking:?}: {}",
                jdk.release,
                finished.stdout.lines().last().unwrap()
            );
        };
        if is_full_run() {
            thread::scope(|scope| runs.iter().for_each(|run| drop(scope.spawn(|| storm(run)))));
        } else {
            runs.iter().for_each(storm);
        }
    }
}
