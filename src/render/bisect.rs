//! What the text and the page of `bisect` both say.

use super::{count, counted};
use crate::report::{Bisect, BisectOutcome, Culprit, Purpose, Reader, RunOutput};

pub const UNCERTAIN: &str = "Any of these can be the one that decides; the first to take a hash is often innocent.";

pub fn verdict(bisect: &Bisect) -> String {
    let subject = match bisect.compare.as_str() {
        "status" => "the exit status",
        "stdout" => "the standard output",
        file => file.strip_prefix("file:").unwrap_or(file),
    };
    match bisect.outcome {
        BisectOutcome::Independent => {
            format!("independent: {subject} was the same under {}", counted(bisect.seeds, "seed"))
        }
        BisectOutcome::Unstable => {
            format!("unstable: {subject} differed between two runs with the same hashes, so nothing is blamed")
        }
        BisectOutcome::Dependent if bisect.culprits.is_empty() => {
            format!("dependent: {subject} depends on identity hashes")
        }
        BisectOutcome::Dependent => {
            let together = if bisect.culprits.len() > 1 { " together" } else { "" };
            format!("dependent: {subject} depends on the identity hashes of {}{together}", names(bisect))
        }
    }
}

fn names(bisect: &Bisect) -> String {
    Vec::from_iter(bisect.culprits.iter().map(name)).join(" and ")
}

pub fn name(culprit: &Culprit) -> String {
    culprit.represents.as_ref().map_or_else(|| culprit.class.clone(), |class| format!("{class}.class"))
}

pub fn reading(reader: &Reader) -> String {
    let purpose = match reader.purpose {
        Purpose::DefaultToString => "a default toString()",
        Purpose::Key => "a key put into a hash table",
        Purpose::Value => "the hash as a value",
        Purpose::Lookup => "a look-up in a hash table",
        Purpose::Jdk => "the JDK's own bookkeeping",
    };
    let first = match reader.first_hashes {
        0 => String::new(),
        all if all == reader.count => ", the first to hash".to_owned(),
        some => format!(", {} of them first hashes", count(some)),
    };
    format!("{purpose}; {}{first}", counted(reader.count, "read"))
}

pub fn run(bisect: &Bisect, output: &RunOutput) -> String {
    let whose = if bisect.culprits.is_empty() { "some classes".to_owned() } else { names(bisect) };
    let other = output.other_seed.map(|seed| format!(", but seed {seed} for {whose}")).unwrap_or_default();
    format!("Seed {}{other}: {}", output.seed, output.end)
}

/// Where in both excerpts they first differ, in bytes.
pub fn first_difference(bisect: &Bisect) -> Option<usize> {
    let [left, right] = &bisect.outputs[..] else { return None };
    let pairs = left.excerpt.chars().zip(right.excerpt.chars());
    let common = pairs.take_while(|(left, right)| left == right).map(|(same, _)| same.len_utf8()).sum();
    (left.first_line.is_some() && left.excerpt != right.excerpt).then_some(common)
}
