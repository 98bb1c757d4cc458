//! JVMs that use build/idhash.jar.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Jdk, UNLOCK, built, jdks, run};

pub const JUNIT: &str = "org.junit.platform:junit-platform-console-standalone:1.13.4";

/// A manifest that makes the fixture `Truth` a Java agent, which gives it the JVM's own sizes.
static SIZES: LazyLock<PathBuf> = LazyLock::new(|| {
    let jar = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sizes.jar");
    let manifest = jar.with_extension("mf");
    fs::write(&manifest, "Premain-Class: Truth\n").unwrap();
    run(jdks()
        .next()
        .unwrap()
        .tool("jar")
        .arg("cfm")
        .args([&jar, &manifest]))
    .success();
    jar
});

impl Jdk {
    /// `java` with the jar and java/fixtures/api, and with another folder of fixtures and the jars that it needs.
    pub fn java_with_api(&self, more: Option<(&str, &str)>) -> Command {
        let jar = built("idhash.jar").display().to_string();
        let mut class_path = format!("{jar}:{}", self.fixtures_against("api", &jar).display());
        if let Some((folder, jars)) = more {
            class_path.extend([":", jars].into_iter().filter(|_| !jars.is_empty()));
            class_path = format!(
                "{class_path}:{}",
                self.fixtures_against(folder, &class_path).display()
            );
        }
        let mut command = self.tool("java");
        command
            .args(UNLOCK)
            .args(["-cp", &class_path])
            .arg(format!("-javaagent:{}", SIZES.display()));
        command
    }

    /// The flags of each format of headers and references that this build has, the default first.
    pub fn header_modes(&self) -> Vec<Vec<&'static str>> {
        let (oops, classes, aligned) = (
            "-XX:-UseCompressedOops",
            "-XX:-UseCompressedClassPointers",
            "-XX:ObjectAlignmentInBytes=16",
        );
        let mut modes = vec![vec![], vec![oops], vec![aligned]];
        if self.has_flag("UseCompressedClassPointers") {
            modes.extend([vec![classes], vec![oops, classes]]);
        }
        if self.has_flag("UseCompactObjectHeaders") {
            let compact = "-XX:+UseCompactObjectHeaders";
            modes.extend([vec![compact], vec![compact, oops], vec![compact, aligned]]);
        }
        modes
    }
}
