//! What a report says about the way that its heap was read.

use idhash_graph::Gap;

use super::steps;
use super::words::{bytes, counted};

pub struct Circumstances {
    pub is_frozen: bool,
    pub is_collecting: bool,
    /// How many the JVM ran meanwhile.
    pub collections: u32,
    /// If only what the roots reach was visited: why some of that may have been missed.
    pub gaps_of_trace: Option<Vec<Gap>>,
    pub skipped_bytes: u64,
}

impl Circumstances {
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.is_frozen {
            let meanwhile = match self.collections {
                0 => String::new(),
                collections => format!(" and ran {}", counted(collections.into(), "collection")),
            };
            let seen = match self.gaps_of_trace {
                Some(_) => {
                    "No object was seen twice, but one that the application moved between holders may be missed"
                }
                None => "Each object that lived through the whole read was seen exactly once",
            };
            notes.push(format!(
                "This is no atomic snapshot: the JVM was not paused{meanwhile}. {seen}."
            ));
        }
        if self.is_collecting {
            notes.push(
                "The JVM was in the middle of a collection. Objects that it was moving may be missing or appear twice, \
                 and their hashes, ages and references may be unreadable."
                    .to_owned(),
            );
        }
        let is_untold = |gap: &&Gap| {
            !matches!(
                gap,
                Gap::Collecting | Gap::Ran | Gap::RunningThreads | Gap::UnexportedVmRoots
            )
        };
        for &gap in self.gaps_of_trace.iter().flatten().filter(is_untold) {
            notes.push(format!(
                "Reachable objects may be missing, since {}.",
                steps::gap(gap)
            ));
        }
        notes
    }

    /// A search must also say where it has not looked.
    pub fn notes_of_search(&self) -> Vec<String> {
        let mut notes = self.notes();
        if self.gaps_of_trace.is_some() {
            notes.push(
                "With this collector only reachable objects can be found, and no garbage."
                    .to_owned(),
            );
        }
        if self.skipped_bytes > 0 {
            let skipped = bytes(self.skipped_bytes);
            notes.push(format!(
                "{skipped} of the heap could not be read or parsed, and an object there is missed."
            ));
        }
        notes
    }
}
