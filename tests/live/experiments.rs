//! The classic experiments of java/experiments, on every JDK.

use std::process::Command;

use crate::support::{jdks, root, run};

#[test]
fn each_experiment_passes_on_the_jdks_that_it_applies_to() {
    let finished =
        run(Command::new(root().join("scripts/experiments")).args(jdks().map(|jdk| &jdk.home)))
            .success();
    for jdk in jdks() {
        let heading = format!("JDK {} ", jdk.release);
        let printed: String = finished
            .stdout
            .split("=== ")
            .filter(|run| run.starts_with(&heading))
            .collect();
        for number in 1..=7 {
            let applies = number != 6 || jdk.has_flag("UseBiasedLocking");
            assert_eq!(
                printed.contains(&format!("\n{number}. ")),
                applies,
                "experiment {number} in {printed}"
            );
        }
    }
}
