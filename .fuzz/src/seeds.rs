//! Writes the first inputs of the fuzzer into the folder that is named.

#[path = "../../crates/hprof/src/samples.rs"]
mod samples;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).expect("a folder"));
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("plain"), samples::sample(10))?;
    fs::write(folder.join("holders"), samples::holders(3))?;
    fs::write(
        folder.join("gzipped-holders"),
        samples::gzipped(&samples::holders(0), 1000),
    )?;
    fs::write(
        folder.join("gzipped"),
        samples::gzipped(&samples::sample(300_000), 100_000),
    )
}
