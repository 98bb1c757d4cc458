//! The report of `find`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Header, Origin, Vm};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Find {
    pub vm: Vm,
    #[serde(flatten)]
    pub origin: Origin,
    pub hash: u32,
    /// The class named in the text that was searched for.
    pub class: Option<String>,
    pub pause_ms: f64,
    /// Objects with that hash, listed or not.
    pub found: u64,
    pub matches: Vec<Match>,
    /// The likely causes of a miss, and what could not be known.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Match {
    pub class: String,
    pub size: u64,
    pub header: Header,
    /// Numbers, booleans, strings and null as themselves; any other object as `<class>`. An array has its `length`
    /// and its first elements, as `[0]`.
    pub fields: Map<String, Value>,
    /// From a root to the object: `static App.cache`, `java.util.HashMap.table`, `java.util.HashMap$Node[3]`.
    pub path: Option<Vec<String>>,
    /// Why there is no path.
    pub no_path: Option<String>,
}
