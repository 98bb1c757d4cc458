//! Provides the agent that the command line carries inside it.
//!
//! `cargo install` installs binaries only, so the agent is built here, from this package without its `cli` feature.
//! `IDHASH_AGENT` names a library that is already built, which is what the Makefile does.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        // The JVM keeps pointers into the agent, so it must outlive the class loader that loaded it.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
        return;
    }
    println!("cargo::rerun-if-env-changed=IDHASH_AGENT");
    let agent = env::var_os("IDHASH_AGENT").map_or_else(build_agent, PathBuf::from);
    println!("cargo::rustc-env=IDHASH_AGENT_FILE={}", agent.display());
}

fn build_agent() -> PathBuf {
    let target = env::var("TARGET").expect("cargo sets TARGET");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
    cargo
        .args([
            "rustc",
            "--lib",
            "--crate-type=cdylib",
            "--no-default-features",
            "--profile=agent",
        ])
        .args(["--target", &target, "--target-dir"])
        .arg(out.join("agent"))
        .env_remove("CARGO_FEATURE_CLI")
        .env_remove("CARGO_FEATURE_DEFAULT")
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    if Path::new("crates").is_dir() {
        for source in ["Cargo.toml", "src/lib.rs", "crates"] {
            println!("cargo::rerun-if-changed={source}");
        }
    } else {
        use_packages(&mut cargo, &out.join("package")).expect("the package can be copied");
    }
    assert!(
        cargo.status().expect("cargo can be started").success(),
        "the agent did not build"
    );
    out.join("agent").join(target).join("agent/libidhash.so")
}

/// Cargo unpacks a package beside those that it depends on, which need be in no registry. Using them changes the lock
/// file, so the agent is built in a copy.
fn use_packages(cargo: &mut Command, copy: &Path) -> io::Result<()> {
    fs::create_dir_all(copy.join("src"))?;
    for file in ["Cargo.lock", "build.rs", "src/lib.rs"] {
        fs::copy(file, copy.join(file))?;
    }
    let mut manifest = fs::read_to_string("Cargo.toml")? + "\n[workspace]\n\n[patch.crates-io]\n";
    let ending = concat!("-", env!("CARGO_PKG_VERSION"));
    for neighbour in fs::read_dir(fs::canonicalize("..")?)? {
        let path = neighbour?.path();
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(ending));
        if let Some(name) = name.filter(|name| name.starts_with("idhash-")) {
            manifest += &format!("{name} = {{ path = {path:?} }}\n");
        }
    }
    cargo.current_dir(copy);
    fs::write(copy.join("Cargo.toml"), manifest)
}
