//! The report of `bisect`.

use serde::{Deserialize, Serialize};

use super::Frame;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Bisect {
    pub outcome: BisectOutcome,
    /// What was compared: `status`, `stdout` or `file:PATH`.
    pub compare: String,
    /// How often the command was run.
    pub runs: u64,
    /// How many different seeds were tried.
    pub seeds: u64,
    /// A shell command that reproduces the failure; null unless the outcome is `dependent`.
    pub replay: Option<String>,
    /// A minimal set: changing the hashes of these alone changes the result.
    pub culprits: Vec<Culprit>,
    /// The two runs that differ, the better one first; empty if the outcome is `independent`.
    pub outputs: Vec<RunOutput>,
    /// What could not be known or done, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum BisectOutcome {
    /// Every seed gave the same result.
    Independent,
    /// Two seeds gave different results, again and again.
    Dependent,
    /// The same hashes gave different results.
    Unstable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Culprit {
    /// The class of the objects whose hashes matter.
    pub class: String,
    /// For `java.lang.Class`, the class that the object stands for.
    pub represents: Option<String>,
    /// The stacks that read those hashes, the likeliest first. Which of them decides the result is not known.
    pub stacks: Vec<Reader>,
    pub omitted_stacks: u64,
    pub remedy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reader {
    /// The innermost frame that is neither the platform's nor generated, if there is one.
    pub site: Frame,
    pub purpose: Purpose,
    pub count: u64,
    /// How many of those reads gave an object its hash.
    pub first_hashes: u64,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

/// What a stack does with a hash, from the likeliest to decide a result to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// Puts it into the text of a default `toString()`.
    DefaultToString,
    /// Places a key in a hash table.
    Key,
    /// Takes it as a number.
    Value,
    /// Looks a key up in a hash table.
    Lookup,
    /// The JDK's own bookkeeping, such as linking.
    Jdk,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunOutput {
    pub seed: i64,
    /// The seed of the culprits, or in an unstable run of the suspects, if it was another.
    pub other_seed: Option<i64>,
    /// `exit status 1`, `signal 9` or `timed out`.
    pub end: String,
    /// The file that holds the whole output. `stdout` and `stderr` are in the run's folder.
    pub kept: String,
    /// Some lines around the first difference; when statuses are compared, the last of `stdout` and of `stderr`.
    pub excerpt: String,
    /// The number of the excerpt's first line, if both excerpts start at the same place in a text.
    pub first_line: Option<u64>,
}
