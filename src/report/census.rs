//! The report of `census`.

use serde::{Deserialize, Serialize};

use super::Vm;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusReport {
    pub vm: Vm,
    #[serde(flatten)]
    pub census: Census,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Census {
    /// How long the agent held the safepoint.
    pub pause_ms: f64,
    /// How the heap was walked.
    pub method: String,
    /// The heap was collected first.
    pub live: bool,
    /// Heap that could not be parsed as objects.
    pub skipped_bytes: u64,
    /// Of the whole heap, whatever `classes` is cut down to.
    pub totals: CensusTotals,
    pub classes: Vec<CensusClass>,
    pub duplicates: Duplicates,
    /// What could not be known, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusTotals {
    pub classes: u64,
    pub instances: u64,
    pub bytes: u64,
    pub hashed: u64,
    pub locked: u64,
    pub inflated: u64,
    /// Instances by age, 0 to 15.
    pub ages: Vec<u64>,
    pub header_bytes: u64,
    /// Gaps between fields, and alignment after them.
    pub padding_bytes: u64,
    pub monitors: Option<u64>,
    /// The native memory of those monitors.
    pub monitor_bytes: Option<u64>,
    pub compact_bytes: u64,
    /// A projection: the heap under the proposed 4-byte header, `projected_hash_bytes` included.
    pub projected_bytes: u64,
    /// A projection: what hashed objects would grow by under that header, once they have moved.
    pub projected_hash_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusClass {
    pub name: String,
    pub instances: u64,
    pub bytes: u64,
    pub hashed: u64,
    /// Held by a thread, by a thin lock or a monitor.
    pub locked: u64,
    pub inflated: u64,
    /// Instances by age, 0 to 15.
    pub ages: Vec<u64>,
    /// What the same instances would take with compact headers.
    pub compact_bytes: Option<u64>,
}

/// Objects that share an identity hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Duplicates {
    pub pairs: u64,
    /// The pairs that as many random hashes would form.
    pub expected_pairs: f64,
    /// Hashes that more than one object has.
    pub shared_hashes: u64,
    /// The most shared of them.
    pub groups: Vec<SharedHash>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SharedHash {
    pub hash: u32,
    pub objects: u64,
    /// The first few of their classes, each once.
    pub classes: Vec<String>,
}

impl CensusClass {
    pub fn mean_age(&self) -> Option<f64> {
        let objects: f64 = self.ages.iter().map(|&objects| objects as f64).sum();
        let years: f64 = self.ages.iter().enumerate().map(|(age, &objects)| age as f64 * objects as f64).sum();
        (objects > 0.0).then(|| years / objects)
    }
}
