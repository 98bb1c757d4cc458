//! The report of `census`.

use serde::{Deserialize, Serialize};

use super::{Loader, Origin, Vm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusReport {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub census: Census,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Census {
    /// How long the JVM stood still.
    pub pause_ms: f64,
    /// How the heap was walked.
    pub method: String,
    /// The heap was collected first. A heap dump does not tell.
    pub live: Option<bool>,
    /// No dead object was counted: the heap was collected first, or walked from its roots. Null if that is unknown.
    pub reachable_only: Option<bool>,
    /// Heap that could not be parsed as objects.
    pub skipped_bytes: u64,
    /// The heap dump is cut short or damaged, and only the objects before that place are counted.
    #[serde(default)]
    pub truncated: bool,
    /// Of the whole heap, whatever `classes` is cut down to.
    pub totals: CensusTotals,
    pub classes: Vec<CensusClass>,
    /// The part of `int[]` that is known to stand for unused space. Since JDK 19, that has classes of its own.
    #[serde(default)]
    pub filler_ints: Filler,
    /// The classes whose bytes a heap dump does not settle, since it leaves out hidden fields.
    #[serde(default)]
    pub approximate: Vec<String>,
    pub duplicates: Option<Duplicates>,
    /// The whole heap under other settings.
    #[serde(default)]
    pub estimates: Vec<HeapEstimate>,
    /// What could not be known, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Filler {
    pub instances: u64,
    pub bytes: u64,
}

/// A heap dump has no headers, so it leaves null what is read from them: hashes, locks and ages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusTotals {
    pub classes: u64,
    pub instances: u64,
    pub bytes: u64,
    pub hashed: Option<u64>,
    pub locked: Option<u64>,
    pub inflated: Option<u64>,
    /// Instances by age, 0 to 15.
    #[serde(with = "super::null_if_empty")]
    #[cfg_attr(test, schemars(with = "Option<Vec<u64>>"))]
    pub ages: Vec<u64>,
    pub header_bytes: u64,
    /// Gaps between fields, and alignment after them.
    pub padding_bytes: u64,
    pub monitors: Option<u64>,
    /// The native memory of those monitors.
    pub monitor_bytes: Option<u64>,
    pub compact_bytes: u64,
    /// A projection: the heap under the proposed 4-byte header, `projected_hash_bytes` included.
    pub projected_bytes: Option<u64>,
    /// A projection: what hashed objects would grow by under that header, once they have moved.
    pub projected_hash_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusClass {
    pub name: String,
    /// Null for the boot loader, and in a report that release 0.1.0 saved.
    pub loader: Option<Loader>,
    pub instances: u64,
    pub bytes: u64,
    pub hashed: Option<u64>,
    /// Held by a thread, by a thin lock or a monitor.
    pub locked: Option<u64>,
    pub inflated: Option<u64>,
    /// Instances by age, 0 to 15.
    #[serde(with = "super::null_if_empty")]
    #[cfg_attr(test, schemars(with = "Option<Vec<u64>>"))]
    pub ages: Vec<u64>,
    /// What the same instances would take with compact headers.
    pub compact_bytes: Option<u64>,
}

/// What the same objects would take in a JVM that is started with other flags.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HeapEstimate {
    pub name: String,
    pub flags: String,
    /// The first JDK release that takes these flags.
    pub jdk: u32,
    /// The JVM has this setting already.
    pub current: bool,
    pub bytes: u64,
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

impl Census {
    /// With null for all that only headers, or a running JVM, can tell.
    pub fn without_headers(self) -> Census {
        let (hashed, locked, inflated) = (None, None, None);
        let class = |class| CensusClass {
            hashed,
            locked,
            inflated,
            ages: Vec::new(),
            ..class
        };
        let totals = CensusTotals {
            projected_bytes: None,
            projected_hash_bytes: None,
            ..self.totals
        };
        Census {
            live: None,
            reachable_only: None,
            totals: CensusTotals {
                hashed,
                locked,
                inflated,
                ages: Vec::new(),
                ..totals
            },
            classes: self.classes.into_iter().map(class).collect(),
            duplicates: None,
            ..self
        }
    }

    /// `None` if the report does not tell.
    pub fn is_reachable_only(&self, vm: &Vm) -> Option<bool> {
        // Release 0.1.0 did not record it.
        let walks_from_roots = matches!(vm.collector.as_deref(), Some("ZGC" | "Shenandoah"));
        self.reachable_only
            .or(self.live.map(|live| live || walks_from_roots))
    }

    /// Release 0.1.0 recorded neither loaders nor estimates.
    pub fn has_loaders(&self) -> bool {
        !self.estimates.is_empty()
    }

    pub fn is_partial(&self) -> bool {
        self.truncated || self.skipped_bytes > 0
    }
}

impl CensusClass {
    pub fn mean_age(&self) -> Option<f64> {
        let objects: f64 = self.ages.iter().map(|&objects| objects as f64).sum();
        let years: f64 = self
            .ages
            .iter()
            .enumerate()
            .map(|(age, &objects)| age as f64 * objects as f64)
            .sum();
        (objects > 0.0).then(|| years / objects)
    }
}
