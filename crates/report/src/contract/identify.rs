//! The report of `identify`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Identify {
    /// Null if the hashes fit nothing, or are too few.
    pub generator: Option<Runtime>,
    /// HotSpot's strategy, 0 to 5.
    pub strategy: Option<u8>,
    /// The finding in one sentence.
    pub verdict: String,
    /// The width of a hash, where the values show it.
    pub hash_bits: Option<u32>,
    /// Hashes in the input, repeats included.
    pub read: u64,
    /// The last distinct ones, which the models were fitted to.
    pub examined: u64,
    /// Those of them that the generator accounts for.
    pub explained: u64,
    /// The first hash that is in the main thread's fixed stream.
    pub main_thread: Option<StreamPosition>,
    /// The generator's next values, as far as they are certain.
    pub next: Vec<u32>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Hotspot,
    Art,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StreamPosition {
    pub hash: u32,
    /// Counted from 1.
    pub position: u64,
}
