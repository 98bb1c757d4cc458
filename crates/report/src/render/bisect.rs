//! What the text and the page of `bisect` both say.

use std::collections::HashSet;

use super::{count, counted};
use crate::{Bisect, BisectOutcome, Culprit, Purpose, Reader, RunOutput, Source, TestOutcome, TestVerdict};

pub const UNCERTAIN: &str = "The likeliest line comes first, but any of these can be the one that decides.";

pub fn verdict(bisect: &Bisect) -> String {
    let subject = match bisect.compare.as_str() {
        "status" => "the exit status",
        "stdout" => "the standard output",
        file => file.strip_prefix("file:").unwrap_or(file),
    };
    let tests = |outcome| bisect.tests.iter().filter(|test| test.outcome == outcome).count() as u64;
    let (seeds, is_of_tests) = (counted(bisect.seeds, "seed"), !bisect.tests.is_empty());
    match bisect.outcome {
        BisectOutcome::Undecided => {
            format!("undecided: {}", bisect.reason.as_deref().unwrap_or("the runs prove nothing"))
        }
        BisectOutcome::Independent if is_of_tests => match tests(TestOutcome::Failing) {
            0 => format!("independent: each test had the same result under {seeds}"),
            some => format!("independent: each test had the same result under {seeds}, but {some} always failed"),
        },
        BisectOutcome::Independent => format!("independent: {subject} was the same under {seeds}"),
        BisectOutcome::Unstable if is_of_tests => {
            format!(
                "unstable: the results of {} vary, but nothing is blamed",
                counted(tests(TestOutcome::Unstable), "test")
            )
        }
        BisectOutcome::Unstable => {
            format!("unstable: {subject} differed between two runs with the same hashes, so nothing is blamed")
        }
        BisectOutcome::Dependent if is_of_tests => match tests(TestOutcome::Dependent) {
            1 => "dependent: 1 test depends on a hash or an order that the JVM chooses".to_owned(),
            some => format!("dependent: {} tests depend on a hash or an order that the JVM chooses", count(some)),
        },
        BisectOutcome::Dependent if bisect.culprits.is_empty() => {
            format!("dependent: {subject} depends on a hash or an order that the JVM chooses")
        }
        BisectOutcome::Dependent => format!("dependent: {subject} depends on {}", causes(&bisect.culprits)),
    }
}

/// `the identity hashes of A and B together`.
pub fn causes(culprits: &[Culprit]) -> String {
    let (hashes, orders): (Vec<_>, Vec<_>) = culprits.iter().partition(|it| it.source == Source::Hash);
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
        (Source::MethodOrder, _) => format!("the order in which reflection lists the methods of {}", culprit.class),
        (Source::Hash, Some(class)) => format!("{class}.class"),
        (Source::Hash, None) => culprit.class.clone(),
    }
}

pub fn heading(culprit: &Culprit) -> String {
    match culprit.source {
        Source::Hash => format!("Lines that read the hashes of {}", name(culprit)),
        _ => format!("Lines that take {}", name(culprit)),
    }
}

pub fn test_title(class: &str, name: &str, module: Option<&str>) -> String {
    let name = if name.is_empty() || name == class { String::new() } else { format!("#{name}") };
    format!("{class}{name}{}", module.filter(|it| !it.is_empty()).map(|it| format!(" in {it}")).unwrap_or_default())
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

/// `12 dependent, 1 failing, 187 independent`.
pub fn tally(bisect: &Bisect) -> String {
    let kinds = bisect.tests.chunk_by(|left, right| left.outcome == right.outcome);
    Vec::from_iter(kinds.map(|tests| format!("{} {}", count(tests.len() as u64), outcome(tests[0].outcome)))).join(", ")
}

/// Whether the stack is one that is known to let a hash or an order out.
pub fn can_decide(reader: &Reader) -> bool {
    reader.iterated_at.is_some()
        || matches!(reader.purpose, Purpose::DefaultToString | Purpose::Value | Purpose::MethodOrder)
}

/// The first stack of each line.
pub fn sites<'c>(stacks: impl IntoIterator<Item = &'c Reader>) -> Vec<&'c Reader> {
    let mut seen = HashSet::new();
    stacks.into_iter().filter(|reader| seen.insert((&reader.site, reader.purpose))).collect()
}

pub fn purpose(reader: &Reader) -> &'static str {
    match reader.purpose {
        Purpose::DefaultToString => "a default toString()",
        Purpose::Key => "a key put into a hash table",
        Purpose::Value => "the hash as a value",
        Purpose::ImmutableOrder => "an immutable set or map is made",
        Purpose::MethodOrder => "the methods are listed",
        Purpose::Lookup => "a look-up in a hash table",
        Purpose::Jdk => "the JDK's own bookkeeping",
    }
}

pub fn reading(reader: &Reader) -> String {
    let purpose = purpose(reader);
    if matches!(reader.purpose, Purpose::ImmutableOrder | Purpose::MethodOrder) {
        return purpose.to_owned();
    }
    let first = match reader.first_hashes {
        0 => String::new(),
        all if all == reader.count => ", the first to hash".to_owned(),
        some => format!(", {} of them first hashes", count(some)),
    };
    format!("{purpose}; {}{first}", counted(reader.count, "read"))
}

pub fn run(bisect: &Bisect, output: &RunOutput) -> String {
    let whose = if bisect.culprits.is_empty() { "some classes".to_owned() } else { names(&bisect.culprits) };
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
