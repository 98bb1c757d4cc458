//! Provides the agent that the command line carries inside it.
//!
//! `cargo install` installs binaries only, so the agent is built here, from this package without its `cli` feature.
//! `IDHASH_AGENT` names a library that is already built, which is what the Makefile does.

use std::env;
use std::path::PathBuf;
use std::process::Command;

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
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=crates");
    println!("cargo::rerun-if-changed=Cargo.toml");
    let target = env::var("TARGET").expect("cargo sets TARGET");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("agent");
    let status = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"))
        .args(["rustc", "--lib", "--crate-type=cdylib", "--no-default-features", "--profile=agent"])
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        .env_remove("CARGO_FEATURE_CLI")
        .env_remove("CARGO_FEATURE_DEFAULT")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be started");
    assert!(status.success(), "the agent did not build");
    folder.join(target).join("agent/libidhash.so")
}
