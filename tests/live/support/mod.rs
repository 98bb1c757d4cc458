//! What the live tests share: the built files, the JDK matrix, fixtures and child processes.

mod debugger;
mod histogram;
mod jar;
mod jdk;
mod process;
mod report;
mod target;

pub use debugger::*;
pub use histogram::*;
pub use jar::*;
pub use jdk::*;
pub use process::*;
pub use report::*;
pub use target::*;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// `make soak` and `make oracles` run at full length what `make test` runs in a short form.
pub fn is_full_run() -> bool {
    std::env::var_os("IDHASH_FULL").is_some()
}

/// A file in build/.
pub fn built(name: &str) -> PathBuf {
    let path = root().join("build").join(name);
    assert!(
        path.exists(),
        "{} is missing: run the tests with `make test`",
        path.display()
    );
    path
}

/// The JVM flag that loads the agent with these options.
pub fn agent(options: &str) -> String {
    let separator = if options.is_empty() { "" } else { "=" };
    format!(
        "-agentpath:{}{separator}{options}",
        built("libidhash.so").display()
    )
}

pub fn idhash() -> Command {
    let mut command = Command::new(built("idhash"));
    command.env_remove("JAVA_TOOL_OPTIONS");
    command
}

/// Compiles tests/native/`name`.c into `folder`, and gives the library's path.
pub fn native_library(name: &str, folder: &Path) -> String {
    let (include, library) = (
        newest_jdk().home.join("include"),
        folder.join(format!("lib{name}.so")),
    );
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(&library);
    cc.arg("-I")
        .arg(&include)
        .arg("-I")
        .arg(include.join("linux"));
    let versions = root().join(format!("tests/native/{name}.map"));
    if versions.exists() {
        cc.arg(format!("-Wl,--version-script={}", versions.display()));
    }
    run(cc.arg(root().join(format!("tests/native/{name}.c")))).success();
    library.display().to_string()
}

/// The class path of jars from Maven Central, each named as `GROUP:ARTIFACT:VERSION[:CLASSIFIER]`.
pub fn maven_jars(coordinates: &[&str]) -> String {
    run(Command::new(root().join("scripts/maven-jar")).args(coordinates))
        .success()
        .stdout
        .trim()
        .to_owned()
}

/// The rows of a table in tests/vectors, by the names of its columns.
pub fn vectors(name: &str) -> Vec<HashMap<String, String>> {
    let text = std::fs::read_to_string(root().join("tests/vectors").join(name)).unwrap();
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let columns = lines.next().unwrap();
    lines
        .map(|cells| columns.clone().zip(cells).collect())
        .collect()
}

/// Whether a program is on the path. Without it a test is skipped.
pub fn has_tool(name: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|folder| folder.join(name).is_file());
    if !found {
        say_skipped(&format!("{name} is not installed"));
    }
    found
}

/// Under `.ci/run`, which installs all that is needed, the test fails instead.
pub fn say_skipped(reason: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "a test cannot be skipped in CI: {reason}"
    );
    tell_of_skip(reason);
}

/// Unlike `eprintln!`, this shows although the test passes.
pub fn tell_of_skip(reason: &str) {
    let line = format!(
        "skipping {}: {reason}\n",
        std::thread::current().name().unwrap_or("a test")
    );
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}
