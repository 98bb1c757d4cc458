//! The report of `ps`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Ps {
    pub jvms: Vec<ListedJvm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListedJvm {
    pub pid: u32,
    /// A name, or the uid if it has none.
    pub user: String,
    pub version: Option<String>,
    /// The main class or jar. Its arguments are left out, since they can hold secrets.
    pub main: Option<String>,
    /// The agent is loaded. Unknown for another user's JVM.
    pub agent: Option<bool>,
}
