//! Where the index of `retained` is kept, and whether it will fit.

use std::io;
use std::rc::Rc;

use idhash_graph::TooLarge;
use idhash_process::os::scratch::Scratch;
use idhash_report::render::{bytes, counted};
use idhash_retained::{BYTES_PER_OBJECT, NoRoom, Space};

const REMEDY: &str = "Name a folder on a disk with that much room in TMPDIR, or run idhash where more memory is free, as on \
                      the host and not in the JVM's container.";

pub struct Room {
    pub space: Rc<Space>,
    /// The memory for the trace itself, which is also the most that `space` takes.
    pub trace_bytes: u64,
    /// What is free on the disk, or why there is none.
    disk: Result<u64, String>,
}

impl Room {
    pub fn of(budget: u64) -> Room {
        let scratch = Scratch::find().map_err(|error| error.to_string());
        let disk = scratch
            .as_ref()
            .map(Scratch::free_bytes)
            .map_err(String::clone);
        let in_file = move |bytes| {
            scratch
                .as_ref()
                .map_err(|why| io::Error::other(why.clone()))?
                .map(bytes)
        };
        Room {
            space: Space::new(budget / 2, in_file),
            trace_bytes: budget / 2,
            disk,
        }
    }

    pub fn check(&self, objects: u64) -> Result<(), String> {
        let needed = objects.saturating_mul(BYTES_PER_OBJECT);
        let why = match &self.disk {
            _ if needed <= self.trace_bytes => return Ok(()),
            Ok(free) if needed - self.trace_bytes <= *free => return Ok(()),
            Ok(free) => format!("the disk for temporary files has {} free", bytes(*free)),
            Err(why) => why.clone(),
        };
        let (objects, needed, spare) = (
            counted(objects, "object"),
            bytes(needed),
            bytes(self.trace_bytes),
        );
        Err(format!(
            "the index of {objects} needs {needed}. It may take {spare} of memory, and {why}.\n{REMEDY}"
        ))
    }
}

pub fn refusal(
    NoRoom {
        bytes: needed,
        error,
    }: &NoRoom,
) -> String {
    format!(
        "the index needs at least {}, for which there is no memory and no file: {error}.\n{REMEDY}",
        bytes(*needed)
    )
}

pub fn refusal_of_trace(TooLarge { budget }: TooLarge) -> String {
    format!(
        "following the references takes more than {} of memory, which is all that can be spared for it; run idhash where \
         more is free, as on the host and not in the JVM's container",
        bytes(budget)
    )
}
