//! The report of `diff`.

use serde::{Deserialize, Serialize};

use super::{Loader, Origin, Vm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Diff {
    pub old: DiffSide,
    pub new: DiffSide,
    /// From the old census to the new one.
    pub seconds: Option<f64>,
    /// Of the whole heap without its filler, whatever `classes` is cut down to.
    pub totals: Change,
    /// Classes that changed, listed or not.
    pub changed: u64,
    /// By growth in bytes. A class that did not change is left out.
    pub classes: Vec<ClassChange>,
    /// Only for two reports of `retained`, which list no classes: by growth in bytes, each named where its change piles
    /// up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holders: Option<Vec<HolderChange>>,
    /// What makes the two hard to compare.
    pub notes: Vec<String>,
}

/// One of the two censuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiffSide {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    pub reachable_only: Option<bool>,
    pub instances: u64,
    pub bytes: u64,
}

/// The new figures minus the old ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    pub instances: i64,
    pub bytes: i64,
    /// Null if either census is of a heap dump.
    pub hashed: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClassChange {
    pub name: String,
    /// Null for the boot loader, and if either census has no loaders. Its `id` is `several` for a sum over loaders
    /// that cannot be paired.
    pub loader: Option<Loader>,
    #[serde(flatten)]
    pub change: Change,
    /// In the new census.
    pub instances_now: u64,
    pub bytes_now: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HolderChange {
    pub name: String,
    pub path: Vec<String>,
    /// The new figures minus the old ones.
    pub bytes: i64,
    pub objects: i64,
    pub direct_bytes: i64,
    /// In the new report.
    pub bytes_now: u64,
}
