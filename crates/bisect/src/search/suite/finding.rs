//! How a test ends in one run, and what a search finds about it.

/// A number for each test, from 0 up.
pub type Test = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Skipped,
    Passed,
    /// With a digest of the message.
    Failed(u64),
}

impl Ending {
    pub fn is_failure(self) -> bool {
        matches!(self, Ending::Failed(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Independent,
    Failing,
    Skipped,
    /// The search has not come to an end.
    Undecided,
    /// One seed gave both results.
    Random,
    /// Some runs had no result for it, or skipped it.
    Missing,
    /// It fails under every seed, and passed without one.
    PassesUnseeded,
    /// Every seed of the sweep gave one result, and a later run the other.
    ChangedLater,
    Dependent(Cause),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// The seeds under which it failed, the confirmed one first.
    pub bad_seeds: Vec<i64>,
    pub good_seed: i64,
    /// Empty if no small set of groups explains it.
    pub culprits: Vec<String>,
    /// It followed the culprits whatever seeds the groups had that are not its suspects.
    pub ignores_the_rest: bool,
}
