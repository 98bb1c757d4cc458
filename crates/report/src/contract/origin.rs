//! How and when a JVM was read.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The start of the year 10000, which RFC 3339 cannot spell.
const END_OF_TIME: Duration = Duration::from_secs(253_402_300_800);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    /// The process's memory, from outside.
    Memory,
    /// The same, lent by the agent inside the process.
    Agent,
    /// A core file.
    Core,
    /// A heap dump.
    Hprof,
}

/// Both keys are null in a report that release 0.1.0 saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Origin {
    pub via: Option<Via>,
    /// When the JVM was in this state, in RFC 3339. For a file, that is when it was written.
    pub taken_at: Option<String>,
}

impl Origin {
    pub fn now(via: Via) -> Origin {
        Origin::at(via, Some(SystemTime::now()))
    }

    pub fn at(via: Via, time: Option<SystemTime>) -> Origin {
        let time = time.filter(|time| (UNIX_EPOCH..UNIX_EPOCH + END_OF_TIME).contains(time));
        Origin {
            via: Some(via),
            taken_at: time.map(|time| humantime::format_rfc3339_millis(time).to_string()),
        }
    }

    /// Negative if `earlier` is in fact the later one.
    pub fn seconds_since(&self, earlier: &Origin) -> Option<f64> {
        Some(match self.time()?.duration_since(earlier.time()?) {
            Ok(later) => later.as_secs_f64(),
            Err(earlier) => -earlier.duration().as_secs_f64(),
        })
    }

    pub fn time(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(self.taken_at.as_ref()?).ok()
    }
}
