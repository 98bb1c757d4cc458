//! What the text and the page of `bisect` both say.

mod output;
mod progress;
mod refusal;
mod remark;
mod remedy;

use std::collections::HashSet;

pub use output::{LIST_OF_ENTRIES, RunEnd, hexadecimal, other_than_a_file};
pub use progress::{Errand, FailedTest, Notice, Pass, Sheltered, Step};
pub use refusal::{Refusal, StateFault};
pub use remark::Remark;
pub use remedy::Remedy;

use super::{count, counted};
use crate::{
    Bisect, BisectOutcome, Culprit, Purpose, Reader, RunOutput, Source, TestOutcome, TestVerdict,
};

pub const UNCERTAIN: &str =
    "The likeliest line comes first, but any of these can be the one that decides.";

pub const LATENT: &str =
    "no JVM of today gives the order under which they fail, though the specification allows it";

pub fn verdict(bisect: &Bisect) -> String {
    let mut verdict = finding(bisect);
    if let Some(shard) = &bisect.shard {
        verdict += &format!(" (shard {}/{})", shard.number, shard.of);
    }
    let is_all_clear = bisect.outcome == BisectOutcome::Independent
        || bisect
            .tests
            .iter()
            .any(|test| test.outcome == TestOutcome::Independent);
    if is_all_clear && bisect.outcome != BisectOutcome::Undecided && !bisect.not_varied.is_empty() {
        verdict += &format!(
            "; the order of {} was not varied (--shuffle all does that)",
            listed(&bisect.not_varied)
        );
    }
    verdict
}

/// `a, b and c`.
fn listed(words: &[String]) -> String {
    match words {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => words.concat(),
    }
}

/// How likely the seeds were to miss a dependence. A pair misses two keys only if they share one of 16 buckets.
pub fn assurance(bisect: &Bisect) -> Option<String> {
    let has_independent = bisect.outcome == BisectOutcome::Independent
        || bisect
            .tests
            .iter()
            .any(|test| test.outcome == TestOutcome::Independent);
    if bisect.pairs == 0 || !has_independent {
        return None;
    }
    let one_in = |odds: u64| {
        count(
            odds.saturating_pow(bisect.pairs.min(64) as u32)
                .min(1_000_000_000),
        )
    };
    Some(format!(
        "These seeds miss a dependence on the order of two keys in 1 of {} searches, and any that fails half of all orders in at most 1 of {}.",
        one_in(16),
        one_in(2)
    ))
}

/// What the baseline has taken out of the exit status.
pub fn known(bisect: &Bisect) -> Option<String> {
    let findings = bisect
        .tests
        .iter()
        .filter(|test| matches!(test.outcome, TestOutcome::Dependent | TestOutcome::Unstable));
    let (known, new): (Vec<_>, Vec<_>) = findings.partition(|test| test.known);
    if bisect.known {
        Some("The baseline has this finding too.".to_owned())
    } else if known.is_empty() {
        None
    } else {
        Some(format!(
            "The baseline has {} too; {} new.",
            counted(known.len() as u64, "finding"),
            count(new.len() as u64)
        ))
    }
}

pub fn is_latent(culprits: &[Culprit]) -> bool {
    culprits
        .iter()
        .any(|culprit| matches!(culprit.source, Source::FieldOrder | Source::MapOrder))
}

fn finding(bisect: &Bisect) -> String {
    let subject = match bisect.compare.as_str() {
        "status" => "the exit status",
        "stdout" => "the standard output",
        file => file.strip_prefix("file:").unwrap_or(file),
    };
    let tests = |outcome| {
        bisect
            .tests
            .iter()
            .filter(|test| test.outcome == outcome)
            .count() as u64
    };
    let (seeds, is_of_tests) = (counted(bisect.seeds, "seed"), !bisect.tests.is_empty());
    match bisect.outcome {
        BisectOutcome::Undecided => {
            format!(
                "undecided: {}",
                bisect.reason.as_deref().unwrap_or("the runs prove nothing")
            )
        }
        BisectOutcome::Independent if is_of_tests => match tests(TestOutcome::Failing) {
            0 => format!("independent: each test had the same result under {seeds}"),
            some => format!(
                "independent: each test had the same result under {seeds}, but {some} always failed"
            ),
        },
        BisectOutcome::Independent => format!("independent: {subject} was the same under {seeds}"),
        BisectOutcome::Unstable if is_of_tests => {
            format!(
                "unstable: the results of {} vary, but nothing is blamed",
                counted(tests(TestOutcome::Unstable), "test")
            )
        }
        BisectOutcome::Unstable => {
            format!(
                "unstable: {subject} differed between two runs with the same hashes, so nothing is blamed"
            )
        }
        BisectOutcome::Dependent if is_of_tests => {
            let latent = bisect.tests.iter().filter(|test| test.latent).count() as u64;
            let depend = |tests: u64| {
                format!(
                    "{} {}",
                    counted(tests, "test"),
                    if tests == 1 { "depends" } else { "depend" }
                )
            };
            let (chosen, kept) = (
                "on a hash or an order that the JVM chooses",
                "on an order that today's JVMs keep (latent)",
            );
            match (tests(TestOutcome::Dependent).saturating_sub(latent), latent) {
                (real, 0) => format!("dependent: {} {chosen}", depend(real)),
                (0, _) => format!("dependent: {} {kept}", depend(latent)),
                (real, _) => format!(
                    "dependent: {} {chosen}, and {} more {kept}",
                    depend(real),
                    count(latent)
                ),
            }
        }
        BisectOutcome::Dependent if bisect.culprits.is_empty() => {
            format!("dependent: {subject} depends on a hash or an order that the JVM chooses")
        }
        BisectOutcome::Dependent if is_latent(&bisect.culprits) => {
            format!(
                "dependent: {subject} depends on {}; this is latent, since today's JVMs keep that order",
                causes(&bisect.culprits)
            )
        }
        BisectOutcome::Dependent => format!(
            "dependent: {subject} depends on {}",
            causes(&bisect.culprits)
        ),
    }
}

/// `the identity hashes of A and B together`.
pub fn causes(culprits: &[Culprit]) -> String {
    let (hashes, orders): (Vec<_>, Vec<_>) =
        culprits.iter().partition(|it| it.source == Source::Hash);
    let hashes = (!hashes.is_empty()).then(|| format!("the identity hashes of {}", names(hashes)));
    let all = Vec::from_iter(hashes.into_iter().chain(orders.into_iter().map(name)));
    all.join(" and ") + if culprits.len() > 1 { " together" } else { "" }
}

fn names<'c>(culprits: impl IntoIterator<Item = &'c Culprit>) -> String {
    Vec::from_iter(culprits.into_iter().map(name)).join(" and ")
}

fn name(culprit: &Culprit) -> String {
    match (culprit.source, &culprit.represents) {
        (Source::ImmutableOrder, _) => "the order of Set.of and Map.of".to_owned(),
        (Source::MethodOrder | Source::FieldOrder, _) => {
            let usual = if culprit.source == Source::MethodOrder {
                "methods"
            } else {
                "fields"
            };
            let members = culprit.stacks.first().map_or(usual, members);
            format!(
                "the order in which reflection lists the {members} of {}",
                culprit.class
            )
        }
        (Source::MapOrder, _) => format!("the order of a hash table that {} walks", culprit.class),
        (Source::Hash, Some(class)) => format!("{class}.class"),
        (Source::Hash, None) => culprit.class.clone(),
    }
}

/// What the stack has reflection list.
fn members(reader: &Reader) -> &'static str {
    match reader.purpose {
        Purpose::MethodOrder if reader.lists_constructors() => "constructors",
        Purpose::MethodOrder => "methods",
        _ if reader.lists_member_classes() => "member classes",
        _ => "fields",
    }
}

pub fn heading(culprit: &Culprit) -> String {
    match culprit.source {
        Source::Hash => format!("Lines that read the hashes of {}", name(culprit)),
        _ => format!("Lines that take {}", name(culprit)),
    }
}

pub fn test_title(class: &str, name: &str, module: Option<&str>) -> String {
    let name = if name.is_empty() || name == class {
        String::new()
    } else {
        format!("#{name}")
    };
    format!(
        "{class}{name}{}",
        module
            .filter(|it| !it.is_empty())
            .map(|it| format!(" in {it}"))
            .unwrap_or_default()
    )
}

pub fn title(test: &TestVerdict) -> String {
    test_title(&test.class, &test.name, test.module.as_deref())
}

pub fn outcome(outcome: TestOutcome) -> &'static str {
    match outcome {
        TestOutcome::Dependent => "dependent",
        TestOutcome::Unstable => "unstable",
        TestOutcome::Undecided => "undecided",
        TestOutcome::Failing => "failing",
        TestOutcome::Skipped => "skipped",
        TestOutcome::Independent => "independent",
    }
}

/// `dependent, latent, in the baseline`.
pub fn qualified_outcome(test: &TestVerdict) -> String {
    let marks = [
        (true, outcome(test.outcome)),
        (test.latent, "latent"),
        (test.known, "in the baseline"),
    ];
    Vec::from_iter(
        marks
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, mark)| mark),
    )
    .join(", ")
}

/// `12 dependent, 1 failing, 187 independent`.
pub fn tally(bisect: &Bisect) -> String {
    let kinds = bisect
        .tests
        .chunk_by(|left, right| left.outcome == right.outcome);
    Vec::from_iter(kinds.map(|tests| {
        format!(
            "{} {}",
            count(tests.len() as u64),
            outcome(tests[0].outcome)
        )
    }))
    .join(", ")
}

/// Whether the stack is one that is known to let a hash or an order out.
pub fn can_decide(reader: &Reader) -> bool {
    reader.iterated_at.is_some()
        || matches!(
            reader.purpose,
            Purpose::DefaultToString
                | Purpose::Value
                | Purpose::MethodOrder
                | Purpose::FieldOrder
                | Purpose::MapOrder
        )
}

/// The first stack of each line.
pub fn sites<'c>(stacks: impl IntoIterator<Item = &'c Reader>) -> Vec<&'c Reader> {
    let mut seen = HashSet::new();
    stacks
        .into_iter()
        .filter(|reader| seen.insert((&reader.site, reader.purpose)))
        .collect()
}

pub fn purpose(reader: &Reader) -> String {
    let purpose = match reader.purpose {
        Purpose::DefaultToString => "a default toString()",
        Purpose::Key => "a key put into a hash table",
        Purpose::Value => "the hash as a value",
        Purpose::ImmutableOrder => "an immutable set or map is made",
        Purpose::MethodOrder | Purpose::FieldOrder => {
            return format!("the {} are listed", members(reader));
        }
        Purpose::MapOrder => "a hash table is walked",
        Purpose::Lookup => "a look-up in a hash table",
        Purpose::Jdk => "the JDK's own bookkeeping",
    };
    purpose.to_owned()
}

/// What follows a stack's line: where the order leaks out, and the user's own line if that is yet another.
pub fn whereabouts(reader: &Reader) -> Vec<String> {
    let mut lines = Vec::new();
    let is_latent = matches!(reader.purpose, Purpose::FieldOrder | Purpose::MapOrder);
    if let Some(site) = reader
        .iteration_site
        .as_ref()
        .filter(|site| **site != reader.site || reader.confirmed || !is_latent)
    {
        let verb = if reader.purpose == Purpose::FieldOrder {
            "listed"
        } else {
            "iterated"
        };
        lines.push(format!(
            "{verb} at {site}{}",
            if reader.confirmed {
                ", confirmed by varying this line alone"
            } else {
                ""
            }
        ));
    }
    if let Some(own) = reader
        .own_site
        .as_ref()
        .filter(|own| **own != reader.site && Some(*own) != reader.iteration_site.as_ref())
    {
        lines.push(format!("your nearest line is {own}"));
    }
    lines
}

pub fn reading(reader: &Reader) -> String {
    let purpose = purpose(reader);
    if matches!(
        reader.purpose,
        Purpose::ImmutableOrder | Purpose::MethodOrder | Purpose::FieldOrder | Purpose::MapOrder
    ) {
        return purpose;
    }
    let first = match reader.first_hashes {
        0 => String::new(),
        all if all == reader.count => ", the first to hash".to_owned(),
        some => format!(", {} of them first hashes", count(some)),
    };
    format!("{purpose}; {}{first}", counted(reader.count, "read"))
}

pub fn run(bisect: &Bisect, output: &RunOutput) -> String {
    let whose = if bisect.culprits.is_empty() {
        "some classes".to_owned()
    } else {
        names(&bisect.culprits)
    };
    let other = output
        .other_seed
        .map(|seed| format!(", but seed {seed} for {whose}"))
        .unwrap_or_default();
    format!("Seed {}{other}: {}", output.seed, output.end)
}

/// Where in both excerpts they first differ, in bytes.
pub fn first_difference(bisect: &Bisect) -> Option<usize> {
    let [left, right] = &bisect.outputs[..] else {
        return None;
    };
    let pairs = left.excerpt.chars().zip(right.excerpt.chars());
    let common = pairs
        .take_while(|(left, right)| left == right)
        .map(|(same, _)| same.len_utf8())
        .sum();
    (left.first_line.is_some() && left.excerpt != right.excerpt).then_some(common)
}
