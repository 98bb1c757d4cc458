//! Reads the file that a command is given.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::outcome::Failure;
use idhash_report::render::bytes;

/// The text of a file, or of standard input for `-`. `remedy` is what to do about one of more than `limit` bytes.
pub fn read(path: &Path, limit: u64, remedy: &str) -> Result<String, Failure> {
    let cannot = |error: io::Error| Failure::usage(format!("cannot read {}: {error}", name(path)));
    let too_large = || {
        Failure::usage(format!(
            "{} is larger than {}; {remedy}",
            name(path),
            bytes(limit)
        ))
    };
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path).map_err(cannot)?;
        if file.metadata().map_err(cannot)?.len() > limit {
            return Err(too_large());
        }
        Box::new(file)
    };
    let mut content = Vec::new();
    if source
        .take(limit + 1)
        .read_to_end(&mut content)
        .map_err(cannot)? as u64
        > limit
    {
        return Err(too_large());
    }
    Ok(encoding_rs::UTF_8.decode(&content).0.into_owned())
}

pub fn name(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}
