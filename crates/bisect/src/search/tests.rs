//! The search, against simulated commands.

use std::convert::Infallible;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::minimal::minimal;
use super::seeding::Seeding;
use super::whole::*;
use idhash_header::hash::seed::mix;
use idhash_report::render::bisect::Step;

/// `fails` is given the number of the run, and tells which classes have hashes that are not of seed 0.
struct Simulated<F> {
    classes: usize,
    runs: u32,
    fails: F,
    /// Whether a run that ends so reports this class.
    reports: fn(usize, bool) -> bool,
}

fn name(class: usize) -> String {
    format!("C{class:05}")
}

impl<F: Fn(u32, &dyn Fn(usize) -> bool) -> bool> Subject for Simulated<F> {
    type Result = bool;
    type Error = Infallible;

    fn run(&mut self, seeding: &Seeding, _: Step) -> Result<Seen<bool>, Infallible> {
        self.runs += 1;
        let failed = (self.fails)(self.runs, &|class| {
            *seeding.others.get(&name(class)).unwrap_or(&seeding.seed) != 0
        });
        let groups = (0..self.classes)
            .filter(|&class| (self.reports)(class, failed))
            .map(name)
            .collect();
        Ok(Seen {
            result: failed,
            badness: failed.into(),
            groups,
        })
    }
}

fn simulate(
    classes: usize,
    reports: fn(usize, bool) -> bool,
    fails: impl Fn(u32, &dyn Fn(usize) -> bool) -> bool,
) -> (Verdict<bool>, u32) {
    let mut command = Simulated {
        classes,
        runs: 0,
        fails,
        reports,
    };
    let Ok(verdict) = search(&mut command, 0, &Vec::from_iter(1..=20));
    (verdict, command.runs)
}

fn dependence(
    classes: usize,
    fails: impl Fn(&dyn Fn(usize) -> bool) -> bool,
) -> (Dependence<bool>, u32) {
    match simulate(classes, |_, _| true, |_, changed| fails(changed)) {
        (Verdict::Dependent(dependence), runs) => (dependence, runs),
        other => panic!("{other:?}"),
    }
}

fn two_of_many() -> impl Strategy<Value = (usize, usize, usize)> {
    (2..600usize).prop_flat_map(|classes| {
        prop::sample::subsequence(Vec::from_iter(0..classes), 2)
            .prop_map(move |two| (classes, two[0], two[1]))
    })
}

fn log2(classes: usize) -> u32 {
    classes.next_power_of_two().ilog2()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn one_culprit_takes_logarithmically_many_runs((classes, first, second) in two_of_many(), late: bool) {
        let culprit = if late { second } else { first };
        let (found, runs) = dependence(classes, |changed| changed(culprit));
        prop_assert_eq!((found.culprits, found.is_partial), (vec![name(culprit)], false));
        prop_assert!(runs <= log2(classes) + 16, "{runs} runs");
    }

    #[test]
    fn two_that_matter_only_together_are_both_found((classes, first, second) in two_of_many()) {
        let (found, runs) = dependence(classes, |changed| changed(first) && changed(second));
        prop_assert_eq!((found.culprits, found.is_partial), (vec![name(first), name(second)], false));
        prop_assert!(runs <= 2 * log2(classes) + 18, "{runs} runs");
    }

    #[test]
    fn of_two_that_each_suffice_one_is_named_and_the_other_announced((classes, first, second) in two_of_many()) {
        let (found, _) = dependence(classes, |changed| changed(first) || changed(second));
        prop_assert_eq!((found.culprits, found.is_partial), (vec![name(first)], true));
    }

    #[test]
    fn the_set_is_minimal_whatever_the_command_computes(salt: u64, size in 1..11u64, rarity in 2..6u64) {
        let all = Vec::from_iter(0..size);
        let holds = |set: &[u64]| {
            let bits: u64 = set.iter().map(|member| 1 << member).sum();
            set == all || bits != 0 && mix(salt ^ bits).is_multiple_of(rarity)
        };
        let found = minimal(&all, |set| Ok::<_, Infallible>(holds(set))).unwrap().unwrap();
        prop_assert!(holds(&found));
        for member in &found {
            prop_assert!(!holds(&Vec::from_iter(found.iter().copied().filter(|other| other != member))));
        }
    }
}

#[test]
fn agreeing_seeds_are_all_tried() {
    assert_eq!(
        simulate(9, |_, _| true, |_, _| false),
        (Verdict::Independent(false), 22)
    );
}

#[test]
fn the_failing_seed_is_the_one_to_replay() {
    let (found, _) = dependence(9, |changed| !changed(4));
    assert_eq!(
        (found.good_seed, found.bad_seed, found.results),
        (1, 0, [false, true])
    );
}

#[test]
fn a_group_that_only_one_seed_meets_is_a_suspect() {
    let only_in: [fn(usize, bool) -> bool; 2] = [
        |class, bad| class != 4 || bad,
        |class, bad| class != 4 || !bad,
    ];
    for reports in only_in {
        let (verdict, _) = simulate(9, reports, |_, changed| changed(4));
        assert!(matches!(verdict, Verdict::Dependent(found) if found.culprits == [name(4)]));
    }
}

#[test]
fn nobody_is_blamed_for_an_unreported_group_or_a_crowd() {
    let unreported = simulate(500, |class, _| class != 4, |_, changed| changed(4));
    let crowd = simulate(500, |_, _| true, |_, changed| (0..100).all(changed));
    for (verdict, runs) in [unreported, crowd] {
        assert!(matches!(verdict, Verdict::Dependent(found) if found.culprits.is_empty()));
        assert!(runs < 150, "{runs} runs");
    }
}

#[test]
fn a_flaky_command_is_all_but_never_blamed() {
    let is_blamed = |fails: &dyn Fn(u32) -> bool| {
        matches!(
            simulate(20, |_, _| true, |run, _| fails(run)).0,
            Verdict::Dependent(_)
        )
    };
    for period in 2..12 {
        for phase in 0..period {
            assert!(!is_blamed(&|run| run % period == phase), "{period} {phase}");
            assert!(
                !is_blamed(&|run| (run + phase) / period % 2 == 0),
                "{period} {phase}"
            );
        }
    }
    let coins = (0..2000u64)
        .filter(|coin| is_blamed(&|run| mix(mix(*coin) + u64::from(run)).is_multiple_of(2)));
    assert!(coins.count() <= 4);
}
