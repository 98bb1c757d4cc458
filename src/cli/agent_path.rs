//! `idhash agent-path`

use std::os::unix::ffi::OsStrExt;

use super::outcome::{Failure, Outcome, Status};
use super::output::print;
use idhash_process::attach;

pub fn run() -> Outcome {
    let path = attach::unpack().map_err(Failure::usage)?;
    print(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(Status::Done)
}
