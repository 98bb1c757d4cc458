//! The report of `decode`.

use serde::{Deserialize, Serialize};

use super::{BitField, Header};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Decode {
    /// The runtime and settings that the word was read for.
    pub runtime: String,
    /// 32 or 64.
    pub bits: u32,
    pub header: Header,
    /// This word in its state, from its highest bits down.
    pub fields: Vec<BitField>,
    /// How often the owner of ART's thin lock has entered again.
    pub recursions: Option<u64>,
    /// The monitor of ART's fat lock.
    pub monitor_id: Option<u32>,
    pub notes: Vec<String>,
}
