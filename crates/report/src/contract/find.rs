//! The report of `find`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Frame, Header, Origin, Vm, Word};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Find {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    /// Null if an address or a class was searched for.
    pub hash: Option<u32>,
    pub address: Option<Word>,
    /// The class that was searched for, or that was named beside the hash.
    pub class: Option<String>,
    pub pause_ms: f64,
    /// Objects with that hash or of that class, listed or not.
    pub found: u64,
    /// For a class: the instances' own sizes, added up.
    pub bytes: Option<u64>,
    pub matches: Vec<Match>,
    /// For a class: what holds its instances, largest in bytes first.
    pub holders: Option<Vec<Holder>>,
    /// For a class: the holders that are not listed. With those and `untraced`, the counts add up to `found`.
    pub unlisted: Option<Unlisted>,
    /// For a class: the instances that no path was found to.
    pub untraced: Option<Untraced>,
    /// In a report that release 0.1.0 saved: only one instance in so many was traced, so the counts are estimates.
    pub sampled: Option<u64>,
    /// The stack of the finalizer thread, if something that was found waits for it.
    pub finalizer: Option<Vec<Frame>>,
    /// The likely causes of a miss, and what could not be known.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Match {
    pub class: String,
    pub size: u64,
    /// Null for a heap dump, which has no headers.
    pub header: Option<Header>,
    /// Numbers, booleans and null as themselves, and any other object as `<class>`. An array has its `length`. With
    /// `--values`, a string is its text, and an array also has its first elements, as `[0]`.
    pub fields: Map<String, Value>,
    /// The same fields, each with its type.
    #[serde(default)]
    pub values: BTreeMap<String, FieldValue>,
    /// Null in a report that release 0.1.0 saved.
    pub reachability: Option<Reachability>,
    /// It is held only until its finalizer has run.
    #[serde(default)]
    pub finalizing: bool,
    /// From a root to the object: `static App.cache`, `java.util.HashMap.table`, `java.util.HashMap$Node[3]`.
    pub path: Option<Vec<String>>,
    /// Why there is no path, or why the reachability is unknown in spite of one.
    pub no_path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reachability {
    Strong,
    Soft,
    /// Through a weak reference, or only until its finalizer has run.
    Weak,
    None,
    /// A stronger holder may exist than any that was found.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FieldValue {
    /// The class of the object in the field. For a primitive or null, the field's own type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// A number, a boolean, a box's content, the name of a class or of an enum constant, or null; with `--values` also
    /// a string's text. Any other object is `{}`.
    pub value: Value,
    /// Of a string or an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    /// Why the value could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
}

/// Instances that are held in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Holder {
    pub count: u64,
    /// The instances' own sizes, added up.
    pub bytes: Option<u64>,
    /// The step that names it best: the application's own field nearest to the instances.
    pub name: Option<String>,
    /// From a root down. `[*]` stands for any index or for the inside of a collection, and chains are left out.
    pub path: Vec<String>,
    pub reachability: Reachability,
    /// Why that is unknown.
    pub reason: Option<String>,
    /// They are held only until their finalizers have run.
    #[serde(default)]
    pub finalizing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unlisted {
    pub holders: u64,
    pub count: u64,
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Untraced {
    pub count: u64,
    pub bytes: Option<u64>,
    /// `none` or `unknown`.
    pub reachability: Reachability,
    /// Why it is unknown.
    pub reason: Option<String>,
}
