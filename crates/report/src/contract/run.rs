//! The report of the agent, of `run` and of `watch`.

use serde::{Deserialize, Serialize};

use super::{Census, Frame, Header, Vm};
use idhash_header::hash::quality::Quality;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Run {
    pub vm: Vm,
    /// The report is of `idhash watch`, not of a JVM's whole life.
    #[serde(default)]
    pub watched: bool,
    /// How long hashes were observed.
    pub seconds: f64,
    pub hashes: Hashes,
    /// Null when too few hashes were assigned to judge.
    pub quality: Option<Quality>,
    /// Most hashed first.
    pub classes: Vec<HashedClass>,
    pub samples: Vec<Sample>,
    /// Most frequent first; empty unless stacks were recorded.
    pub stacks: Vec<Stack>,
    pub stack_recording: Option<StackRecording>,
    /// Present when the agent chose hashes, by `seed` or `collide`.
    pub control: Option<Control>,
    pub census: Option<Census>,
    /// What could not be known or done, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hashes {
    /// First hashes that Java code took: `matched`, `mismatched` and `unverifiable` together.
    pub assigned: u64,
    /// Equal to what the model of the flag's strategy predicted.
    pub matched: u64,
    pub mismatched: u64,
    /// A race hid the generator's state or the object's address.
    pub unverifiable: u64,
    /// The strategy that the observed values point to, whatever the flag says.
    pub identified: Option<u8>,
    pub models: Vec<Model>,
    /// Reads of an existing hash that had to call into the VM.
    pub rereads: u64,
    /// First hashes that inflated a lock.
    pub inflations: u64,
    /// First hashes that revoked a bias.
    pub revocations: u64,
    /// Calls for the hash of a value object, which the JVM computes from its fields. They are not in `assigned`.
    #[serde(default)]
    pub value_objects: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Model {
    pub strategy: u8,
    pub name: String,
    pub matched: u64,
}

/// Exact counts, also when stacks are sampled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashedClass {
    pub name: String,
    pub hashed: u64,
    pub rereads: u64,
    pub inflations: u64,
    pub revocations: u64,
}

/// A real object, as it was just after it got its hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sample {
    pub class: String,
    pub header: Header,
    pub header_size: u32,
    pub instance_size: Option<u64>,
}

/// What a call for an identity hash did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// Assigned a first hash.
    Assign,
    /// Assigned a first hash, and inflated the object's lock for it.
    Inflate,
    /// Assigned a first hash, and revoked the object's bias for it.
    Revoke,
    /// Read an existing hash through the VM.
    Reread,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stack {
    /// The class of the hashed objects; under `reads`, their group.
    pub class: String,
    pub event: Event,
    /// An estimate when stacks are sampled.
    pub count: u64,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Outer frames were cut off.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StackRecording {
    pub sampled: bool,
    /// Stacks that were walked.
    pub walked: u64,
    /// Events whose stack did not fit in the table.
    pub overflowed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Control {
    pub seed: Option<i64>,
    pub collide: Vec<String>,
    /// Hashes that the agent chose and the VM installed.
    pub chosen: u64,
    /// The groups that got seeded hashes. A group is a class name without the parts that vary between runs;
    /// each `Class` object is a group of its own, `java.lang.Class:NAME`. The salt of `Set.of` is
    /// `immutable-order`, and the order of a class's methods is `method-order:NAME`.
    pub groups: Vec<String>,
    /// The `Class` objects that the VM had hashed before the agent could choose.
    pub uncontrolled: Vec<String>,
    /// With `reads`: the tables of two keys or more that held one of those groups, and were iterated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub iterations: Vec<Iteration>,
}

/// Both stacks are innermost first, and end where a test runner's frames begin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Iteration {
    pub group: String,
    pub filled_at: Vec<Frame>,
    pub iterated_at: Vec<Frame>,
}
