//! The search, against simulated suites.

use std::convert::Infallible;

use super::*;
use crate::search::seeding::Seeding;
use idhash_header::hash::seed::Key;

#[derive(Clone, Default)]
struct Simulated {
    /// The groups whose seeds together decide it.
    culprits: Vec<usize>,
    /// How many of a hundred orders fail, and how many of a hundred runs fail whatever the order.
    bad_orders: u32,
    noise: u32,
    /// How many messages its failures have, by the order.
    messages: u32,
    /// What the trace sees.
    suspects: Vec<usize>,
    /// It has no result when the first group has this seed.
    dies_under: Option<i64>,
}

struct Simulation {
    tests: Vec<Simulated>,
    groups: usize,
    luck: u64,
    runs: u64,
}

const OWN_GROUPS: usize = 60;

fn name(group: usize) -> String {
    format!("C{group:04}")
}

impl Suite for Simulation {
    type Error = Infallible;

    fn run(
        &mut self,
        seeding: &Seeding,
        only: Option<&[Test]>,
        _: Stage,
    ) -> Result<Ran, Infallible> {
        self.runs += 1;
        let seed = |group: usize| *seeding.others.get(&name(group)).unwrap_or(&seeding.seed);
        let ending = |(number, test): (usize, &Simulated)| {
            let own = Key::default().number(self.luck).number(number as u64);
            let order = test
                .culprits
                .iter()
                .fold(own, |key, &group| key.number(seed(group) as u64));
            let failed = order.hash(0, 100) <= test.bad_orders
                || own.number(self.runs).hash(1, 100) <= test.noise;
            let has_result =
                only.is_none_or(|only| only.contains(&number)) && test.dies_under != Some(seed(0));
            has_result.then_some((
                number,
                if failed {
                    Ending::Failed(order.hash(2, test.messages.max(1)).into())
                } else {
                    Ending::Passed
                },
            ))
        };
        let groups = (0..self.groups)
            .map(|group| (name(group), group < OWN_GROUPS))
            .collect();
        Ok(Ran {
            endings: self.tests.iter().enumerate().filter_map(ending).collect(),
            groups,
        })
    }

    fn run_unseeded(&mut self) -> Result<Endings, Infallible> {
        self.runs += 1;
        let ending = |test: &Simulated| {
            if test.noise == 100 {
                Ending::Failed(0)
            } else {
                Ending::Passed
            }
        };
        Ok(self.tests.iter().map(ending).enumerate().collect())
    }

    fn suspects(&mut self, tests: &[Test], _: i64) -> Result<Vec<Vec<String>>, Infallible> {
        self.runs += 1;
        Ok(tests
            .iter()
            .map(|&test| {
                self.tests[test]
                    .suspects
                    .iter()
                    .copied()
                    .map(name)
                    .collect()
            })
            .collect())
    }
}

fn search(tests: &[Simulated], groups: usize, luck: u64) -> (Vec<Finding>, u64) {
    let (mut simulation, mut search) = (
        Simulation {
            tests: tests.to_vec(),
            groups,
            luck,
            runs: 0,
        },
        Sweep::default(),
    );
    let Ok(()) = search
        .run(&mut simulation, &Vec::from_iter(0..=20), None)
        .and_then(|()| search.explain(&mut simulation));
    (
        (0..tests.len()).map(|test| search.finding(test)).collect(),
        simulation.runs,
    )
}

fn depending_on(culprits: &[usize], suspects: &[usize]) -> Simulated {
    Simulated {
        culprits: culprits.to_vec(),
        bad_orders: 60,
        suspects: suspects.to_vec(),
        ..Simulated::default()
    }
}

fn failing_at_random(noise: u32) -> Simulated {
    Simulated {
        noise,
        ..Simulated::default()
    }
}

/// Checks that each test is blamed on its own groups alone, and gives the most runs that a search took.
#[track_caller]
fn all_are_named(tests: &[Simulated], groups: usize, searches: u64) -> u64 {
    let runs = (0..searches).map(|luck| {
        let (findings, runs) = search(tests, groups, luck);
        for (test, finding) in tests.iter().zip(findings) {
            let named = if let Finding::Dependent(cause) = &finding {
                cause.culprits.clone()
            } else {
                Vec::new()
            };
            let guilty = Vec::from_iter(test.culprits.iter().copied().map(name));
            let is_right =
                named.is_empty() == guilty.is_empty() && named.iter().all(|it| guilty.contains(it));
            assert!(is_right, "search {luck}: {finding:?} for {guilty:?}");
        }
        runs
    });
    runs.max().unwrap()
}

#[test]
fn twelve_culprits_take_hardly_more_runs_than_one() {
    let mut tests = Vec::from_iter((0..11).map(|test| depending_on(&[test], &[test + 20, test])));
    tests.extend([
        depending_on(&[40, 41, 42], &[40, 41, 42]),
        failing_at_random(30),
        failing_at_random(100),
    ]);
    let runs = all_are_named(&tests, 300, 10);
    assert!(runs <= 75, "{runs} runs");
}

#[test]
fn a_suspect_that_all_tests_have_does_not_keep_them_from_sharing_runs() {
    let runs = all_are_named(
        &Vec::from_iter((0..12).map(|test| depending_on(&[test], &[test, 50]))),
        60,
        10,
    );
    assert!(runs <= 60, "{runs} runs");
}

#[test]
fn tests_with_one_culprit_share_their_runs() {
    let runs = all_are_named(&vec![depending_on(&[7], &[7]); 12], 100, 10);
    assert!(runs <= 70, "{runs} runs");
}

#[test]
fn culprits_that_no_trace_sees_are_found_together_among_thousands() {
    let tests = Vec::from_iter(
        (0..12).map(|test| depending_on(&[if test == 0 { 2000 } else { 5 * test }], &[])),
    );
    let runs = all_are_named(&tests, 2500, 1);
    assert!(runs <= 125, "{runs} runs");
}

#[test]
fn groups_that_matter_together_are_found_by_halves_past_a_wrong_suspect() {
    all_are_named(&[depending_on(&[3, 150, 151], &[9])], 200, 10);
}

#[test]
fn a_dependence_is_found_beside_a_random_failure_of_one_in_ten() {
    for suspects in [&[4, 5, 6][..], &[]] {
        all_are_named(
            &[Simulated {
                noise: 10,
                bad_orders: 50,
                ..depending_on(&[5], suspects)
            }],
            70,
            30,
        );
    }
}

#[test]
fn a_test_that_fails_at_random_is_all_but_never_blamed() {
    let finding = |luck: u64| {
        let test = Simulated {
            suspects: vec![1],
            ..failing_at_random(10 + 20 * (luck as u32 % 5))
        };
        search(&[test], 3, luck).0.remove(0)
    };
    let findings = Vec::from_iter((0..2000).map(finding));
    assert!(
        findings
            .iter()
            .filter(|finding| matches!(finding, Finding::Dependent(_)))
            .count()
            <= 1
    );
    assert!(
        findings
            .iter()
            .filter(|finding| **finding == Finding::Random)
            .count()
            > 1800
    );
}

#[test]
fn a_test_without_a_result_is_not_independent_and_a_quiet_suite_needs_only_the_sweep() {
    let tests = [
        Simulated {
            dies_under: Some(3),
            ..Simulated::default()
        },
        Simulated::default(),
        failing_at_random(100),
    ];
    assert_eq!(
        search(&tests, 9, 0),
        (
            vec![Finding::Missing, Finding::Independent, Finding::Failing],
            22
        )
    );
}

#[test]
fn a_test_that_passes_only_with_the_jvms_own_hashes_is_followed_by_its_message() {
    let lucky = |messages| Simulated {
        bad_orders: 100,
        messages,
        ..depending_on(&[5], &[4, 5])
    };
    all_are_named(&[lucky(720)], 70, 10);
    assert_eq!(search(&[lucky(1)], 70, 0).0, [Finding::PassesUnseeded]);
}

#[test]
fn a_random_failure_beside_twelve_culprits_costs_few_runs() {
    let mut tests = Vec::from_iter((0..12).map(|test| depending_on(&[test], &[test])));
    tests.push(Simulated {
        suspects: vec![0],
        ..failing_at_random(40)
    });
    let mut runs = Vec::from_iter((0..20).map(|luck| search(&tests, 100, luck).1));
    runs.sort();
    // The seeds, the trace and the twelve trials of a proof.
    let least = 21 + 1 + 12;
    assert!(runs[10] <= least + 3 && runs[18] <= least + 7, "{runs:?}");
}
