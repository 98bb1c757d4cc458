//! The report of `bisect`.

use serde::{Deserialize, Serialize};

use super::Frame;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Bisect {
    pub outcome: BisectOutcome,
    /// What was compared: `status`, `stdout`, `file:PATH`, `tests` or `tests:PATH`.
    pub compare: String,
    /// How often the command was run.
    pub runs: u64,
    /// How many different seeds were tried.
    pub seeds: u64,
    /// A shell command that reproduces the failure; null unless the outcome is `dependent`. With `tests` it is
    /// the first dependent test's.
    pub replay: Option<String>,
    /// A minimal set: changing the hashes of these alone changes the result. With `tests`, those of all tests.
    pub culprits: Vec<Culprit>,
    /// The two runs that differ, the better one first; empty if the outcome is `independent`, and with `tests`.
    pub outputs: Vec<RunOutput>,
    /// What could not be known or done, and why.
    pub notes: Vec<String>,
    /// Why the outcome is `undecided`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// With `--compare tests`: every test, the dependent ones first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestVerdict>,
    /// Of `methods`, `fields` and `maps`, the orders that the seeds left alone.
    #[serde(default)]
    pub not_varied: Vec<String>,
    /// How many of the seeds were tried together with their reverse.
    #[serde(default)]
    pub pairs: u64,
    /// Something was left open, whatever else was found: the search was stopped, or a test or a shard has no verdict.
    #[serde(default)]
    pub incomplete: bool,
    /// Without `tests`: the baseline has this finding too.
    #[serde(default)]
    pub known: bool,
    /// `--allow-unstable` was given.
    #[serde(default)]
    pub allows_unstable: bool,
    /// Set if the report covers only a share of the seeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shard {
    /// From 1 up to `of`.
    pub number: u32,
    pub of: u32,
    /// A digest of the command and its options, which all shards of one search have in common.
    pub search: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TestVerdict {
    /// As the XML spells it.
    pub class: String,
    /// As the XML spells it.
    pub name: String,
    /// The folder of its module, if that is not the working directory.
    pub module: Option<String>,
    pub outcome: TestOutcome,
    /// Under how many seeds it had a result, and under how many of those it failed.
    pub seeds: u64,
    pub failed_seeds: u64,
    /// The first line of one of its failures.
    pub failure: Option<String>,
    /// What qualifies the outcome or the replay.
    pub note: Option<String>,
    /// A shell command under which it was seen to fail. It runs this test alone, unless `note` says otherwise.
    pub replay: Option<String>,
    pub culprits: Vec<Culprit>,
    /// It is dependent, but only on an order that no JVM of today gives.
    #[serde(default)]
    pub latent: bool,
    /// The baseline has this finding too.
    #[serde(default)]
    pub known: bool,
    /// For a dependent or unstable test, the source file of its class, from the root of the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum TestOutcome {
    /// Its result follows the seed.
    Dependent,
    /// Its result varies, but was not shown to follow the seed; or some runs had no result for it.
    Unstable,
    /// The search was stopped before it could tell, or `note` says why the runs prove nothing about it.
    Undecided,
    /// It failed under every seed.
    Failing,
    Skipped,
    /// It failed under no seed.
    Independent,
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
    /// The runs agreed, but that proves nothing; or the search was stopped. `reason` says which.
    Undecided,
}

/// What the JVM chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// Identity hashes.
    #[default]
    Hash,
    /// The order of `Set.of` and `Map.of`.
    ImmutableOrder,
    /// The order in which reflection lists a class's methods and constructors.
    MethodOrder,
    /// The order in which reflection lists a class's fields and member classes.
    FieldOrder,
    /// The order of the hash tables that one line walks, whatever their keys.
    MapOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Culprit {
    #[serde(default)]
    pub source: Source,
    /// The class of the objects whose hashes matter, the class whose members are listed, or the class that walks a table.
    pub class: String,
    /// For `java.lang.Class`, the class that the object stands for.
    pub represents: Option<String>,
    /// The stacks that read those hashes, the confirmed or likeliest first.
    pub stacks: Vec<Reader>,
    pub omitted_stacks: u64,
    pub remedy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reader {
    /// The innermost frame that is neither the platform's nor generated, if there is one. For a latent order it is the
    /// line to look at first, in the test or the user's code, and `iteration_site` takes the order.
    pub site: Frame,
    pub purpose: Purpose,
    pub count: u64,
    /// How many of those reads gave an object its hash.
    pub first_hashes: u64,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The frames that walk the table which this stack filled; null if no walk over two keys or more was seen.
    #[serde(default)]
    pub iterated_at: Option<Vec<Frame>>,
    /// Of those, the line to show, chosen as `site` is.
    #[serde(default)]
    pub iteration_site: Option<Frame>,
    /// Varying the order at `iteration_site` alone changed the result.
    #[serde(default)]
    pub confirmed: bool,
    /// The nearest line of the user's own code: a source file under the working directory, or the test's class.
    #[serde(default)]
    pub own_site: Option<Frame>,
    /// The file of that line, from the root of the repository.
    #[serde(default)]
    pub own_path: Option<String>,
}

impl Reader {
    pub fn lists_constructors(&self) -> bool {
        self.asks_reflection_for("Constructors")
    }

    pub fn lists_member_classes(&self) -> bool {
        self.asks_reflection_for("Classes")
    }

    fn asks_reflection_for(&self, members: &str) -> bool {
        self.frames
            .iter()
            .any(|frame| frame.class == "java.lang.Class" && frame.method.contains(members))
    }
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
    /// Makes a set or a map with `Set.of`, `Map.of` or their like.
    ImmutableOrder,
    /// Lists a class's methods or constructors.
    MethodOrder,
    /// Lists a class's fields or member classes.
    FieldOrder,
    /// Walks a hash table.
    MapOrder,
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
    /// The entry of a jar or zip that the excerpt is from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
}
